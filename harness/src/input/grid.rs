//! Rows of cells, as in a CSV file or a sheet, among which the header has yet to be found.

use std::path::Path;

use serde_json::Value;

use super::Table;
use super::table::plain;
use crate::error::Result;

/// How far down a header is looked for.
pub(super) const TOP_ROWS: usize = 50;

/// A row's number in its file, and its cells.
pub(super) type Line = (usize, Vec<Value>);

fn is_filled(cell: &Value) -> bool {
    !cell.is_null() && cell.as_str().is_none_or(|text| !text.trim().is_empty())
}

/// Without its empty cells at the end, and `None` if it is blank.
pub(super) fn tidy((number, mut cells): Line) -> Option<Line> {
    cells.truncate(cells.iter().rposition(is_filled)? + 1);
    Some((number, cells))
}

/// The first of `rows` that names one of `columns`. A title can be such a name too, so wider rows go first.
pub(super) fn find_header(rows: &[Line], columns: &[&str]) -> Option<usize> {
    let columns: Vec<String> = columns.iter().map(|name| plain(name)).collect();
    let position = |least_cells: usize| {
        rows.iter().take(TOP_ROWS).position(|(_, cells)| {
            cells.iter().filter(|cell| is_filled(cell)).count() >= least_cells
                && cells.iter().filter_map(Value::as_str).any(|cell| columns.contains(&plain(cell)))
        })
    };
    position(2).or_else(|| position(1))
}

/// `rows` are tidy. A cell beyond the header is an error that ends with `overflow`, if that is given.
pub(super) fn to_table(
    path: &Path,
    unit: &'static str,
    mut rows: impl Iterator<Item = Line>,
    columns: &[&str],
    overflow: Option<&str>,
) -> Result<Table> {
    let mut top: Vec<Line> = rows.by_ref().take(TOP_ROWS).collect();
    let start = find_header(&top, columns).unwrap_or(0);
    let mut rows = top.drain(start..).chain(rows);
    let (number, header) = rows.next().unwrap_or_default();
    let name =
        |cell: &Value| if cell.is_null() { String::new() } else { cell.as_str().map_or(cell.to_string(), Into::into) };
    let mut table = Table::new(path, unit, header.iter().map(name).collect());
    table.note = (start > 0)
        .then(|| format!("{}: the header is {unit} {number}; what stands above it is skipped.", path.display()));
    // Files that were joined end to end repeat their header.
    for (number, cells) in rows.filter(|(_, cells)| header.len() == 1 || *cells != header) {
        if let Some(advice) = overflow.filter(|_| cells.len() > header.len()) {
            let (found, named) = (cells.len(), header.len());
            return Err(table.fault_at(number, format!("this has {found} cells, but the header has {named}; {advice}")));
        }
        table.push(number, cells)?;
    }
    Ok(table)
}
