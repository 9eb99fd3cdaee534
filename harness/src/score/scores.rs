//! Each set's values.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::noted::Noted;
use super::sets::{Items, TextSet};
use super::sorting::Sorting;
use super::vectors::ItemVectors;
use crate::analysis::measures::ideas::{self, Idea};
use crate::analysis::measures::{Measure, Series, Values, score};
use crate::analysis::sets::{Role, ScoredSet, condition_rank};
use crate::analysis::{Frame, ResultTable, findings, stats};
use crate::error::Result;
use crate::text::{count, percent};

pub struct SetScores<'a> {
    pub items: &'a Items<'a>,
    /// Empty for ready vectors.
    pub embedder: &'a str,
    /// For each set.
    pub values: Vec<Values>,
    /// For each set, the ideas of the texts that were sorted.
    pub ideas: Vec<Vec<Option<Idea>>>,
    /// How many those are at most, if they are only a sample.
    pub idea_sample: Option<usize>,
    /// By a set's labels, its unit. Outside a comparison, each set is one.
    units: HashMap<&'a Vec<String>, String>,
}

impl<'a> SetScores<'a> {
    pub fn of(vectors: ItemVectors<'a>, measures: &[Measure], sorting: Option<&Sorting>) -> Result<Self> {
        let items = vectors.items;
        let ideas = sorting.map_or_else(|| Ok(vec![Vec::new(); items.sets.len()]), |sorting| sorting.sort(vectors))?;
        let values = |(set, ideas): (&TextSet, &Vec<Option<Idea>>)| {
            let texts = vectors.dataset.texts(&set.members);
            let mut series = match measures.iter().any(|measure| measure.needs_vectors()) {
                true => Series::new(&texts, vectors.dataset.vectors(&set.members)?),
                false => Series::of_spectrum(&texts, set.members.len(), vectors.dataset.spectrum(&set.members)?),
            };
            (series.question, series.ideas) = (vectors.question(set)?, ideas::by_text(ideas));
            // Texts outside a sample have no idea. No measure asks which those are.
            series.ideas.resize(if sorting.is_some() { set.members.len() } else { 0 }, None);
            score(&series, measures)
        };
        let values = items.sets.par_iter().zip(&ideas).map(values).collect::<Result<_>>()?;
        let unit = |labels: &Vec<String>| {
            items.labelling.label(labels, Role::Unit).map_or_else(|| format!("{labels:?}"), str::to_owned)
        };
        let units =
            items.sets.iter().map(|set| &set.labels).chain(&items.lost).map(|labels| (labels, unit(labels))).collect();
        let embedder = vectors.dataset.embedder().map_or("", |embedder| &embedder.label);
        let idea_sample = sorting.and_then(|sorting| sorting.sample_size);
        Ok(Self { items, embedder, values, ideas, idea_sample, units })
    }

    /// Says what a reader should know of the scores themselves.
    pub fn remarks(&self, vectors: ItemVectors, noted: &mut Noted) -> Result<()> {
        let largest = self.items.sets.iter().map(|set| set.members.len()).max().unwrap_or(0);
        findings::ceiling(largest, vectors.dataset.vectors(&[0])?.ncols())
            .into_iter()
            .for_each(|finding| noted.add(finding));
        if let Some(size) = self.idea_sample {
            noted.warn(format!(
                "ideas, and the tables of the breakdown, come from a random sample of {} of each larger set; the whole \
                 has more ideas",
                count(size, "text")
            ));
        }
        let mean_of = |measure| stats::mean(self.values.iter().filter_map(|values| values.get(measure)));
        if let Some((coverage, unseen)) = mean_of(Measure::IdeaCoverage).zip(mean_of(Measure::UnseenIdeas)) {
            let unseen =
                (unseen >= 1.0).then(|| format!(", and at least {} would yet come", count(unseen as u64, "more idea")));
            noted.events.note(format!(
                "If a set's texts were drawn independently, one more would be a new idea {} of the time{}.",
                percent(Some(1.0 - coverage)),
                unseen.unwrap_or_default()
            ));
        }
        Ok(())
    }

    /// The paper's conditions come first, and other levels in the order of their first rows. A set that has lost all
    /// its texts is among them, so that what is missing can be counted.
    pub fn sets(&self) -> Vec<ScoredSet<'_>> {
        let Items { labelling, sets, lost, .. } = self.items;
        let scored = sets.iter().zip(&self.values).map(|(set, values)| (&set.labels, set.members.len(), values));
        let all = scored.chain(lost.iter().map(|labels| (labels, 0, Values::NONE))).unique_by(|&(labels, ..)| labels);
        let sets = all.map(|(labels, size, values)| ScoredSet {
            level: labelling.label(labels, Role::Level).unwrap_or_default(),
            unit: &self.units[labels],
            trial: None,
            size,
            values,
        });
        sets.sorted_by_key(|set| condition_rank(set.level).0).collect()
    }

    /// A row for each set, with a column for each of `measures`.
    pub fn table(&self, measures: &[Measure]) -> Result<ResultTable> {
        let Items { labelling, sets, literals, .. } = self.items;
        let rows = sets.iter().zip(&self.values).collect_vec();
        let names = labelling.names(&Role::ALL);
        let table = Frame::of(&rows)
            .each(names.iter().enumerate(), |table, (place, name)| table.label(name, |(set, _)| &set.labels[place]))
            .integer("n", |(set, _)| set.members.len() as u64)
            .each(measures, |table, &measure| table.measure(measure, |(_, values)| values.get(measure)))
            .each(self.idea_sample, |table, size| {
                table.integer("ideas_n", |(set, _)| set.members.len().min(size) as u64)
            })
            .text("embedder", |_| self.embedder);
        Ok(table.finish()?.with_literals(literals.clone()))
    }
}
