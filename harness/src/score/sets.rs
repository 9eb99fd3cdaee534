//! The items of a file, and the sets that they fall into.

use std::collections::HashMap;
use std::io::IsTerminal;

use ndarray::Array2;
use unicode_normalization::UnicodeNormalization;

use super::Arguments;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::input::{Column, MAX_ROWS, NUMPY_MAGIC, Table, parse_vectors, read_bytes};
use crate::text::count;

const MAX_MIB: u64 = 1024;

/// After `text`, what the column of texts may be called without being named.
const USUAL_NAMES: [&str; 14] = [
    "texts",
    "answer",
    "answers",
    "response",
    "responses",
    "reply",
    "replies",
    "generation",
    "generations",
    "completion",
    "completions",
    "output",
    "outputs",
    "content",
];

#[derive(Default)]
pub struct Items {
    /// The names of the columns that set groups apart. Those of --compare and --pair come first.
    pub columns: Vec<String>,
    /// In the order of their first rows.
    pub groups: Vec<Group>,
    /// Empty if there are only vectors.
    pub texts: Vec<String>,
    pub vectors: Option<Array2<f32>>,
}

pub struct Group {
    pub labels: Vec<String>,
    pub members: Vec<usize>,
}

impl Items {
    pub fn read(arguments: &Arguments, events: &Events) -> Result<Self> {
        let Arguments { file, text, group, compare, pair, reading, .. } = arguments;
        if file == "-" && std::io::stdin().is_terminal() {
            return Err(Error::Input("name a file to score, or pipe one in; see `divlab score --help`".to_owned()));
        }
        let bytes = read_bytes(file, MAX_MIB)?;
        let labels: Vec<&str> = compare.iter().chain(pair).chain(group).map(String::as_str).collect();
        if bytes.starts_with(NUMPY_MAGIC) {
            if text.is_some() || !labels.is_empty() || arguments.embedding.vectors.is_some() {
                return Err(Error::in_file(
                    file,
                    "vectors have no columns; score a table of their labels, and name this file with --vectors",
                ));
            }
            return Ok(Self::of_vectors(parse_vectors(file, &bytes)?));
        }

        let names: Vec<&str> = text.as_deref().map_or([&["text"][..], &USUAL_NAMES].concat(), |text| vec![text]);
        let table = Table::parse(file, bytes, reading, &[&names[..], &labels].concat(), events)?;
        if table.rows().len() == 0 {
            return Err(table.fault(
                "there are no texts below the header, or no header; a file of bare texts takes --format lines",
            ));
        }
        if table.is_plain_lines && reading.format.is_none() {
            events.note(format!("Reading {} as plain lines, each one text.", count(table.rows().len(), "line")));
        }
        let mut items = Self::default();
        if let Some(path) = &arguments.embedding.vectors {
            items.vectors = Some(parse_vectors(path, &read_bytes(path, MAX_MIB)?)?.0);
        }
        let text = text
            .as_ref()
            .map_or_else(|| usual_column(&table, items.vectors.is_some()), |name| table.column(name).map(Some))?;
        let mut columns: Vec<Column> = Vec::new();
        for (index, name) in labels.iter().enumerate() {
            match table.column(name)? {
                column if !columns.contains(&column) => columns.push(column),
                _ if index == 1 && compare.is_some() => {
                    return Err(Error::Input("--compare and --pair must name different columns".to_owned()));
                }
                _ => {}
            }
        }
        items.columns = columns.iter().map(|&column| table.name(column).to_owned()).collect();
        let total = items.gather(&table, text, &columns, events)?;
        match &items.vectors {
            Some(vectors) if vectors.nrows() != total => Err(table.fault(format!(
                "this has {}, but there are {}",
                count(total, "item"),
                count(vectors.nrows(), "vector")
            ))),
            _ => Ok(items),
        }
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

    fn of_vectors((vectors, set_size): (Array2<f32>, Option<usize>)) -> Self {
        let size = set_size.unwrap_or(vectors.nrows());
        let group = |index: usize| Group {
            labels: set_size.iter().map(|_| index.to_string()).collect(),
            members: (index * size..(index + 1) * size).collect(),
        };
        let columns = set_size.iter().map(|_| "set".to_owned()).collect();
        let groups = (0..vectors.nrows() / size).map(group).collect();
        Self { columns, groups, vectors: Some(vectors), ..Self::default() }
    }

    /// Returns how many items there are.
    fn gather(&mut self, table: &Table, text: Option<Column>, columns: &[Column], events: &Events) -> Result<usize> {
        // Lists are most likely the answers to one question each, which must not be pooled unasked.
        let by_row = columns.is_empty() && text.is_some_and(|text| table.rows().any(|row| row.is_list(text)));
        self.columns.extend(by_row.then(|| "row".to_owned()));
        let mut places = HashMap::new();
        let mut total = 0;
        for (number, row) in (1..).zip(table.rows()) {
            let labels = columns
                .iter()
                .map(|&column| Ok(row.text(column)?.nfc().collect()))
                .chain(by_row.then(|| Ok(format!("{number}"))));
            let place =
                *places.entry(labels.collect::<Result<Vec<_>>>()?).or_insert_with_key(|labels: &Vec<String>| {
                    self.groups.push(Group { labels: labels.clone(), members: Vec::new() });
                    self.groups.len() - 1
                });
            self.texts.extend(text.map(|text| row.texts(text)).transpose()?.into_iter().flatten());
            let end = if text.is_some() { self.texts.len() } else { total + 1 };
            self.groups[place].members.extend(total..end);
            total = end;
            if total > MAX_ROWS {
                return Err(table.fault(format!("the file is over the limit of {MAX_ROWS} texts; split it")));
            }
        }
        if self.groups.len() == total && total > 1 {
            events.warn("every set has one text, and so scores 1; group by a column that several rows share");
        }
        Ok(total)
    }
}

fn usual_column(table: &Table, is_optional: bool) -> Result<Option<Column>> {
    if let Some(column) = table.find(&["text"])? {
        return Ok(Some(column));
    }
    let found = USUAL_NAMES.iter().filter_map(|name| table.find(&[name]).transpose()).collect::<Result<Vec<_>>>()?;
    match found[..] {
        [column] => Ok(Some(column)),
        _ if is_optional => Ok(None),
        _ => Err(table.fault(format!(
            "name the column of texts with --text ({}); a file without a header takes --format lines",
            table.choices("text")
        ))),
    }
}
