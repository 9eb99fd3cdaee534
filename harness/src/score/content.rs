//! Reads the files that are to be scored.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use ndarray::{Array2, Axis};

use super::noted::Noted;
use super::pooling;
use super::request::Input;
use crate::error::{Error, Result};
use crate::input::{NUMPY_MAGIC, Table, parse_vectors, read_bytes};
use crate::text::count;

pub const MAX_MIB: u64 = 1024;

/// What the files hold.
pub enum Content {
    Tables(Vec<Table>),
    /// A lone NumPy file, and how many vectors make a set if it has three axes.
    Vectors(Array2<f32>, Option<usize>),
}

impl Content {
    pub fn read(input: &Input, noted: &mut Noted) -> Result<Self> {
        let Input { files, reading, columns, .. } = input;
        if files.iter().any(|file| file == "-") && std::io::stdin().is_terminal() {
            return Err(Error::Input("name a file to score, or pipe one in; see `divlab score --help`".to_owned()));
        }
        let has_no_columns = |file: &Path| {
            Error::in_file(
                file,
                "vectors have no columns; score a table of their labels, and name this file with --vectors",
            )
        };
        let read =
            |file: &PathBuf| input.rows.as_ref().map_or_else(|| read_bytes(file, MAX_MIB), |rows| Ok(rows.clone()));
        let mut contents = files.iter().map(read).peekable();
        if let ([file], Some(Ok(bytes))) = (&files[..], contents.peek())
            && bytes.starts_with(NUMPY_MAGIC)
        {
            let names_columns =
                columns.text.is_some() || columns.all_but_text().next().is_some() || !reading.filters.is_empty();
            if names_columns || input.vectors.is_some() {
                return Err(has_no_columns(file));
            }
            return parse_vectors(file, bytes).map(|(vectors, set_size)| Self::Vectors(vectors, set_size));
        }
        let contents = contents.zip(files).map(|(bytes, file)| match bytes? {
            bytes if bytes.starts_with(NUMPY_MAGIC) => Err(has_no_columns(file)),
            bytes => Ok(bytes),
        });
        let tables = Table::parse_all(
            files,
            contents,
            reading,
            &input.wanted().with_extras(&pooling::watched(input)),
            noted.events,
        )?;
        tables
            .iter()
            .flat_map(|table| table.warnings().chain(table.removals()))
            .for_each(|message| noted.keep(message));
        Ok(Self::Tables(tables))
    }
}

/// The file may have a vector for each row that was kept, or for each that was read.
pub fn vectors_for(tables: &[Table], path: &Path) -> Result<Array2<f32>> {
    let vectors = parse_vectors(path, &read_bytes(path, MAX_MIB)?)?.0;
    let kept: usize = tables.iter().map(Table::len).sum();
    if vectors.nrows() == kept {
        return Ok(vectors);
    }
    let mut positions = Vec::new();
    let mut read = 0;
    for table in tables {
        positions.extend(table.rows().map(|row| read + row.position));
        read += table.unfiltered_len();
    }
    if vectors.nrows() != read {
        let problem = format!("this has {}, but there are {}", count(kept, "item"), count(vectors.nrows(), "vector"));
        return Err(tables[0].fault(problem));
    }
    Ok(vectors.select(Axis(0), &positions))
}
