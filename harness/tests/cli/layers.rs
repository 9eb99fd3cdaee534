//! Holds the layout that `docs/code-map.md` describes.

use crate::lab::{files_in, repository};

/// A module may import only those before it.
const ORDER: [&str; 18] = [
    "sync",
    "text",
    "error",
    "events",
    "stop",
    "files",
    "input",
    "config",
    "models",
    "embedding",
    "analysis",
    "run",
    "score",
    "study",
    "scenarios",
    "registry",
    "api",
    "cli",
];

/// Each source file's path and code, without its comments and tests.
fn sources() -> Vec<(String, String)> {
    let code = |source: Vec<u8>| {
        let source = String::from_utf8(source).unwrap();
        let lines = source.lines().take_while(|line| *line != "mod tests {");
        lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
    };
    let files = files_in(&repository("harness/src")).into_iter();
    let modules = files.filter(|(path, _)| path.ends_with(".rs") && !["lib.rs", "main.rs"].contains(&path.as_str()));
    modules.map(|(path, source)| (path, code(source))).collect()
}

#[test]
fn imports_run_one_way() {
    let place =
        |name: &str| ORDER.iter().position(|known| *known == name).unwrap_or_else(|| panic!("`{name}` has no place"));
    for (path, code) in sources() {
        let own = place(path.split(['/', '.']).next().unwrap());
        for rest in code.split("crate::").skip(1) {
            let names = rest.strip_prefix('{').map_or_else(
                || rest.split(|c: char| !c.is_alphanumeric()).next().unwrap(),
                |list| list.split('}').next().unwrap(),
            );
            for name in names.split(", ") {
                assert!(place(name) <= own, "{path} imports `{name}`");
            }
        }
    }
}

#[test]
fn only_the_command_line_prints_listens_for_signals_or_exits() {
    for (path, code) in sources().into_iter().filter(|(path, _)| !path.starts_with("cli/")) {
        for forbidden in ["println!", "print!", "stdout()", "stderr()", "ProgressBar", "signal::", "process::exit"] {
            assert!(!code.contains(forbidden), "{path} has {forbidden}");
        }
    }
}
