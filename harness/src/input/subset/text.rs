//! Cuts records out of a text file. All else stays as it is: its encoding, line ends, header, quotes and numbers.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use itertools::{Itertools, chain};

use crate::error::{Error, Result};
use crate::input::formats::END_OF_FILE;
use crate::input::json::values;
use crate::input::json_layer::mend_in_place;
use crate::input::lone_object::only_array;
use crate::input::table::{Container, Origin};
use crate::input::text::holds;

pub fn subset(origin: &Origin, bytes: &[u8], are_kept: &[bool]) -> Result<Vec<u8>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((origin.reading.encoding.unwrap_or(UTF_8), 0));
    let text = encoding.decode_without_bom_handling(&bytes[mark..]).0;
    let kept = match origin.container {
        Container::Values | Container::Array => of_json(origin, &text, are_kept)?,
        _ => of_lines(origin, &text, are_kept),
    };
    let mut content = bytes[..mark].to_vec();
    match encoding {
        // encoding_rs reads UTF-16, but does not write it.
        _ if encoding == UTF_16LE => content.extend(kept.encode_utf16().flat_map(u16::to_le_bytes)),
        _ if encoding == UTF_16BE => content.extend(kept.encode_utf16().flat_map(u16::to_be_bytes)),
        _ => content.extend_from_slice(&encoding.encode(&kept).0),
    }
    Ok(content)
}

/// A record reaches from its first line to that of the next record or header.
fn of_lines(origin: &Origin, text: &str, are_kept: &[bool]) -> String {
    let ends = text.match_indices(['\n', '\r']).filter(|&(at, _)| !text[at..].starts_with("\r\n"));
    let lines = chain([0], ends.map(|(at, _)| at + 1)).collect_vec();
    let records = origin.starts.iter().zip(are_kept);
    let parts = records.merge(origin.repeated_headers.iter().map(|number| (number, &true)));
    let parts = parts.map(|(number, &is_kept)| (lines.get(number - 1).copied().unwrap_or(text.len()), is_kept));
    let parts = chain!([(0, true)], parts, [(text.len(), true)]).tuple_windows();
    parts.filter(|((_, is_kept), _)| *is_kept).map(|((start, _), (end, _))| &text[start..end]).collect()
}

/// A record brings what stood before it, such as a comma, unless it is the first.
fn of_json(origin: &Origin, text: &str, are_kept: &[bool]) -> Result<String> {
    let spans = spans(origin, text)?;
    let Some((first, last)) = spans.first().zip(spans.last()).filter(|_| spans.len() == are_kept.len()) else {
        return Err(Error::in_file(&origin.path, "cannot tell its records apart; save it as JSON Lines"));
    };
    let kept = are_kept.iter().positions(|&is_kept| is_kept).enumerate().map(|(turn, record)| {
        &text[if turn == 0 { spans[record].start } else { spans[record - 1].end }..spans[record].end]
    });
    let is_empty = matches!(origin.container, Container::Values) && !are_kept.contains(&true);
    Ok(chain!([&text[..first.start]], kept, [&text[last.end..]]).filter(|_| !is_empty).collect())
}

/// Where each record stands.
fn spans(origin: &Origin, text: &str) -> Result<Vec<Range<usize>>> {
    // Files that were joined end to end each bring their byte-order mark.
    let mut mended = mend_in_place(text.trim_end_matches([END_OF_FILE, '\n', '\r']));
    if holds(&mended, "\n\u{feff}") {
        mended = mended.replace("\n\u{feff}", "\n   ").into();
    }
    let is_array = matches!(origin.container, Container::Array);
    let is_wrapped = is_array && mended.trim_start().starts_with('{');
    let mut records = values(&origin.path, &mended, is_array && !is_wrapped)?;
    if is_wrapped && let Some(array) = records.first().and_then(|(_, root)| only_array(root)) {
        records = values(&origin.path, array.get(), true)?;
    }
    let start = |record: &str| record.as_ptr().addr() - mended.as_ptr().addr();
    Ok(records.iter().map(|(_, record)| start(record.get())..start(record.get()) + record.get().len()).collect())
}
