//! Named columns and numbered rows, whatever format they came in. Nothing is converted: `007` and `NA` stay text.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Result, suggest};

pub const MAX_ROWS: usize = 2_000_000;
pub(super) const MAX_COLUMNS: usize = 2_000;
pub(super) const MAX_UNPACKED_MIB: u64 = 1024;
const MAX_CELL_CHARS: usize = 100_000;

pub struct Table {
    path: PathBuf,
    /// What a row's number counts: "line" or "row".
    unit: &'static str,
    /// Whether the file has no columns, and is read as one called `text`.
    pub is_plain_lines: bool,
    /// What the user should know about how the file was read.
    pub(super) note: Option<String>,
    pub(super) names: Vec<String>,
    rows: Vec<(usize, Vec<Value>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Column(usize);

#[derive(Clone, Copy)]
pub struct Row<'a> {
    table: &'a Table,
    /// Where it starts in the file, from 1.
    pub number: usize,
    cells: &'a [Value],
}

/// Headers come in any case, with stray spaces, and with spaces or hyphens for underscores.
pub(super) fn plain(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || matches!(c, '_' | '-' | '\u{200b}' | '\u{feff}'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
}

impl Table {
    pub(super) fn new(path: &Path, unit: &'static str, names: Vec<String>) -> Self {
        Self { path: path.to_owned(), unit, is_plain_lines: false, note: None, names, rows: Vec::new() }
    }

    pub(super) fn push(&mut self, number: usize, cells: Vec<Value>) -> Result<()> {
        if self.rows.len() == MAX_ROWS {
            return Err(too_many_rows(&self.path));
        }
        if self.names.len() > MAX_COLUMNS {
            return Err(self.fault(format!("the file is over the limit of {MAX_COLUMNS} columns")));
        }
        self.rows.push((number, cells));
        Ok(())
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.rows.iter().map(|(number, cells)| Row { table: self, number: *number, cells })
    }

    /// The column of the first of `names` that the table has.
    pub fn find(&self, names: &[&str]) -> Result<Option<Column>> {
        for name in names {
            let columns = || (0..self.names.len()).map(Column);
            let mut found: Vec<Column> = columns().filter(|&column| self.name(column) == *name).collect();
            if found.is_empty() {
                found.extend(columns().filter(|&column| plain(self.name(column)) == plain(name)));
            }
            match found[..] {
                [] => {}
                [column] => return Ok(Some(column)),
                _ => return Err(self.fault(format!("two columns are named `{name}`; rename one"))),
            }
        }
        Ok(None)
    }

    pub fn column(&self, name: &str) -> Result<Column> {
        self.find(&[name])?.ok_or_else(|| self.fault(format!("there is no column `{name}`; {}", self.choices(name))))
    }

    /// The end of a message about a column that is not there.
    pub fn choices(&self, name: &str) -> String {
        let names: Vec<String> = self.names.iter().map(|name| name.trim().chars().take(40).collect()).collect();
        suggest(name, names.iter().map(String::as_str).filter(|name| !name.is_empty()))
    }

    pub fn name(&self, column: Column) -> &str {
        self.names[column.0].trim()
    }

    pub fn fault(&self, problem: impl Display) -> Error {
        Error::in_file(&self.path, problem)
    }

    pub(super) fn fault_at(&self, number: usize, problem: impl Display) -> Error {
        Error::Input(format!("{}, {} {number}: {problem}", self.path.display(), self.unit))
    }
}

pub(super) fn too_many_rows(path: &Path) -> Error {
    Error::in_file(path, format!("the file is over the limit of {MAX_ROWS} rows; split it"))
}

pub(super) fn too_large_unpacked(path: &Path) -> Error {
    Error::in_file(path, format!("unpacked, the file is over the limit of {MAX_UNPACKED_MIB} MiB; split it"))
}

impl Row<'_> {
    /// `None` if the cell is empty, or there is no such column.
    pub fn optional(self, column: impl Into<Option<Column>>) -> Result<Option<String>> {
        column.into().map_or(Ok(None), |column| self.as_text(column, self.cell(column)))
    }

    pub fn text(self, column: Column) -> Result<String> {
        self.optional(column)?
            .ok_or_else(|| self.fault_in(column, "is missing or empty; fill it in, or remove the row"))
    }

    /// The items of a list, or else the cell's one text. A CSV cell holds a list as JSON.
    pub fn texts(self, column: Column) -> Result<Vec<String>> {
        let items = match self.list(column) {
            Some(items) if !items.is_empty() => items,
            Some(_) => return Err(self.fault_in(column, "is an empty list; remove the row")),
            None => match self.text(column)? {
                text if text.starts_with("['") && text.ends_with(']') => {
                    return Err(self.fault_in(column, "is a list as Python prints it; save the file as JSON Lines"));
                }
                text => return Ok(vec![text]),
            },
        };
        let text = |(place, item)| {
            self.as_text(column, item)?.ok_or_else(|| self.fault_in(column, format!("has an empty item {place}")))
        };
        (1..).zip(&items).map(text).collect()
    }

    pub fn is_list(self, column: Column) -> bool {
        self.list(column).is_some()
    }

    /// A whole number from 1.
    pub fn count(self, column: impl Into<Option<Column>>) -> Result<Option<usize>> {
        let Some(column) = column.into() else { return Ok(None) };
        let text = self.text(column)?;
        let number = text.parse::<f64>().ok().filter(|number| (1.0..1e9).contains(number) && number.fract() == 0.0);
        let number =
            number.ok_or_else(|| self.fault_in(column, format!("is `{text}`, but must be a whole number from 1")))?;
        Ok(Some(number as usize))
    }

    /// Such as "line 3".
    pub fn place(self) -> String {
        format!("{} {}", self.table.unit, self.number)
    }

    pub fn fault(self, problem: impl Display) -> Error {
        self.table.fault_at(self.number, problem)
    }

    pub fn fault_in(self, column: Column, problem: impl Display) -> Error {
        self.fault(format!("`{}` {problem}", self.table.name(column)))
    }

    fn cell(&self, column: Column) -> &Value {
        self.cells.get(column.0).unwrap_or(&Value::Null)
    }

    fn list(self, column: Column) -> Option<Vec<Value>> {
        match self.cell(column) {
            Value::Array(items) => Some(items.clone()),
            Value::String(text) if text.trim_start().starts_with('[') => serde_json::from_str::<Vec<Value>>(text)
                .ok()
                .filter(|items| items.first().is_some_and(Value::is_string)),
            _ => None,
        }
    }

    fn as_text(self, column: Column, value: &Value) -> Result<Option<String>> {
        match value {
            Value::Null => Ok(None),
            Value::String(text) if text.len() > MAX_CELL_CHARS && text.chars().count() > MAX_CELL_CHARS => {
                Err(self.fault_in(column, format!("is over the limit of {MAX_CELL_CHARS} characters")))
            }
            Value::String(text) => Ok(Some(text.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty())),
            Value::Number(_) | Value::Bool(_) => Ok(Some(value.to_string())),
            Value::Array(_) => Err(self.fault_in(column, "must be text, not a list")),
            Value::Object(_) => Err(self.fault_in(column, "must be text, not an object or a spreadsheet's error")),
        }
    }
}
