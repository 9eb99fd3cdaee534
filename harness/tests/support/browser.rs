//! Opens a page in headless Chromium, and asks a script about it.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// What the body of the async function `script` returns, once `page` has loaded at that `width`. The script finds
/// the page's document in `page`, and the milliseconds that it took to load in `loaded`.
pub fn ask(page: &Path, width: u32, script: &str) -> Value {
    let folder = tempfile::tempdir().expect("a scratch folder");
    std::fs::copy(page, folder.path().join("page.html")).expect("the page");
    // The page runs no script but its own, so this one looks in from a page around it.
    let around = format!(
        r#"<!doctype html><meta charset="utf-8"><pre></pre><script>
        async function look(page, loaded) {{ {script} }}
        function report(frame) {{
          frame.contentDocument.body.getBoundingClientRect();
          look(frame.contentDocument, performance.now()).catch((error) => ({{ error: `${{error}}` }})).then((found) => {{
            const escape = (c) => `\\u${{c.charCodeAt(0).toString(16).padStart(4, "0")}}`;
            document.querySelector("pre").textContent = JSON.stringify(found).replace(/[<>&\xa0]/g, escape);
          }});
        }}
        </script><iframe src="page.html" style="width: {width}px; height: 800px; border: 0" onload="report(this)"></iframe>"#
    );
    std::fs::write(folder.path().join("around.html"), around).expect("a writable folder");

    let is_installed = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let found = ["chromium", "chromium-browser", "google-chrome"].into_iter().find(is_installed).map(Into::into);
    let program = std::env::var_os("CHROMIUM").or(found).expect("Chromium or Chrome, on the PATH or named in CHROMIUM");
    let mut command = Command::new(program);
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    command.args(["--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"]);
    // Chromium does not start as root with its sandbox.
    #[cfg(unix)]
    if folder.path().metadata().is_ok_and(|own| std::os::unix::fs::MetadataExt::uid(&own) == 0) {
        command.arg("--no-sandbox");
    }
    command
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(folder.path().join("around.html"));
    let output = command.output().expect("Chromium to start");
    let document = String::from_utf8_lossy(&output.stdout);
    let answer = document.split_once("<pre>").and_then(|(_, rest)| rest.split_once("</pre>")).map(|(answer, _)| answer);
    let answer: Value =
        answer.and_then(|answer| serde_json::from_str(answer).ok()).unwrap_or_else(|| panic!("no answer: {output:?}"));
    assert!(answer.get("error").is_none(), "{answer}");
    answer
}
