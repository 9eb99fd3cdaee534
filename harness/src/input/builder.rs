//! Gathers the wanted columns of a file, row by row and within the limits.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use indexmap::IndexMap;
use itertools::{Itertools, chain, iproduct};
use polars::prelude::StringChunkedBuilder;
use serde_json::value::RawValue;

use super::YesOrNo;
use super::kind::Kind;
use super::layouts::Log;
use super::names::{ancestors, is_same_name, plain, row_prefixes};
use super::survey::Survey;
use super::table::{Origin, RowPlace, Table};
use super::wanted::{ENDING_NAMES, PROMPT_NAMES, ROLE_NAMES, SYSTEM_NAMES, Source, is_rival};
use crate::error::{Error, Result};

pub(super) const MAX_ROWS: usize = 2_000_000;
pub(super) const MAX_UNPACKED_BYTES: u64 = 1 << 30;
/// What a cell takes beside its text.
const CELL_BYTES: usize = 17;

pub(super) struct Cell<'a> {
    /// As [`Builder::column`] gave it.
    pub column: usize,
    pub kind: Kind,
    pub text: Cow<'a, str>,
}

impl<'a> Cell<'a> {
    pub fn of_text(column: usize, text: &'a str) -> Self {
        Self { column, kind: Kind::Text, text: text.into() }
    }

    pub fn of_json(column: usize, value: &'a RawValue) -> Self {
        let (kind, text) = Kind::with_text(value);
        Self { column, kind, text }
    }

    pub fn borrowed(&self) -> Cell<'_> {
        Cell { text: Cow::Borrowed(&self.text), ..*self }
    }

    pub fn into_owned<'b>(self) -> Cell<'b> {
        Cell { column: self.column, kind: self.kind, text: self.text.into_owned().into() }
    }
}

pub(super) struct Builder {
    pub origin: Origin,
    /// Each plain path that is to be kept.
    pub paths: Vec<String>,
    columns: IndexMap<String, (StringChunkedBuilder, Vec<Kind>)>,
    places: Vec<RowPlace>,
    bytes: u64,
}

impl Builder {
    /// `unit` is what a row's number counts.
    pub fn new(source: Source, unit: &'static str, survey: Survey) -> Self {
        let Source { reading, wanted, .. } = source;
        // --verbatim takes the column that --text names as it is, with every row.
        let log = Log::recognise(&survey, wanted).filter(|_| !(reading.verbatim && wanted.names_text()));
        let texts = log.as_ref().map_or_else(|| wanted.texts.clone(), |log| vec![log.text.clone()]);
        let prefixes = texts.iter().flat_map(|text| row_prefixes(text));
        let prefixes: Vec<String> = [""].into_iter().chain(prefixes).map(str::to_owned).collect();

        let names = source.names().skip(wanted.texts.len()).chain(wanted.extras.iter().map(String::as_str));
        let names = names.cartesian_product(&prefixes).map(|(name, prefix)| format!("{prefix}{name}"));
        let on_the_way = chain([""], texts.iter().flat_map(|text| ancestors(text)));
        let hints = iproduct!(chain!(PROMPT_NAMES, SYSTEM_NAMES, ROLE_NAMES, ENDING_NAMES), on_the_way.collect_vec());
        let hints = hints
            .map(|(name, prefix)| format!("{prefix}{name}"))
            .filter(|_| wanted.are_answers && !reading.verbatim || wanted.keeps_context);
        // A rival of the texts must stay unread, since that is how it is known.
        let is_rival = |name: &str| !wanted.names_text() && texts.iter().any(|text| is_rival(name, text));
        // Beside a path into the texts, a nested column could be the texts' own, or a list that must be paired with them.
        let are_flat = !texts.iter().any(|text| text.contains(['.', '[', '*']));
        let is_context =
            |name: &&str| wanted.keeps_context && !is_rival(name) && (are_flat || survey.text_paths().contains(name));
        let context = survey.prose_columns().filter(is_context).map(str::to_owned);
        let paths = chain!(names, texts.clone(), log.iter().flat_map(Log::columns), hints, context);
        let paths = paths.map(|path| plain(&path)).unique().collect();
        let (path, reading) = (source.path.to_owned(), reading.clone());
        let unit = if reading.in_memory { "row" } else { unit };
        let keeps_context = wanted.keeps_context;
        let origin = Origin { path, unit, survey, log, texts, prefixes, reading, keeps_context, ..Origin::default() };
        Self { origin, paths, columns: IndexMap::new(), places: Vec::new(), bytes: 0 }
    }

    /// `None` unless the `cell` is a list. A grid can hold one only as text.
    pub fn items_of<'c>(&self, cell: &'c Cell) -> Option<Vec<&'c RawValue>> {
        let reads_written = self.origin.reading.lists.map_or(self.origin.is_grid, |lists| lists == YesOrNo::Yes);
        (cell.kind == Kind::List || reads_written && cell.text.starts_with('['))
            .then(|| serde_json::from_str(&cell.text).ok())?
    }

    /// The name of a `column`, if the texts may be in it.
    pub fn name_of_texts(&self, column: usize) -> Option<&str> {
        let name = self.columns.get_index(column)?.0.as_str();
        self.origin.texts.iter().any(|text| is_same_name(text, name)).then_some(name)
    }

    /// The number of the column that the file calls `name`, if it is to be kept.
    pub fn column(&mut self, name: &str) -> Option<usize> {
        self.paths.contains(&plain(name)).then(|| {
            let entry = self.columns.entry(name.to_owned());
            let number = entry.index();
            entry.or_insert_with(|| (StringChunkedBuilder::new(name.into(), 0), Vec::new()));
            number
        })
    }

    /// The place of the next record, which starts on the line or row of this `number`.
    pub fn next_record(&mut self, number: usize) -> RowPlace {
        self.origin.starts.push(number);
        RowPlace { number, record: self.origin.starts.len(), item: None }
    }

    pub fn push(&mut self, place: RowPlace, cells: &[Cell]) -> Result<()> {
        if self.places.len() == MAX_ROWS {
            return Err(too_many_rows(&self.origin.path));
        }
        self.places.push(place);
        self.bytes += cells.iter().map(|cell| cell.text.len() as u64).sum::<u64>();
        if self.bytes + (self.places.len() * self.columns.len() * CELL_BYTES) as u64 > MAX_UNPACKED_BYTES {
            return Err(too_large_unpacked(&self.origin.path));
        }
        for Cell { column, kind, text } in cells.iter().rev() {
            let (texts, kinds) = &mut self.columns[*column];
            if kinds.len() < self.places.len() {
                pad(texts, kinds, self.places.len() - 1);
                texts.append_value(tidy(text));
                kinds.push(*kind);
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Table> {
        let rows = self.places.len();
        let columns = self.columns.into_iter().map(|(name, (mut texts, mut kinds))| {
            pad(&mut texts, &mut kinds, rows);
            (name, texts.finish(), kinds)
        });
        Table::new(self.origin, self.places, columns)
    }
}

/// A cell that a row lacks is empty.
fn pad(texts: &mut StringChunkedBuilder, kinds: &mut Vec<Kind>, rows: usize) {
    for _ in kinds.len()..rows {
        texts.append_value("");
        kinds.push(Kind::Text);
    }
}

pub(super) fn tidy(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.trim().replace("\r\n", "\n").into() } else { text.trim().into() }
}

pub(super) fn too_many_rows(path: &Path) -> Error {
    Error::in_file(path, format!("the file is over the limit of {MAX_ROWS} rows; split it"))
}

pub(super) fn too_large_unpacked(path: &Path) -> Error {
    Error::in_file(path, format!("unpacked, the file is over the limit of {} MiB; split it", MAX_UNPACKED_BYTES >> 20))
}

pub(super) fn unpack(path: &Path, packed: impl Read, max_bytes: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // Reading up to the limit and no further keeps the buffer from doubling past it.
    let mut packed = packed.take(max_bytes);
    let is_over = packed.read_to_end(&mut bytes).and_then(|_| packed.into_inner().read(&mut [0]));
    match is_over {
        Ok(0) => Ok(bytes),
        Ok(_) => Err(too_large_unpacked(path)),
        Err(error) => Err(Error::in_file(path, format!("cannot unpack this, so it may be cut short: {error}"))),
    }
}
