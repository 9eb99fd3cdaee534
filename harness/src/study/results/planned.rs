//! The contrasts that a config declares, and the figures of differences.

use itertools::Itertools;

use super::contrasts::Contrast;
use super::overview::Overview;
use crate::analysis::compare::{Comparison, FEW_PAIRS, INTERVAL_AND_P};
use crate::analysis::figures::forest::{Forest, ForestRow, Panel};
use crate::analysis::report::Section;
use crate::analysis::{TextTable, cells};
use crate::study::config::ContrastTable;
use crate::text::{count, p_value};

/// With more conditions, curves cannot be told apart.
const MOST_CURVES: usize = 5;

/// Each at the last round, for every model and k. They are one family of tests.
pub fn contrasts<'a>(declared: &[ContrastTable], overview: &Overview<'a>) -> Vec<Contrast<'a>> {
    let mut planned = Vec::new();
    for panel in overview.headline_contrasts().chunk_by(|a, b| (a.model, a.k) == (b.model, b.k)) {
        for ContrastTable { a, b } in declared {
            let oriented = |it: &&Contrast<'a>| {
                let comparison = it.comparison.minus(b).filter(|comparison| comparison.a == a)?;
                Some(Contrast { comparison, p_paper: None, ..(*it).clone() })
            };
            planned.extend(panel.iter().find_map(oriented));
        }
    }
    Comparison::adjust_family(planned.iter_mut().map(|contrast| &mut contrast.comparison));
    planned
}

/// The section that a report leads with.
pub fn section(planned: &[Contrast]) -> Section {
    let significant = planned.iter().filter(|it| it.comparison.finding().is_some()).count();
    let lead = format!(
        "Of {}, {significant} {} significant.",
        count(planned.len(), "planned difference"),
        if significant == 1 { "is" } else { "are" }
    );
    let has_enough = planned.iter().any(|it| it.comparison.test.pairs >= FEW_PAIRS);
    Section {
        lead: Vec::from_iter(has_enough.then_some(lead)),
        figure: Some(("planned".to_owned(), figure(planned))),
        tables: vec![table(planned)],
        ..Section::titled("Planned")
    }
}

fn table(planned: &[Contrast]) -> TextTable {
    let row = |Contrast { model, k, comparison, .. }: &Contrast| {
        cells![
            "model" => model,
            "a − b" => comparison.label(),
            "k" => k,
            "difference" => comparison.test.difference.signed(2),
            "p" => p_value(comparison.p_holm),
            "questions" => comparison.test.pairs,
        ]
    };
    let note = format!(
        "Vendi Scores of all answers up to the last round, paired by question, with 95% intervals. p is adjusted by Holm's \
         method over these contrasts alone. {INTERVAL_AND_P}"
    );
    TextTable::new("Planned contrasts", &note, 2, planned.iter().map(row))
}

fn figure(planned: &[Contrast]) -> Forest {
    forest(planned.iter().map(|it| (it, ForestRow::of(it.comparison.label(), it.comparison.test.difference))), "a − b")
}

/// Every condition minus the first, from the highest down, if there are too many for curves.
pub fn differences(overview: &Overview) -> Option<Forest> {
    let baseline = &overview.last.first()?.condition;
    let rows = overview.headline_contrasts().into_iter().filter_map(|it| {
        let Comparison { a, test, .. } = it.comparison.minus(baseline)?;
        Some((it, ForestRow::of(a.to_owned(), test.difference)))
    });
    let mut forest = forest(rows, &format!("Minus {baseline}"));
    for panel in &mut forest.panels {
        panel.rows.sort_by(|a, b| b.estimate.value.total_cmp(&a.estimate.value));
    }
    (overview.last.iter().map(|point| &point.condition).unique().count() > MOST_CURVES).then_some(forest)
}

/// A panel for each model and k.
fn forest<'a>(rows: impl Iterator<Item = (&'a Contrast<'a>, ForestRow)>, what: &str) -> Forest {
    let panels = rows.chunk_by(|(it, _)| (it.model, it.k));
    let panels = panels.into_iter().map(|((model, k), rows)| Panel {
        axis: format!("{what}, for {model} at k = {k}"),
        is_differences: true,
        rows: rows.map(|(_, row)| row).collect(),
    });
    let caption = "Differences in Vendi Score after the last round, with 95% t intervals.".to_owned();
    Forest { panels: panels.collect(), caption }
}
