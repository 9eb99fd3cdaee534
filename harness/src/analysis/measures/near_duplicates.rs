//! The share of answers that say the same as an earlier one of their episode.

use super::definition::{Definition, NumberFormat, Rule, Use};
use super::repeats::differ_in_fact;
use super::series::Series;
use crate::config::Edition;

pub const DEFINITION: Definition = Definition {
    usage: Use::Automatic,
    format: NumberFormat::Share,
    ..Definition::new("near_duplicate_share", Rule::MeanOf(each))
};

/// From this cosine up, two answers say the same thing, by all-mpnet-base-v2's scale.
pub const NEAR_DUPLICATE: f64 = 0.9;

fn each(series: &Series) -> Vec<Option<f64>> {
    let texts = if series.rounds.is_some() { series.texts } else { &[] };
    let repeats = |later: usize| {
        (0..later).any(|earlier| {
            say_the_same([texts[earlier], texts[later]], series.cosines()[[later, earlier]].into(), series.edition)
        })
    };
    (0..texts.len()).map(|later| Some(repeats(later).into())).collect()
}

/// Whether two `texts` with this `cosine` are near-duplicates.
pub fn say_the_same([a, b]: [&str; 2], cosine: f64, edition: Edition) -> bool {
    cosine >= NEAR_DUPLICATE && (edition == Edition::First || !differ_in_fact(a, b))
}
