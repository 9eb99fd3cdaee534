//! A look at the start of a file, to recognise a log and to say what columns there are.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

use super::json_layer::{Json, inside};
use super::names::{field, plain, steps};

/// How many records, and how many items of each array, are looked at.
pub(super) const SAMPLE: usize = 100;
const MAX_VALUES: usize = 50_000;
const MAX_DEPTH: usize = 12;
const MAX_NAME_BYTES: usize = 500;
/// A mark is a word such as `assistant`.
const MAX_MARK_BYTES: usize = 20;

#[derive(Default)]
pub(super) struct Survey {
    /// Each path, the shallow ones first, and whether it was seen to hold text.
    paths: IndexMap<String, bool>,
    /// Each plain path alone, and as `path=value` with each of its short values.
    marks: HashSet<String>,
    /// The outermost columns that were seen to hold a sentence at any depth, and not only an id or a label.
    prose: IndexSet<String>,
}

impl Survey {
    pub fn of_records<'a>(records: impl IntoIterator<Item = &'a RawValue>) -> Self {
        let mut survey = Self::default();
        survey.add_values(
            records.into_iter().take(SAMPLE).map(|record| (String::new(), Cow::Borrowed(record))).collect(),
        );
        survey
    }

    /// Adds a column of a grid, whose `texts` may hold JSON.
    pub fn add_column<'a>(&mut self, name: &str, texts: impl Iterator<Item = &'a str> + Clone) {
        texts.clone().chain([""]).for_each(|text| self.add(name, Some(text)));
        self.add_values(texts.filter_map(|text| Some((name.to_owned(), Cow::Owned(inside(text)?)))).collect());
    }

    fn add_values(&mut self, mut queue: VecDeque<(String, Cow<RawValue>)>) {
        let mut room = MAX_VALUES;
        while let Some((path, value)) = queue.pop_front() {
            let mut inner = Vec::new();
            let is_open = room > 0 && steps(&path) < MAX_DEPTH && path.len() < MAX_NAME_BYTES;
            match Json::of(&value) {
                Json::Text(text) => {
                    self.add(&path, Some(&text));
                    inner.extend(
                        inside(&text).filter(|_| is_open && !path.is_empty()).map(|value| (path.clone(), value)),
                    );
                }
                Json::Object(fields) if is_open => {
                    inner.extend(
                        fields.into_iter().take(room).map(|(key, value)| (field(&path, &key), value.to_owned())),
                    );
                }
                Json::Array(items) if is_open => {
                    inner.extend(
                        items.into_iter().take(SAMPLE.min(room)).map(|item| (format!("{path}[]"), item.to_owned())),
                    );
                }
                _ => {}
            }
            self.add(&path, None);
            room -= inner.len();
            queue.extend(inner.into_iter().map(|(path, value)| (path, Cow::Owned(value))));
        }
    }

    pub fn add(&mut self, path: &str, text: Option<&str>) {
        if path.is_empty() {
            return;
        }
        *self.paths.entry(path.to_owned()).or_default() |= text.is_some();
        let is_prose =
            |text: &str| text.split_whitespace().nth(2).is_some() || !text.is_ascii() && text.len() > MAX_MARK_BYTES;
        if text.is_some_and(is_prose) && !path.contains('*') {
            self.prose.extend(path.split(['.', '[']).next().filter(|column| !column.is_empty()).map(str::to_owned));
        }
        let path = plain(path);
        if let Some(text) = text.filter(|text| text.len() <= MAX_MARK_BYTES) {
            self.marks.insert(format!("{path}={}", text.trim().to_lowercase()));
        }
        self.marks.insert(path);
    }

    /// `mark` is a path, `path=value`, or several of those with `|` between them, of which one is enough.
    pub fn has(&self, within: &str, mark: &str) -> bool {
        mark.split('|').any(|mark| {
            self.marks.contains(&match mark.split_once('=') {
                Some((path, value)) => format!("{}={}", plain(&format!("{within}{path}")), value.to_lowercase()),
                None => plain(&format!("{within}{mark}")),
            })
        })
    }

    /// Whether `name` holds a text, or a list of them.
    pub fn has_text_at(&self, name: &str) -> bool {
        self.text_paths().any(|path| plain(path.strip_suffix("[]").unwrap_or(path)) == plain(name))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.keys().map(String::as_str)
    }

    pub fn prose_columns(&self) -> impl Iterator<Item = &str> {
        self.prose.iter().map(String::as_str)
    }

    pub fn text_paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().filter(|&(_, &holds_text)| holds_text).map(|(path, _)| path.as_str())
    }
}
