//! CSV and its kin.

use std::path::Path;

use super::grid::{Line, TOP_ROWS, find_header, tidy, to_table};
use super::{Table, line_of};
use crate::error::{Error, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// Whether `text` has a header, and so is more than plain lines.
pub(super) fn looks_like(text: &str, columns: &[&str]) -> bool {
    DELIMITERS.iter().any(|&delimiter| {
        let top: Vec<Line> = rows(text, delimiter, true).take(TOP_ROWS).collect();
        // Further down, a row would have to be as wide as all that follow: one word could be someone's answer.
        find_header(&top, columns).is_some_and(|index| {
            let width = top[index].1.len();
            index == 0 || width > 1 && top[index..].iter().all(|(_, cells)| cells.len() == width)
        })
    })
}

pub(super) fn parse(path: &Path, text: &str, columns: &[&str]) -> Result<Table> {
    let merit = |&delimiter: &u8| {
        let top: Vec<Line> = rows(text, delimiter, true).take(4 * TOP_ROWS).collect();
        let header = find_header(&top, columns);
        let width = top.get(header.unwrap_or(0)).map_or(0, |(_, cells)| cells.len());
        // A file of one column may hold commas that nobody has quoted.
        let fits = header.is_some_and(|header| top[header..].iter().all(|(_, cells)| cells.len() <= width));
        (header.is_some(), width, fits)
    };
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(merit).unwrap_or(b',');
    let stray = stray_quote(text, delimiter);
    // Scripts write tab-separated files without any quoting, and quotes there are then plain text.
    if let Some(offset) = stray.filter(|_| delimiter != b'\t') {
        let problem = "a quoted cell is not closed, or text follows its closing quote; inside quotes, write \" as \"\"";
        return Err(Error::at_line(path, line_of(text, offset), problem));
    }
    let advice = format!("put quotes around text that holds `{}`", delimiter.escape_ascii());
    to_table(path, "line", rows(text, delimiter, stray.is_none()), columns, Some(&advice))
}

fn rows(text: &str, delimiter: u8, quoting: bool) -> impl Iterator<Item = Line> {
    let mut builder = csv::ReaderBuilder::new();
    let reader =
        builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(quoting).from_reader(text.as_bytes());
    // Reading valid UTF-8 from memory, with rows of any length, cannot fail.
    reader.into_records().flatten().filter_map(|record| {
        let position = record.position()?;
        let blank_lines = text.as_bytes()[position.byte() as usize..].iter().take_while(|&&byte| byte == b'\n').count();
        tidy((position.line() as usize + blank_lines, record.iter().map(Into::into).collect()))
    })
}

/// Where the first badly quoted cell opens. The csv crate would drop its quotes, or merge the rows after it.
fn stray_quote(text: &str, delimiter: u8) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_boundary = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == delimiter || byte == b'\n');
    let mut quotes = text.match_indices('"').map(|(offset, _)| offset);
    while let Some(open) = quotes.next() {
        if is_boundary(bytes[..open].last()) {
            let is_closed = loop {
                match quotes.next() {
                    Some(quote) if bytes.get(quote + 1) == Some(&b'"') => drop(quotes.next()),
                    Some(quote) => break is_boundary(bytes[quote + 1..].iter().find(|&&byte| byte != b' ')),
                    None => break false,
                }
            };
            if !is_closed {
                return Some(open);
            }
        }
    }
    None
}
