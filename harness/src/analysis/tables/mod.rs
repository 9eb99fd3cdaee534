//! The CSV files. This is the only module that knows polars.

use std::collections::HashSet;
use std::io::{self, Cursor};
use std::path::Path;

use divlab_llm::Kind;
use polars::prelude::{Column, CsvReadOptions, CsvWriter, DataFrame, PolarsResult, SerReader, SerWriter};

use super::scores::{Scope, Score};
use super::summary::Point;
use crate::episode::condition_rank;
use crate::error::{Error, Result};
use crate::folder::replace;
use crate::generate::Ledger;
use crate::input::read_text;

/// As many as f32 vectors can support.
const DECIMALS: usize = 6;
const MAX_SUMMARY_MIB: u64 = 256;

/// A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

pub fn write_scores(path: &Path, scores: &[Score]) -> Result<()> {
    Table::of(scores)
        .text("model", |row| &row.episode.model)
        .text("condition", |row| &row.episode.condition)
        .whole("k", |row| row.episode.k as u64)
        .text("question_id", |row| &row.episode.question_id)
        .text("category", |row| &row.episode.category)
        .whole("replicate", |row| row.episode.replicate as u64)
        .whole("round", |row| row.round as u64)
        .text("scope", |row| row.scope)
        .text("embedder", |row| row.embedder)
        .whole("n", |row| row.n as u64)
        .real("vendi", |row| Some(row.vendi))
        .whole("repeats", |row| row.repeats as u64)
        .write(path)
}

pub fn write_summary(path: &Path, points: &[Point]) -> Result<()> {
    Table::of(points)
        .text("model", |row| &row.model)
        .text("condition", |row| &row.condition)
        .whole("k", |row| row.k as u64)
        .whole("round", |row| row.round as u64)
        .text("scope", |row| row.scope)
        .text("embedder", |row| &row.embedder)
        .whole("questions", |row| row.questions as u64)
        .real("mean", |row| Some(row.mean))
        .real("ci_low", |row| Some(row.interval?.0))
        .real("ci_high", |row| Some(row.interval?.1))
        .whole("n", |row| row.n as u64)
        .real("repeat_share", |row| Some(row.repeat_share))
        .write(path)
}

pub fn write_usage(path: &Path, ledger: &Ledger) -> Result<()> {
    let mut rows: Vec<_> = ledger.groups.iter().collect();
    rows.sort_by_key(|((model, condition, k), _)| (model, condition_rank(condition), k));
    let table = Table::of(&rows)
        .text("model", |((model, ..), _)| model)
        .text("condition", |((_, condition, _), _)| condition)
        .whole("k", |((.., k), _)| *k as u64)
        .whole("calls", |(_, tally)| tally.calls)
        .whole("reasks", |(_, tally)| tally.reasks)
        .whole("retries", |(_, tally)| tally.retries)
        .whole("input_tokens", |(_, tally)| tally.usage.input)
        .whole("cached_tokens", |(_, tally)| tally.usage.cached)
        .whole("output_tokens", |(_, tally)| tally.usage.output)
        .whole("estimated_calls", |(_, tally)| tally.estimated_calls)
        .real("cost", |(_, tally)| tally.cost());
    let with_failures = Kind::ALL.iter().fold(table, |table, kind| {
        table.whole(&format!("failed_{kind}"), |(_, tally)| tally.failures.get(kind).copied().unwrap_or(0))
    });
    with_failures.write(path)
}

pub fn read_summary(path: &Path) -> Result<Vec<Point>> {
    const ADVICE: &str = "running the experiment again with --offline rewrites the file";
    let text = read_text(path, MAX_SUMMARY_MIB)?;
    // A spreadsheet may have saved it with its own separator.
    let separator = text.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    // Every column is read as text, so that a model named `007` keeps its name.
    let options = CsvReadOptions::default()
        .with_infer_schema_length(Some(0))
        .map_parse_options(|options| options.with_separator(separator));
    let frame = options.into_reader_with_file_handle(Cursor::new(text)).finish();
    let frame = frame.map_err(|_| {
        Error::in_file(path, format!("this is not a table with its column names on the first line; {ADVICE}"))
    })?;

    let (mut points, mut places) = (Vec::new(), HashSet::new());
    for row in (0..frame.height()).map(|row| Row { frame: &frame, row }).filter(|row| !row.is_blank()) {
        let fault = |problem| Error::at_line(path, row.row + 2, format!("{problem}; {ADVICE}"));
        let point = read_point(&row).map_err(fault)?;
        if !places.insert((
            point.model.clone(),
            point.condition.clone(),
            point.k,
            point.round,
            point.scope,
            point.embedder.clone(),
        )) {
            return Err(fault("an earlier row is for the same point".to_owned()));
        }
        points.push(point);
    }
    Ok(points)
}

fn read_point(row: &Row) -> Result<Point, String> {
    let scope = row.text("scope")?;
    let has_interval = row.cell("ci_low")?.or(row.cell("ci_high")?).is_some();
    Ok(Point {
        model: row.text("model")?,
        condition: row.text("condition")?,
        k: row.whole("k")?,
        round: row.whole("round")?,
        scope: Scope::ALL
            .into_iter()
            .find(|known| known.to_string() == scope)
            .ok_or(format!("unknown scope `{scope}`"))?,
        embedder: row.text("embedder")?,
        questions: row.whole("questions")?,
        mean: row.real("mean")?,
        interval: if has_interval { Some((row.real("ci_low")?, row.real("ci_high")?)) } else { None },
        // The figures need neither of these.
        n: row.whole("n").unwrap_or_default(),
        repeat_share: row.real("repeat_share").unwrap_or_default(),
    })
}

struct Table<'a, R> {
    rows: &'a [R],
    columns: Vec<Column>,
}

impl<'a, R> Table<'a, R> {
    fn of(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    fn text<T: ToString>(mut self, name: &str, cell: impl Fn(&'a R) -> T) -> Self {
        let guard = |text: String| if is_formula(&text) { format!("'{text}") } else { text };
        self.columns.push(Column::new(
            name.into(),
            self.rows.iter().map(|row| guard(cell(row).to_string())).collect::<Vec<_>>(),
        ));
        self
    }

    fn whole(mut self, name: &str, cell: impl Fn(&'a R) -> u64) -> Self {
        self.columns.push(Column::new(name.into(), self.rows.iter().map(cell).collect::<Vec<_>>()));
        self
    }

    fn real(mut self, name: &str, cell: impl Fn(&'a R) -> Option<f64>) -> Self {
        self.columns.push(Column::new(name.into(), self.rows.iter().map(cell).collect::<Vec<_>>()));
        self
    }

    fn write(self, path: &Path) -> Result<()> {
        let write = |file: &mut dyn io::Write| -> PolarsResult<()> {
            CsvWriter::new(file)
                .with_float_precision(Some(DECIMALS))
                .finish(&mut DataFrame::new(self.rows.len(), self.columns)?)
        };
        replace(path, |file| write(file).map_err(io::Error::other)).map(drop)
    }
}

/// Apostrophes already in front count too, so that reading can undo the guard exactly.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(FORMULA_STARTS)
}

struct Row<'a> {
    frame: &'a DataFrame,
    row: usize,
}

impl Row<'_> {
    fn is_blank(&self) -> bool {
        self.frame.get_column_names().iter().all(|name| self.cell(name) == Ok(None))
    }

    fn cell(&self, name: &str) -> Result<Option<&str>, String> {
        let column = self.frame.columns().iter().find(|column| column.name().trim().eq_ignore_ascii_case(name.trim()));
        let column =
            column.and_then(|column| column.str().ok()).ok_or(format!("the first line names no column `{name}`"))?;
        Ok(column.get(self.row).map(str::trim).filter(|cell| !cell.is_empty()))
    }

    fn text(&self, name: &str) -> Result<String, String> {
        let text = self.cell(name)?.ok_or(format!("`{name}` is empty"))?;
        Ok(text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text).to_owned())
    }

    fn real(&self, name: &str) -> Result<f64, String> {
        let text = self.text(name)?;
        text.parse()
            .ok()
            .filter(|value: &f64| value.abs() < 1e9)
            .ok_or(format!("`{name}` is `{text}`, which is no usable number"))
    }

    fn whole(&self, name: &str) -> Result<usize, String> {
        Some(self.real(name)?)
            .filter(|value| *value >= 1.0 && value.fract() == 0.0)
            .map(|value| value as usize)
            .ok_or(format!("`{name}` is not a count"))
    }
}
