//! What a command asks of a table. Other columns are never held in memory.

use std::fmt::Display;
use std::path::Path;

use super::Reading;
use crate::error::Error;

/// What a column of texts may be called without being named. `text` goes before the others.
const USUAL_NAMES: [&str; 15] = [
    "text",
    "texts",
    "answer",
    "answers",
    "response",
    "responses",
    "reply",
    "replies",
    "generation",
    "generations",
    "completion",
    "completions",
    "output",
    "outputs",
    "content",
];

#[derive(Debug, Clone, Default)]
pub struct Wanted {
    /// The column of texts is the first of these that the table has.
    pub(super) texts: Vec<String>,
    pub(super) others: Vec<String>,
    /// These are kept if they are there, and are no sign of where the header is.
    pub(super) extras: Vec<String>,
    /// Whether a list in the column of texts becomes a row for each item.
    pub(super) spreads_lists: bool,
    /// Whether the texts may be those of another tool's log.
    pub(super) finds_logs: bool,
    /// Whether every line of a plain text file is a row, even a blank one or one that could be a header.
    pub(super) keeps_lines: bool,
}

impl Wanted {
    pub fn columns(names: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { others: names.into_iter().map(|name| name.to_string()).collect(), ..Self::default() }
    }

    pub fn with_text(self, names: &[&str]) -> Self {
        Self { texts: names.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    pub fn with_extras(self, names: &[&str]) -> Self {
        Self { extras: names.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    pub fn spreading_lists(self) -> Self {
        Self { spreads_lists: true, ..self }
    }

    /// The texts in the column `named`, or else in one with a usual name, or else in a known log.
    pub fn with_any_texts(self, named: Option<&str>) -> Self {
        let names = named.as_ref().map_or(&USUAL_NAMES[..], std::slice::from_ref);
        Self { finds_logs: true, ..self.with_text(names).spreading_lists() }
    }

    pub fn keeping_lines(self) -> Self {
        Self { keeps_lines: true, ..self }
    }

    /// Whether the user has said where the texts are.
    pub(super) fn names_text(&self) -> bool {
        self.texts.len() == 1
    }
}

/// One file, and all that decides how it is read.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub path: &'a Path,
    pub reading: &'a Reading,
    pub wanted: &'a Wanted,
}

impl<'a> Source<'a> {
    /// Every column that the command or the user has named.
    pub fn names(self) -> impl Iterator<Item = &'a str> {
        let filtered = self.reading.filters.iter().map(|filter| &filter.column);
        let split = self.reading.split.iter().map(|split| &split.column);
        self.wanted.texts.iter().chain(&self.wanted.others).chain(filtered).chain(split).map(String::as_str)
    }

    pub fn fault(self, problem: impl Display) -> Error {
        Error::in_file(self.path, problem)
    }
}
