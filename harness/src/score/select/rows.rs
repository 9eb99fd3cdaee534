//! The rows to select from. Each is a whole record of its file, however many texts that holds.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;

use super::flags::Flags;
use super::source::Source;
use crate::analysis::stats::ranks;
use crate::error::Result;
use crate::events::Events;
use crate::input::{Column, Row};

/// The input's rows come first, and then those to avoid.
#[derive(Default)]
pub struct Rows<'a> {
    pub texts: Vec<Cow<'a, str>>,
    /// The number of each in its file, from 1.
    pub records: Vec<usize>,
    /// A hash of what each answers. It is empty unless both files tell that.
    pub contexts: Vec<u64>,
    /// For each of the input's, from 0 for the worst to 1 for the best. It is empty if none is preferred.
    pub merits: Vec<f64>,
    /// By their labels, the input's rows, with the preferred ones first.
    pub groups: IndexMap<Vec<String>, Vec<usize>>,
    pub avoided: Range<usize>,
    /// The input's records that are no row here, by their numbers.
    pub absent: BTreeMap<usize, Absence>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    /// One of its texts is empty, or a failed or cut-off reply.
    Failed,
    Filtered,
    /// Such as a chat whose only reply calls a tool. Nothing speaks against it, but it cannot be compared.
    Textless,
}

impl Absence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "empty or failed",
            Self::Filtered => "filtered out",
            Self::Textless => "no text",
        }
    }
}

impl<'a> Rows<'a> {
    pub fn of(input: &'a Source, avoided: Option<&'a Source>, flags: &Flags, events: &Events) -> Result<Self> {
        let table = &input.table;
        let mut rows =
            Self { absent: table.lost_rows().map(|row| (row.record(), Absence::Failed)).collect(), ..Self::default() };
        let firsts = rows.add(input, true)?;
        let other = if flags.reading.filters.is_empty() { Absence::Textless } else { Absence::Filtered };
        for record in (1..=table.records()).filter(|record| rows.records.binary_search(record).is_err()) {
            rows.absent.entry(record).or_insert(other);
        }
        if firsts.is_empty() {
            return Err(table.fault("no text is left to select from"));
        } else if table.rows().tuple_windows().any(|(a, b)| a.record() == b.record()) {
            events
                .note("Some rows hold several texts. Rows are kept or dropped whole, so the texts of each are joined.");
        }
        let columns: Vec<Column> = flags.group.iter().map(|name| table.column(name)).try_collect()?;
        for (place, &row) in firsts.iter().enumerate() {
            let label = |&column: &Column| Ok(row.label(column, &row.optional(column)?.unwrap_or_default()));
            rows.groups.entry(columns.iter().map(label).collect::<Result<_>>()?).or_default().push(place);
        }
        if let Some(name) = &flags.prefer {
            let column = table.column(name)?;
            let cells: Vec<String> =
                firsts.iter().map(|row| row.optional(column).map(Option::unwrap_or_default)).try_collect()?;
            let point = if cells.iter().any(|cell| has_decimal_comma(cell)) { ',' } else { '.' };
            let fault = |(row, cell): (&Row, &String)| {
                row.fault_in(column, format!("is `{cell}`, but must be a number such as 3.5"))
            };
            let values: Vec<f64> =
                firsts.iter().zip(&cells).map(|it| worth(it.1, point).ok_or_else(|| fault(it))).try_collect()?;
            rows.groups.values_mut().for_each(|group| group.sort_by(|&a, &b| values[b].total_cmp(&values[a])));
            rows.merits = merits(&values, rows.groups.values());
        }
        avoided.map(|avoided| rows.add(avoided, false)).transpose()?;
        rows.avoided = firsts.len()..rows.texts.len();
        if rows.contexts.len() < rows.texts.len() {
            rows.contexts.clear();
        }
        Ok(rows)
    }

    /// Returns each record's first row in the table.
    fn add(&mut self, Source { table, wanted }: &'a Source, is_input: bool) -> Result<Vec<Row<'a>>> {
        let text = table.text_column()?;
        let contexts = table.contexts(text, wanted)?.unwrap_or_default();
        let mut firsts: Vec<Row> = Vec::new();
        for (place, row) in
            table.rows().enumerate().filter(|(_, row)| !is_input || !self.absent.contains_key(&row.record()))
        {
            let own = row.filled(text)?;
            match self.texts.last_mut().filter(|_| firsts.last().is_some_and(|first| first.record() == row.record())) {
                Some(earlier) => earlier.to_mut().extend(["\n", own]),
                None => {
                    self.texts.push(own.into());
                    self.records.push(row.record());
                    self.contexts.extend(contexts.get(place));
                    firsts.push(row);
                }
            }
        }
        Ok(firsts)
    }
}

/// A row with no value is the worst.
fn worth(cell: &str, point: char) -> Option<f64> {
    match cell.to_lowercase().as_str() {
        "" | "nan" | "na" | "n/a" | "null" | "none" => Some(f64::NEG_INFINITY),
        "true" | "yes" => Some(1.0),
        "false" | "no" => Some(0.0),
        number => number.replace(point, ".").parse().ok(),
    }
}

/// Whether its comma cannot be one between thousands.
fn has_decimal_comma(cell: &str) -> bool {
    cell.split_once(',').is_some_and(|(whole, rest)| {
        !rest.contains([',', '.']) && (rest.len() != 3 || whole.trim_start_matches('-') == "0")
    })
}

/// Each row's rank within its group, so that a column's scale does not matter.
fn merits<'g>(values: &[f64], groups: impl Iterator<Item = &'g Vec<usize>>) -> Vec<f64> {
    let mut merits = vec![0.0; values.len()];
    for rows in groups {
        let (ranks, _) = ranks(&rows.iter().map(|&row| values[row]).collect_vec());
        rows.iter().zip(ranks).for_each(|(&row, rank)| merits[row] = (rank - 0.5) / rows.len() as f64);
    }
    merits
}
