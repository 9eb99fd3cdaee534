//! Parquet. polars unpacks the wanted columns, and their rows are followed as JSON is.

use std::io::Cursor;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use itertools::Itertools;
use polars::prelude::{DataFrame, DataType, JsonFormat, JsonWriter, ParquetReader, PolarsError, SerReader, SerWriter};
use polars::prelude::{Schema, SchemaExt};
use polars_buffer::Buffer;
use polars_parquet::parquet::compression::DecompressionContext;
use polars_parquet::parquet::metadata::ColumnChunkMetadata;
use polars_parquet::parquet::page::{CompressedPage, Page};
use polars_parquet::parquet::read::{decompress, get_page_iterator};
use serde_json::value::RawValue;

use super::Table;
use super::builder::{Builder, MAX_ROWS, MAX_UNPACKED_BYTES, too_large_unpacked, too_many_rows};
use super::records::Records;
use super::survey::{SAMPLE, Survey};
use super::wanted::Source;
use crate::error::{Error, Result};

/// How many rows are held as JSON at a time.
const BATCH_ROWS: usize = 1024;
/// A value takes 16 bytes once it is read, so more than this would be over the limit anyway.
const MAX_VALUES: usize = MAX_UNPACKED_BYTES as usize / 16;

/// How many files are being read, on any thread.
static READING: AtomicUsize = AtomicUsize::new(0);

pub(super) fn parse(source: Source, bytes: Vec<u8>) -> Result<Table> {
    guarded(source.path, || read(source, &Buffer::from(bytes)))
}

/// polars panics on some damaged files. The user gets a message about the file, and none about polars' source.
pub(super) fn guarded<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if READING.load(SeqCst) == 0 || !panic.location().is_some_and(|place| place.file().contains("polars")) {
                report(panic);
            }
        }));
    });
    READING.fetch_add(1, SeqCst);
    let done = panic::catch_unwind(AssertUnwindSafe(work));
    READING.fetch_sub(1, SeqCst);
    done.unwrap_or_else(|_| Err(Error::in_file(path, "cannot read this Parquet file; save it again, or as JSON Lines")))
}

fn read(source: Source, bytes: &Buffer<u8>) -> Result<Table> {
    let damaged = |error: PolarsError| source.fault(format!("cannot read this Parquet file: {error}"));
    let mut reader = ParquetReader::new(Cursor::new(&bytes[..]));
    let metadata = reader.get_metadata().map_err(damaged)?.clone();
    if metadata.num_rows > MAX_ROWS {
        return Err(too_many_rows(source.path));
    }
    let schema = Schema::from_arrow_schema(&*reader.schema().map_err(damaged)?);
    let mut names =
        schema.iter().filter(|(_, kind)| !holds_bytes(kind)).map(|(name, _)| name.to_string()).collect_vec();
    let chunks = |name: &str| {
        metadata.row_groups.iter().filter_map(|group| group.columns_under_root_iter(name)).flatten().collect_vec()
    };
    let unpacked_size = |name: &String| -> u64 {
        chunks(name).iter().fold(0, |size, chunk| size.saturating_add(chunk.uncompressed_size().unsigned_abs()))
    };
    let unpack = |names: &[String], rows: usize| {
        if !names.iter().flat_map(|name| chunks(name)).all(|chunk| is_plausible(chunk, bytes)) {
            return Err(source.fault("cannot read this Parquet file, since a page of it is damaged; save it again"));
        }
        let reader = ParquetReader::new(Cursor::new(&bytes[..])).with_columns(Some(names.to_vec()));
        let frame = reader.with_slice(Some((0, rows))).finish().map_err(damaged)?;
        // The file's own sizes count a repeated text once.
        if frame.estimated_size() as u64 > MAX_UNPACKED_BYTES {
            Err(too_large_unpacked(source.path))
        } else {
            Ok(frame)
        }
    };

    let surveyed = names.iter().filter(|name| unpacked_size(name) <= MAX_UNPACKED_BYTES).cloned().collect_vec();
    let first = as_json(unpack(&surveyed, SAMPLE)?)?;
    let mut records = Records::new(Builder::new(source, "row", Survey::of_records(first.iter().map(AsRef::as_ref))));
    let first_name = names.first().cloned();
    names.retain(|name| records.wants(name));
    if names.is_empty() {
        // The rows are still counted, and the caller's message names the columns that there are.
        names.extend(first_name);
    }
    if names.iter().map(unpacked_size).fold(0, u64::saturating_add) > MAX_UNPACKED_BYTES {
        return Err(too_large_unpacked(source.path));
    }
    let frame = unpack(&names, metadata.num_rows)?;
    for start in (0..frame.height()).step_by(BATCH_ROWS) {
        for (number, record) in (start + 1..).zip(as_json(frame.slice(start as i64, BATCH_ROWS))?) {
            records.push(number, &record)?;
        }
    }
    records.finish()
}

/// polars reserves the memory that a page claims to need, and no error can be caught if there is not so much.
fn is_plausible(chunk: &ColumnChunkMetadata, bytes: &Buffer<u8>) -> bool {
    let values = usize::try_from(chunk.num_values()).ok().filter(|&values| values <= MAX_VALUES);
    let Ok(mut pages) = get_page_iterator(chunk, Cursor::new(bytes.clone()), Vec::new(), bytes.len()) else {
        return false;
    };
    pages.all(|page| match page {
        Ok(CompressedPage::Data(page)) => {
            Some(page.num_values()) <= values && page.uncompressed_size() as i64 <= chunk.uncompressed_size()
        }
        Ok(page) => decompress(page, &mut Vec::new(), &mut DecompressionContext::Unset)
            .is_ok_and(|page| matches!(page, Page::Dict(page) if page.num_values <= page.buffer.len())),
        Err(_) => false,
    })
}

fn as_json(mut frame: DataFrame) -> Result<Vec<Box<RawValue>>> {
    let mut json = Vec::new();
    JsonWriter::new(&mut json).with_json_format(JsonFormat::JsonLines).finish(&mut frame)?;
    serde_json::Deserializer::from_slice(&json).into_iter().try_collect().map_err(Error::failure)
}

/// Such as an image, which JSON cannot hold.
fn holds_bytes(kind: &DataType) -> bool {
    match kind.leaf_dtype() {
        DataType::Struct(fields) => fields.iter().any(|field| holds_bytes(field.dtype())),
        leaf => leaf.is_binary(),
    }
}
