//! The mean length of the texts, in words.

use rayon::prelude::*;

use super::definition::{Definition, NumberFormat, Reads, Rule, Use};
use super::lexical::word_count;

pub const DEFINITION: Definition = Definition {
    usage: Use::Automatic,
    reads: Reads::Words,
    format: NumberFormat::Decimals(1),
    ignores_size: true,
    ..Definition::new(
        "words",
        Rule::MeanOf(|series| series.texts.par_iter().map(|text| Some(word_count(text) as f64)).collect()),
    )
};
