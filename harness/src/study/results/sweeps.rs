//! Each sweep over numbers, drawn along them.

use itertools::Itertools;

use super::headline::Headline;
use crate::analysis::figures::curves::{Along, Curves, Mark};
use crate::analysis::report::Section;
use crate::study::sweep;

pub fn section(headline: &Headline) -> Option<Section> {
    let figures = sweep::KEYS.iter().filter_map(|key| Some((format!("sweep-{key}"), figure(headline, key)?)));
    Some(Section { curves: figures.collect(), ..Section::titled("Sweeps") }).filter(|it| !it.curves.is_empty())
}

/// There is none unless `key` has two numbers.
fn figure(headline: &Headline, key: &str) -> Option<Curves> {
    let marks = headline.marks(|_, condition| sweep::number_in(condition, key));
    let title = format!("{} by {key}", headline.comparison.design.measure.title());
    (!marks.iter().map(|mark| mark.x).all_equal()).then(|| Curves {
        all_series: marks.iter().map(|Mark { series, .. }| series.clone()).unique().collect(),
        ..headline.curves(title, marks, Along::Setting(key.to_owned()))
    })
}
