//! From rows of cells, as in a CSV file or a sheet, to a table.

use std::collections::{HashMap, HashSet};
use std::iter::repeat;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::value::to_raw_value;

use super::builder::{Builder, Cell};
use super::header::{Header, Line, TOP_ROWS, further_header_rows};
use super::kind::Kind;
use super::names::{is_same_name, plain};
use super::records::Records;
use super::survey::Survey;
use super::wanted::Source;
use super::{Table, promptfoo_csv};
use crate::error::{Error, Result};
use crate::text::count;

pub(super) const MAX_COLUMNS: usize = 2_000;
const MAX_NAME_BYTES: usize = 200;

/// The header that is in force, and where the wanted columns stand under it.
pub(super) struct Columns {
    pub header: Line,
    /// The place of the column of texts.
    pub text: Option<usize>,
    /// Each kept cell's place in a row, and its column in the table.
    kept: Vec<(usize, usize)>,
    names: HashSet<String>,
}

impl Columns {
    fn new(header: Line, builder: &mut Builder) -> Result<Self> {
        if header.width() > MAX_COLUMNS {
            let problem = format!("the file is over the limit of {MAX_COLUMNS} columns");
            return Err(Error::in_file(&builder.origin.path, problem));
        }
        let mut kept: Vec<(usize, usize)> = Vec::new();
        for (place, name) in header.cells.iter().enumerate() {
            let mut name = name.to_owned();
            // A name that stands twice gets a second column, so that asking for it is an error.
            while let Some(column) = builder.column(&name).filter(|_| !name.trim().is_empty()) {
                if kept.iter().all(|&(_, known)| known != column) {
                    kept.push((place, column));
                    break;
                }
                name.push(' ');
            }
        }
        let place = |name: &String| header.cells.iter().position(|cell| is_same_name(cell, name));
        let text = builder.origin.texts.iter().find_map(place);
        Ok(Self { text, kept, names: header.filled().map(plain).collect(), header })
    }

    /// A repeated header, with each name spelt as it was before, so that it fills the same column.
    fn respelt(&self, line: Line) -> Line {
        let known: HashMap<String, &str> = self.header.cells.iter().map(|name| (plain(name), name)).collect();
        let exact: HashSet<&str> = self.header.cells.iter().collect();
        let respell = |name| known.get(&plain(name)).copied().filter(|_| !exact.contains(name)).unwrap_or(name);
        Line { cells: line.cells.iter().map(respell).collect(), ..line }
    }

    /// Whether `line` is the header of a file that was joined on, maybe in another case or order.
    /// `None` if it is so only in part.
    fn is_repeated_by(&self, line: &Line) -> Option<bool> {
        let is_name = |cell: &str| cell.len() <= MAX_NAME_BYTES && self.names.contains(&plain(cell));
        if !line.filled().take(2).any(is_name) {
            return Some(false);
        }
        let shared = line.filled().filter(|cell| is_name(cell)).map(plain).unique().count();
        let cells = line.filled().count();
        match shared {
            0 | 1 => Some(false),
            _ if shared == self.names.len() || shared == cells && cells == line.cells.len() => Some(true),
            _ => (2 * shared <= cells).then_some(false),
        }
    }
}

/// `check` sees each row of data before it is kept.
pub(super) fn read(
    source: Source,
    unit: &'static str,
    lines: impl Iterator<Item = Result<Line>>,
    mut check: impl FnMut(&Columns, &Line) -> Result<()>,
) -> Result<Table> {
    let stated = source.reading.header_row.map(usize::from);
    let mut lines = lines.skip_while(|line| line.as_ref().is_ok_and(|line| Some(line.number) < stated));
    let mut top: Vec<Line> = lines.by_ref().take(2 * TOP_ROWS).try_collect()?;
    let found = Header::find(source, &top);
    let mut notes = Vec::new();
    let mut header_advice = String::new();
    match (found, stated) {
        (Header::Missing, Some(stated)) => {
            return Err(source.fault(format!("{unit} {stated} is blank, so it is no header")));
        }
        (Header::Found(index @ 1..), _) => {
            notes.push(format!("the header is {unit} {}; what stands above it is skipped", top[index].number));
            top.drain(..index);
        }
        (Header::Doubtful(index), _) => {
            let number = top[index].number;
            header_advice =
                format!("; if {unit} {number} is the header, use {}", source.reading.option("header-row", number));
        }
        _ => {}
    }
    let mut header = if top.is_empty() { Line::default() } else { top.remove(0) };
    if let further @ 1.. = further_header_rows(&header, &top) {
        notes.push(format!("skipped {} of a survey's export", count(further, "further header row")));
        // A question with several choices leaves their names to the row below.
        let name = |(own, label): (&str, &str)| if own.trim().is_empty() { label.to_owned() } else { own.to_owned() };
        header.cells = header.cells.iter().zip(top[0].cells.iter().chain(repeat(""))).map(name).collect();
        top.drain(..further);
    }

    let is_promptfoo = source.wanted.finds_logs
        && !source.wanted.names_text()
        && top.first().is_some_and(|line| promptfoo_csv::record(&header, line).is_some());
    if is_promptfoo {
        let record = |line: Line| {
            Ok((line.number, to_raw_value(&promptfoo_csv::record(&header, &line)).map_err(Error::failure)?))
        };
        let records: Vec<_> = top.into_iter().map(Ok).chain(lines).map(|line| record(line?)).collect::<Result<_>>()?;
        return Records::read(source, unit, &records.iter().map(|(number, record)| (*number, &**record)).collect_vec());
    }
    let mut builder = Builder::new(source, unit, survey(&header, &top));
    (builder.origin.is_grid, builder.origin.header_advice) = (true, header_advice);
    let mut rows = Records::new(builder);
    let is_stepped_into = rows.steps_into(header.filled());
    let mut columns = Columns::new(header, &mut rows.builder)?;
    let mut repeats = Vec::new();
    for line in top.into_iter().map(Ok).chain(lines) {
        let line = line?;
        let Some(is_header) = columns.is_repeated_by(&line) else {
            return Err(Error::Input(format!(
                "{}, {unit} {}: this looks like the header of another table, with other columns; save each table in \
                 a file of its own",
                source.path.display(),
                line.number
            )));
        };
        if is_header {
            repeats.push(line.number);
            columns = Columns::new(columns.respelt(line), &mut rows.builder)?;
            continue;
        }
        if columns.names.len() == 1 && rows.builder.origin.warnings.is_empty() && is_lone_name(&columns, &line) {
            let warning =
                format!("{unit} {} equals the header, and is read as a text; if it is none, remove it", line.number);
            rows.builder.origin.warnings.push(warning);
        }
        check(&columns, &line)?;
        if is_stepped_into {
            let fields: IndexMap<_, _> = columns.header.cells.iter().zip(line.cells.iter().chain(repeat(""))).collect();
            rows.push(line.number, &to_raw_value(&fields).map_err(Error::failure)?)?;
        } else {
            let place = rows.builder.next_record(line.number);
            rows.builder.push(place, &cells(&columns, &line))?;
        }
    }
    if let Some(first) = repeats.first() {
        notes.push(format!("skipped {}, first on {unit} {first}", count(repeats.len(), "repeated header")));
    }
    rows.builder.origin.notes.extend(notes);
    rows.builder.origin.repeated_headers = repeats;
    rows.builder.finish()
}

fn is_lone_name(columns: &Columns, line: &Line) -> bool {
    line.cells.as_slice().len() <= MAX_NAME_BYTES && columns.names.contains(&plain(line.cells.as_slice()))
}

fn survey(header: &Line, top: &[Line]) -> Survey {
    let mut survey = Survey::default();
    for (place, name) in header.cells.iter().enumerate().take(MAX_COLUMNS) {
        survey.add_column(name.trim(), top.iter().filter_map(|line| line.cells.get(place)));
    }
    survey
}

fn cells<'a>(columns: &Columns, line: &'a Line) -> Vec<Cell<'a>> {
    // A merged label holds for each of its rows, but a merged text was written once.
    let kept = columns.kept.iter().filter(|(place, _)| Some(*place) != columns.text || !line.merged.contains(place));
    let cell = |&(place, column): &(usize, usize)| {
        let kind = if line.errors.contains(&place) { Kind::SheetError } else { Kind::Text };
        Some(Cell { column, kind, text: line.cells.get(place)?.into() })
    };
    kept.filter_map(cell).collect()
}
