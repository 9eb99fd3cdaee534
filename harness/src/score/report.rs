//! The files that `divlab score` writes into a folder, but for those of the breakdown.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::{Itertools, chain};
use serde_json::json;

use super::compare::{Compared, ComparedTables};
use super::describe::Described;
use super::method;
use super::vectors::ItemVectors;
use crate::analysis::breakdown::ForReport;
use crate::analysis::comparison::Comparison;
use crate::analysis::findings::Finding;
use crate::analysis::points::SUMMARY;
use crate::analysis::report::explorer::{Page, ShownSet, SideBySide};
use crate::analysis::report::{METHOD, Report, Section, why_and_answers};
use crate::analysis::sets::Role;
use crate::analysis::stats::mean;
use crate::analysis::{opening, present};
use crate::config::Edition;
use crate::error::Result;
use crate::text::{count, number};

pub const SCORES: &str = "scores.csv";
const CONTRASTS: &str = "contrasts.csv";
const CONTRASTS_BY_MEASURE: &str = "contrasts_by_measure.csv";
const FIGURE: &str = "comparison";

/// More names than this would fill a phone's first screen.
const MOST_LEVELS_IN_TITLE: usize = 3;

pub fn write_tables(compared: &Compared, tables: &ComparedTables, draft: &Path) -> Result<()> {
    tables.contrasts.write(&draft.join(CONTRASTS))?;
    if !compared.by_other_measures.is_empty() {
        compared.contrasts(&compared.by_other_measures)?.write(&draft.join(CONTRASTS_BY_MEASURE))?;
    }
    tables.summary.write(&draft.join(SUMMARY))?;
    present::write_for_papers(draft, &compared.opening(), &compared.for_people(), &compared.findings)
}

/// `all` has every set.
pub fn of_sets(
    name: String,
    all: &Comparison,
    described: Described,
    breakdown: ForReport,
    findings: &[Finding],
) -> Report {
    let measure = all.design.measure;
    let scores =
        all.facets.iter().flat_map(|facet| &facet.sets).filter_map(|set| set.values.get(measure)).collect_vec();
    let found = scores.iter().minmax().into_option().map(|(least, most)| match scores.len() {
        1 => format!(
            "The {} score {most:.2}.",
            count(all.facets.iter().flat_map(|it| &it.sets).map(|set| set.size).sum::<usize>(), "text")
        ),
        sets => format!(
            "The {} score {} on average, from {least:.2} to {most:.2}.",
            count(sets, "set"),
            number(mean(scores.iter().copied()), 2)
        ),
    });
    Report {
        name,
        summary: format!("How varied are these texts? {SCORES} has each set's score."),
        opening: chain!(found.map(|found| format!("{found} {}", opening::meaning(measure))), described.opening)
            .collect(),
        warnings: findings.iter().map(Finding::to_string).collect(),
        sections: chain(described.sections, [breakdown_section(breakdown)]).collect(),
        is_flat: true,
    }
}

pub fn of_comparison(compared: &Compared, vectors: ItemVectors, breakdown: ForReport) -> Result<Report> {
    let (design, levels) = (&compared.headline.design, &compared.facet().levels);
    let name = match levels.len() {
        ..=MOST_LEVELS_IN_TITLE => levels.iter().map(|level| level.name).join(" · "),
        many => format!("{} of {}", count(many, "value"), design.level_noun),
    };
    let result = Section {
        figure: Some((FIGURE.to_owned(), present::forest(compared.facet(), design))),
        tables: compared.for_people().into(),
        ..Section::titled("Result")
    };
    let texts = vectors.dataset.embedder().map(|embedder| {
        why_and_answers(compared.headline, pages(compared, vectors), "drawn at random.", (embedder, Edition::default()))
    });
    let (why, answers) = texts.transpose()?.unzip();
    let others = (!compared.by_other_measures.is_empty())
        .then(|| Section { tables: vec![compared.other_measures()], ..Section::titled("Other measures") });
    let method =
        Section { paragraphs: method::paragraphs(compared, vectors.dataset.embedder()), ..Section::titled(METHOD) };
    Ok(Report {
        name,
        summary: format!("Which {} gives the more varied answers?", design.level_noun),
        opening: compared.opening(),
        warnings: compared.findings.iter().map(Finding::to_string).collect(),
        sections: chain!([result], why.flatten(), answers, others, [breakdown_section(breakdown), method]).collect(),
        is_flat: true,
    })
}

fn breakdown_section(breakdown: ForReport) -> Section {
    Section { curves: breakdown.figures, tables: breakdown.tables, ..Section::titled("Breakdown") }
}

/// Each pair's sets side by side, in a random order. Without pairing, each set stands alone.
fn pages<'a>(compared: &Compared<'a>, vectors: ItemVectors<'a>) -> Vec<Page<'a>> {
    let items = vectors.items;
    let (page_roles, panel_roles): (&[Role], &[Role]) = match compared.headline.design.paired_by {
        Some(_) => (&[Role::Unit], &[Role::Replicate]),
        None => (&Role::ALL, &[]),
    };
    let rank = |level: &str| compared.facet().levels.iter().position(|known| known.name == level);
    let sets =
        items.sets.iter().zip(&compared.scores.ideas).sorted_by_key(|(set, _)| rank(items.label(set, Role::Level)));
    let mut pages: BTreeMap<String, (&str, BTreeMap<String, Vec<ShownSet>>)> = BTreeMap::new();
    for (set, ideas) in sets {
        let [id, panel] = [page_roles, panel_roles].map(|roles| items.labelling.pick(&set.labels, roles).join(", "));
        let captions =
            set.members.iter().filter_map(|&member| items.speakers.get(member)).map(String::as_str).collect();
        let column = ShownSet {
            name: items.label(set, Role::Level),
            texts: vectors.dataset.texts(&set.members),
            captions,
            ideas: if ideas.len() == set.members.len() { ideas } else { &[] },
            rejections: Vec::new(),
        };
        let question = set.question.filter(|question| *question != id).unwrap_or_default();
        pages.entry(id).or_insert((question, BTreeMap::new())).1.entry(panel).or_default().push(column);
    }
    let panel = |(label, columns)| SideBySide { heading: json!({"label": label}), within: None, columns };
    let page = |(id, (text, panels)): (String, (_, BTreeMap<String, _>))| Page {
        id,
        text,
        panels: panels.into_iter().map(panel).collect(),
    };
    let mut pages = pages.into_iter().map(page).collect_vec();
    fastrand::Rng::with_seed(1).shuffle(&mut pages);
    pages
}
