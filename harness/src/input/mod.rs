//! Reads users' files, however their editor or spreadsheet saved them.

mod delimited;
mod formats;
mod grid;
mod json;
mod parquet;
mod table;
mod text;
mod vectors;
mod workbook;

pub use formats::{Format, Reading};
pub use table::{Column, MAX_ROWS, Row, Table};
pub use text::{encoding_named, line_of, read_bytes, read_text};
pub use vectors::{NUMPY_MAGIC, parse_vectors};
