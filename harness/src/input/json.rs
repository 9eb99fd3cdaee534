//! JSON and JSON Lines. The fields of nested objects become columns such as `meta.model`.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Deserializer, Map, Value};

use super::Table;
use crate::error::{Error, Result};

pub(super) fn looks_like(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), Some('"')) | (Some('['), Some('{' | '"' | '[')))
}

/// Takes records one after another, an array of them, or one object that holds such an array.
pub(super) fn parse(path: &Path, text: &str) -> Result<Table> {
    let mut records = Records::new(path, "line", Vec::new());
    let is_array = text.trim_start().starts_with('[') && !text.trim().contains("]\n[");
    let mut rest = text;
    let mut line = 1 + text[..text.len() - text.trim_start().len()].matches('\n').count() * usize::from(is_array);
    if is_array {
        let inside = text.trim()[1..].strip_suffix(']');
        rest = inside.ok_or_else(|| Error::in_file(path, "the array is never closed, so the file may be cut short"))?;
    }
    loop {
        let start = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        line += rest[..rest.len() - start.len()].matches('\n').count();
        let mut values = Deserializer::from_str(start).into_iter::<Value>();
        let Some(value) = values.next() else { return Ok(records.table) };
        let value = value.map_err(|error| {
            let message = error.to_string();
            let reason = message.split(" at line ").next().unwrap_or_default();
            let problem = format!(r#"this is not a JSON object ({reason}); each line should be like {{"text": "…"}}"#);
            Error::at_line(path, line + error.line().saturating_sub(1) * usize::from(!error.is_eof()), problem)
        })?;
        let (record, after) = start.split_at(values.byte_offset());
        if let Some(inner) = wrapped_records(&value).filter(|_| record.len() == text.trim().len()) {
            let mut records = Records::new(path, "record", Vec::new());
            (1..).zip(inner).try_for_each(|(number, value)| records.push(number, value.clone()))?;
            return Ok(records.table);
        }
        records.push(line, value)?;
        line += record.matches('\n').count();
        rest = after;
    }
}

fn wrapped_records(value: &Value) -> Option<&Vec<Value>> {
    let mut lists = value.as_object()?.values().filter_map(Value::as_array);
    lists.next().filter(|list| list.first().is_some_and(Value::is_object) && lists.next().is_none())
}

/// Gathers records, whose fields may differ, into a table.
pub(super) struct Records {
    pub table: Table,
    columns: HashMap<String, usize>,
}

impl Records {
    pub fn new(path: &Path, unit: &'static str, names: Vec<String>) -> Self {
        Self { columns: names.iter().cloned().zip(0..).collect(), table: Table::new(path, unit, names) }
    }

    /// A bare text, or a list of them, is the column `text`.
    pub fn push(&mut self, number: usize, record: Value) -> Result<()> {
        let fields = match record {
            Value::Object(fields) => fields,
            bare => Map::from_iter([("text".to_owned(), bare)]),
        };
        let mut cells = Vec::new();
        self.spread("", fields, &mut cells);
        self.table.push(number, cells)
    }

    fn spread(&mut self, prefix: &str, fields: Map<String, Value>, cells: &mut Vec<Value>) {
        for (name, value) in fields {
            let name = format!("{prefix}{}", name.trim());
            if let Value::Object(inner) = value {
                self.spread(&format!("{name}."), inner, cells);
                continue;
            }
            let names = &mut self.table.names;
            let column = *self.columns.entry(name).or_insert_with_key(|name| {
                names.push(name.clone());
                names.len() - 1
            });
            cells.resize(cells.len().max(column + 1), Value::Null);
            cells[column] = value;
        }
    }
}
