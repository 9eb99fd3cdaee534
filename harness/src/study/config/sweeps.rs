//! A list for a condition's key makes one condition for each value.
//!
//! The tables are copied before they are read, so each copy is checked like any other, and its mistakes have a line.

use itertools::Itertools;
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use super::MAX_CONDITIONS;
use super::file::StudyFile;
use crate::analysis::sets::PAPER_CONDITIONS;
use crate::config::{Checked, ConfigText, Problem, require, require_distinct};
use crate::study::sweep;

/// Reads the config, with each sweep written out.
pub(super) fn parse(text: &ConfigText) -> Checked<StudyFile> {
    let mut tree = text.tree()?;
    // For each condition, the place and the name of the table that it was written as.
    let mut origins = Vec::new();
    if let Some(DeValue::Array(tables)) = tree.get_mut().get_mut("condition").map(Spanned::get_mut) {
        let mut all = DeArray::new();
        for (place, table) in tables.iter().enumerate() {
            let name = table.get_ref().get("name").and_then(|name| name.get_ref().as_str()).unwrap_or_default();
            let copies = match table.get_ref() {
                DeValue::Table(keys) => {
                    let copies = copies(keys, name).map_err(|it| it.within(format!("condition.{place}")))?;
                    copies.into_iter().map(DeValue::Table).collect()
                }
                other => vec![other.clone()],
            };
            for copy in copies {
                all.push(Spanned::new(table.span(), copy));
                origins.push((place, name.to_owned()));
            }
        }
        *tables = all;
    }

    let mut file: StudyFile = text.deserialize(tree)?;
    for (table, (place, name)) in file.condition.iter_mut().zip(&origins) {
        table.place = *place;
        // A sweep that is named `single` must not turn out to be of parallel agents.
        if table.name != *name && PAPER_CONDITIONS.contains(&name.as_str()) {
            table.like.get_or_insert_with(|| name.clone());
        }
    }
    let members = |listed: String| {
        let own =
            file.condition.iter().zip(&origins).filter(|(table, (_, name))| *name == listed && table.name != listed);
        let own = own.map(|(table, _)| table.name.clone()).collect_vec();
        if own.is_empty() || PAPER_CONDITIONS.contains(&listed.as_str()) { vec![listed] } else { own }
    };
    file.conditions = file.conditions.take().map(|listed| listed.into_iter().flat_map(members).collect());
    Ok(file)
}

/// One for each combination of the listed values.
fn copies<'a>(table: &DeTable<'a>, name: &str) -> Checked<Vec<DeTable<'a>>> {
    let mut copies = vec![(name.to_owned(), table.clone())];
    for key in sweep::KEYS {
        let Some((spanned_key, list)) = table.get_key_value(key) else { continue };
        let Some(values) = list.get_ref().as_array() else { continue };
        let problem = format!("this sweep makes over {MAX_CONDITIONS} conditions; list fewer values");
        require(copies.len() * values.len() <= MAX_CONDITIONS, key, problem)?;
        let labels: Option<Vec<_>> = values.iter().map(|value| label(key, value.get_ref())).collect();
        let labels = labels.ok_or_else(|| Problem::new(key, format!("a sweep of `{key}` lists numbers or words")))?;
        require_distinct(key, &labels)?;
        let combined = copies.into_iter().cartesian_product(values.iter().zip(&labels));
        let with_value =
            |((name, mut table), (value, label)): ((String, DeTable<'a>), (&Spanned<DeValue<'a>>, &String))| {
                table.insert(spanned_key.clone(), value.clone());
                (sweep::name(&name, key, label), table)
            };
        copies = combined.map(with_value).collect();
    }
    for (own_name, table) in copies.iter_mut().filter(|_| !name.is_empty()) {
        if let Some(name) = table.get_mut("name") {
            *name.get_mut() = DeValue::String(own_name.clone().into());
        }
    }
    Ok(copies.into_iter().map(|(_, table)| table).collect())
}

/// A number has one spelling, since another name would pay for its calls again.
fn label(key: &str, value: &DeValue) -> Option<String> {
    let number = match value {
        DeValue::String(word) => return Some(word.to_string()),
        DeValue::Boolean(switch) => return Some(switch.to_string()),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok()? as f64,
        DeValue::Float(number) => number.as_str().parse().ok()?,
        _ => return None,
    };
    Some(if key == "temperature" { format!("{number:?}") } else { number.to_string() })
}
