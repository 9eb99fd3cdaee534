//! The columns that tell sets apart, and the role of each.

use itertools::Itertools;

use super::request::{Input, NamedColumns};
use crate::analysis::sets::{Labelling, Role};
use crate::error::{Error, Result, suggest};
use crate::input::{Column, FILE, Row, Table, is_same_name};

/// The label of sets that are only numbered. A number means nothing in another level.
pub const ROW: &str = "row";

/// A column with one of these words in its name most likely counts repetitions of one question.
const REPLICATE_WORDS: [&str; 13] = [
    "rep",
    "replicate",
    "replication",
    "repeat",
    "repetition",
    "run",
    "seed",
    "trial",
    "epoch",
    "sample",
    "attempt",
    "round",
    FILE,
];

/// What sets one table's groups apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    /// The user has named it, so an empty cell is a mistake.
    Asked(Column),
    OfLog(Column),
    /// The row that held a list.
    Row,
    /// The record whose array a path has stepped into.
    Record,
}

impl Label {
    pub fn of(self, row: Row) -> Result<String> {
        Ok(match self {
            Self::Asked(column) => row.label(column, row.filled(column)?),
            Self::OfLog(column) => row.label(column, &row.optional(column)?.unwrap_or_default()),
            Self::Row => row.ordinal().to_string(),
            Self::Record => row.record().to_string(),
        })
    }

    pub fn is_literal(self, row: Row) -> bool {
        matches!(self, Self::Asked(column) | Self::OfLog(column) if row.is_literal(column))
    }
}

/// The user's columns, and those by which the file itself tells its sets apart, each with its name.
pub fn labels_of(table: &Table, text: Option<Column>, input: &Input) -> Result<Vec<(String, Label)>> {
    let columns = &input.columns;
    let mut labels: Vec<(String, Label)> = Vec::new();
    for (index, asked) in columns.labels().enumerate() {
        let column = table.column(asked)?;
        if labels.iter().all(|(_, known)| *known != Label::Asked(column)) {
            let name = Some(table.name(column)).filter(|name| is_same_name(name, asked)).unwrap_or(asked);
            labels.push((name.to_owned(), Label::Asked(column)));
        } else if index == 1 && columns.pair.is_some() {
            return Err(Error::Input("--compare and --pair must name different columns".to_owned()));
        }
    }
    let is_asked = |column| labels.iter().any(|(_, known)| *known == Label::Asked(column));
    let of_log = table.log_sets()?.into_iter().filter(|&(_, column)| !is_asked(column));
    let mut own = of_log.map(|(name, column)| (name.to_owned(), Label::OfLog(column))).collect_vec();
    // A comparison without pairs or groups takes the file's own sets.
    if labels.len() > usize::from(columns.compare.is_some()) {
        // In a comparison, a log's remaining sets are replicates, to be averaged and not pooled.
        let are_replicates = columns.pair.is_some() && columns.groups.is_empty() && input.reading.split.is_empty();
        own.retain(|_| are_replicates);
        return Ok([labels, own].concat());
    }

    if input.pools_questions && labels.is_empty() && columns.question.is_none() && !input.are_runs {
        return Ok(labels);
    }
    // Lists are most likely the answers to one question each, which must not be pooled unasked.
    if own.is_empty() && text.is_some_and(|text| table.rows().any(|row| row.is_item(text))) {
        own.push((ROW.to_owned(), Label::Row));
    } else if own.is_empty() && table.has_several_rows_in_a_record() {
        own.push((ROW.to_owned(), Label::Record));
    } else if let Some(question) = columns.question.as_deref().filter(|_| own.is_empty()) {
        own.push((question.to_owned(), Label::Asked(question_column(table, question)?)));
    }
    if input.files.len() > 1 && (!own.is_empty() || table.log_advice().is_some()) {
        own.insert(0, (FILE.to_owned(), Label::Asked(table.column(FILE)?)));
    }
    own.retain(|(_, label)| labels.iter().all(|(_, known)| known != label));
    Ok([labels, own].concat())
}

/// `names` begin with those of --compare and --pair. `distinct` counts the values of the label at a place.
pub fn with_roles(names: Vec<String>, columns: &NamedColumns, distinct: impl Fn(usize) -> usize) -> Labelling {
    let level = columns.compare.as_ref().map(|_| 0);
    let is_replicate = |place: usize| words_of(&names[place]).iter().any(|word| REPLICATE_WORDS.contains(&&**word));
    // Sets that answer one question are not independent, so a test must count the questions even without pairs.
    let likeliest_question = || (1..names.len()).max_by_key(|&place| (!is_replicate(place), distinct(place)));
    let unit = if columns.pair.is_some() { Some(1) } else { level.and_then(|_| likeliest_question()) };
    let role = |place| match Some(place) {
        place if place == level => Role::Level,
        place if place == unit => Role::Unit,
        _ => Role::Replicate,
    };
    Labelling(names.iter().enumerate().map(|(place, name)| (name.clone(), role(place))).collect())
}

/// The column that --question names, unless it has ids in place of the questions' texts.
pub fn question_column(table: &Table, name: &str) -> Result<Column> {
    let is_id =
        |name: &str| words_of(name).last().is_some_and(|word| ["id", "qid", "uuid", "idx", "index"].contains(&&**word));
    let Some(column) = table.find(&[name])? else {
        let names = table.column_names();
        let choices = suggest(name, names.iter().map(String::as_str).filter(|name| !is_id(name)));
        return Err(table.fault(format!("there is no column `{name}` with the questions' texts; {choices}")));
    };
    let cells = table.cells(column)?.iter().flatten().filter(|cell| !cell.is_empty()).unique().collect_vec();
    let is_code = |cell: &&str| {
        cell.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:#".contains(c))
            && (is_id(name) || cell.contains(|c: char| c.is_ascii_digit()))
    };
    match cells.first() {
        Some(id) if cells.iter().all(is_code) => Err(table.fault(format!(
            "`{name}` has ids such as `{id}`, and --question needs the questions' texts; to keep questions apart by \
             their ids, use --group {name} or --pair {name}"
        ))),
        _ => Ok(column),
    }
}

fn words_of(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect()
}
