//! Finds the records in a file that is one JSON object.

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::value::{RawValue, to_raw_value};

use super::json_layer::Json;
use super::layouts::Log;
use super::names::{KEY, Step, is_same_name, plain, step_from};
use super::survey::Survey;
use super::wanted::Source;
use crate::error::{Error, Result};

/// So many keys are ids, whatever they look like.
const MANY_KEYS: usize = 8;
/// What pandas calls an index with no name.
const INDEX: &str = "index";

type Fields<'a> = IndexMap<String, &'a RawValue>;
type Rewritten = Option<Vec<serde_json::Result<Box<RawValue>>>>;

/// `None` if `root` is itself the one record.
pub(super) fn records(source: Source, root: &RawValue) -> Result<Option<Vec<Box<RawValue>>>> {
    let Json::Object(fields) = Json::of(root) else { return Ok(None) };
    if is_one_record(source, root, &fields) {
        return Ok(None);
    }
    let is_wanted = |key: &String| source.wanted.texts.iter().any(|name| is_same_name(name, key));
    let records = match fields.keys().any(is_wanted) {
        true => by_columns(&fields).or_else(|| wrapped(root)),
        false => {
            split(&fields).or_else(|| keyed(source, &fields)).or_else(|| wrapped(root)).or_else(|| by_columns(&fields))
        }
    };
    records.map(|records| records.into_iter().try_collect().map_err(Error::failure)).transpose()
}

/// It is a known log, or a wanted path steps into its fields.
fn is_one_record(source: Source, root: &RawValue, fields: &Fields) -> bool {
    let names = source.names().map(plain).collect_vec();
    let is_stepped_into = |key: &String| {
        let key = plain(key);
        !key.is_empty() && names.iter().any(|name| *name != key && step_from(&key, name).is_some())
    };
    let starts_with_star = |name: &String| step_from("", name) == Some(Step::EachField("*".to_owned()));
    fields.keys().any(is_stepped_into)
        || names.iter().any(starts_with_star)
        || Log::recognise(&Survey::of_records([root]), source.wanted).is_some()
}

pub(super) fn only_array(object: &RawValue) -> Option<&RawValue> {
    let Json::Object(fields) = Json::of(object) else { return None };
    fields.into_values().filter(|value| value.get().starts_with('[')).exactly_one().ok()
}

/// The only array in the object, if it holds records.
fn wrapped(root: &RawValue) -> Rewritten {
    let array = only_array(root)?;
    let Json::Array(items) = Json::of(array) else { return None };
    items.first()?.get().starts_with('{').then(|| items.into_iter().map(|item| Ok(item.to_owned())).collect())
}

/// Each id has a record, a list of records, or a list of texts. The ids become the column `key`.
fn keyed(source: Source, fields: &Fields) -> Rewritten {
    let is_id = |key: &String| key.contains(|c: char| c.is_numeric() || c.is_whitespace());
    let has_texts = |value: &&RawValue| {
        let survey = Survey::of_records([*value]);
        source.wanted.texts.iter().any(|name| survey.has("", name) || survey.has("[].", name))
    };
    let are_ids =
        fields.len() >= MANY_KEYS || fields.keys().all(is_id) || fields.len() > 1 && fields.values().all(has_texts);
    let mut records = Vec::new();
    for (key, &value) in fields.iter().filter(|_| are_ids) {
        let items = match Json::of(value) {
            Json::Array(items) if items.first().is_some_and(|item| item.get().starts_with('{')) => items,
            Json::Array(_) | Json::Object(_) => vec![value],
            _ => return None,
        };
        for item in items {
            let record = if let Json::Object(own) = Json::of(item) { own } else { [("text".to_owned(), item)].into() };
            records.push(with_label(record, KEY, key));
        }
    }
    Some(records).filter(|records| !records.is_empty())
}

/// pandas' `to_json` keys each column's cells by the frame's index.
fn by_columns(fields: &Fields) -> Rewritten {
    let mut rows: IndexMap<String, Fields> = IndexMap::new();
    let mut indexes = Vec::new();
    for (name, cells) in fields {
        let Json::Object(cells) = Json::of(cells) else { return None };
        indexes.push(cells.keys().cloned().collect_vec());
        for (index, cell) in cells {
            rows.entry(index).or_default().insert(name.clone(), cell);
        }
    }
    let are_numbers = rows.keys().all(|index| index.parse::<u64>().is_ok());
    let is_frame = !rows.is_empty() && (are_numbers || indexes.len() > 1 && indexes.iter().all_equal());
    is_frame.then(|| rows.into_iter().map(|(index, row)| with_label(row, INDEX, &index)).collect())
}

/// pandas' `to_json(orient="split")`.
fn split(fields: &Fields) -> Rewritten {
    let names: Vec<String> = serde_json::from_str(fields.get("columns")?.get()).ok()?;
    let rows: Vec<Vec<&RawValue>> = serde_json::from_str(fields.get("data")?.get()).ok()?;
    let index: Vec<&RawValue> =
        fields.get(INDEX).and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default();
    let record = |(number, row): (usize, Vec<&RawValue>)| {
        let own = names.iter().map(String::as_str).zip(row);
        to_raw_value(&index.get(number).map(|&label| (INDEX, label)).into_iter().chain(own).collect::<IndexMap<_, _>>())
    };
    Some(rows.into_iter().enumerate().map(record).collect())
}

/// Adds `label` under `name`, unless the `record` has such a field of its own.
fn with_label(record: Fields, name: &str, label: &str) -> serde_json::Result<Box<RawValue>> {
    let label = to_raw_value(label)?;
    let own = record.iter().map(|(name, &value)| (name.as_str(), value));
    to_raw_value(&[(name, &*label)].into_iter().chain(own).collect::<IndexMap<_, _>>())
}
