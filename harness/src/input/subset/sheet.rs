//! Copies rows of one sheet into a new workbook. Cells keep their values, types and number formats.

use std::collections::HashMap;
use std::error::Error;
use std::io::Cursor;

use calamine::{Data, Reader, Xlsx};
use itertools::Itertools;
use rust_xlsxwriter::{Format, Formula, Workbook};

use crate::input::table::Origin;

pub fn subset(origin: &Origin, name: &str, bytes: &[u8], are_kept: &[bool]) -> Result<Vec<u8>, Box<dyn Error>> {
    let dropped = origin.starts.iter().zip(are_kept).filter(|(_, is_kept)| !**is_kept);
    let dropped = dropped.map(|(&number, _)| number as u32 - 1).collect_vec();
    let mut source = Xlsx::new(Cursor::new(bytes))?;
    let merges = source.merge_cells_by_sheet_name(name)?;
    let last_rows: HashMap<(u32, u32), u32> = merges.into_iter().map(|merge| (merge.start, merge.end.0)).collect();
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name(name)?;

    let mut cells = source.worksheet_cells_reader(name)?;
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let code = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
        let format = code.map_or_else(Format::new, |code| Format::new().set_num_format(&code.format_code));
        let ((first, column), data) = (cell.get_position(), Data::from(cell.get_value().clone()));
        // A merged label holds for each of its rows, and its first may be dropped.
        for row in first..=last_rows.get(&(first, column)).copied().unwrap_or(first) {
            let Err(dropped_above) = dropped.binary_search(&row) else { continue };
            let (row, column) = (row - dropped_above as u32, u16::try_from(column)?);
            match &data {
                Data::Empty => continue,
                Data::Bool(value) => sheet.write_with_format(row, column, *value, &format),
                Data::Int(number) => sheet.write_with_format(row, column, *number as f64, &format),
                Data::Float(number) => sheet.write_with_format(row, column, *number, &format),
                Data::DateTime(time) if time.is_datetime() && time.as_f64() >= 1.0 => {
                    sheet.write_with_format(row, column, days_since_1900(time), &format)
                }
                Data::DateTime(time) => sheet.write_with_format(row, column, time.as_f64(), &format),
                Data::Error(error) => {
                    sheet.write(row, column, Formula::new(error.to_string()).set_result(error.to_string()))
                }
                text => sheet.write_with_format(row, column, text.to_string(), &format),
            }?;
        }
    }
    Ok(workbook.save_to_buffer()?)
}

/// Old workbooks from a Mac count their days from 1904.
fn days_since_1900(time: &calamine::ExcelDateTime) -> f64 {
    const DAYS_TO_1904: f64 = 1462.0;
    let from_1900 = calamine::ExcelDateTime::new(time.as_f64(), calamine::ExcelDateTimeType::DateTime, false);
    time.as_f64() + if from_1900.to_ymd_hms_milli() == time.to_ymd_hms_milli() { 0.0 } else { DAYS_TO_1904 }
}
