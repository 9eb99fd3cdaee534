//! The items of the files, and the sets that they fall into.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::iter::repeat_n;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use ndarray::{Array2, Axis};
use polars::prelude::{DataFrame, IntoColumn, StringChunkedBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};
use crate::events::Events;
use crate::input::{Column, FILE, NUMPY_MAGIC, Reading, Row, Table, Wanted, is_same_name, parse_vectors, read_bytes};
use crate::text::{count, plain_label};

const MAX_MIB: u64 = 1024;
/// A set's vectors are held at once, which for this many texts takes about 1 GB.
const MAX_SET_TEXTS: usize = 250_000;

/// A set whose texts differ in one of these columns is most likely a mistake.
const SELDOM_POOLED: [&str; 9] =
    ["model", "k", "condition", "system", "replicate", "temperature", "question_id", "question", "prompt_id"];

/// Which files to read, and what their columns are.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub files: &'a [PathBuf],
    /// The content of the one file, if that is only a name for rows in memory.
    pub rows: Option<&'a [u8]>,
    pub reading: &'a Reading,
    pub text: Option<&'a str>,
    /// The columns that set groups apart. In a comparison, the compared one and the pairing one come first.
    pub labels: &'a [&'a str],
    pub is_comparison: bool,
    pub is_paired: bool,
    pub question: Option<&'a str>,
    pub speaker: Option<&'a str>,
    pub rating: Option<&'a str>,
    pub vectors: Option<&'a Path>,
}

impl Request<'_> {
    fn columns(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().copied().chain(self.question).chain(self.speaker).chain(self.rating)
    }
}

/// What the files hold.
pub enum Content {
    Tables(Vec<Table>),
    /// A lone NumPy file, and how many vectors make a set if it has three axes.
    Vectors(Array2<f32>, Option<usize>),
}

#[derive(Default)]
pub struct Items<'a> {
    /// The names of the columns that set groups apart. Those of --compare and --pair come first.
    pub columns: Vec<String>,
    /// In the order of their first rows.
    pub groups: Vec<Group<'a>>,
    /// Empty if there are only vectors.
    pub texts: Vec<&'a str>,
    pub vectors: Option<Array2<f32>>,
    /// For each item, if their columns were named.
    pub speakers: Vec<String>,
    pub ratings: Vec<f64>,
    /// In a comparison, the columns such as `model` that vary within a set.
    pub pooled: Vec<&'static str>,
}

pub struct Group<'a> {
    pub labels: Vec<String>,
    pub question: Option<&'a str>,
    pub members: Vec<usize>,
}

/// What sets one table's groups apart.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    /// The user has named it, so an empty cell is a mistake.
    Asked(Column),
    OfLog(Column),
    /// The row that held a list.
    Row,
    /// The record whose array a path has stepped into.
    Record,
}

impl Content {
    pub fn read(request: &Request, events: &Events) -> Result<Self> {
        let Request { files, text, reading, .. } = *request;
        if files.iter().any(|file| file == "-") && std::io::stdin().is_terminal() {
            return Err(Error::Input("name a file to score, or pipe one in; see `divlab score --help`".to_owned()));
        }
        let has_no_columns = |file: &Path| {
            Error::in_file(
                file,
                "vectors have no columns; score a table of their labels, and name this file with --vectors",
            )
        };
        let read = |file: &PathBuf| request.rows.map_or_else(|| read_bytes(file, MAX_MIB), |rows| Ok(rows.to_vec()));
        let mut contents = files.iter().map(read).peekable();
        if let ([file], Some(Ok(bytes))) = (files, contents.peek())
            && bytes.starts_with(NUMPY_MAGIC)
        {
            let names_columns = text.is_some() || request.columns().next().is_some() || !reading.filters.is_empty();
            if names_columns || request.vectors.is_some() {
                return Err(has_no_columns(file));
            }
            return parse_vectors(file, bytes).map(|(vectors, set_size)| Self::Vectors(vectors, set_size));
        }
        let contents = contents.zip(files).map(|(bytes, file)| match bytes? {
            bytes if bytes.starts_with(NUMPY_MAGIC) => Err(has_no_columns(file)),
            bytes => Ok(bytes),
        });
        let wanted = Wanted::columns(request.columns()).with_any_texts(text).with_extras(if request.is_comparison {
            &SELDOM_POOLED
        } else {
            &[]
        });
        Table::parse_all(files, contents, reading, &wanted, events).map(Self::Tables)
    }
}

impl<'a> Items<'a> {
    pub fn of(content: &'a mut Content, request: &Request, events: &Events) -> Result<Self> {
        let tables = match content {
            Content::Vectors(vectors, set_size) => return Ok(Self::of_vectors(std::mem::take(vectors), *set_size)),
            Content::Tables(tables) => &*tables,
        };
        let mut items = Self::default();
        let mut labels: Vec<StringChunkedBuilder> = Vec::new();
        let mut questions = Vec::new();
        for table in tables {
            table.require_rows()?;
            let is_optional = request.vectors.is_some() && request.text.is_none();
            let text = if is_optional { table.text_column().ok() } else { Some(table.text_column()?) };
            let (names, sources): (Vec<_>, Vec<_>) = labels_of(table, text, request)?.into_iter().unzip();
            if std::ptr::eq(table, &tables[0]) {
                labels.extend((0..names.len()).map(|index| StringChunkedBuilder::new(index.to_string().into(), 0)));
                items.columns = names;
            } else if names.len() != labels.len() || names.iter().zip(&items.columns).any(|(a, b)| !is_same_name(a, b))
            {
                return Err(table.fault("this file's sets are not like the first file's; name the sets with --group"));
            }
            let column = |name: Option<&str>| name.map(|name| table.column(name)).transpose();
            let (question, speaker, rating) =
                (column(request.question)?, column(request.speaker)?, column(request.rating)?);
            for row in table.rows() {
                questions.extend(question.map(|question| row.filled(question)).transpose()?);
                items.speakers.extend(speaker.map(|speaker| Label::Asked(speaker).of(row)).transpose()?);
                items.ratings.extend(rating.map(|rating| number_in(row, rating)).transpose()?);
                for (source, labels) in sources.iter().zip(&mut labels) {
                    labels.append_value(source.of(row)?);
                }
                items.texts.extend(text.map(|text| row.filled(text)).transpose()?);
            }
        }
        let total = tables.iter().map(Table::len).sum();
        if total == 0 {
            return Err(tables[0].fault("no text is left to score"));
        }
        if ![0, total].contains(&items.texts.len()) {
            return Err(Error::Input("only some of the files have a column of texts; name it with --text".to_owned()));
        }
        items.groups = groups(labels, total)?;
        for group in items.groups.iter_mut().filter(|_| !questions.is_empty()) {
            let question = group.members.iter().map(|&member| questions[member]).all_equal_value().map_err(|_| {
                let (set, column) = (group.labels.join(", "), request.question.unwrap_or_default());
                tables[0].fault(format!("the set `{set}` has several questions; add --group {column}"))
            })?;
            group.question = Some(question);
        }
        items.vectors = request.vectors.map(|path| vectors_for(tables, path)).transpose()?;

        if let Some(large) = items.groups.iter().find(|group| group.members.len() > MAX_SET_TEXTS)
            && items.vectors.is_none()
        {
            let size = count(large.members.len(), "text");
            return Err(
                tables[0].fault(format!("a set of {size} is over the limit of {MAX_SET_TEXTS}; split it with --group"))
            );
        }
        if items.groups.len() == total && total > 1 {
            let advice = tables[0].log_advice().unwrap_or("group by a column that several rows share");
            events.warn(format!("every set has one text, and so scores 1; {advice}"));
        }
        if request.is_comparison {
            items.pooled = items.pooled_columns(tables, request)?;
        }
        if let Some((column, [a, b])) = items.lookalike_labels() {
            events.warn(format!(
                "`{column}` has both `{a}` and `{b}`, which are kept apart; if they are one, spell them alike"
            ));
        }
        if items.has_set_from_several(tables) {
            events.note(format!("The files are pooled; --group {FILE} scores each apart."));
        }
        Ok(items)
    }

    fn has_set_from_several(&self, tables: &[Table]) -> bool {
        let table_of = tables.iter().enumerate().flat_map(|(index, table)| repeat_n(index, table.len())).collect_vec();
        self.groups.iter().any(|group| !group.members.iter().map(|&member| table_of[member]).all_equal())
    }

    fn pooled_columns(&self, tables: &[Table], request: &Request) -> Result<Vec<&'static str>> {
        let mut pooled = Vec::new();
        for name in SELDOM_POOLED.into_iter().filter(|name| !request.speaker.is_some_and(|it| is_same_name(it, name))) {
            let mut cells = Vec::new();
            for table in tables {
                match table.find(&[name]).ok().flatten() {
                    Some(column) => cells.extend(table.cells(column)?.iter()),
                    None => cells.resize(cells.len() + table.len(), None),
                }
            }
            if self.groups.iter().any(|group| !group.members.iter().map(|&member| cells[member]).all_equal()) {
                pooled.push(name);
            }
        }
        Ok(pooled)
    }

    /// The texts and their questions.
    pub fn to_embed(&self) -> Vec<&str> {
        self.texts.iter().copied().chain(self.groups.iter().filter_map(|group| group.question)).collect()
    }

    /// Whose each text is: its speaker's, or else its set's by the first of the columns.
    pub fn owners(&self) -> Vec<&str> {
        if !self.speakers.is_empty() || self.columns.is_empty() {
            return self.speakers.iter().map(String::as_str).collect();
        }
        let owned =
            self.groups.iter().flat_map(|group| group.members.iter().map(|&member| (member, &*group.labels[0])));
        owned.sorted_unstable_by_key(|&(member, _)| member).map(|(_, owner)| owner).collect()
    }

    /// A column, and two of its values that look alike.
    fn lookalike_labels(&self) -> Option<(&str, [&str; 2])> {
        self.columns.iter().enumerate().find_map(|(index, column)| {
            let mut known = HashMap::new();
            self.groups.iter().map(|group| group.labels[index].as_str()).unique().find_map(|label| {
                known.insert(plain_label(label), label).map(|other| (column.as_str(), [other, label]))
            })
        })
    }

    /// The least and the greatest size of a set, if they differ.
    pub fn unequal_sizes(&self) -> Option<(usize, usize)> {
        let sizes = || self.groups.iter().map(|group| group.members.len());
        sizes().min().zip(sizes().max()).filter(|(smallest, largest)| smallest < largest)
    }

    /// The size of subsets that --rarefy asks for.
    pub fn rarefied_size(&self, asked: Option<Option<usize>>) -> Result<Option<usize>> {
        let (Some(asked), Some(smallest)) = (asked, self.groups.iter().min_by_key(|group| group.members.len())) else {
            return Ok(None);
        };
        match asked.unwrap_or(smallest.members.len()) {
            size if (2..=smallest.members.len()).contains(&size) => Ok(Some(size)),
            _ => Err(Error::Input(format!(
                "--rarefy takes subsets of at least 2, and of no more than the smallest set has; that is {} in `{}`",
                count(smallest.members.len(), "text"),
                smallest.labels.join(", ")
            ))),
        }
    }

    fn of_vectors(vectors: Array2<f32>, set_size: Option<usize>) -> Self {
        let size = set_size.unwrap_or(vectors.nrows());
        let group = |index: usize| Group {
            labels: set_size.iter().map(|_| index.to_string()).collect(),
            question: None,
            members: (index * size..(index + 1) * size).collect(),
        };
        let columns = set_size.iter().map(|_| "set".to_owned()).collect();
        let groups = (0..vectors.nrows() / size).map(group).collect();
        Self { columns, groups, vectors: Some(vectors), ..Self::default() }
    }
}

impl Label {
    fn of(self, row: Row) -> Result<String> {
        Ok(match self {
            Self::Asked(column) => row.filled(column)?.nfc().collect(),
            Self::OfLog(column) => row.optional(column)?.unwrap_or_default().nfc().collect(),
            Self::Row => row.ordinal().to_string(),
            Self::Record => row.record().to_string(),
        })
    }
}

/// The user's columns, and those by which the file itself tells its sets apart, each with its name.
fn labels_of(table: &Table, text: Option<Column>, request: &Request) -> Result<Vec<(String, Label)>> {
    let mut labels: Vec<(String, Label)> = Vec::new();
    for (index, asked) in request.labels.iter().copied().enumerate() {
        let column = table.column(asked)?;
        if labels.iter().all(|(_, known)| *known != Label::Asked(column)) {
            let name = Some(table.name(column)).filter(|name| is_same_name(name, asked)).unwrap_or(asked);
            labels.push((name.to_owned(), Label::Asked(column)));
        } else if index == 1 && request.is_paired {
            return Err(Error::Input("--compare and --pair must name different columns".to_owned()));
        }
    }
    let is_asked = |column| labels.iter().any(|(_, known)| *known == Label::Asked(column));
    let of_log = table.log_sets()?.into_iter().filter(|&(_, column)| !is_asked(column));
    let mut own = of_log.map(|(name, column)| (name.to_owned(), Label::OfLog(column))).collect_vec();
    // A comparison without pairs or groups takes the file's own sets.
    if labels.len() > usize::from(request.is_comparison) {
        // In a comparison, a log's remaining sets are replicates, to be averaged and not pooled.
        let are_replicates = request.is_paired && request.labels.len() == 2 && request.reading.split.is_empty();
        own.retain(|_| are_replicates);
        return Ok([labels, own].concat());
    }

    // Lists are most likely the answers to one question each, which must not be pooled unasked.
    if own.is_empty() && text.is_some_and(|text| table.rows().any(|row| row.is_item(text))) {
        own.push(("row".to_owned(), Label::Row));
    } else if own.is_empty() && table.has_several_rows_in_a_record() {
        own.push(("row".to_owned(), Label::Record));
    } else if let Some(question) = request.question.filter(|_| own.is_empty()) {
        own.push((question.to_owned(), Label::Asked(table.column(question)?)));
    }
    if request.files.len() > 1 && (!own.is_empty() || table.log_advice().is_some()) {
        own.insert(0, (FILE.to_owned(), Label::Asked(table.column(FILE)?)));
    }
    own.retain(|(_, label)| labels.iter().all(|(_, known)| known != label));
    Ok([labels, own].concat())
}

fn number_in(row: Row, column: Column) -> Result<f64> {
    let text = row.filled(column)?;
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| row.fault_in(column, format!("is `{text}`, but must be a number such as 3.5")))
}

fn groups<'a>(labels: Vec<StringChunkedBuilder>, total: usize) -> Result<Vec<Group<'a>>> {
    if labels.is_empty() {
        return Ok(vec![Group { labels: Vec::new(), question: None, members: (0..total).collect() }]);
    }
    let labels = labels.into_iter().map(StringChunkedBuilder::finish).collect_vec();
    let frame = DataFrame::new(total, labels.iter().map(|labels| labels.clone().into_column()).collect())?;
    let grouped = frame.group_by_stable(frame.get_column_names_owned())?;
    let groups = (**grouped.get_groups()).clone().into_idx();
    let group = groups.into_iter().map(|(first, members)| Group {
        labels: labels.iter().map(|labels| labels.get(first as usize).unwrap_or_default().to_owned()).collect(),
        question: None,
        members: members.iter().map(|&member| member as usize).collect(),
    });
    Ok(group.collect())
}

/// The file may have a vector for each row that was kept, or for each that was read.
fn vectors_for(tables: &[Table], path: &Path) -> Result<Array2<f32>> {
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
