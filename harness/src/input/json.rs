//! Finds the records in JSON and JSON Lines.

use std::path::Path;

use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::builder::{MAX_ROWS, too_many_rows};
use super::json_layer::{Json, inside, mend};
use super::layouts::Log;
use super::records::Records;
use super::survey::{SAMPLE, Survey};
use super::table::Container;
use super::text::holds;
use super::wanted::Source;
use super::{Table, lone_object};
use crate::error::{Error, Result};

/// A record, and the number of its line or of its place.
type Numbered<'a> = (usize, &'a RawValue);

pub(super) fn looks_like(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), Some('"')) | (Some('['), Some('{' | '"' | '[')))
        || text.trim_start().starts_with(r#""{\""#)
}

/// Takes records one after another, an array of them, or an object that holds them.
pub(super) fn parse(source: Source, text: &str) -> Result<Table> {
    let text = mend(text);
    let is_array = text.trim_start().starts_with('[') && !holds(&text, "]\n[");
    // A path that starts with `[` means the file's own array, unless that holds further arrays.
    let is_stepped_into = source.names().any(|name| name.starts_with('['))
        && !text.trim_start().get(1..).is_some_and(|inside| inside.trim_start().starts_with('['));
    let records = values(source.path, &text, is_array && !is_stepped_into)?;
    let container = if is_array && !is_stepped_into { Container::Array } else { Container::Values };
    if let Some(decoded) = encoded_twice(source, &records) {
        return match &decoded[..] {
            [whole] => Ok(parse(source, whole.get())?.held_in(Container::Other)),
            _ => Records::read(
                source,
                "line",
                &records.iter().zip(&decoded).map(|(&(line, _), record)| (line, &**record)).collect::<Vec<_>>(),
            )
            .map(|table| table.held_in(container)),
        };
    }
    if let [(_, root)] = records[..]
        && !is_array
        && let Some(inner) = lone_object::records(source, root)?
    {
        let table = Records::read(source, "record", &(1..).zip(inner.iter().map(AsRef::as_ref)).collect::<Vec<_>>())?;
        let items = lone_object::only_array(root).and_then(|array| values(source.path, array.get(), true).ok());
        let are_items =
            items.is_some_and(|items| items.iter().map(|it| it.1.get()).eq(inner.iter().map(|it| it.get())));
        return Ok(table.held_in(if are_items { Container::Array } else { Container::Other }));
    }
    Ok(Records::read(source, "line", &records)?.held_in(container))
}

/// The records that were dumped as strings. Without a wanted column in them, they are answers that happen to be JSON.
fn encoded_twice(source: Source, records: &[Numbered]) -> Option<Vec<Box<RawValue>>> {
    let decode = |&(_, record): &Numbered| if let Json::Text(text) = Json::of(record) { inside(&text) } else { None };
    let decoded: Vec<_> = records.iter().map(decode).collect::<Option<_>>().filter(|_| !source.reading.verbatim)?;
    let survey = Survey::of_records(decoded.iter().take(SAMPLE).map(AsRef::as_ref));
    let is_wanted = |name: &str| ["", "[]."].iter().any(|within| survey.has(within, name));
    (source.names().any(is_wanted) || Log::recognise(&survey, source.wanted).is_some()).then_some(decoded)
}

/// The values of `text`, or of the array that it is, each with its line.
pub(super) fn values<'a>(path: &Path, text: &'a str, is_array: bool) -> Result<Vec<Numbered<'a>>> {
    let mut rest = text.trim_start();
    let mut line = 1 + text[..text.len() - rest.len()].matches('\n').count();
    if is_array {
        let inside = rest[1..].trim_end().strip_suffix(']');
        rest = inside.ok_or_else(|| Error::in_file(path, "the array is never closed, so the file may be cut short"))?;
    }
    let mut records = Vec::new();
    loop {
        let start = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        line += rest[..rest.len() - start.len()].matches('\n').count();
        let mut values = Deserializer::from_str(start).into_iter::<&RawValue>();
        let Some(value) = values.next() else { return Ok(records) };
        let value = value.map_err(|error| {
            let message = error.to_string();
            let reason = message.split(" at line ").next().unwrap_or_default();
            let problem = format!(r#"this is not a JSON object ({reason}); each line should be like {{"text": "…"}}"#);
            Error::at_line(path, line + error.line().saturating_sub(1) * usize::from(!error.is_eof()), problem)
        })?;
        if records.len() == MAX_ROWS {
            return Err(too_many_rows(path));
        }
        records.push((line, value));
        line += value.get().matches('\n').count();
        rest = &start[values.byte_offset()..];
    }
}
