//! Copies rows of a Parquet file, value by value and under the file's own schema. polars would change some types, such
//! as maps and durations in seconds.

use std::path::Path;

use bytes::Bytes;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::input::parquet::guarded;

/// How many of a column's rows are held at a time.
const BATCH_ROWS: usize = 4096;

pub fn subset(path: &Path, bytes: &[u8], are_kept: &[bool]) -> Result<Vec<u8>> {
    let failed = |error| match error {
        ParquetError::General(reason) => Error::in_file(path, format!("cannot copy its rows: {reason}")),
        error => Error::in_file(path, format!("cannot copy its rows ({error}); save it again, with Snappy")),
    };
    guarded(path, || copy(Bytes::copy_from_slice(bytes), are_kept).map_err(failed))
}

fn copy(bytes: Bytes, mut are_kept: &[bool]) -> Result<Vec<u8>, ParquetError> {
    let reader = SerializedFileReader::new(bytes)?;
    let (file, groups) = (reader.metadata().file_metadata(), reader.metadata().row_groups());
    let of_pandas = file.key_value_metadata().into_iter().flatten().find(|note| note.key == "pandas");
    if let Some(loss) = of_pandas.and_then(|note| lost_to_pandas(note.value.as_ref()?)) {
        return Err(ParquetError::General(loss));
    }
    // pandas, Arrow and Hugging Face note their own types there.
    let mut properties = WriterProperties::builder().set_key_value_metadata(file.key_value_metadata().cloned());
    for column in groups.iter().take(1).flat_map(|group| group.columns()) {
        properties = properties.set_column_compression(column.column_path().clone(), column.compression());
    }
    let schema = file.schema_descr().root_schema_ptr();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, properties.build().into())?;
    for (number, group) in groups.iter().enumerate() {
        let miscounted = || ParquetError::General("its rows are miscounted".to_owned());
        let own = are_kept.split_off(..group.num_rows().try_into()?).ok_or_else(miscounted)?;
        if !own.contains(&true) {
            continue;
        }
        let (source, mut target) = (reader.get_row_group(number)?, writer.next_row_group()?);
        for place in 0..group.num_columns() {
            let mut column = target.next_column()?.ok_or_else(miscounted)?;
            match source.get_column_reader(place)? {
                ColumnReader::BoolColumnReader(values) => copy_column(values, &mut column, own),
                ColumnReader::Int32ColumnReader(values) => copy_column(values, &mut column, own),
                ColumnReader::Int64ColumnReader(values) => copy_column(values, &mut column, own),
                ColumnReader::Int96ColumnReader(values) => copy_column(values, &mut column, own),
                ColumnReader::FloatColumnReader(values) => copy_column(values, &mut column, own),
                ColumnReader::DoubleColumnReader(values) => copy_column(values, &mut column, own),
                ColumnReader::ByteArrayColumnReader(values) => copy_column(values, &mut column, own),
                ColumnReader::FixedLenByteArrayColumnReader(values) => copy_column(values, &mut column, own),
            }?;
            column.close()?;
        }
        target.close()?;
    }
    writer.into_inner()
}

/// pandas keeps two things outside the rows, in a form that a part of them would not fit.
fn lost_to_pandas(note: &str) -> Option<String> {
    let note: Value = serde_json::from_str(note).ok()?;
    let name_of = |list: &str, is_lost: fn(&Value) -> bool| {
        note[list].as_array()?.iter().filter(|it| is_lost(it)).find_map(|it| it["name"].as_str())
    };
    let index = name_of("index_columns", |index| index["kind"] == "range").map(|name| {
        format!("the index `{name}` is stored only as a range, and would be lost; save it with index=True")
    });
    index.or_else(|| {
        let name = name_of("columns", |column| column["metadata"]["ordered"] == true)?;
        Some(format!("the categories of `{name}` would lose their order; use divlab.select on the frame, in Python"))
    })
}

/// Each run of kept rows is copied with its levels, which say what is null and where lists begin.
fn copy_column<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    writer: &mut SerializedColumnWriter,
    are_kept: &[bool],
) -> Result<(), ParquetError> {
    for run in are_kept.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(BATCH_ROWS)) {
        let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
        reader.read_records(run.len(), Some(&mut definitions), Some(&mut repetitions), &mut values)?;
        if run[0] {
            let [definitions, repetitions] =
                [&definitions[..], &repetitions].map(|it| Some(it).filter(|it| !it.is_empty()));
            writer.typed::<T>().write_batch(&values, definitions, repetitions)?;
        }
    }
    Ok(())
}
