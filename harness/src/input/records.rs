//! Follows the wanted paths through records of JSON. Whatever lies off those paths is skipped unread.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;
use serde_json::value::RawValue;

use super::Table;
use super::builder::{Builder, Cell};
use super::json_layer::{Json, inside};
use super::names::{Step, field, fits, is_pattern, key_column, plain, step_from};
use super::survey::Survey;
use super::table::RowPlace;
use super::wanted::Source;
use crate::error::{Error, Result};

/// A place in the records that some wanted path reaches. Names are matched once, and not for every record.
#[derive(Default)]
struct Node {
    path: String,
    column: Option<usize>,
    /// `None` if no path goes on into an object. Otherwise, the keys seen so far.
    fields: Option<HashMap<String, Option<usize>>>,
    items: Vec<(usize, usize)>,
    each_item: Option<usize>,
    /// A pattern, the node of the fields that fit it, and the column of their names.
    each_field: Vec<(String, usize, Option<usize>)>,
}

/// Values that each get a row: an array's items, or the fields that fit a pattern.
struct Spread<'a> {
    node: usize,
    values: Vec<Cow<'a, RawValue>>,
    /// For fields, their names and the column of those, if it is wanted.
    keys: Option<(usize, Vec<String>)>,
}

/// What one value holds for the rows that come of it.
#[derive(Default)]
struct Found<'a> {
    cells: Vec<Cell<'a>>,
    /// These run side by side.
    spreads: Vec<Spread<'a>>,
}

pub(super) struct Records {
    pub builder: Builder,
    /// The first is the record itself.
    nodes: Vec<Node>,
    place: RowPlace,
}

impl Node {
    fn leads_on(&self) -> bool {
        self.fields.is_some() || self.each_item.is_some() || !self.items.is_empty() || !self.each_field.is_empty()
    }
}

impl Records {
    pub fn new(builder: Builder) -> Self {
        let mut records = Self { builder, nodes: Vec::new(), place: RowPlace { number: 0, record: 0, item: None } };
        if records.node(String::new()).is_none() {
            records.nodes.push(Node::default());
        }
        records
    }

    /// Each record comes after the number of its line or of its place.
    pub fn read(source: Source, unit: &'static str, numbered: &[(usize, &RawValue)]) -> Result<Table> {
        let survey = Survey::of_records(numbered.iter().map(|&(_, record)| record));
        let mut records = Self::new(Builder::new(source, unit, survey));
        numbered.iter().try_for_each(|&(number, record)| records.push(number, record))?;
        records.finish()
    }

    /// Whether some wanted path is a pattern, or steps into one of the columns `names` of a grid.
    pub fn steps_into<'n>(&self, names: impl Iterator<Item = &'n str>) -> bool {
        let names = names.map(plain).filter(|name| !name.is_empty()).collect_vec();
        self.builder.paths.iter().filter(|path| !names.contains(path)).any(|path| {
            let is_inside = self.builder.origin.survey.has("", &path.replace("[0]", "[]")) || is_pattern(path);
            matches!(step_from("", path), Some(Step::EachField(_)))
                || is_inside && names.iter().any(|name| step_from(name, path).is_some())
        })
    }

    /// Whether any wanted path starts with the field `key`.
    pub fn wants(&mut self, key: &str) -> bool {
        self.child(0, key).is_some() || self.nodes[0].each_field.iter().any(|(pattern, ..)| fits(pattern, &plain(key)))
    }

    /// A bare text, or a list of them, is the column `text`.
    pub fn push(&mut self, number: usize, record: &RawValue) -> Result<()> {
        self.place = self.builder.next_record(number);
        let is_followed =
            |root: &Node| record.get().starts_with('[') && (root.each_item.is_some() || !root.items.is_empty());
        if record.get().starts_with('{') || is_followed(&self.nodes[0]) {
            return self.push_rows(0, record, &[]);
        }
        match self.child(0, "text") {
            Some(node) => self.push_rows(node, record, &[]),
            None => self.builder.push(self.place, &[]),
        }
    }

    pub fn finish(self) -> Result<Table> {
        self.builder.finish()
    }

    /// The `outer` cells are those of the fields around `value`, which each of its rows carries along.
    fn push_rows(&mut self, node: usize, value: &RawValue, outer: &[Cell]) -> Result<()> {
        let mut found = Found::default();
        self.collect(node, value, &mut found);
        self.push_found(found, outer)
    }

    fn push_found(&mut self, found: Found, outer: &[Cell]) -> Result<()> {
        if !found.spreads.is_empty() {
            self.place.item.get_or_insert(0);
        }
        let Some(count) = self.common_length(&found)? else {
            self.place.item = self.place.item.map(|item| item + 1);
            return self.builder.push(self.place, &outer.iter().chain(&found.cells).map(Cell::borrowed).collect_vec());
        };
        let lists = found
            .cells
            .iter()
            .filter_map(|cell| Some((cell.column, self.builder.items_of(cell).filter(|items| items.len() == count)?)));
        let lists = lists.collect_vec();
        let outer = outer.iter().chain(&found.cells).map(Cell::borrowed).collect_vec();
        for index in 0..count {
            let mut inner = Found::default();
            inner.cells.extend(lists.iter().map(|(column, items)| Cell::of_json(*column, items[index])));
            for Spread { node, values, keys } in &found.spreads {
                inner.cells.extend(keys.iter().map(|(column, keys)| Cell::of_text(*column, &keys[index])));
                self.collect(*node, &values[index], &mut inner);
            }
            self.push_found(inner, &outer)?;
        }
        Ok(())
    }

    /// How many rows the spreads make, if any. Lists that run side by side are paired, so they must be equally long.
    fn common_length(&self, found: &Found) -> Result<Option<usize>> {
        let of_spreads = found.spreads.iter().map(|spread| (&*self.nodes[spread.node].path, spread.values.len()));
        let lists = found
            .cells
            .iter()
            .filter_map(|cell| Some((self.builder.name_of_texts(cell.column)?, self.builder.items_of(cell)?.len())));
        let lengths = of_spreads.chain(lists.filter(|_| !found.spreads.is_empty())).collect_vec();
        match lengths.iter().tuple_windows().find(|((_, a), (_, b))| a != b) {
            None => Ok(lengths.first().map(|&(_, length)| length).filter(|&length| length > 0)),
            Some(((a, in_a), (b, in_b))) => {
                let problem = format!(
                    "`{a}` has {in_a} items and `{b}` has {in_b}, so they cannot be paired; step into one, and take a \
                     single item of the other, as with `[0]`"
                );
                let origin = &self.builder.origin;
                Err(Error::Input(format!(
                    "{}, {} {}: {problem}",
                    origin.path.display(),
                    origin.unit,
                    self.place.number
                )))
            }
        }
    }

    fn collect<'a>(&mut self, node: usize, value: &'a RawValue, found: &mut Found<'a>) {
        found.cells.extend(self.nodes[node].column.map(|column| Cell::of_json(column, value)));
        if self.nodes[node].leads_on() {
            self.collect_below(node, value, found);
        }
    }

    fn collect_below<'a>(&mut self, node: usize, value: &'a RawValue, found: &mut Found<'a>) {
        match Json::of(value) {
            Json::Object(fields) => {
                for (key, value) in &fields {
                    if let Some(child) = self.child(node, key) {
                        self.collect(child, value, found);
                    }
                }
                for (pattern, node, key_column) in &self.nodes[node].each_field {
                    let mut fitting = fields.iter().filter(|(key, _)| fits(pattern, &plain(key))).collect_vec();
                    // Beside `reply_1` and `reply_2`, a `reply_time` is not meant.
                    let is_numbered = |key: &str| {
                        plain(&key.replace(|c: char| c.is_ascii_digit(), "")) == plain(&pattern.replace('*', ""))
                    };
                    if pattern != "*" && fitting.iter().filter(|(key, _)| is_numbered(key)).count() > 1 {
                        fitting.retain(|(key, _)| is_numbered(key));
                    }
                    let (keys, values) =
                        fitting.into_iter().map(|(key, &value)| (key.clone(), Cow::Borrowed(value))).unzip();
                    found.spreads.push(Spread { node: *node, values, keys: key_column.map(|column| (column, keys)) });
                }
            }
            Json::Array(items) => {
                for (index, child) in self.nodes[node].items.clone() {
                    if let Some(item) = items.get(index) {
                        self.collect(child, item, found);
                    }
                }
                let values = || items.iter().map(|&item| Cow::Borrowed(item)).collect();
                found.spreads.extend(self.nodes[node].each_item.map(|node| Spread {
                    node,
                    values: values(),
                    keys: None,
                }));
            }
            Json::Text(text) if let Some(value) = inside(&text) => {
                let mut inner = Found::default();
                self.collect_below(node, &value, &mut inner);
                found.cells.extend(inner.cells.into_iter().map(Cell::into_owned));
                found.spreads.extend(inner.spreads.into_iter().map(|Spread { node, values, keys }| Spread {
                    node,
                    values: values.into_iter().map(|value| Cow::Owned(value.into_owned())).collect(),
                    keys,
                }));
            }
            _ => {}
        }
    }

    fn child(&mut self, node: usize, key: &str) -> Option<usize> {
        if let Some(&known) = self.nodes[node].fields.as_ref()?.get(key) {
            return known;
        }
        // A field without a name would stand for its own record.
        let path = Some(field(&self.nodes[node].path, key)).filter(|path| !plain(path).is_empty());
        let child = path.and_then(|path| self.node(path));
        self.nodes[node].fields.as_mut()?.insert(key.to_owned(), child);
        child
    }

    /// Adds the node at `path`, if a wanted path leads there.
    fn node(&mut self, path: String) -> Option<usize> {
        let here = plain(&path);
        let steps = self.builder.paths.iter().filter_map(|wanted| step_from(&here, wanted)).collect_vec();
        if steps.is_empty() {
            return None;
        }
        let number = self.nodes.len();
        self.nodes.push(Node::default());
        let mut node = Node::default();
        for step in steps.into_iter().unique() {
            match step {
                Step::End => node.column = self.builder.column(&path),
                Step::Field => node.fields = Some(HashMap::new()),
                Step::EachField(pattern) => {
                    let path = field(&path, &pattern);
                    let key_column = self.builder.column(&key_column(&path));
                    node.each_field.extend(self.node(path).map(|child| (pattern, child, key_column)));
                }
                Step::EachItem => node.each_item = self.node(format!("{path}[]")),
                Step::Item(index) => node.items.extend(self.node(format!("{path}[{index}]")).map(|item| (index, item))),
            }
        }
        self.nodes[number] = Node { path, ..node };
        Some(number)
    }
}
