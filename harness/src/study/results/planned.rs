//! The contrasts that a config declares, and the figures of differences.

use itertools::Itertools;

use super::contrasts::{ContrastRow, Contrasts};
use super::headline::Headline;
use crate::analysis::contrast::{Contrast, FEW_UNITS};
use crate::analysis::figures::forest::{Forest, ForestPanel, ForestRow};
use crate::analysis::measures::Measure;
use crate::analysis::present::{self, Detail, Difference, INTERVAL_AND_P};
use crate::analysis::report::Section;
use crate::analysis::{TextTable, cells};
use crate::study::config::ContrastTable;
use crate::text::count;

/// With more conditions, curves cannot be told apart.
const MOST_CURVES: usize = 5;

/// Each at the last round, for every model and k. They are one family of tests.
pub fn contrasts<'a>(declared: &[ContrastTable], headline: &Headline, all: &Contrasts<'a>) -> Vec<ContrastRow<'a>> {
    let mut planned = Vec::new();
    for facet in headline.rows(all).collect_vec().chunk_by(|a, b| (a.model, a.k) == (b.model, b.k)) {
        for ContrastTable { a, b } in declared {
            let oriented = |row: &&ContrastRow<'a>| {
                let contrast = row.contrast.minus(b).filter(|contrast| contrast.a == a)?;
                Some(ContrastRow { contrast, p_paper: None, ..(*row).clone() })
            };
            planned.extend(facet.iter().find_map(oriented));
        }
    }
    Contrast::adjust_family(planned.iter_mut().map(|row| &mut row.contrast));
    planned
}

/// The section that a report leads with, if anything is `planned`.
pub fn section(planned: &[ContrastRow]) -> Option<Section> {
    let measure = planned.first()?.measure;
    let significant = planned.iter().filter(|row| row.contrast.is_clearly_higher().is_some()).count();
    let lead = format!(
        "Of {}, {significant} {} significant.",
        count(planned.len(), "planned difference"),
        if significant == 1 { "is" } else { "are" }
    );
    let has_enough = planned.iter().any(|row| row.contrast.test.pairs >= FEW_UNITS);
    let rows = planned
        .iter()
        .map(|row| ((row.model, row.k), ForestRow::of(row.contrast.label(), row.contrast.test.difference)));
    Some(Section {
        lead: Vec::from_iter(has_enough.then_some(lead)),
        figure: Some(("planned".to_owned(), forest(rows, "a − b", measure))),
        tables: vec![table(planned, measure)],
        ..Section::titled("Planned")
    })
}

fn table(planned: &[ContrastRow], measure: Measure) -> TextTable {
    let decimals = measure.definition().format.decimals().max(2);
    let rows = planned.iter().map(|ContrastRow { model, k, contrast, .. }| Difference {
        labels: cells!["model" => model, "k" => k],
        contrast,
        decimals,
        shows_means: false,
    });
    let note = format!(
        "{} of all answers up to the last round, paired by question, with 95% intervals. p is adjusted by Holm's \
         method over these contrasts alone. {INTERVAL_AND_P}",
        measure.title()
    );
    present::differences(("Planned contrasts", &note), &[Detail::Units("question")], rows)
}

/// Every condition minus the baseline, from the highest down, if there are too many for curves.
pub fn differences(headline: &Headline) -> Option<Forest> {
    let (baseline, facets) = (headline.baseline(), &headline.comparison.facets);
    let rows = facets.iter().flat_map(|facet| {
        let contrasts = facet.contrasts.iter().filter_map(|contrast| contrast.minus(baseline));
        let contrasts = contrasts.sorted_by(|a, b| b.test.difference.value.total_cmp(&a.test.difference.value));
        contrasts.map(|it| (facet.within.unwrap_or_default(), ForestRow::of(it.a.to_owned(), it.test.difference)))
    });
    let has_many = facets.iter().any(|facet| facet.levels.len() > MOST_CURVES);
    has_many.then(|| forest(rows, &format!("Minus {baseline}"), headline.comparison.design.measure))
}

/// A panel for each model and k.
fn forest<'a>(rows: impl Iterator<Item = ((&'a str, usize), ForestRow)>, what: &str, measure: Measure) -> Forest {
    let panels = rows.chunk_by(|&(within, _)| within);
    let panels = panels.into_iter().map(|((model, k), rows)| {
        ForestPanel::of_differences(format!("{what}, for {model} at k = {k}"), rows.map(|(_, row)| row).collect())
    });
    Forest::new(
        panels.collect(),
        format!("Differences in {} after the last round, with 95% t intervals.", measure.title()),
    )
}
