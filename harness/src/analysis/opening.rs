//! The sentences that a report, the terminal and `table.md` open with: what is most varied, by how much, at what cost,
//! and what stands against that.

use indicatif::HumanCount;
use itertools::{Itertools, chain};

use super::comparison::{Comparison, Design, Facet};
use super::contrast::{Contrast, FEW_UNITS};
use super::findings::Finding;
use super::measures::Measure;
use super::objections;
use super::present::higher_by;
use super::sets::PAPER_CONDITIONS;
use crate::text::{capitalised, count, dollars, listed, named, number};

/// What the [`PAPER_CONDITIONS`] are.
const MEANINGS: [&str; 3] =
    ["one agent that gives all the answers", "agents that answer in turn", "agents that answer at once"];

/// More names than this are counted, and not listed.
const MOST_NAMES: usize = 4;

pub struct Opening<'a> {
    pub comparison: &'a Comparison<'a>,
    /// The same sets, by measures that a lead should hold by too.
    pub by_other_measures: &'a [Comparison<'a>],
    pub findings: &'a [Finding],
}

impl Opening<'_> {
    pub fn paragraphs(&self) -> Vec<String> {
        let Comparison { design, facets } = self.comparison;
        let is_experiment = facets.iter().any(|facet| facet.within.is_some());
        let sound = facets.iter().filter(|facet| facet.fewest_units() >= FEW_UNITS).collect_vec();
        let mut paragraphs = if sound.is_empty() {
            self.too_small(is_experiment)
        } else {
            let has_lead = sound.iter().flat_map(|it| &it.contrasts).any(|it| it.is_clearly_higher().is_some());
            let against = objections::paragraph(self.comparison, self.by_other_measures, self.findings, has_lead);
            vec![finding(&sound, design), self.size_and_cost(&sound), against]
        };
        for (name, meaning) in PAPER_CONDITIONS.iter().zip(MEANINGS).filter(|_| is_experiment) {
            let name = format!("`{name}`");
            if let Some(first) = paragraphs.iter_mut().find(|paragraph| paragraph.contains(&name)) {
                *first = first.replacen(&name, &format!("{name} ({meaning})"), 1);
            }
        }
        paragraphs
    }

    fn too_small(&self, is_experiment: bool) -> Vec<String> {
        let Comparison { design, facets } = self.comparison;
        let units = count(facets.iter().map(Facet::fewest_units).max().unwrap_or(0), design.unit_noun);
        let lack = format!("is too small for a conclusion: it has {units}, and needs at least {FEW_UNITS}.");
        if !is_experiment {
            return vec![format!("This comparison {lack}")];
        }
        let levels = facets.iter().flat_map(|facet| &facet.sets).map(|set| set.level).unique().collect_vec();
        vec![
            format!("This run {lack} Its numbers only show that the setup works."),
            format!("It tries {}. {}", some_of(&levels, design), meaning(design.measure)),
        ]
    }

    fn size_and_cost(&self, facets: &[&Facet]) -> String {
        let design = &self.comparison.design;
        let decimals = design.measure.definition().format.decimals().max(2);
        let leads = facets.iter().filter_map(|&facet| Some((facet, facet.lead()?)));
        let leads =
            leads.sorted_by(|a, b| a.1.test.difference.value.total_cmp(&b.1.test.difference.value)).collect_vec();
        let place = |facet: &Facet| match facet.within {
            Some((_, k)) if facets.iter().map(|it| it.within.map(|it| it.0)).all_equal() => format!("at k = {k}"),
            within => within.map(|(model, k)| format!("for `{model}` at k = {k}")).unwrap_or_default(),
        };
        let mut sentences = vec![meaning(design.measure)];
        if let Some((facet, lead)) = leads.last() {
            let widest = if leads.len() > 1 {
                // With a baseline, the leader is tested against that alone.
                let is_over_baseline = design.baseline.is_some() && facet.levels.len() > 2;
                format!(
                    "The lead{} is widest {}, where ",
                    if is_over_baseline { "" } else { " over the next best" },
                    place(facet)
                )
            } else {
                String::new()
            };
            sentences.push(widest + &size(facet, lead, decimals, design));
            sentences.extend(self.cost_of(facet, lead));
        }
        if let [(facet, Contrast { a, b, test, .. }), _, ..] = &leads[..] {
            let difference = number(Some(test.difference.value), decimals);
            sentences.push(format!("The narrowest lead is {difference}, of `{a}` over `{b}` {}.", place(facet)));
        }
        sentences.join(" ")
    }

    fn cost_of(&self, facet: &Facet, &Contrast { a, b, .. }: &Contrast) -> Option<String> {
        let both = |measure| {
            let means = facet.means_of(measure, &self.comparison.design);
            let of = |level| means.iter().find(|it| it.0 == level).map(|it| it.1);
            of(a).zip(of(b))
        };
        let Some(tokens) = both(Measure::Tokens) else {
            let (of_a, of_b) = both(Measure::Words)?;
            return Some(format!("Their answers average {of_a:.1} and {of_b:.1} words; their cost is not known."));
        };
        let [of_a, of_b] = [tokens.0, tokens.1].map(|tokens| HumanCount(tokens.round() as u64));
        let paid =
            both(Measure::Cost).filter(|(a, b)| a + b > 0.0).map(|(a, b)| [a, b].map(|it| dollars(Some(1000.0 * it))));
        let paid = paid.map(|[a, b]| format!(", which cost {a} and {b} for 1,000 questions"));
        Some(format!("For that, they take {of_a} and {of_b} tokens a question{}.", paid.unwrap_or_default()))
    }
}

/// Facets with one outcome share a sentence.
fn finding(facets: &[&Facet], design: &Design) -> String {
    if facets.iter().map(|facet| outcome(facet, design)).all_equal() {
        let place = places(facets).map(|place| format!(" That holds {place}.")).unwrap_or_default();
        return format!("{}.{place}", capitalised(outcome(facets[0], design)));
    }
    let brief = |facet: &Facet| match winner(facet) {
        _ if design.baseline.is_some() || facet.levels.len() == 2 => outcome(facet, design),
        Some(winner) => format!("`{winner}` is {}", highest_by(design.measure)),
        None => format!("no {} clearly beats all the others", design.level_noun),
    };
    let sentence = |outcome: String| {
        let own = facets.iter().copied().filter(|facet| brief(facet) == outcome).collect_vec();
        format!("{}, {outcome}.", capitalised(places(&own).unwrap_or_default()))
    };
    facets.iter().map(|facet| brief(facet)).unique().map(sentence).join(" ")
}

/// The level that clearly beats every other.
fn winner<'a>(facet: &Facet<'a>) -> Option<&'a str> {
    facet.leader().filter(|leader| facet.beaten_by(leader).len() + 1 == facet.levels.len() && facet.levels.len() > 1)
}

fn outcome(facet: &Facet, design: &Design) -> String {
    let (higher, leader) = (higher_by(design.measure), facet.leader().unwrap_or_default());
    let beaten = facet.beaten_by(leader);
    let others = facet.levels.iter().map(|level| level.name).filter(|&name| name != leader);
    let close = others.filter(|name| !beaten.contains(name)).collect_vec();
    let tied = facet.contrasts_of(leader).filter(Contrast::is_tie).map(|contrast| contrast.b).collect_vec();
    let is_any_clear = facet.contrasts.iter().any(|contrast| contrast.is_clearly_higher().is_some());
    match (&facet.contrasts[..], design.baseline) {
        ([], _) if close.is_empty() => format!("only `{leader}` has scores, so there is nothing to compare"),
        ([Contrast { a, b, .. }], _) if !is_any_clear => {
            format!("`{a}` and `{b}` do not differ clearly, which does not make them equal")
        }
        _ if !is_any_clear => "no difference is clear, which does not make the scores equal".to_owned(),
        ([_], _) if close.is_empty() => format!("`{leader}` is {higher} than {}", named(&beaten)),
        (_, Some(baseline)) => against_baseline(facet, baseline, design),
        _ if close.is_empty() => {
            format!("`{leader}` is {}: it clearly beats {}", highest_by(design.measure), some_of(&beaten, design))
        }
        _ if !tied.is_empty() => format!(
            "{} tie for the highest score{}",
            named(&[&[leader], &tied[..]].concat()),
            if beaten.is_empty() {
                String::new()
            } else {
                format!(", and `{leader}` clearly beats {}", some_of(&beaten, design))
            }
        ),
        _ if beaten.is_empty() => format!(
            "`{leader}` scores highest, but clearly beats no other {}, though some of the others differ",
            design.level_noun
        ),
        _ => format!(
            "`{leader}` scores highest. It is {higher} than {}, but its lead over {} is not clear",
            some_of(&beaten, design),
            some_of(&close, design)
        ),
    }
}

fn against_baseline(facet: &Facet, baseline: &str, design: &Design) -> String {
    let higher = higher_by(design.measure);
    let above = facet.levels.iter().map(|level| level.name).filter(|name| facet.beaten_by(name).contains(&baseline));
    let (above, below) = (above.collect_vec(), facet.beaten_by(baseline));
    let verb = if above.len() == 1 { "is" } else { "are" };
    let leader = facet.leader().filter(|_| facet.levels.len() > 2);
    let clauses = chain!(
        leader.map(|leader| format!("`{leader}` scores highest")),
        (!above.is_empty()).then(|| format!("{} {verb} {higher} than `{baseline}`", named(&above))),
        (!below.is_empty()).then(|| format!("`{baseline}` is {higher} than {}", some_of(&below, design))),
        (above.len() + below.len() < facet.contrasts.len())
            .then(|| format!("no other difference from `{baseline}` is clear")),
    );
    clauses.format("; ").to_string()
}

fn size(facet: &Facet, contrast: &Contrast, decimals: usize, design: &Design) -> String {
    let Contrast { a, b, means, test, .. } = contrast;
    let shown = |value: f64| number(Some(value), decimals);
    let interval = test.difference.interval;
    let is_lost_to_holm =
        contrast.is_clearly_higher().is_none() && interval.is_some_and(|(low, high)| low * high > 0.0);
    let size = facet.sets.iter().map(|set| set.size).filter(|&size| size > 0).all_equal_value().ok();
    let scale = size.filter(|_| [Measure::Vendi, Measure::Ideas, Measure::Adjusted].contains(&design.measure));
    let units = count(test.pairs, design.unit_noun);
    let spread = match interval {
        Some((low, high)) => format!("(95% interval {} to {}) over", shown(low), shown(high)),
        None => "in every one of".to_owned(),
    };
    format!(
        "`{a}` scores {}{} and `{b}` {}: a difference of {} {spread} {}{}.",
        shown(means[0]),
        scale.map(|size| format!(" out of {size}")).unwrap_or_default(),
        shown(means[1]),
        shown(if contrast.is_tie() { 0.0 } else { test.difference.value }),
        if contrast.has_own_units(&facet.means) { format!("the {units} that both have") } else { units },
        if is_lost_to_holm { ", which is not clear once the other tests are allowed for" } else { "" },
    )
}

/// Such as "for `gpt` with k = 2 and 4 answers a round". `None` outside an experiment.
fn places(facets: &[&Facet]) -> Option<String> {
    let by_model = facets.iter().filter_map(|facet| facet.within).chunk_by(|&(model, _)| model);
    let sizes = by_model.into_iter().map(|(model, own)| (model, own.map(|(_, k)| k).collect_vec())).collect_vec();
    let place = |k: &Vec<usize>| {
        let models = sizes.iter().filter(|it| it.1 == *k).map(|it| it.0).collect_vec();
        format!("for {} with k = {}", named(&models), listed(k))
    };
    let places = sizes.iter().map(|it| &it.1).unique().map(place).collect_vec();
    (!places.is_empty()).then(|| places.join(", and ") + " answers a round")
}

fn some_of(names: &[&str], design: &Design) -> String {
    match names.len() {
        ..=MOST_NAMES => named(names),
        many if design.level_noun == "condition" => count(many, "condition"),
        many => format!("{many} others"),
    }
}

fn highest_by(measure: Measure) -> String {
    if measure.definition().counts_texts { "the most varied".to_owned() } else { format!("the highest in {measure}") }
}

pub fn meaning(measure: Measure) -> String {
    match measure {
        Measure::Vendi => "The Vendi Score says how many wholly different answers a set is worth.".to_owned(),
        Measure::Ideas => "The score is a set's number of ideas, which are groups of like answers.".to_owned(),
        Measure::ValidIdeas => {
            "The score is a set's number of ideas among the answers that a judge model passed.".to_owned()
        }
        _ if measure.definition().counts_texts => {
            format!("The score, {measure}, says how many wholly different answers a set is worth.")
        }
        _ => format!("The score is {measure}."),
    }
}
