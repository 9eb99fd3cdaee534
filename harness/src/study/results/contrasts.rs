//! Each pair of conditions, compared question by question.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::scores::{Score, Scores};
use crate::analysis::compare::{Compared, Comparison, Observed, PAPER_CONDITIONS, condition_rank};
use crate::analysis::points::Scope;
use crate::analysis::stats::{holm, mean};
use crate::config::Measure;

#[derive(Debug, Clone)]
pub struct Contrast<'a> {
    pub model: &'a str,
    pub k: usize,
    pub round: usize,
    pub scope: Scope,
    pub embedder: &'a str,
    /// `None` is all questions.
    pub category: Option<&'a str>,
    /// `None` is the Vendi Score.
    pub measure: Option<Measure>,
    pub comparison: Comparison<'a>,
    /// Holm's p over the tests among the paper's three conditions alone, so that adding others changes no verdict.
    pub p_paper: Option<f64>,
}

#[derive(Default)]
pub struct Contrasts<'a> {
    pub main: Vec<Contrast<'a>>,
    pub by_category: Vec<Contrast<'a>>,
    pub by_measure: Vec<Contrast<'a>>,
}

/// The trials that both conditions have taken to the round, with each question's replicates together.
type Pairs<'s, 'a> = [(&'s Score<'a>, &'s Score<'a>)];

impl<'a> Contrasts<'a> {
    pub fn of(scores: &Scores<'a>, target: Option<f64>) -> Self {
        let mut cells: BTreeMap<_, BTreeMap<_, BTreeMap<_, &Score>>> = BTreeMap::new();
        for score in &scores.rows {
            let id = score.episode;
            let conditions =
                cells.entry((id.model.as_str(), id.k, score.round, score.scope, score.embedder)).or_default();
            conditions.entry(condition_rank(&id.condition)).or_default().insert((&id.question_id, id.replicate), score);
        }
        let mut contrasts = Self::default();
        for conditions in cells.values() {
            for (index, a) in conditions.values().enumerate() {
                for b in conditions.values().skip(index + 1) {
                    let pairs: Vec<_> = a.iter().filter_map(|(trial, &a)| Some((a, *b.get(trial)?))).collect();
                    contrasts.add(&pairs, scores, target);
                }
            }
        }

        // A family is all that one table has for one scope, embedder and measure.
        for table in [&mut contrasts.main, &mut contrasts.by_category, &mut contrasts.by_measure] {
            let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for Contrast { scope, embedder, measure, comparison, .. } in table {
                families
                    .entry((*scope, *embedder, measure.map(|measure| measure.to_string())))
                    .or_default()
                    .push(comparison);
            }
            families.into_values().for_each(Comparison::adjust_family);
        }
        let of_paper =
            |it: &&mut Contrast| [it.comparison.a, it.comparison.b].iter().all(|name| PAPER_CONDITIONS.contains(name));
        for family in
            contrasts.main.iter_mut().filter(of_paper).into_group_map_by(|it| (it.scope, it.embedder)).into_values()
        {
            let adjusted = holm(&family.iter().map(|it| it.comparison.test.p).collect_vec());
            family.into_iter().zip(adjusted).for_each(|(contrast, p)| contrast.p_paper = p);
        }
        contrasts
    }

    fn add(&mut self, pairs: &Pairs<'_, 'a>, scores: &Scores<'a>, target: Option<f64>) {
        let Some(&(&Score { episode, round, scope, embedder, .. }, other)) = pairs.first() else { return };
        let contrast = |category: Option<&'a str>, compared: Compared| {
            let questions = pairs.chunk_by(|x, y| x.0.episode.question_id == y.0.episode.question_id);
            let questions =
                questions.filter(|pairs| category.is_none_or(|category| pairs[0].0.episode.category == category));
            let gap = |pairs: &Pairs| {
                let length = compared.length(&scores.measures).and_then(|length| mean_gap(pairs, length));
                Some(Observed { value: mean_gap(pairs, compared)?, length })
            };
            let gaps: Vec<Observed> = questions.filter_map(gap).collect();
            let target = target.filter(|_| compared == Compared::Vendi);
            Some(Contrast {
                model: &episode.model,
                k: episode.k,
                round,
                scope,
                embedder: scores.embedders[embedder],
                category,
                measure: compared.among(&scores.measures),
                comparison: Comparison::of(&episode.condition, &other.episode.condition, &gaps, target)?,
                p_paper: None,
            })
        };
        self.main.extend(contrast(None, Compared::Vendi));
        let categories: BTreeSet<&str> = pairs.iter().map(|(a, _)| a.episode.category.as_str()).collect();
        self.by_category
            .extend(categories.into_iter().filter_map(|category| contrast(Some(category), Compared::Vendi)));
        let is_tested = |measure: Measure| measure.is_contrasted() && (embedder == 0 || measure.depends_on_embedder());
        let measures = (0..scores.measures.len()).filter(|&index| is_tested(scores.measures[index]));
        self.by_measure.extend(measures.filter_map(|index| contrast(None, Compared::Measure(index))));
    }
}

/// The mean over one question's replicates.
fn mean_gap(pairs: &Pairs, compared: Compared) -> Option<f64> {
    let value = |score: &Score| compared.value(score.vendi, &score.values);
    mean(pairs.iter().filter_map(|(a, b)| Some(value(a)? - value(b)?)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::stats::ALPHA;
    use crate::study::results::test_data::{self, ScoreRow};

    #[test]
    fn a_contrast_averages_replicates_and_rests_on_what_its_own_pair_has_finished() {
        let rows: [ScoreRow; 8] = [
            ("single", "a", 1, &[3.0]),
            ("single", "a", 2, &[5.0]),
            ("single", "b", 1, &[9.0]),
            ("sequential", "a", 1, &[1.0]),
            ("sequential", "a", 2, &[1.0]),
            ("sequential", "b", 1, &[8.0]),
            ("parallel", "a", 2, &[4.5]),
            ("parallel", "b", 1, &[]),
        ];
        let episodes = test_data::episodes(&rows);
        let contrasts = Contrasts::of(&test_data::scores(&episodes, &rows), None).main;
        let found =
            contrasts.iter().map(|Contrast { comparison: c, .. }| (c.a, c.b, c.test.pairs, c.test.difference.value));
        assert_eq!(
            found.collect::<Vec<_>>(),
            [("single", "sequential", 2, 2.0), ("single", "parallel", 1, 0.5), ("sequential", "parallel", 1, -3.5)]
        );
    }

    /// Questions differ far more than conditions do, scores are skewed, and rounds build on each other.
    #[test]
    fn identical_conditions_differ_significantly_one_time_in_twenty() {
        let mut random = fastrand::Rng::with_seed(1);
        let questions: Vec<String> = (10..35).map(|question| question.to_string()).collect();
        let (mut tests, mut by_t, mut by_rank, mut families) = (0.0, 0.0, 0.0, 0);
        for _ in 0..1000 {
            let levels: Vec<f64> = questions.iter().map(|_| 2.0 + 4.0 * random.f64()).collect();
            let mut rounds = |level: &f64| {
                let first = level + random.f64().powi(3);
                [first, first + random.f64()]
            };
            let values: Vec<[f64; 2]> = PAPER_CONDITIONS.iter().flat_map(|_| &levels).map(&mut rounds).collect();
            let labels = PAPER_CONDITIONS
                .iter()
                .flat_map(|condition| questions.iter().map(move |question| (condition, question)));
            let rows: Vec<ScoreRow> =
                labels.zip(&values).map(|((c, q), values)| (*c, q.as_str(), 1, &values[..])).collect();
            let episodes = test_data::episodes(&rows);
            let contrasts = Contrasts::of(&test_data::scores(&episodes, &rows), None).main;
            for Contrast { comparison, .. } in &contrasts {
                tests += 1.0;
                by_t += f64::from(comparison.test.p.unwrap() < ALPHA);
                by_rank += f64::from(comparison.test.p_wilcoxon.unwrap() < ALPHA);
            }
            families += usize::from(contrasts.iter().any(|contrast| contrast.comparison.finding().is_some()));
        }
        assert_eq!(tests, 6000.0);
        assert!([by_t, by_rank].iter().all(|found| (0.04..0.06).contains(&(found / tests))), "{by_t} {by_rank}");
        assert!((20..=60).contains(&families), "{families}");
    }
}
