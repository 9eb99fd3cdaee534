//! Each sweep over numbers, drawn along them.

use divlab_llm::journal::Settings;
use itertools::Itertools;
use serde_json::Value;

use super::headline::Headline;
use crate::analysis::comparison::Facet;
use crate::analysis::figures::curves::{Along, Curves, Mark};
use crate::analysis::report::Section;
use crate::config::Setup;
use crate::study::condition::Condition;
use crate::study::grid::Grid;
use crate::study::inputs::settings_of_plan;
use crate::study::sweep;

pub fn section(headline: &Headline, grid: &Grid, setup: &Setup) -> Option<Section> {
    let figure = |key: &&str| Some((format!("sweep-{key}"), figure(headline, key, grid, setup)?));
    Some(Section { curves: sweep::KEYS.iter().filter_map(figure).collect(), ..Section::titled("Sweeps") })
        .filter(|section| !section.curves.is_empty())
}

/// There is none unless `key` has two numbers.
fn figure(headline: &Headline, key: &str, grid: &Grid, setup: &Setup) -> Option<Curves> {
    let swept = grid.conditions.iter().filter_map(|it| Some((it, sweep::number_in(&it.name, key)?))).collect_vec();
    // A line that passed over the plain condition, such as `single` at its model's temperature, could show a false trend.
    let of_plain = |facet: &Facet, name: &str| {
        let (value, rest) = split(grid.conditions.iter().find(|it| it.name == name)?, key)?;
        let (_, (_, series)) = swept.iter().find(|(member, _)| split(member, key).is_some_and(|it| it.1 == rest))?;
        let value = value.or_else(|| usual(key, facet.within?.0, setup))?;
        swept.iter().all(|(_, known)| (known.0, &known.1) != (value, series)).then(|| (value, series.clone()))
    };
    let marks = headline.marks(|facet, name| sweep::number_in(name, key).or_else(|| of_plain(facet, name)));
    let title = format!("{} by {key}", headline.comparison.design.measure.title());
    (!marks.iter().map(|mark| mark.x).all_equal()).then(|| Curves {
        all_series: marks.iter().map(|Mark { series, .. }| series.clone()).unique().collect(),
        ..headline.curves(title, marks, Along::Setting(key.to_owned()))
    })
}

/// A condition's number for `key`, if it sets one, and all its other settings.
fn split(condition: &Condition, key: &str) -> Option<(Option<f64>, Settings)> {
    let mut settings = settings_of_plan(condition.plan()?, None);
    Some((settings.remove(key).as_ref().and_then(Value::as_f64), settings))
}

/// What holds where a condition does not set `key`.
fn usual(key: &str, model: &str, setup: &Setup) -> Option<f64> {
    match key {
        "temperature" => setup.models.iter().find(|it| it.speaker.name == model)?.speaker.sampling.temperature,
        "revisions" => Some(0.0),
        "candidates" => Some(1.0),
        _ => None,
    }
}
