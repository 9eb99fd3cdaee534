//! Folders of contest logs.

use std::fs;
use std::path::{Path, PathBuf};

use divlab_werewolf::log::Log;

use crate::error::{Error, Result};
use crate::folder::{RunFolder, remove, replace_with};
use crate::input::read_text;
use crate::scenarios::werewolf::Played;

const MAX_MIB: u64 = 16;
const MAX_FILES: usize = 100_000;
const MAX_DEPTH: usize = 8;
const EXTENSIONS: [&str; 3] = ["log", "csv", "txt"];

pub struct Import {
    /// Each with its path within the folder, and its text.
    logs: Vec<(PathBuf, String, Log)>,
    /// For each file that is left out, why.
    pub damage: Vec<String>,
}

impl Import {
    pub fn read(folder: &Path) -> Result<Self> {
        let (root, mut paths) = if folder.is_file() {
            (folder.parent().unwrap_or(folder), vec![folder.to_owned()])
        } else {
            (folder, Vec::new())
        };
        if paths.is_empty() {
            list(folder, MAX_DEPTH, &mut paths)?;
        }
        // Beside real logs, other files are notes. They count only where there is nothing else.
        if paths.iter().any(|path| has_extension(path, &["log"])) {
            paths.retain(|path| has_extension(path, &["log"]));
        }
        paths.sort();

        let mut import = Self { logs: Vec::new(), damage: Vec::new() };
        let mut seen = std::collections::HashMap::new();
        for path in &paths {
            let read = read_text(path, MAX_MIB).and_then(|text| {
                let log = Log::parse(&text).map_err(|damage| Error::at_line(path, damage.line, damage.problem))?;
                match seen.insert(log.to_string(), path) {
                    Some(first) => Err(Error::in_file(path, format!("this is the same game as {}", first.display()))),
                    None => Ok((path.strip_prefix(root).unwrap_or(path).to_owned(), text, log)),
                }
            });
            read.map_or_else(|error| import.damage.push(format!("left out {error}")), |log| import.logs.push(log));
        }
        match (import.logs.is_empty(), import.damage.first()) {
            (true, None) => Err(Error::in_file(folder, "there is no .log file here")),
            (true, Some(_)) => Err(Error::Input(format!(
                "no log could be read:\n{}",
                import.damage[..import.damage.len().min(10)].join("\n")
            ))),
            (false, _) => Ok(import),
        }
    }

    pub fn games(&self) -> Vec<Played> {
        let id = |path: &Path| path.with_extension("").to_string_lossy().replace('\\', "/");
        self.logs.iter().map(|(path, _, log)| Played::imported(id(path), log.clone())).collect()
    }

    /// Makes `inputs/logs` hold just these, so that the run needs no other folder.
    pub fn copy_into(&self, folder: &RunFolder) -> Result<()> {
        let copies = folder.config().with_file_name("logs");
        replace_all(&copies, self.logs.iter().map(|(path, text, _)| (copies.join(path), text.clone())))
    }
}

/// Writes `files`, and removes the other logs in `folder`.
pub fn replace_all(folder: &Path, files: impl Iterator<Item = (PathBuf, String)>) -> Result<()> {
    let mut stale = Vec::new();
    if folder.is_dir() {
        list(folder, MAX_DEPTH, &mut stale)?;
    }
    let mut stale: std::collections::BTreeSet<PathBuf> = stale.into_iter().collect();
    for (path, text) in files {
        replace_with(&path, text)?;
        stale.remove(&path);
    }
    stale.iter().try_for_each(|path| remove(path))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// Passes over hidden files, and over run folders, which hold copies.
fn list(folder: &Path, depth: usize, paths: &mut Vec<PathBuf>) -> Result<()> {
    let entries =
        fs::read_dir(folder).map_err(|error| Error::in_file(folder, format!("cannot read this folder: {error}")))?;
    for entry in entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            paths.extend(has_extension(&path, &EXTENSIONS).then_some(path));
        } else if depth == 0 {
            return Err(Error::in_file(&path, format!("folders are nested over the limit of {MAX_DEPTH} deep")));
        } else if !RunFolder::new(&path).config().exists() {
            list(&path, depth - 1, paths)?;
        }
        if paths.len() > MAX_FILES {
            return Err(Error::in_file(folder, format!("there are over {MAX_FILES} logs; import them in parts")));
        }
    }
    Ok(())
}
