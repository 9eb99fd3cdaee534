//! Tells a table's format, and hands the file to its reader.

use std::io::Cursor;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::builder::{Builder, Cell, MAX_UNPACKED_BYTES, too_large_unpacked, unpack};
use super::kind::Kind;
use super::survey::Survey;
use super::table::Container;
use super::text::decode;
use super::wanted::Source;
use super::{Format, Table, delimited, inspect_log, json, parquet, workbook};
use crate::error::Result;
use crate::text::count;

/// DOS programs end a file with this.
pub(super) const END_OF_FILE: char = '\u{1a}';

pub(super) fn parse(source: Source, bytes: Vec<u8>) -> Result<Table> {
    let bytes = unzipped(source.path, bytes)?;
    match bytes[..] {
        [b'P', b'A', b'R', b'1', ..] => Ok(parquet::parse(source, bytes)?.held_in(Container::Parquet)),
        [b'P', b'K', 3, 4, ..] => match ZipArchive::new(Cursor::new(&bytes[..])) {
            Ok(archive) if archive.decompressed_size() > Some(MAX_UNPACKED_BYTES.into()) => {
                Err(too_large_unpacked(source.path))
            }
            Ok(archive) if inspect_log::is_one(&archive) => inspect_log::parse(source, archive),
            Err(error) if extension(source.path) == "eval" => {
                Err(source.fault(format!("cannot read this log: {error}")))
            }
            _ => workbook::parse(source, &bytes),
        },
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(source.fault("this is an old or locked Excel file; save it as xlsx or CSV"))
        }
        _ => {
            let option = source.reading.option("encoding", "windows-1252");
            let advice = format!(", or name its encoding, as with {option} (or shift_jis, utf-16le, …)");
            let text = decode(source.path, &bytes, source.reading.encoding, &advice)?;
            parse_text(source, text.trim_end_matches([END_OF_FILE, '\n']))
        }
    }
}

pub(super) fn unzipped(path: &Path, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let is_zipped = bytes.starts_with(&[0x1f, 0x8b]);
    if is_zipped { unpack(path, MultiGzDecoder::new(&bytes[..]), MAX_UNPACKED_BYTES) } else { Ok(bytes) }
}

/// In lower case, and not counting `.gz`.
pub(super) fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

fn parse_text(source: Source, text: &str) -> Result<Table> {
    let format = match (source.reading.format, extension(source.path).as_str()) {
        (Some(format), _) => format,
        (None, "json" | "jsonl" | "ndjson") => Format::Json,
        (None, "csv" | "tsv") => Format::Csv,
        _ if json::looks_like(text) => Format::Json,
        _ if delimited::has_header(source, text)? => Format::Csv,
        _ => Format::Lines,
    };
    match format {
        Format::Csv => Ok(delimited::parse(source, text)?.held_in(Container::Delimited)),
        Format::Json => json::parse(source, text),
        Format::Lines => Ok(parse_lines(source, text)?.held_in(Container::PlainLines)),
    }
}

fn parse_lines(source: Source, text: &str) -> Result<Table> {
    let mut survey = Survey::default();
    survey.add("text", Some(""));
    let mut builder = Builder::new(source, "line", survey);
    let column = builder.column("text");
    let keeps_lines = source.wanted.keeps_lines;
    let lines = (1..).zip(text.trim_end().lines()).filter(|(_, line)| keeps_lines || !line.trim().is_empty());
    for (number, line) in lines {
        let cell = column.map(|column| Cell { column, kind: Kind::Text, text: line.into() });
        let place = builder.next_record(number);
        builder.push(place, cell.as_slice())?;
    }
    let records = builder.origin.starts.len();
    if source.reading.format.is_none() && source.wanted.finds_logs && !keeps_lines && records > 0 {
        builder.origin.notes.push(format!("read {} as plain lines, each one text", count(records, "line")));
    }
    builder.origin.allows_long_cells = keeps_lines;
    builder.finish()
}
