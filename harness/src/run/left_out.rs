//! What the journal holds beyond the config, as after a number of rounds or games was lowered.

use std::collections::{BTreeMap, BTreeSet};

use divlab_llm::Part;
use divlab_llm::journal::Record;
use itertools::Itertools;

use super::Axis;
use super::people::PLAYED_BY_PERSON;
use crate::embedding::EMBEDDINGS;
use crate::models::JUDGE;
use crate::text::count;

pub struct LeftOut {
    /// The values that the config gives each part of an address.
    planned: Vec<(&'static str, BTreeSet<Part>)>,
    /// The other values that accepted replies have.
    found: BTreeMap<&'static str, BTreeSet<Part>>,
}

impl LeftOut {
    pub fn new(axes: Vec<Axis>) -> Self {
        let planned = axes.into_iter().map(|axis| (axis.part, axis.values.into_iter().collect()));
        Self { planned: planned.collect(), found: BTreeMap::new() }
    }

    /// Returns whether `record` lies outside the config.
    pub fn add(&mut self, record: &Record) -> bool {
        let condition = record.address.text("condition").unwrap_or_default();
        if [JUDGE, EMBEDDINGS].contains(&condition) || condition.ends_with(PLAYED_BY_PERSON) {
            return false;
        }
        let outside = self.planned.iter().find_map(|(name, values)| {
            let (_, value) = record.address.parts().find(|(part, _)| part == name)?;
            (!values.contains(value)).then_some((*name, value))
        });
        if let (Some((name, value)), None) = (outside, record.outcome.failure()) {
            self.found.entry(name).or_default().insert(value.clone());
        }
        outside.is_some()
    }

    pub fn describe(&self) -> Option<String> {
        let describe = |(part, values): (&&str, &BTreeSet<Part>)| match values.len() {
            ..=4 => format!("{part} {}", values.iter().join(", ")),
            many => count(many, if *part == "k" { "k value" } else { part }),
        };
        (!self.found.is_empty()).then(|| self.found.iter().map(describe).join("; "))
    }
}
