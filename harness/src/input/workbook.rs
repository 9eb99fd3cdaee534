//! Excel's xlsx.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::Path;

use calamine::{Data, Reader, Xlsx, XlsxError};
use serde_json::{Map, Value};

use super::grid::{Line, find_header, tidy, to_table};
use super::table::{MAX_COLUMNS, MAX_UNPACKED_MIB, too_large_unpacked};
use super::{Reading, Table};
use crate::error::{Error, Result, suggest};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn parse(path: &Path, bytes: &[u8], reading: &Reading, columns: &[&str]) -> Result<Table> {
    let unpacked = zip::ZipArchive::new(Cursor::new(bytes)).ok().and_then(|archive| archive.decompressed_size());
    if unpacked > Some((MAX_UNPACKED_MIB << 20).into()) {
        return Err(too_large_unpacked(path));
    }
    let damaged = |error| Error::in_file(path, format!("cannot read this as xlsx ({error}); save it again, or as CSV"));
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut names = workbook.sheet_names();
    if let Some(sheet) = &reading.sheet {
        let advice = suggest(sheet, names.iter().map(String::as_str));
        names.retain(|name| name.trim().to_lowercase() == sheet.trim().to_lowercase());
        if names.is_empty() {
            return Err(Error::in_file(path, format!("there is no sheet `{sheet}`; {advice}")));
        }
    }

    let mut sheets = Vec::new();
    for name in names {
        match rows(&mut workbook, &name) {
            Err(XlsxError::NotAWorksheet(_)) => {}
            rows => sheets.push((name, rows.map_err(damaged)?)),
        }
    }
    sheets.retain(|(_, rows)| !rows.is_empty());
    if sheets.iter().any(|(_, rows)| find_header(rows, columns).is_some()) {
        sheets.retain(|(_, rows)| find_header(rows, columns).is_some());
    }
    if let [(first, _), _, ..] = &sheets[..] {
        let names = sheets.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let option = reading.option("sheet", first);
        return Err(Error::in_file(
            path,
            format!("several sheets could be meant ({names}); name one, as with {option}"),
        ));
    }
    // Notes beside a table harm nothing, since cells cannot run into each other.
    to_table(path, "row", sheets.into_iter().flat_map(|(_, rows)| rows), columns, None)
}

/// Cell by cell, since a sheet's whole range can be vast and nearly empty.
fn rows(workbook: &mut Workbook, sheet: &str) -> Result<Vec<Line>, XlsxError> {
    let mut rows: BTreeMap<usize, Vec<Value>> = BTreeMap::new();
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = reader.next_cell()? {
        let value = match Data::from(cell.get_value().clone()) {
            Data::Empty => continue,
            Data::Error(_) => Value::Object(Map::new()),
            data => data.to_string().into(),
        };
        // A header that reaches this far is refused.
        let (row, column) = (cell.get_position().0 as usize, MAX_COLUMNS.min(cell.get_position().1 as usize));
        let cells = rows.entry(row + 1).or_default();
        cells.resize(cells.len().max(column + 1), Value::Null);
        cells[column] = value;
    }
    Ok(rows.into_iter().filter_map(tidy).collect())
}
