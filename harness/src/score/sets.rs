//! The items of the files, and the sets that they fall into.

use std::collections::{HashMap, HashSet};
use std::iter::repeat_n;

use itertools::{Itertools, izip};
use ndarray::Array2;
use polars::prelude::{DataFrame, IntoColumn, StringChunkedBuilder};

use super::content::{Content, vectors_for};
use super::labels::{Label, labels_of, question_column, with_roles};
use super::noted::Noted;
use super::pooling;
use super::request::Input;
use crate::analysis::dataset::sample;
use crate::analysis::sets::{Labelling, Role};
use crate::error::{Error, Result};
use crate::input::{Column, FILE, Row, Table, is_same_name};
use crate::text::plain_label;

#[derive(Default)]
pub struct Items<'a> {
    pub labelling: Labelling,
    /// For each label, those of its values that were numbers or booleans.
    pub literals: Vec<HashSet<String>>,
    /// In the order of their first rows.
    pub sets: Vec<TextSet<'a>>,
    /// The labels of each text that is empty or has failed.
    pub lost: Vec<Vec<String>>,
    /// Empty if there are only vectors.
    pub texts: Vec<&'a str>,
    /// For each text, the number of its record in its file.
    pub records: Vec<usize>,
    /// For each text, a hash of what it answers. It is empty unless every file tells that, and it was asked for.
    pub contexts: Vec<u64>,
    pub vectors: Option<Array2<f32>>,
    /// For each item, if their columns were named.
    pub speakers: Vec<String>,
    pub ratings: Vec<f64>,
}

pub struct TextSet<'a> {
    pub labels: Vec<String>,
    pub question: Option<&'a str>,
    /// The places of its items.
    pub members: Vec<usize>,
}

impl TextSet<'_> {
    /// At most `size` of its members, and always the same ones.
    pub fn sample(&self, size: Option<usize>) -> Vec<usize> {
        sample(&self.members, size.unwrap_or(usize::MAX))
    }
}

impl<'a> Items<'a> {
    pub fn of(content: &'a mut Content, input: &Input, noted: &mut Noted) -> Result<Self> {
        match content {
            Content::Vectors(vectors, set_size) => Ok(Self::of_vectors(std::mem::take(vectors), *set_size)),
            Content::Tables(tables) => {
                let items = Self::of_tables(tables, input)?;
                items.check(tables, input, noted)?;
                Ok(items)
            }
        }
    }

    fn of_tables(tables: &'a [Table], input: &Input) -> Result<Self> {
        let columns = &input.columns;
        let mut items = Self::default();
        let (mut label_names, mut labels, mut questions) = (Vec::new(), Vec::new(), Vec::new());
        let mut were_literal = Vec::new();
        for table in tables {
            table.require_rows()?;
            let is_optional = input.vectors.is_some() && columns.text.is_none();
            let text = if is_optional { table.text_column().ok() } else { Some(table.text_column()?) };
            let (names, sources): (Vec<_>, Vec<_>) = labels_of(table, text, input)?.into_iter().unzip();
            if std::ptr::eq(table, &tables[0]) {
                labels.extend((0..names.len()).map(|index| StringChunkedBuilder::new(index.to_string().into(), 0)));
                (were_literal, label_names) = (vec![HashMap::new(); names.len()], names);
            } else if names.len() != labels.len() || names.iter().zip(&label_names).any(|(a, b)| !is_same_name(a, b)) {
                return Err(table.fault("this file's sets are not like the first file's; name the sets with --group"));
            }
            let column = |name: &Option<String>| name.as_ref().map(|name| table.column(name)).transpose();
            let (speaker, rating) = (column(&columns.speaker)?, column(&columns.rating)?);
            let question = columns.question.as_ref().map(|name| question_column(table, name)).transpose()?;
            for row in table.rows() {
                questions.extend(question.map(|question| row.filled(question)).transpose()?);
                items.speakers.extend(speaker.map(|speaker| Label::Asked(speaker).of(row)).transpose()?);
                items.ratings.extend(rating.map(|rating| number_in(row, rating)).transpose()?);
                for (source, labels, were_literal) in izip!(&sources, &mut labels, &mut were_literal) {
                    let (label, is_literal) = (source.of(row)?, source.is_literal(row));
                    labels.append_value(&label);
                    if *were_literal.entry(label.clone()).or_insert(is_literal) != is_literal && input.reading.in_memory
                    {
                        return Err(row.fault(format!(
                            "the label {label} is a text in some rows and not in others; give it one type"
                        )));
                    }
                }
                items.records.push(row.record());
                items.texts.extend(text.map(|text| row.filled(text)).transpose()?);
            }
            if let Some(text) = text {
                items.contexts.extend(table.contexts(text, &input.wanted())?.unwrap_or_default());
            }
            items
                .lost
                .extend(table.lost_rows().filter_map(|row| sources.iter().map(|source| source.of(row).ok()).collect()));
        }
        let total = tables.iter().map(Table::len).sum();
        if total == 0 {
            return Err(tables[0].fault("no text is left to score"));
        }
        if items.contexts.len() < total {
            items.contexts.clear();
        }
        if ![0, total].contains(&items.texts.len()) {
            return Err(Error::Input("only some of the files have a column of texts; name it with --text".to_owned()));
        }
        let literals =
            |labels: HashMap<_, bool>| labels.into_iter().filter_map(|(label, is)| is.then_some(label)).collect();
        items.literals = were_literal.into_iter().map(literals).collect();
        items.sets = grouped(labels, total)?;
        let distinct = |place: usize| items.sets.iter().map(|set| &set.labels[place]).unique().count();
        items.labelling = with_roles(label_names, columns, distinct);
        for set in items.sets.iter_mut().filter(|_| !questions.is_empty()) {
            let question = set.members.iter().map(|&member| questions[member]).all_equal_value().map_err(|_| {
                let (set, column) = (set.labels.join(", "), columns.question.as_deref().unwrap_or_default());
                tables[0].fault(format!("the set `{set}` has several questions; add --group {column}"))
            })?;
            set.question = Some(question);
        }
        items.vectors = input.vectors.as_ref().map(|path| vectors_for(tables, path)).transpose()?;
        Ok(items)
    }

    fn of_vectors(vectors: Array2<f32>, set_size: Option<usize>) -> Self {
        let size = set_size.unwrap_or(vectors.nrows());
        let set = |index: usize| TextSet {
            labels: set_size.iter().map(|_| index.to_string()).collect(),
            question: None,
            members: (index * size..(index + 1) * size).collect(),
        };
        let labelling = Labelling(set_size.iter().map(|_| ("set".to_owned(), Role::Replicate)).collect());
        let sets = (0..vectors.nrows() / size).map(set).collect();
        Self { labelling, sets, vectors: Some(vectors), ..Self::default() }
    }

    /// Finds the signs that these are not the sets that the user means.
    fn check(&self, tables: &[Table], input: &Input, noted: &mut Noted) -> Result<()> {
        let members = self.sets.iter().map(|set| &set.members[..]).collect_vec();
        pooling::check(tables, &members, input, noted)?;
        if members.len() > 1 && members.iter().all(|members| members.len() == 1) {
            let advice = tables[0].log_advice().unwrap_or("group by a column that several rows share");
            noted.warn(format!(
                "every set has one text, and so scores 1; {advice}, or score all as one set with --pool"
            ));
        }
        if let Some((column, [a, b])) = self.lookalike_labels() {
            noted.warn(format!(
                "`{column}` has both `{a}` and `{b}`, which are kept apart; if they are one, spell them alike"
            ));
        }
        let table_of = tables.iter().enumerate().flat_map(|(index, table)| repeat_n(index, table.len())).collect_vec();
        if members.iter().any(|members| !members.iter().map(|&member| table_of[member]).all_equal()) {
            noted.events.note(format!("The files are pooled; --group {FILE} scores each apart."));
        }
        Ok(())
    }

    /// A column, and two of its values that look alike.
    fn lookalike_labels(&self) -> Option<(&str, [&str; 2])> {
        self.labelling.names(&Role::ALL).into_iter().enumerate().find_map(|(place, column)| {
            let mut known = HashMap::new();
            let mut labels = self.sets.iter().map(|set| set.labels[place].as_str()).unique();
            labels.find_map(|label| known.insert(plain_label(label), label).map(|other| (column, [other, label])))
        })
    }

    /// Empty if no label has that role.
    pub fn label<'s>(&self, set: &'s TextSet, role: Role) -> &'s str {
        self.labelling.label(&set.labels, role).unwrap_or_default()
    }

    /// The texts and their questions.
    pub fn to_embed(&self) -> Vec<&str> {
        self.texts.iter().copied().chain(self.sets.iter().filter_map(|set| set.question)).collect()
    }

    /// Whose each text is: its speaker's, or else its set's by the first of the labels.
    pub fn owners(&self) -> Vec<&str> {
        if !self.speakers.is_empty() || self.labelling.0.is_empty() {
            return self.speakers.iter().map(String::as_str).collect();
        }
        let owned = self.sets.iter().flat_map(|set| set.members.iter().map(|&member| (member, &*set.labels[0])));
        owned.sorted_unstable_by_key(|&(member, _)| member).map(|(_, owner)| owner).collect()
    }

    /// The least and the greatest size of a set, if they differ.
    pub fn unequal_sizes(&self) -> Option<(usize, usize)> {
        self.sets.iter().map(|set| set.members.len()).minmax().into_option().filter(|(least, most)| least < most)
    }
}

fn number_in(row: Row, column: Column) -> Result<f64> {
    let text = row.filled(column)?;
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| row.fault_in(column, format!("is `{text}`, but must be a number such as 3.5")))
}

fn grouped<'a>(labels: Vec<StringChunkedBuilder>, total: usize) -> Result<Vec<TextSet<'a>>> {
    if labels.is_empty() {
        return Ok(vec![TextSet { labels: Vec::new(), question: None, members: (0..total).collect() }]);
    }
    let labels = labels.into_iter().map(StringChunkedBuilder::finish).collect_vec();
    let frame = DataFrame::new(total, labels.iter().map(|labels| labels.clone().into_column()).collect())?;
    let by_labels = frame.group_by_stable(frame.get_column_names_owned())?;
    let groups = (**by_labels.get_groups()).clone().into_idx();
    let group = groups.into_iter().map(|(first, members)| TextSet {
        labels: labels.iter().map(|labels| labels.get(first as usize).unwrap_or_default().to_owned()).collect(),
        question: None,
        members: members.iter().map(|&member| member as usize).collect(),
    });
    Ok(group.collect())
}
