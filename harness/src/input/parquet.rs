//! Parquet. Only the columns that may be asked for are unpacked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::Type;

use super::Table;
use super::json::Records;
use super::table::{MAX_ROWS, MAX_UNPACKED_MIB, plain, too_large_unpacked, too_many_rows};
use crate::error::{Error, Result};

pub(super) fn parse(path: &Path, bytes: Vec<u8>, columns: &[&str]) -> Result<Table> {
    // The parquet crate panics on some damaged files, and on types that it cannot convert.
    catch_unwind(AssertUnwindSafe(|| read(path, bytes, columns)))
        .unwrap_or_else(|_| Err(Error::in_file(path, "cannot read this Parquet file; save it again, or as JSON Lines")))
}

fn read(path: &Path, bytes: Vec<u8>, columns: &[&str]) -> Result<Table> {
    let damaged = |error: ParquetError| Error::in_file(path, format!("cannot read this Parquet file: {error}"));
    let reader = SerializedFileReader::new(bytes::Bytes::from(bytes)).map_err(damaged)?;
    let metadata = reader.metadata();
    if metadata.file_metadata().num_rows() > MAX_ROWS as i64 {
        return Err(too_many_rows(path));
    }
    let is_wanted = |field: &str| {
        columns.iter().any(|name| [*name, name.split('.').next().unwrap_or(name)].map(plain).contains(&plain(field)))
    };
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let wanted = chunks.filter(|chunk| chunk.column_path().parts().first().is_some_and(|field| is_wanted(field)));
    if wanted.map(|chunk| chunk.uncompressed_size() as f64).sum::<f64>() > (MAX_UNPACKED_MIB << 20) as f64 {
        return Err(too_large_unpacked(path));
    }

    let schema = metadata.file_metadata().schema();
    let mut fields = schema.get_fields().to_vec();
    let mut records = Records::new(path, "row", fields.iter().map(|field| field.name().trim().to_owned()).collect());
    fields.retain(|field| is_wanted(field.name()));
    if fields.is_empty() {
        // The caller's message then names the columns that there are.
        fields.extend(schema.get_fields().first().cloned());
    }
    let projection = Type::group_type_builder(schema.name()).with_fields(fields).build().map_err(damaged)?;
    for (number, row) in (1..).zip(reader.get_row_iter(Some(projection)).map_err(damaged)?) {
        records.push(number, row.map_err(damaged)?.to_json_value())?;
    }
    Ok(records.table)
}
