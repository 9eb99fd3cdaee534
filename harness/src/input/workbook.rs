//! Excel's xlsx.

use std::collections::{BTreeMap, HashMap};
use std::io::Cursor;

use calamine::{Data, ExcelDateTime, Reader, Xlsx, XlsxError};
use itertools::Itertools;

use super::Table;
use super::grid::{self, MAX_COLUMNS};
use super::header::{Header, Line, TOP_ROWS};
use super::table::Container;
use super::wanted::Source;
use crate::error::{Result, suggest};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn parse(source: Source, bytes: &[u8]) -> Result<Table> {
    let damaged = |error| source.fault(format!("cannot read this as xlsx ({error}); save it again, or as CSV"));
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut names = workbook.sheet_names();
    if let Some(sheet) = &source.reading.sheet {
        let advice = suggest(sheet, names.iter().map(String::as_str));
        names.retain(|name| name.trim().to_lowercase() == sheet.trim().to_lowercase());
        if names.is_empty() {
            return Err(source.fault(format!("there is no sheet `{sheet}`; {advice}")));
        }
    }

    // Each sheet that is not empty, and whether it names a wanted column.
    let mut sheets = Vec::new();
    for name in names {
        let top = lines(&mut workbook, &name, HashMap::new()).and_then(|lines| lines.take(TOP_ROWS).collect());
        let top: Vec<Line> = match top {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            top => top.map_err(damaged)?,
        };
        let has_columns = Header::find(source, &top).index().is_some_and(|header| top[header].names(source) > 0);
        sheets.extend((!top.is_empty()).then_some((name, has_columns)));
    }
    if sheets.iter().any(|&(_, has_columns)| has_columns) {
        sheets.retain(|&(_, has_columns)| has_columns);
    }
    let sheet = match &sheets[..] {
        [] => return Err(source.fault("every sheet is empty")),
        [(sheet, _)] => sheet,
        [(first, _), ..] => {
            let names = sheets.iter().map(|(name, _)| name).join(", ");
            let option = source.reading.option("sheet", first);
            return Err(source.fault(format!("several sheets could be meant ({names}); name one, as with {option}")));
        }
    };
    let merges = workbook.merge_cells_by_sheet_name(sheet).map_err(damaged)?;
    let merges = merges.into_iter().map(|merge| (merge.start, merge.end.0)).collect();
    let lines = lines(&mut workbook, sheet, merges).map_err(damaged)?;
    // Notes beside a table harm nothing, since cells cannot run into each other.
    grid::read(source, "row", lines.map(|line| line.map_err(damaged)), |_, _| Ok(()))
        .map(|table| table.held_in(Container::Sheet(sheet.clone())))
}

/// A cell that is not empty.
struct SheetCell {
    row: u32,
    column: u32,
    text: String,
    is_error: bool,
}

/// Cell by cell, since a sheet's whole range can be vast and nearly empty.
fn cells(
    workbook: &mut Workbook,
    sheet: &str,
) -> Result<impl Iterator<Item = Result<SheetCell, XlsxError>>, XlsxError> {
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    let mut next = move || {
        while let Some((cell, style)) = reader.next_cell_with_style_id()? {
            let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
            let data = Data::from(cell.get_value().clone());
            let text = match &data {
                Data::Empty => continue,
                Data::Float(number)
                    if let Some(text) = format.and_then(|format| padded(*number, &format.format_code)) =>
                {
                    text
                }
                Data::DateTime(time) if time.is_datetime() => iso_date(time),
                data => data.to_string(),
            };
            let (row, column) = cell.get_position();
            return Ok(Some(SheetCell { row, column, text, is_error: matches!(data, Data::Error(_)) }));
        }
        Ok(None)
    };
    Ok(std::iter::from_fn(move || next().transpose()).fuse())
}

/// `merges` has the last row of each merged range, by its first cell.
fn lines(
    workbook: &mut Workbook,
    sheet: &str,
    merges: HashMap<(u32, u32), u32>,
) -> Result<impl Iterator<Item = Result<Line, XlsxError>>, XlsxError> {
    // By column, the text of a merged cell and the last row that it covers.
    let mut above: BTreeMap<usize, (String, u32)> = BTreeMap::new();
    let mut previous = 0;
    let lines = cells(workbook, sheet)?.peekable().batching(move |cells| {
        let first = match cells.next()? {
            Ok(first) => first,
            Err(error) => return Some(Err(error)),
        };
        let row = first.row;
        let number = row as usize + 1;
        let mut line = Line { number, follows_blank: number > previous + 1, ..Line::default() };
        previous = number;
        above.retain(|_, (_, last_row)| *last_row >= row);
        let mut texts: BTreeMap<usize, String> =
            above.iter().map(|(&place, (text, _))| (place, text.clone())).collect();
        line.merged.extend(above.keys());
        let rest = cells.peeking_take_while(|cell| cell.as_ref().is_ok_and(|cell| cell.row == row)).flatten();
        for SheetCell { column, text, is_error, .. } in [first].into_iter().chain(rest) {
            // A header that reaches this far is refused.
            let place = MAX_COLUMNS.min(column as usize);
            line.errors.extend(is_error.then_some(place));
            above.extend(merges.get(&(row, column)).map(|&last_row| (place, (text.clone(), last_row))));
            texts.insert(place, text);
        }
        let width = texts.last_key_value().map_or(0, |(place, _)| place + 1);
        line.cells = (0..width).map(|place| texts.get(&place).map_or("", String::as_str)).collect();
        Some(Ok(line))
    });
    Ok(lines.filter_ok(|line| line.filled().next().is_some()))
}

/// The number as a format such as `000` or `0.00` shows it, unless that would round it.
fn padded(number: f64, format: &str) -> Option<String> {
    let (whole, decimals) = format.split_once('.').unwrap_or((format, ""));
    let is_zeros = !whole.is_empty() && format.len() < 40 && whole.chars().chain(decimals.chars()).all(|c| c == '0');
    let text =
        is_zeros.then(|| format!("{number:0width$.decimals$}", width = format.len(), decimals = decimals.len()))?;
    (text.parse() == Ok(number)).then_some(text)
}

fn iso_date(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
    let clock = format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    match time.as_f64() {
        days if days < 1.0 => clock,
        days if days.fract() == 0.0 => date,
        _ => format!("{date} {clock}"),
    }
}
