//! `.divlab-files`, the record of the files that divlab has written in a folder. It has a line of JSON for each.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

pub const FILE: &str = ".divlab-files";

/// What a file was written for. Files of one purpose are replaced together, and never by those of another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Inputs,
    /// A run's answers or utterances.
    Texts,
    Usage,
    /// Scores, with their tables, figures and report.
    Results,
    /// The transcripts of people's games.
    Played,
    Ratings,
    Agreement,
    /// A figure of the user's choice.
    Figure,
    Gate,
    Vectors,
    /// The rows that `divlab select` has kept, or its list of those that it dropped.
    Selection,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub purpose: Purpose,
    /// There are two while the file is being replaced, and none if a release that kept no hashes wrote it.
    pub sha256: Vec<String>,
}

/// By name.
pub type Entries = BTreeMap<String, Entry>;

/// The record, locked against other commands.
pub struct Locked {
    file: File,
    pub entries: Entries,
    saved: Entries,
}

impl Entry {
    pub fn without_hash(name: String, purpose: Purpose) -> Self {
        Self { name, purpose, sha256: Vec::new() }
    }
}

impl Locked {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(folder.join(FILE))?;
        // Some network file systems have no locks. A line that is then lost only makes divlab refuse a file.
        drop(file.lock());
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let entries = parse(&bytes);
        Ok(Self { file, saved: entries.clone(), entries })
    }

    /// It is written in place, since the lock belongs to this very file.
    pub fn save(&mut self) -> io::Result<()> {
        if self.entries == self.saved {
            return Ok(());
        }
        let lines = self.entries.values().map(|entry| Ok(serde_json::to_string(entry)? + "\n"));
        let text = lines.collect::<io::Result<String>>()?;
        self.file.rewind()?;
        self.file.write_all(text.as_bytes())?;
        self.file.set_len(text.len() as u64)?;
        self.saved.clone_from(&self.entries);
        self.file.sync_data()
    }
}

/// A folder with no record has no file of divlab's.
pub fn read(folder: &Path) -> Entries {
    let read = || {
        let mut file = fs::File::open(folder.join(FILE))?;
        drop(file.lock_shared());
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    parse(&read().unwrap_or_default())
}

fn parse(bytes: &[u8]) -> Entries {
    let entry = |line: &str| match line.starts_with('{') {
        true => serde_json::from_str(line).ok(),
        // The first record was a list of names.
        false => Some(Entry::without_hash(line.to_owned(), Purpose::Results)),
    };
    // A folder may come from someone else, and its record must not lead out of it.
    let is_inside = |entry: &Entry| Path::new(&entry.name).components().all(|it| matches!(it, Component::Normal(_)));
    let text = String::from_utf8_lossy(bytes);
    let entries = text.lines().filter(|line| !line.is_empty()).filter_map(entry).filter(is_inside);
    entries.map(|entry| (entry.name.clone(), entry)).collect()
}
