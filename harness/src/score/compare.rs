//! The tables of `divlab score --compare`.

use std::collections::HashSet;

use itertools::Itertools;

use super::scores::SetScores;
use crate::analysis::comparison::{Comparison, Facet};
use crate::analysis::findings::Finding;
use crate::analysis::measures::Measure;
use crate::analysis::opening::Opening;
use crate::analysis::present::{self, Detail, Difference, INTERVAL_AND_P};
use crate::analysis::{Frame, ResultTable, TextTable, cells};
use crate::error::Result;
use crate::text::wrapped;

pub struct Compared<'a> {
    pub scores: &'a SetScores<'a>,
    /// It has one facet.
    pub headline: &'a Comparison<'a>,
    pub by_other_measures: Vec<Comparison<'a>>,
    pub findings: Vec<Finding>,
}

/// What a caller gets of a comparison.
#[derive(Default)]
pub struct ComparedTables {
    /// A row for each level.
    pub summary: ResultTable,
    /// A row for each pair of levels.
    pub contrasts: ResultTable,
    pub for_terminal: String,
}

impl Compared<'_> {
    pub fn facet(&self) -> &Facet<'_> {
        &self.headline.facets[0]
    }

    pub fn tables(&self) -> Result<ComparedTables> {
        let [means, differences] = self.for_people();
        let mut parts = self.opening().iter().map(|paragraph| wrapped(paragraph)).collect_vec();
        parts.extend([means.for_terminal(), differences.with_note_for_terminal()]);
        let contrasts = self.contrasts(std::slice::from_ref(self.headline))?;
        Ok(ComparedTables { summary: self.summary()?, contrasts, for_terminal: parts.join("\n\n") })
    }

    pub fn opening(&self) -> Vec<String> {
        let Self { headline: comparison, by_other_measures, findings, .. } = self;
        Opening { comparison, by_other_measures, findings }.paragraphs()
    }

    /// The means, and the differences.
    pub fn for_people(&self) -> [TextTable; 2] {
        let embedder = Some(self.scores.embedder).filter(|name| !name.is_empty());
        let method = embedder.map(|name| format!(" The embedder is {name}.")).unwrap_or_default();
        present::tables(self.facet(), &self.headline.design, &method)
    }

    pub fn other_measures(&self) -> TextTable {
        let rows = self.by_other_measures.iter().flat_map(|comparison| {
            let labels = cells!["measure" => comparison.design.measure];
            comparison.contrasts().map(move |contrast| Difference {
                labels: labels.clone(),
                contrast,
                decimals: 3,
                shows_means: false,
            })
        });
        let note = format!("Each measure is a family of its own for Holm's adjustment. {INTERVAL_AND_P}");
        present::differences(
            ("Differences by other measures", &note),
            &[Detail::Units(self.headline.design.unit_noun)],
            rows,
        )
    }

    pub fn contrasts(&self, comparisons: &[Comparison]) -> Result<ResultTable> {
        let rows = comparisons
            .iter()
            .flat_map(|it| it.contrasts().map(|contrast| (it.design.measure, contrast)))
            .collect_vec();
        let table = Frame::of(&rows)
            .contrast(&self.units(), |&(_, contrast)| contrast)
            .text("measure", |(measure, _)| measure)
            .text("embedder", |_| self.scores.embedder)
            .means(|&(_, contrast)| contrast);
        Ok(table.finish()?.with_literals(self.literal_levels(2)))
    }

    fn summary(&self) -> Result<ResultTable> {
        let words = self.facet().means_of(Measure::Words, &self.headline.design);
        let table = Frame::of(&self.facet().means)
            .text("level", |mean| mean.level)
            .estimate("mean", "", |mean| Some(mean.estimate()))
            .integer(&self.units(), |mean| mean.units.len() as u64)
            .float("words", |mean| Some(words.iter().find(|(level, _)| *level == mean.level)?.1))
            .text("measure", |_| self.headline.design.measure)
            .text("embedder", |_| self.scores.embedder);
        Ok(table.finish()?.with_literals(self.literal_levels(1)))
    }

    fn units(&self) -> String {
        format!("{}s", self.headline.design.unit_noun)
    }

    /// For a table whose first `columns` name levels.
    fn literal_levels(&self, columns: usize) -> Vec<HashSet<String>> {
        vec![self.scores.items.literals.first().cloned().unwrap_or_default(); columns]
    }
}
