//! Writes some of a file's records again, whole and in the file's own format.

mod parquet;
mod sheet;
mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::Table;
use super::formats::{extension, unzipped};
use super::table::Container;
use crate::error::{Error, Result};
use crate::files::{create, create_with};

const EXTENSIONS: [&str; 8] = ["csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx", "txt"];

/// A file whose records can be written to `out`.
pub struct WholeRecords<'a> {
    table: &'a Table,
    bytes: Vec<u8>,
    out: PathBuf,
}

impl<'a> WholeRecords<'a> {
    /// `table` was read from `bytes`. What cannot be written is refused here, before any work is done.
    pub fn of(table: &'a Table, bytes: Vec<u8>, out: &Path) -> Result<Self> {
        let fitting: &[&str] = match table.origin.container {
            Container::Other => {
                return Err(table.fault(
                    "this has no rows that could be written back whole; save it as JSON Lines, with a row on each \
                     line, as pandas does with to_json(orient=\"records\", lines=True)",
                ));
            }
            Container::PlainLines => &["txt"],
            Container::Delimited => &["csv", "tsv"],
            Container::Values => &["jsonl", "ndjson"],
            Container::Array => &["json"],
            Container::Parquet => &["parquet"],
            Container::Sheet(_) => &["xlsx"],
        };
        let (own, wanted) = (extension(&table.origin.path), extension(out));
        let is_other_separator = fitting.contains(&&*own) && matches!(table.origin.container, Container::Delimited);
        if own != wanted && EXTENSIONS.contains(&&*wanted) && (!fitting.contains(&&*wanted) || is_other_separator) {
            let name = if fitting.contains(&&*own) { &own } else { fitting[0] };
            return Err(Error::in_file(
                out,
                format!("rows are written in the input's format; end this name in .{name}"),
            ));
        }
        let records = Self { table, bytes: unzipped(&table.origin.path, bytes)?, out: out.to_owned() };
        if matches!(table.origin.container, Container::Parquet) {
            // A trial with the first row shows whether every column can be copied.
            records.content(&Vec::from_iter((0..table.records()).map(|record| record == 0)))?;
        }
        Ok(records)
    }

    /// Writes into `draft`, under the name of `out`. `are_kept` has a value for each record.
    pub fn write(&self, are_kept: &[bool], draft: &Path) -> Result<()> {
        let (content, path) = (self.content(are_kept)?, draft.join(self.out.file_name().unwrap_or_default()));
        if self.out.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("gz")) {
            return create_with(&path, content);
        }
        create(&path, |file| {
            let mut zipped = GzEncoder::new(file, Compression::default());
            zipped.write_all(&content).and_then(|()| zipped.try_finish())
        })
    }

    fn content(&self, are_kept: &[bool]) -> Result<Vec<u8>> {
        let origin = &self.table.origin;
        match &origin.container {
            Container::Parquet => parquet::subset(&origin.path, &self.bytes, are_kept),
            Container::Sheet(name) => sheet::subset(origin, name, &self.bytes, are_kept)
                .map_err(|error| self.table.fault(format!("cannot copy its rows ({error}); save it as CSV"))),
            _ => text::subset(origin, &self.bytes, are_kept),
        }
    }
}
