//! Scores files with made-up vectors, to see which texts and sets were read.

use std::fs;

use crate::lab::{Lab, Output, repository};
use crate::mock::Mock;

pub struct Reader(pub Lab, pub Mock);

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository("harness/tests/fixtures").join(name)).unwrap()
}

/// The distinct texts that were read, with `|` between them.
#[track_caller]
pub fn texts(name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> String {
    let reader = Reader::new();
    reader.score(name, content, flags).succeeds();
    reader.texts()
}

/// The file is refused with `phrases`, before anything is paid for.
#[track_caller]
pub fn assert_refused(name: &str, content: impl AsRef<[u8]>, flags: &[&str], phrases: &[&str]) {
    let reader = Reader::new();
    reader.score(name, content, flags).fails(2, phrases);
    assert_eq!(reader.1.count(), 0);
}

impl Reader {
    pub fn new() -> Self {
        Self(Lab::empty(), Mock::good())
    }

    /// Any change to a text changes its made-up vector, and so the score.
    pub fn score(&self, name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Output {
        self.0
            .write(name, content)
            .divlab(&[&["score", name, "--embedder", "e", "--base-url", &self.1.url()], flags].concat())
    }

    /// The output for the groups of the column `set`, without its header.
    #[track_caller]
    pub fn rows(&self, name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> String {
        let output = self.score(name, content, &[&["--group", "set"], flags].concat()).succeeds();
        output.stdout.split_once('\n').unwrap().1.to_owned()
    }

    pub fn texts(&self) -> String {
        self.1.requests().iter().map(|request| request.inputs().join("|")).collect::<Vec<_>>().join("|")
    }
}

impl Output {
    /// Each row of `divlab score`'s output up to its `n`, the header first, with a space between them.
    #[track_caller]
    pub fn sets(self) -> String {
        let stdout = self.succeeds().stdout;
        let rows: Vec<csv::StringRecord> =
            csv::ReaderBuilder::new().has_headers(false).from_reader(stdout.as_bytes()).records().flatten().collect();
        let width = rows[0].iter().position(|name| name == "vendi").unwrap();
        rows.iter().map(|row| row.iter().take(width).collect::<Vec<_>>().join(",")).collect::<Vec<_>>().join(" ")
    }
}
