//! The comparison that a run leads with: all answers up to the last round, by the first embedder.

use std::collections::HashMap;

use itertools::{Itertools, chain};

use super::common_trials::CommonTrials;
use super::contrasts::{ContrastRow, Contrasts};
use super::scores::{ScoreTable, as_set};
use crate::analysis::comparison::{Comparison, Design, Facet};
use crate::analysis::figures::curves::{Along, Curves, Mark};
use crate::analysis::measures::{Measure, Values};
use crate::analysis::points::Scope;
use crate::analysis::sets::condition_rank;
use crate::study::episode::Episode;

pub struct Headline<'a> {
    /// It has a facet for each model and k.
    pub comparison: Comparison<'a>,
    pub embedder: &'a str,
    /// By model and k.
    last_rounds: HashMap<(&'a str, usize), usize>,
}

impl<'a> Headline<'a> {
    pub fn of(episodes: &'a [Episode], scores: &'a ScoreTable, measure: Measure, baseline: Option<&'a str>) -> Self {
        Self::by_embedder(episodes, scores, measure, baseline, 0)
    }

    /// The same by the embedder at another `place`.
    pub fn by_embedder(
        episodes: &'a [Episode],
        scores: &'a ScoreTable,
        measure: Measure,
        baseline: Option<&'a str>,
        place: usize,
    ) -> Self {
        let common = CommonTrials::all(episodes);
        let last = scores.rows.iter().filter(|row| {
            let rounds = common[&(row.episode.model.as_str(), row.episode.k)].rounds;
            (row.round, row.scope, row.embedder) == (rounds, Scope::Cumulative, place)
        });
        let last: HashMap<_, _> = last.map(|row| (row.episode, row)).collect();
        // An episode that did not get so far is a set too, so that what is missing can be counted.
        let set =
            |Episode { id, .. }: &'a Episode| last.get(id).map_or(as_set(id, 0, Values::NONE), |row| row.as_set());
        let facet = |&(model, k): &(&'a str, usize)| {
            let own = episodes.iter().filter(|episode| (episode.id.model.as_str(), episode.id.k) == (model, k));
            (Some((model, k)), own.map(set).sorted_by_key(|set| condition_rank(set.level)).collect())
        };
        let design =
            Design { measure, baseline, paired_by: Some("question"), level_noun: "condition", unit_noun: "question" };
        Self {
            comparison: Comparison::of(design, common.keys().map(facet)),
            embedder: scores.embedders[place],
            last_rounds: common.iter().map(|(&within, trials)| (within, trials.rounds)).collect(),
        }
    }

    /// Its tests are some of a larger family, which covers every round and pair. This gives them that family's p.
    pub fn adjusted_among(mut self, contrasts: &Contrasts) -> Self {
        let rows = self.rows(contrasts).collect_vec();
        for facet in &mut self.comparison.facets {
            let own = rows.iter().filter(|row| Some((row.model, row.k)) == facet.within);
            let both_ways = own.flat_map(|ContrastRow { contrast: it, .. }| {
                [(it.a, it.b), (it.b, it.a)].map(|pair| (pair, it.p_holm))
            });
            let adjusted: HashMap<_, _> = both_ways.collect();
            for contrast in &mut facet.contrasts {
                contrast.p_holm = adjusted.get(&(contrast.a, contrast.b)).copied().flatten();
            }
        }
        self
    }

    /// Each two conditions, by its own measure and embedder.
    pub fn rows<'r, 'c>(&self, contrasts: &'r Contrasts<'c>) -> impl Iterator<Item = &'r ContrastRow<'c>> {
        let is_own =
            |row: &&ContrastRow| (row.measure, row.embedder) == (self.comparison.design.measure, self.embedder);
        chain(&contrasts.main, &contrasts.by_measure).filter(is_own).filter(|row| self.is_at_last_round(row))
    }

    pub fn is_at_last_round(&self, row: &ContrastRow) -> bool {
        row.scope == Scope::Cumulative && self.last_rounds.get(&(row.model, row.k)) == Some(&row.round)
    }

    /// Each condition's mean, if `place` gives it a position and a series.
    pub fn marks(&self, place: impl Fn(&Facet, &str) -> Option<(f64, String)>) -> Vec<Mark> {
        let facets = self.comparison.facets.iter().filter(|facet| facet.has_common_unit());
        let means = facets.flat_map(|facet| facet.means.iter().map(move |mean| (facet, mean)));
        let marks = means.filter_map(|(facet, mean)| {
            let ((model, k), (x, series)) = (facet.within?, place(facet, mean.level)?);
            Some(Mark { model: model.to_owned(), k: Some(k), series, x, y: mean.estimate(), units: mean.units.len() })
        });
        marks.collect()
    }

    /// A figure of such [`marks`](Self::marks).
    pub fn curves(&self, title: String, marks: Vec<Mark>, along: Along) -> Curves {
        let Comparison { design, facets } = &self.comparison;
        Curves {
            title,
            marks,
            along,
            measure: design.measure.title(),
            covered: "All rounds.".to_owned(),
            embedder: self.embedder.to_owned(),
            unit: design.unit_noun.to_owned(),
            all_series: facets.iter().flat_map(|it| &it.levels).map(|level| level.name.to_owned()).unique().collect(),
            size: (None, None),
            has_frontier: false,
        }
    }

    /// The condition that is subtracted from the others: the chosen one, or else the first.
    pub fn baseline(&self) -> &'a str {
        let first = self.comparison.facets.iter().flat_map(|facet| &facet.levels).next();
        self.comparison.design.baseline.or(first.map(|level| level.name)).unwrap_or_default()
    }
}
