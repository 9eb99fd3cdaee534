//! Reads the file to select from, and the one to avoid.

use std::io::IsTerminal;
use std::path::Path;

use itertools::chain;

use super::flags::{Flags, NamedRows};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::input::{Reading, Table, Wanted, read_bytes};
use crate::score::content::MAX_MIB;
use crate::score::library;

pub struct Source {
    pub table: Table,
    pub wanted: Wanted,
}

impl Source {
    /// It also gives the bytes of a file.
    pub fn of_input(flags: &Flags, events: &Events) -> Result<(Self, Option<Vec<u8>>)> {
        if flags.rows[0].is_none() && flags.file == Path::new("-") && std::io::stdin().is_terminal() {
            return Err(Error::Input(
                "name a file to select from, or pipe one in; see `divlab select --help`".to_owned(),
            ));
        }
        let wanted = Wanted::columns(chain(&flags.group, &flags.prefer)).with_any_texts(flags.text.as_deref());
        let (path, bytes, reading) = content(&flags.file, flags.rows[0].as_ref(), flags.reading.clone())?;
        let of_file = (flags.rows[0].is_none() && flags.out.is_some()).then(|| bytes.clone());
        Ok((Self::parse(path, bytes, &reading, wanted.with_context(!flags.pool), events)?, of_file))
    }

    /// Its texts are where the `input` has them, unless it has nothing else. Of the filters, only one on a chat's role
    /// applies, since that too says where the texts are.
    pub fn of_avoided(flags: &Flags, input: &Self, events: &Events) -> Result<Option<Self>> {
        let Some(path) = &flags.avoid else { return Ok(None) };
        let Reading { verbatim, encoding, ref filters, .. } = flags.reading;
        let (path, bytes, mut reading) =
            content(path, flags.rows[1].as_ref(), Reading { verbatim, encoding, ..Reading::default() })?;
        let wanted = |text| Wanted::default().with_any_texts(text).with_context(!flags.pool);
        let unnamed = Self::parse(path, bytes.clone(), &reading, wanted(None), &Events::default());
        let text = match unnamed.is_ok_and(|it| it.table.has_one_column()) {
            true => None,
            false => {
                reading.filters.extend(filters.iter().filter(|it| it.to_string().starts_with("role=")).cloned());
                let found = input.table.name(input.table.text_column()?);
                flags.text.as_deref().or(Some(found).filter(|_| !input.table.has_one_column()))
            }
        };
        Self::parse(path, bytes, &reading, wanted(text), events).map(Some)
    }

    fn parse(path: &Path, bytes: Vec<u8>, reading: &Reading, wanted: Wanted, events: &Events) -> Result<Self> {
        let table = Table::parse(path, bytes, reading, &wanted, events)?;
        table.require_rows()?;
        table.text_column()?;
        Ok(Self { table, wanted })
    }
}

/// A row with no text can be neither compared nor picked, so it is dropped, and counted.
fn content<'a>(
    path: &'a Path,
    rows: Option<&'a NamedRows>,
    mut reading: Reading,
) -> Result<(&'a Path, Vec<u8>, Reading)> {
    reading.skip_empty = true;
    let Some((name, rows)) = rows else { return Ok((path, read_bytes(path, MAX_MIB)?, reading)) };
    library::read_in_memory(&mut reading);
    Ok((Path::new(name), rows.clone(), reading))
}
