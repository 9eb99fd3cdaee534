//! Tells a table's format, and hands the file to its reader.

use std::path::Path;

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::text::{decode, encoding_named, read_bytes};
use super::{Table, delimited, json, parquet, workbook};
use crate::error::{Error, Result};
use crate::events::Events;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Separated by commas, semicolons, tabs or bars
    #[value(alias = "tsv")]
    #[serde(alias = "tsv")]
    Csv,
    /// JSON or JSON Lines
    #[value(alias = "jsonl")]
    #[serde(alias = "jsonl")]
    Json,
    /// One text on each line
    Lines,
}

/// What a file cannot say about itself.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// How a text file is laid out [default: by its name and content]
    #[arg(long)]
    pub format: Option<Format>,
    /// Such as windows-1252 or shift_jis [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding_named)]
    pub encoding: Option<&'static Encoding>,
    /// The sheet of an xlsx file [default: the only one that has the columns]
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// Whether these come from a config, where they are keys and not flags.
    #[arg(skip)]
    pub in_config: bool,
}

impl Reading {
    /// How to say that `name` is `value`.
    pub(super) fn option(&self, name: &str, value: &str) -> String {
        if self.in_config { format!("`{name} = \"{value}\"` in the config") } else { format!("--{name} {value}") }
    }
}

impl Table {
    /// `columns` are all that the caller may ask for. They tell the header from a title above it.
    pub fn read(path: &Path, max_mib: u64, reading: &Reading, columns: &[&str], events: &Events) -> Result<Self> {
        Self::parse(path, read_bytes(path, max_mib)?, reading, columns, events)
    }

    /// Reads a table that divlab itself has written.
    pub fn read_own(path: &Path, max_mib: u64, columns: &[&str]) -> Result<Self> {
        Self::read(path, max_mib, &Reading::default(), columns, &Events::default())
    }

    pub fn parse(path: &Path, bytes: Vec<u8>, reading: &Reading, columns: &[&str], events: &Events) -> Result<Self> {
        let table = Self::parse_by_format(path, bytes, reading, columns)?;
        if let Some(note) = &table.note {
            events.note(note);
        }
        Ok(table)
    }

    fn parse_by_format(path: &Path, bytes: Vec<u8>, reading: &Reading, columns: &[&str]) -> Result<Self> {
        let unreadable = |what: &str| Err(Error::in_file(path, format!("this is {what}")));
        let text = match bytes[..] {
            [b'P', b'A', b'R', b'1', ..] => return parquet::parse(path, bytes, columns),
            [b'P', b'K', 3, 4, ..] => return workbook::parse(path, &bytes, reading, columns),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => return unreadable("an old or locked Excel file; save it as xlsx or CSV"),
            [0x1f, 0x8b, ..] => return unreadable("compressed with gzip; unpack it first"),
            _ => {
                decode(path, &bytes, reading.encoding, |name| format!(", or use {}", reading.option("encoding", name)))?
            }
        };
        drop(bytes);
        // DOS programs end a file with this.
        let text = text.trim_end_matches(['\u{1a}', '\n']);

        let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let format = reading.format.unwrap_or_else(|| match extension.as_deref() {
            Some("json" | "jsonl" | "ndjson") => Format::Json,
            Some("csv" | "tsv") => Format::Csv,
            _ if json::looks_like(text) => Format::Json,
            _ if delimited::looks_like(text, columns) => Format::Csv,
            _ => Format::Lines,
        });
        match format {
            Format::Csv => delimited::parse(path, text, columns),
            Format::Json => json::parse(path, text),
            Format::Lines => {
                let mut table = Self::new(path, "line", vec!["text".to_owned()]);
                table.is_plain_lines = true;
                let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
                lines.try_for_each(|(number, line)| table.push(number, vec![line.into()]))?;
                Ok(table)
            }
        }
    }
}
