//! What stands against a comparison's outcome, in brief. The [`findings`](super::findings) say it in full.

use itertools::{Itertools, chain};

use super::comparison::{Comparison, Design};
use super::contrast::FEW_UNITS;
use super::findings::{Finding, FindingKind};
use super::matching::{CHECKS, mismatches};
use super::measures::Measure;
use crate::text::{capitalised, count, listed, named};

/// The measures that a lead should hold by too, since they do not reward an echo of the question or a new wording.
pub const SECOND_OPINIONS: [Measure; 2] = [Measure::Ideas, Measure::Adjusted];

/// `has_lead` is whether any difference is clear.
pub fn paragraph(comparison: &Comparison, by_others: &[Comparison], findings: &[Finding], has_lead: bool) -> String {
    let briefs = findings.iter().unique_by(|finding| finding.kind).filter_map(|it| in_brief(it, comparison));
    let objections = chain(unconfirmed(comparison, by_others), briefs);
    let objections = objections.map(|objection| format!(" {}.", capitalised(objection))).join("");
    let warnings = if findings.len() == 1 { "warning".to_owned() } else { count(findings.len(), "warning") };
    match (objections.is_empty(), findings.is_empty()) {
        (true, true) if has_lead => "None of divlab's checks stands against this.".to_owned(),
        (true, true) => "No check found a fault, but a larger study could still show a difference.".to_owned(),
        (true, false) => format!("Read the {warnings} before you rely on this."),
        (false, true) => format!("Treat this with caution.{objections}"),
        (false, false) => format!("Treat this with caution.{objections} See the {warnings}."),
    }
}

fn in_brief(Finding { kind, levels, .. }: &Finding, Comparison { design, facets }: &Comparison) -> Option<String> {
    let Design { unit_noun, .. } = design;
    Some(match kind {
        FindingKind::TooFew => format!("some parts have too few {unit_noun}s to be counted here"),
        FindingKind::LeftOut => format!("some {unit_noun}s lack scores, and are left out"),
        FindingKind::Copies => "many answers copy earlier ones".to_owned(),
        FindingKind::Unmatched => {
            let found = facets.iter().flat_map(|facet| mismatches(facet, design, |_| true)).collect_vec();
            let way = |check| match check {
                Measure::Words => "in length",
                Measure::PerspectiveShare => "in how well they keep to their assigned perspectives",
                _ => "in how often they open alike",
            };
            let ways = CHECKS.into_iter().filter(|&check| found.iter().any(|it| it.measure == check)).map(way);
            format!("the answers differ {}, which alone can move the scores", listed(&ways.collect_vec()))
        }
        FindingKind::Titles => "some answers open with their perspective's title, which passes for variety".to_owned(),
        FindingKind::Invalid => "a judge model rejects many answers, and nonsense scores high".to_owned(),
        FindingKind::Disagreement => format!("{} can swap places once wording is allowed for", named(levels)),
        FindingKind::Favoured => {
            format!(
                "{} chose its answers with the embedder that scores them, and no other embedder has confirmed its lead",
                named(levels)
            )
        }
        FindingKind::Doubt => "the scores may not be of what was meant to be measured".to_owned(),
        FindingKind::Other => return None,
    })
}

/// The leader's clear leads that the [`SECOND_OPINIONS`] do not bear out.
fn unconfirmed(comparison: &Comparison, by_others: &[Comparison]) -> Vec<String> {
    let clause = |other: &Comparison| {
        let facets = comparison.facets.iter().zip(&other.facets);
        let facets = facets.filter(|(own, other)| own.fewest_units() >= FEW_UNITS && !other.contrasts.is_empty());
        let leads = facets.filter_map(|(own, other)| Some((own.leader()?, own, other))).flat_map(|(a, own, other)| {
            own.beaten_by(a).into_iter().map(move |b| (a, b, other.beaten_by(a).contains(&b)))
        });
        let leads = leads.collect_vec();
        let (leader, ..) = *leads.iter().find(|&&(.., holds)| !holds)?;
        let rivals = leads.iter().filter(|&&(a, _, holds)| a == leader && !holds).map(|lead| lead.1).unique();
        let (sometimes, never): (Vec<_>, Vec<_>) = rivals.partition(|&b| leads.contains(&(leader, b, true)));
        Some(match &never[..] {
            [] => format!("the lead of `{leader}` over {} is not always clear", named(&sometimes)),
            _ => format!("the lead of `{leader}` over {} is not clear", named(&never)),
        })
    };
    let how = |measure| match measure {
        Measure::Ideas => "by a count of distinct ideas",
        _ => "with echoes of the question and stock phrases taken out",
    };
    let checked = by_others.iter().filter(|it| SECOND_OPINIONS.contains(&it.design.measure));
    let clauses = checked.filter_map(|other| Some((how(other.design.measure), clause(other)?))).collect_vec();
    let joined = |same: &[(&str, String)]| format!("{}, {}", same.iter().map(|it| it.0).join(", or "), same[0].1);
    clauses.chunk_by(|a, b| a.1 == b.1).map(joined).collect()
}
