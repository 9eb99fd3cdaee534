//! Reads tables from files, and applies what the user has asked for.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use polars::prelude::{ChunkFull, StringChunked};

use super::names::{FILE, MAX_STEPS, is_same_name, steps};
use super::text::read_bytes;
use super::wanted::Source;
use super::{Reading, Table, Wanted, answers, formats, lists, select};
use crate::error::{Error, Result};
use crate::events::Events;

impl Table {
    pub fn read(path: &Path, max_mib: u64, reading: &Reading, wanted: &Wanted, events: &Events) -> Result<Self> {
        Self::parse(path, read_bytes(path, max_mib)?, reading, wanted, events)
    }

    /// Reads a table that divlab itself has written.
    pub fn read_own(path: &Path, max_mib: u64, columns: &[&str]) -> Result<Self> {
        Self::read(path, max_mib, &Reading::default(), &Wanted::columns(columns), &Events::default())
    }

    pub fn parse(path: &Path, bytes: Vec<u8>, reading: &Reading, wanted: &Wanted, events: &Events) -> Result<Self> {
        let mut tables = Self::parse_all(&[path.to_owned()], [Ok(bytes)], reading, wanted, events)?;
        Ok(tables.remove(0))
    }

    /// A table for each of `paths`.
    pub fn read_all(
        paths: &[PathBuf],
        max_mib: u64,
        reading: &Reading,
        wanted: &Wanted,
        events: &Events,
    ) -> Result<Vec<Self>> {
        Self::parse_all(paths, paths.iter().map(|path| read_bytes(path, max_mib)), reading, wanted, events)
    }

    /// `contents` are taken one at a time, so that only one file is in memory.
    pub fn parse_all(
        paths: &[PathBuf],
        contents: impl IntoIterator<Item = Result<Vec<u8>>>,
        reading: &Reading,
        wanted: &Wanted,
        events: &Events,
    ) -> Result<Vec<Self>> {
        let mut tables = Vec::new();
        let mut misses = Vec::new();
        for ((path, label), bytes) in paths.iter().zip(file_labels(paths)?).zip(contents) {
            let source = Source { path, reading, wanted };
            if source.names().any(|name| steps(name) > MAX_STEPS) {
                return Err(Error::Input(format!("a column's path is over the limit of {MAX_STEPS} steps")));
            }
            let mut table = formats::parse(source, bytes?)?;
            table.add_file_column(source, &label, paths.len() > 1)?;
            misses.extend(table.choose_rows(wanted)?.map(|miss| table.fault(miss)));
            if misses.len() == paths.len() {
                return Err(misses.remove(0));
            }
            for note in &table.origin.notes {
                events.note(format!("{}: {note}.", path.display()));
            }
            table.removals().for_each(|removal| events.note(removal + "."));
            table.warnings().for_each(|warning| events.warn(warning));
            tables.push(table);
        }
        Ok(tables)
    }

    /// A lone file's own column of that name stays.
    fn add_file_column(&mut self, source: Source, label: &str, is_one_of_several: bool) -> Result<()> {
        if source.names().any(|name| is_same_name(name, FILE)) && self.find(&[FILE])?.is_some() {
            if !is_one_of_several {
                return Ok(());
            }
            self.origin.warnings.push(format!("among several files, `{FILE}` is the file's name, not its own column"));
        }
        self.set(FILE, StringChunked::full("".into(), label, self.len()))
    }

    /// If the user's filters keep nothing, returns what the table has instead.
    fn choose_rows(&mut self, wanted: &Wanted) -> Result<Option<String>> {
        let reading = self.origin.reading.clone();
        reading.split.iter().try_for_each(|split| select::split(self, split))?;
        // A file with no one column of texts is refused later, by whoever needs one.
        let text = if wanted.finds_logs { self.text_column().ok() } else { self.find(&self.origin.texts)? };
        let log = self.origin.log.clone();
        if let Some(text) = text {
            self.origin.texts = vec![self.name(text).to_owned()];
            answers::join_parts(self, text)?;
            if wanted.are_answers && log.is_none() {
                lists::spread(self, text)?;
            }
        }
        let miss = select::keep_asked(self)?;
        match (&log, text) {
            (Some(log), _) => select::keep_replies(self, log, wanted)?,
            (None, Some(text)) if reading.skip_empty => select::skip_empty(self, text)?,
            _ => {}
        }
        if let Some(text) = text.filter(|_| wanted.are_answers) {
            if wanted.keeps_context {
                self.remember(text)?;
            }
            answers::keep(self, text, wanted)?;
        }
        Ok(miss)
    }
}

/// A file's name without its extension.
pub fn short_name(path: &Path) -> String {
    let unpacked =
        if path.extension().is_some_and(|extension| extension == "gz") { path.with_extension("") } else { path.into() };
    unpacked.file_stem().filter(|stem| *stem != "-").map_or("input".into(), |stem| stem.to_string_lossy().into_owned())
}

/// Short names, unless two files share one.
fn file_labels(paths: &[PathBuf]) -> Result<Vec<String>> {
    if let Some(twice) = paths.iter().duplicates_by(|path| path.canonicalize().unwrap_or(path.into())).next() {
        return Err(Error::in_file(twice, "this file is named twice, so its rows would count double"));
    }
    let short = paths.iter().map(|path| short_name(path)).collect_vec();
    Ok(if short.iter().all_unique() { short } else { paths.iter().map(|path| path.display().to_string()).collect() })
}
