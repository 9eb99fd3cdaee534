//! Named columns and numbered rows, whatever format they came in. Nothing is converted: `007` and `NA` stay text.

use std::fmt::Display;
use std::path::PathBuf;

use itertools::Itertools;
use polars::prelude::{BooleanChunked, DataFrame, IdxCa, IdxSize, IntoColumn, PolarsError, StringChunked};

use super::kind::Kind;
use super::layouts::Log;
use super::names::{FILE, is_same_name};
use super::survey::{SAMPLE, Survey};
use super::wanted::is_rival;
use super::{Reading, Row, offers};
use crate::error::{Error, Result};

/// The frame's column that leads from a row to its [`RowPlace`] and its kinds.
const READ_AS: &str = "read as";
/// The frame's column that counts rows before any is left out.
const POSITION: &str = "position";

/// Where a row stands in its file. All count from 1.
#[derive(Debug, Clone, Copy)]
pub(super) struct RowPlace {
    /// The line or row where its record starts.
    pub number: usize,
    pub record: usize,
    /// Which of its record's rows it is, if a path has stepped into an array.
    pub item: Option<usize>,
}

/// How a file holds its records.
#[derive(Default, Clone)]
pub(super) enum Container {
    /// Its records are made by the reader, and stand nowhere in the file.
    #[default]
    Other,
    PlainLines,
    Delimited,
    /// JSON values, one after another.
    Values,
    /// A JSON array, which is the file or its only one.
    Array,
    Parquet,
    /// The sheet of this name.
    Sheet(String),
}

/// What is known of a table's file.
#[derive(Default)]
pub(super) struct Origin {
    pub path: PathBuf,
    /// What a row's number counts, such as "line".
    pub unit: &'static str,
    pub container: Container,
    /// The line or row where each record starts, even one that gives no row.
    pub starts: Vec<usize>,
    /// Those where the header stands again.
    pub repeated_headers: Vec<usize>,
    /// Whether the rows that are left out are held.
    pub keeps_context: bool,
    /// If so, the texts as they were before all that is no answer was taken out.
    pub as_read: Option<Column>,
    pub reading: Reading,
    pub survey: Survey,
    pub log: Option<Log>,
    /// The column of texts is the first of these that there is.
    pub texts: Vec<String>,
    /// A name is tried after each of these, so that `role` finds `messages[].role`.
    pub prefixes: Vec<String>,
    /// Whether the format has no lists, so that one can only be written as text.
    pub is_grid: bool,
    pub allows_long_cells: bool,
    /// Ends the message about a column that is not there.
    pub header_advice: String,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// What was taken out of the texts, and of how many.
    pub removals: Vec<String>,
}

pub struct Table {
    pub(super) origin: Origin,
    /// Its columns are named by their numbers, since a file's names may repeat.
    frame: DataFrame,
    /// The rows that were left out for having no answer.
    lost: Vec<DataFrame>,
    /// All the rows that were left out, if they are wanted as context.
    left_out: Vec<DataFrame>,
    names: Vec<String>,
    /// For each column, by `READ_AS`.
    kinds: Vec<Vec<Kind>>,
    places: Vec<RowPlace>,
    unfiltered_rows: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Column(usize);

impl Column {
    pub(super) fn cells_in(self, frame: &DataFrame) -> Result<&StringChunked> {
        Ok(frame.columns()[self.0 + 2].str()?)
    }
}

impl From<PolarsError> for Error {
    fn from(error: PolarsError) -> Self {
        Self::failure(error)
    }
}

impl Table {
    pub(super) fn new(
        origin: Origin,
        places: Vec<RowPlace>,
        columns: impl Iterator<Item = (String, StringChunked, Vec<Kind>)>,
    ) -> Result<Self> {
        let rows = places.len();
        let frame = DataFrame::new(rows, vec![counting(READ_AS, rows), counting(POSITION, rows)])?;
        let mut table = Self {
            origin,
            frame,
            lost: Vec::new(),
            left_out: Vec::new(),
            names: Vec::new(),
            kinds: Vec::new(),
            places,
            unfiltered_rows: rows,
        };
        for (name, texts, kinds) in columns {
            table.add(name, texts, kinds)?;
        }
        Ok(table)
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.rows_of(&self.frame)
    }

    /// Those whose text is empty, or a failed reply. Their labels say what is missing.
    pub fn lost_rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.lost.iter().flat_map(|frame| self.rows_of(frame))
    }

    /// Such as the turns of a chat's user. There are none unless they were [wanted](super::Wanted::with_context).
    pub(super) fn left_out_rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.left_out.iter().flat_map(|frame| self.rows_of(frame))
    }

    /// How many records the file has, whether or not they gave a row.
    pub fn records(&self) -> usize {
        self.origin.starts.len()
    }

    pub(super) fn held_in(mut self, container: Container) -> Self {
        self.origin.container = container;
        self
    }

    fn rows_of<'t>(&'t self, frame: &'t DataFrame) -> impl ExactSizeIterator<Item = Row<'t>> {
        let numbers = |name: &str| -> Vec<IdxSize> {
            let numbers = frame.column(name).and_then(|column| column.idx());
            numbers.map(|numbers| numbers.into_no_null_iter().collect()).unwrap_or_default()
        };
        let rows = numbers(READ_AS).into_iter().zip(numbers(POSITION)).enumerate();
        rows.map(move |(index, (read_as, position))| Row::new(self, frame, index, read_as as usize, position as usize))
    }

    pub fn len(&self) -> usize {
        self.frame.height()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn require_rows(&self) -> Result<()> {
        let problem = "there are no texts below the header, or no header; a file of bare texts takes --format lines";
        if self.places.is_empty() { Err(self.fault(problem)) } else { Ok(()) }
    }

    /// Whether a path has stepped into an array of several items.
    pub fn has_several_rows_in_a_record(&self) -> bool {
        self.places.iter().any(|place| place.item > Some(1))
    }

    /// How many rows there were before any was left out.
    pub fn unfiltered_len(&self) -> usize {
        self.unfiltered_rows
    }

    /// Each names the file.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.origin.warnings.iter().map(|warning| self.fault(warning).to_string())
    }

    /// What was taken out of the texts. Each names the file.
    pub fn removals(&self) -> impl Iterator<Item = String> {
        self.origin.removals.iter().map(|removal| self.fault(removal).to_string())
    }

    /// The column of the first of `names` that the table has.
    pub fn find(&self, names: &[impl AsRef<str>]) -> Result<Option<Column>> {
        for (name, prefix) in names.iter().cartesian_product(&self.origin.prefixes) {
            let name = format!("{prefix}{}", name.as_ref());
            let columns = || (0..self.names.len()).map(Column);
            let mut found: Vec<Column> = columns().filter(|&column| self.name(column) == name).collect();
            if found.is_empty() {
                found.extend(columns().filter(|&column| is_same_name(self.name(column), &name)));
            }
            match found[..] {
                [] => {}
                [column] => return Ok(Some(column)),
                _ => return Err(self.fault(format!("two columns are named `{name}`; rename one"))),
            }
        }
        Ok(None)
    }

    pub fn column(&self, name: &str) -> Result<Column> {
        self.find(&[name])?.ok_or_else(|| self.fault(format!("there is no column `{name}`; {}", self.choices(name))))
    }

    /// The column of texts for `score` and `embed`.
    pub fn text_column(&self) -> Result<Column> {
        let Origin { texts, survey, is_grid, header_advice, .. } = &self.origin;
        let mut found: Vec<Column> = texts.iter().filter_map(|name| self.find(&[name]).transpose()).try_collect()?;
        if found.len() > 1 {
            found.retain(|&column| {
                self.rows()
                    .take(SAMPLE)
                    .any(|row| row.kind(column) != Kind::Literal && row.raw(column).is_ok_and(|it| !it.is_empty()))
            });
        }
        let has_rival = |column| {
            let is_unread = |name: &&str| self.find(&[name]).is_ok_and(|found| found.is_none());
            survey.text_paths().filter(is_unread).any(|name| is_rival(name, self.name(column)))
        };
        match (&found[..], &texts[..]) {
            (_, [name]) => self.column(name),
            (&[column], _) if !has_rival(column) => Ok(column),
            (&[whole, part], _) if self.is_part_of(part, whole) => Ok(part),
            (&[part, whole], _) if self.is_part_of(part, whole) => Ok(part),
            _ => {
                let lines =
                    if *is_grid && found.is_empty() { "; a file without a header takes --format lines" } else { "" };
                let choices = offers::of_texts(survey, *is_grid);
                Err(self.fault(format!("name the column of texts with --text; {choices}{header_advice}{lines}")))
            }
        }
    }

    /// Whether the one column's texts end the other's, as an answer ends a text that has the prompt too.
    fn is_part_of(&self, part: Column, whole: Column) -> bool {
        // A few special tokens may follow.
        const MOST_BYTES_AFTER: usize = 30;
        let is_end = |row: &Row| match (row.raw(part), row.raw(whole)) {
            (Ok(part), Ok(whole)) => whole.rsplit_once(part).is_some_and(|(before, after)| {
                after.len() <= MOST_BYTES_AFTER
                    && (whole == part || before.ends_with(['\n', '>']) || before.trim_end().ends_with([':', ']']))
            }),
            _ => false,
        };
        10 * self.rows().take(SAMPLE).filter(is_end).count() > 9 * self.len().min(SAMPLE)
    }

    /// The end of a message about a column that is not there.
    pub fn choices(&self, name: &str) -> String {
        offers::near(name, &self.origin.survey, self.origin.is_grid) + &self.origin.header_advice
    }

    /// All those of the file, including any that the command does not use.
    pub fn column_names(&self) -> Vec<String> {
        self.origin.survey.paths().map(str::to_owned).collect()
    }

    /// Whether the file has nothing but texts.
    pub fn has_one_column(&self) -> bool {
        self.origin.survey.paths().filter(|&path| path != FILE).count() == 1
    }

    pub fn name(&self, column: Column) -> &str {
        &self.names[column.0]
    }

    /// The columns whose values make a set, by their short names, if this is a known log that has any.
    pub fn log_sets(&self) -> Result<Vec<(&'static str, Column)>> {
        let Some(log) = &self.origin.log else { return Ok(Vec::new()) };
        let found = |&name: &&'static str| self.find(&[log.path(name)]).map(|column| Some((name, column?))).transpose();
        log.layout.sets.iter().filter_map(found).collect()
    }

    /// What to do if each of a known log's sets has one text.
    pub fn log_advice(&self) -> Option<&'static str> {
        self.origin.log.as_ref().map(|log| log.layout.advice)
    }

    pub fn fault(&self, problem: impl Display) -> Error {
        Error::in_file(&self.origin.path, problem)
    }

    /// Every cell of the column, in the order of the rows.
    pub fn cells(&self, column: Column) -> Result<&StringChunked> {
        column.cells_in(&self.frame)
    }

    pub(super) fn kind(&self, column: Column, read_as: usize) -> Kind {
        self.kinds[column.0].get(read_as).copied().unwrap_or(Kind::Text)
    }

    pub(super) fn place(&self, read_as: usize) -> RowPlace {
        self.places[read_as]
    }

    /// Adds a column of texts, which takes the place of any of that name.
    pub(super) fn set(&mut self, name: &str, texts: StringChunked) -> Result<()> {
        self.names.iter_mut().filter(|known| is_same_name(known, name)).for_each(String::clear);
        self.origin.survey.add(name, None);
        self.add(name.to_owned(), texts, Vec::new())
    }

    /// Keeps a copy of the texts in `column`, under no name.
    pub(super) fn remember(&mut self, column: Column) -> Result<()> {
        self.origin.as_read = Some(Column(self.names.len()));
        self.add(String::new(), self.cells(column)?.clone(), Vec::new())
    }

    fn add(&mut self, name: String, texts: StringChunked, kinds: Vec<Kind>) -> Result<()> {
        self.frame.with_column(texts.with_name(self.names.len().to_string().into()).into_column())?;
        self.names.push(name.trim().to_owned());
        self.kinds.push(kinds);
        Ok(())
    }

    /// All its columns, in the file's order.
    pub(super) fn columns(&self) -> impl Iterator<Item = Column> + use<> {
        (0..self.names.len()).map(Column)
    }

    /// Puts a text in each row of `column`. Those that were lists or objects are texts from now on.
    pub(super) fn replace(
        &mut self,
        column: Column,
        texts: StringChunked,
        are_texts: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let read_as =
            self.rows().enumerate().filter(|&(index, _)| are_texts(index)).map(|(_, row)| row.read_as).collect_vec();
        for index in read_as {
            if let Some(kind @ (Kind::List | Kind::Object)) = self.kinds[column.0].get_mut(index) {
                *kind = Kind::Text;
            }
        }
        self.frame.with_column(texts.with_name(column.0.to_string().into()).into_column())?;
        Ok(())
    }

    /// Gives each item of `lists`, which stand for the cells of `column`, a row of its own.
    pub(super) fn explode(&mut self, column: Column, lists: impl IntoColumn, kinds: Vec<Kind>) -> Result<()> {
        let name = column.0.to_string();
        self.frame.with_column(lists.into_column().with_name(name.as_str().into()))?;
        let options = polars::prelude::ExplodeOptions { empty_as_null: false, keep_nulls: false };
        self.frame = self.frame.explode([name], options)?;
        self.unfiltered_rows = self.len();
        self.frame.with_column(counting(POSITION, self.unfiltered_rows))?;
        self.kinds[column.0] = kinds;
        Ok(())
    }

    /// As [`keep`](Self::keep), where the other rows should have had an answer.
    pub(super) fn keep_or_lose(&mut self, mask: &BooleanChunked) -> Result<usize> {
        self.lost.push(self.frame.filter(&!mask)?);
        self.keep(mask)
    }

    /// Returns how many rows were left out.
    pub(super) fn keep(&mut self, mask: &BooleanChunked) -> Result<usize> {
        let before = self.len();
        if self.origin.keeps_context {
            self.left_out.push(self.frame.filter(&!mask)?);
        }
        self.frame = self.frame.filter(mask)?;
        self.frame.rechunk_mut();
        Ok(before - self.len())
    }
}

fn counting(name: &str, rows: usize) -> polars::prelude::Column {
    IdxCa::from_vec(name.into(), (0..rows as IdxSize).collect()).into_column()
}

pub(super) fn shorten(text: &str) -> String {
    text.trim().chars().take(60).collect()
}
