//! What stands against a conclusion. Each is found once, here, and then shown wherever the results are.

use std::fmt;

use itertools::{Itertools, chain};
use serde::Serialize;

use super::comparison::{Comparison, Design, Facet, place};
use super::contrast::{Contrast, FEW_UNITS};
use super::matching::{CHECKS, mismatches};
use super::measures::Measure;
use crate::text::{capitalised, count, named, percent};

/// Above this share of lost units, those that remain may be unlike the rest.
pub const HEAVY_LOSS: f64 = 0.05;
/// Above this share of repeats, scores rank how much each level copies.
const MANY_REPEATS: f64 = 0.2;
/// Above this share of answers that open with a perspective's title, the titles may be what scores.
const MANY_TITLES: f64 = 0.1;
/// Below this share of valid answers, nonsense may be what scores.
const FEW_VALID: f64 = 0.8;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// The levels that it is about, if it is not about all.
    pub levels: Vec<String>,
    /// Whole sentences.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    TooFew,
    LeftOut,
    Copies,
    Unmatched,
    Titles,
    Invalid,
    Disagreement,
    /// The embedder that scores a level has chosen its texts, and no other bears its lead out.
    Favoured,
    /// The scores may not be those of what the user means to measure, so no gate passes on them.
    Doubt,
    /// Of the input, the calls or the embedder.
    Other,
}

impl Finding {
    /// A `message` that is no whole sentence is made one. Any other may begin with a name, so its case stays.
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        let message = message.into();
        let message = if message.ends_with('.') { message } else { capitalised(message) + "." };
        Self { kind, levels: Vec::new(), message }
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::new(FindingKind::Other, message)
    }

    /// If `fewest` units are too few. `place` says where.
    pub fn too_few(fewest: usize, unit_noun: &str, place: &str) -> Option<Self> {
        let units = count(fewest, unit_noun);
        let message =
            format!("this supports no conclusion{place}: it rests on {units}, and needs at least {FEW_UNITS}");
        (fewest < FEW_UNITS).then(|| Self::new(FindingKind::TooFew, message))
    }

    /// If some of the `shares` of repeats, each a level's, are high. `texts` says what repeats.
    pub fn copies(shares: &[(&str, f64)], texts: &str) -> Option<Self> {
        let (levels, most) = worst(shares, |share| share > MANY_REPEATS, f64::max)?;
        let message =
            format!("up to {most} of the {texts} repeat an earlier one, so the scores rank copying as much as ideas");
        Some(Self::under(FindingKind::Copies, levels, &message))
    }

    fn under(kind: FindingKind, levels: Vec<String>, message: &str) -> Self {
        let names = named(&levels);
        Self { levels, ..Self::new(kind, format!("under {names}, {message}")) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// If the `largest` set has more texts than its vectors have `dimensions`.
pub fn ceiling(largest: usize, dimensions: usize) -> Option<Finding> {
    let (texts, dimensions_named) = (count(largest, "text"), count(dimensions, "dimension"));
    let message =
        format!("a set has {texts}, but the vectors have {dimensions_named}, so no Vendi Score can pass {dimensions}");
    (largest > dimensions).then(|| Finding::other(message))
}

/// All that a comparison's own scores show. Each model has its own findings.
pub fn of(comparison: &Comparison) -> Vec<Finding> {
    let design = &comparison.design;
    let by_model = comparison.facets.chunk_by(|a, b| a.within.map(|it| it.0) == b.within.map(|it| it.0));
    let of_model = |facets| {
        chain!(too_few(facets, design), left_out(facets, design), of_shares(facets, design), unmatched(facets, design))
    };
    by_model.flat_map(of_model).chain(disagreement(comparison)).collect()
}

fn too_few(facets: &[Facet], design: &Design) -> Option<Finding> {
    let small = facets.iter().filter(|facet| facet.fewest_units() < FEW_UNITS);
    let fewest = small.clone().map(Facet::fewest_units).min()?;
    Finding::too_few(fewest, design.unit_noun, &place(small.map(|facet| facet.within)))
}

fn left_out(facets: &[Facet], design: &Design) -> Option<Finding> {
    let paired_by = design.paired_by?;
    let lost = |facet: &Facet| {
        let all = facet.sets.iter().map(|set| set.unit).unique().count();
        (all - facet.means.iter().map(|mean| mean.units.len()).min().unwrap_or(0), all)
    };
    let lacking = facets.iter().filter(|facet| lost(facet).0 > 0);
    let (most, all) = lacking.clone().map(lost).max()?;
    let levels = lacking.clone().flat_map(|facet| {
        facet.levels.iter().filter(|level| level.mean().units.len() < lost(facet).1).map(|level| level.name.to_owned())
    });
    let levels = levels.unique().collect_vec();
    let risk = if most as f64 > HEAVY_LOSS * all as f64 { ", and the rest may be unlike them" } else { "" };
    let message = format!(
        "scores are missing in {most} of {} of `{paired_by}`{}. The means leave those out{risk}",
        count(all, "value"),
        place(lacking.map(|facet| facet.within)),
    );
    Some(if levels.is_empty() {
        Finding::new(FindingKind::LeftOut, message)
    } else {
        Finding::under(FindingKind::LeftOut, levels, &message)
    })
}

fn of_shares(facets: &[Facet], design: &Design) -> Vec<Finding> {
    let shares = |measure| facets.iter().flat_map(|facet| facet.means_of(measure, design)).collect_vec();
    let answers = facets[0].within.map_or("answers".to_owned(), |(model, _)| format!("answers of `{model}`"));
    let titles = worst(&shares(Measure::TitleShare), |share| share > MANY_TITLES, f64::max).map(|(levels, most)| {
        let message = format!(
            "up to {most} of the {answers} open with a perspective's title, which makes them look varied whatever they \
             say. Read some, and reword the prompts"
        );
        Finding::under(FindingKind::Titles, levels, &message)
    });
    let invalid = worst(&shares(Measure::ValidShare), |share| share < FEW_VALID, f64::min).map(|(levels, least)| {
        let message = format!(
            "the judge finds as few as {least} of the {answers} valid (model-labelled), and nonsense scores high. \
             Compare quality_vendi too"
        );
        Finding::under(FindingKind::Invalid, levels, &message)
    });
    chain!(Finding::copies(&shares(Measure::RepeatShare), &answers), titles, invalid).collect()
}

/// The levels whose share is bad, and the `worse` of those shares.
fn worst(shares: &[(&str, f64)], is_bad: fn(f64) -> bool, worse: fn(f64, f64) -> f64) -> Option<(Vec<String>, String)> {
    let bad = shares.iter().filter(|(_, share)| is_bad(*share));
    let worst = bad.clone().map(|&(_, share)| share).reduce(worse)?;
    Some((bad.map(|(level, _)| (*level).to_owned()).unique().collect(), percent(Some(worst))))
}

/// It gives the widest case of each check.
fn unmatched(facets: &[Facet], design: &Design) -> Option<Finding> {
    let each =
        facets.iter().flat_map(|it| mismatches(it, design, |_| true).into_iter().map(|found| (it.within, found)));
    let all = each.collect_vec();
    let widest =
        |check| all.iter().filter(|it| it.1.measure == check).max_by(|a, b| a.1.excess().total_cmp(&b.1.excess()));
    let cases =
        CHECKS.into_iter().filter_map(widest).map(|(within, found)| match within.filter(|_| facets.len() > 1) {
            Some((_, k)) => format!("{found} at k = {k}"),
            None => found.to_string(),
        });
    let (place, cases) = (place(all.iter().map(|it| it.0)), cases.format("; "));
    let message = format!("the comparison is not matched{place}, and that alone can move the scores: {cases}");
    (!all.is_empty()).then(|| Finding::new(FindingKind::Unmatched, message))
}

/// Where the Vendi Score and `vendi_adjusted` point opposite ways, and either difference is significant.
fn disagreement(comparison: &Comparison) -> Vec<Finding> {
    let [plain, adjusted] = [Measure::Vendi, Measure::Adjusted].map(|measure| comparison.by(measure));
    let mut findings = Vec::new();
    for (facet, other) in plain.facets.iter().zip(&adjusted.facets) {
        let are_even = facet.sets.iter().map(|set| set.size).all_equal() || comparison.design.measure == Measure::Vendi;
        let adjusted = |own: &Contrast| other.contrasts.iter().find(|it| (it.a, it.b) == (own.a, own.b));
        for (own, other) in facet.contrasts.iter().filter_map(|own| Some((own, adjusted(own)?))).filter(|_| are_even) {
            let (by_plain, by_adjusted) = (own.test.difference, other.test.difference);
            if by_plain.value * by_adjusted.value < 0.0
                && own.is_clearly_higher().or(other.is_clearly_higher()).is_some()
            {
                let message = format!(
                    "the two scores disagree{}: {} is {} by the Vendi Score, but {} by vendi_adjusted, so wording may be \
                     what scores",
                    place([facet.within]),
                    own.label(),
                    by_plain.signed(2),
                    by_adjusted.signed(2)
                );
                let levels = vec![own.a.to_owned(), own.b.to_owned()];
                findings.push(Finding { levels, ..Finding::new(FindingKind::Disagreement, message) });
            }
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::measures::Values;
    use crate::analysis::sets::ScoredSet;

    #[test]
    fn every_level_under_the_line_for_valid_answers_is_named() {
        let levels = [("a", 0.5), ("b", 0.9), ("c", 0.7)];
        let levels = levels
            .map(|(level, share)| (level, Values::from_iter([(Measure::Vendi, 2.0), (Measure::ValidShare, share)])));
        let sets = levels.iter().map(|(level, values)| ScoredSet { level, unit: "q", trial: None, size: 4, values });
        let design =
            Design { measure: Measure::Vendi, baseline: None, paired_by: Some("q"), level_noun: "", unit_noun: "" };
        let found = of(&Comparison::of(design, [(None, sets.collect())]));
        let invalid = found.iter().find(|finding| finding.kind == FindingKind::Invalid).unwrap();
        assert!(invalid.message.starts_with("Under `a` and `c`, the judge finds as few as 50%"), "{invalid}");
    }
}
