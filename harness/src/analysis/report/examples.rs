//! The questions that show why one level leads another: those with the largest, the typical and the reversed gap.

use itertools::Itertools;
use serde_json::Value;

use super::content::{Example, Section, Titled};
use super::explorer::{self, Page, ShownSet};
use crate::analysis::comparison::{Comparison, Facet};
use crate::analysis::contrast::Contrast;
use crate::analysis::levels::Level;
use crate::analysis::measures::Measure;
use crate::analysis::measures::ideas::{members, numbers};
use crate::config::Edition;
use crate::embedding::Embedder;
use crate::error::Result;
use crate::text::{count, number};

const MOST_IDEAS: usize = 4;
const MOST_CHARS: usize = 240;

/// A question, with the scores of the two levels.
struct Pick<'a> {
    title: &'static str,
    unit: &'a str,
    scores: [f64; 2],
}

/// The section of examples, if the levels share their questions, and that of all answers.
///
/// The beginning of `pages` must be a fair sample. `sampled` ends the sentence that says that it is one.
pub fn why_and_answers(
    comparison: &Comparison,
    mut pages: Vec<Page>,
    sampled: &str,
    (embedder, edition): (&Embedder, Edition),
) -> Result<(Option<Section>, Section)> {
    let leads = comparison.facets.iter().filter_map(|facet| Some((facet, facet.lead()?)));
    let widest = leads.max_by(|a, b| a.1.test.difference.value.total_cmp(&b.1.test.difference.value));
    let widest = widest.filter(|(_, lead)| comparison.design.paired_by.is_some() && !lead.is_tie());
    let picks = widest.as_ref().map(|(facet, lead)| picks(facet, lead)).unwrap_or_default();
    pages.sort_by_key(|page| picks.iter().all(|pick| pick.unit != page.id));
    let sampled =
        if picks.is_empty() { sampled.to_owned() } else { format!("those under “Why” and others {sampled}") };
    let explorer = explorer::explorer(&pages, &sampled, embedder, edition)?;

    let why = widest.map(|(facet, lead)| {
        let example = |pick| example(pick, facet, &lead, comparison.design.measure, &pages, &explorer);
        let place = facet.within.map(|(model, k)| format!(" for `{model}` at k = {k}")).unwrap_or_default();
        let examples = picks.iter().filter_map(example).collect_vec();
        let ideas = if pages.iter().flat_map(|it| &it.panels).flat_map(|it| &it.columns).all(|it| it.ideas.is_empty()) {
            "With `--measure ideas`, they also show the ideas that only one side found."
        } else {
            "An idea is a group of answers that say much the same. Under each score are ideas that the other side did \
             not find, each by its most typical answer."
        };
        let about = format!("These questions show how `{}` and `{}` differ{place}. {ideas}", lead.a, lead.b);
        Section { paragraphs: vec![about], examples, ..Section::titled("Why") }
    });
    let answers = Section { explorer: Some(explorer), ..Section::titled("Answers") };
    Ok((why.filter(|why| !why.examples.is_empty()), answers))
}

fn picks<'a>(facet: &Facet<'a>, lead: &Contrast) -> Vec<Pick<'a>> {
    let levels = [lead.a, lead.b].into_iter().filter_map(|name| facet.level(name)).collect_vec();
    let Some((a, b)) = Level::in_common(&levels).into_iter().collect_tuple() else { return Vec::new() };
    let units = a.units.iter().zip(&b.units).map(|(&(unit, a), (_, b))| (unit, [a.value, b.value]));
    let units = units.sorted_by(|(_, x), (_, y)| (y[0] - y[1]).total_cmp(&(x[0] - x[1]))).collect_vec();
    let picks = [
        ("The largest gap", units.first().filter(|(_, [a, b])| a > b)),
        ("The most reversed gap", units.last().filter(|(_, [a, b])| a < b)),
        ("The median gap", units.get(units.len() / 2)),
    ];
    let picks = picks.into_iter().filter_map(|(title, unit)| unit.map(|&(unit, scores)| Pick { title, unit, scores }));
    let gap = |pick: &Pick| pick.scores[0] - pick.scores[1];
    picks.unique_by(|pick| pick.unit).sorted_by(|a, b| gap(b).total_cmp(&gap(a))).collect()
}

fn example(
    pick: &Pick,
    facet: &Facet,
    lead: &Contrast,
    measure: Measure,
    pages: &[Page],
    explorer: &Value,
) -> Option<Example> {
    let page = pages.iter().find(|page| page.id == pick.unit)?;
    let own = page.panels.iter().enumerate().filter(|(_, panel)| panel.within == facet.within);
    let own = own.filter_map(|(place, panel)| {
        let column = |name| panel.columns.iter().find(|column| column.name == name);
        Some((place, [column(lead.a)?, column(lead.b)?]))
    });
    let own = own.collect_vec();
    let &(place, sets) = own.first()?;
    // A set may have gone on for more rounds than were compared.
    let size = |set: &ShownSet| {
        facet.sets.iter().filter(|it| (it.level, it.unit) == (set.name, pick.unit)).map(|it| it.size).max()
    };
    let counted = |set: &ShownSet| {
        let is_rejected = |place: usize| {
            measure.needs_judge() && matches!(set.rejections.get(place), Some(Some(why)) if !why.is_empty())
        };
        let ideas = set.ideas.iter().take(size(set).unwrap_or(0)).enumerate();
        ideas.map(|(place, idea)| idea.filter(|_| !is_rejected(place))).collect_vec()
    };
    let ideas = sets.map(counted);
    let ideas = ideas.each_ref().map(Vec::as_slice);
    let [of_a, of_b] = ideas.map(|ideas| numbers(ideas).count() as f64);
    let do_ideas_disagree = (of_a - of_b) * (pick.scores[0] - pick.scores[1]) < 0.0;
    let side = |this: usize| {
        let (own_ideas, others) = (ideas[this], ideas[1 - this]);
        let all = members(own_ideas);
        let only = all.iter().filter(|(number, _)| others.iter().flatten().all(|idea| idea.number != *number));
        let only = only.sorted_by_key(|(_, members)| std::cmp::Reverse(members.len())).collect_vec();
        let found = format!(
            " {} {}. The other lacks {}{}",
            if own.len() > 1 { "In the first of its sets, it found" } else { "It found" },
            count(all.len(), "idea"),
            if only.is_empty() { "none".to_owned() } else { only.len().to_string() },
            match only.len() {
                0 => ".",
                1..=MOST_IDEAS => ":",
                _ => ", such as:",
            }
        );
        let (name, score) = (sets[this].name, number(Some(pick.scores[this]), 2));
        Titled {
            title: format!("`{name}` scores {score}.{}", if own_ideas.is_empty() { "" } else { &found }),
            items: only.iter().take(MOST_IDEAS).map(|(_, members)| shortened(sets[this].texts[members[0]])).collect(),
        }
    };
    let shown = explorer["questions"].as_array()?.iter().find(|question| question["id"] == page.id);
    let is_whole =
        shown.and_then(|question| question["panels"].as_array()).is_some_and(|it| it.len() == page.panels.len());
    let view = [("q", page.id.as_str()), ("set", &place.to_string()), ("col", lead.a), ("col", lead.b)];
    Some(Example {
        title: pick.title.to_owned()
            + if do_ideas_disagree { ", where the count of ideas points the other way" } else { "" },
        question: if page.text.is_empty() { page.id.clone() } else { page.text.to_owned() },
        sides: [side(0), side(1)],
        view: is_whole.then(|| form_urlencoded::Serializer::new(String::new()).extend_pairs(view).finish()),
    })
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(MOST_CHARS).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
