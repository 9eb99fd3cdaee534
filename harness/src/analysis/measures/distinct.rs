//! Distinct-n.

use std::collections::HashSet;

use super::definition::{Definition, Reads, Rule};
use super::lexical::Words;

pub const DEFINITION: Definition = Definition {
    reads: Reads::Words,
    ..Definition::new("distinct_", Rule::OfSet(|set, n| Ok(distinct(set.words(), n as usize))))
};

/// The share of n-grams that are distinct (Li et al., 2016). No n-gram reaches across two texts.
fn distinct(texts: &[Words], n: usize) -> Option<f64> {
    let grams = || texts.iter().flat_map(|words| words.windows(n));
    let total = Some(grams().count()).filter(|&total| total > 0)?;
    Some(grams().collect::<HashSet<_>>().len() as f64 / total as f64)
}
