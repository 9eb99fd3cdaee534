//! Reads users' files, however their editor, spreadsheet or tool saved them.
//!
//! A reader for each format feeds a `Builder`, which keeps only the wanted columns. `files` then spreads lists into
//! rows and applies the filters, and `answers` takes out all that is no answer.

mod answers;
mod builder;
mod context;
mod delimited;
mod envelope;
mod files;
mod formats;
mod grid;
mod header;
mod inspect_log;
mod json;
mod json_layer;
mod kind;
mod layouts;
mod lists;
mod lone_object;
mod names;
mod offers;
mod parquet;
mod promptfoo_csv;
#[cfg(test)]
mod properties;
mod reading;
mod records;
mod row;
mod select;
mod subset;
mod survey;
mod table;
mod text;
mod vectors;
mod wanted;
mod workbook;

pub use files::short_name;
pub use json_layer::mend;
pub use layouts::RUN_MARK;
pub use names::{FILE, is_same_name};
pub use reading::{Filter, Format, Reading, YesOrNo};
pub use row::Row;
pub use subset::WholeRecords;
pub use table::{Column, Table};
pub use text::{encoding_named, line_of, read_bytes, read_text};
pub use vectors::{NUMPY_MAGIC, parse_vectors};
pub use wanted::Wanted;
