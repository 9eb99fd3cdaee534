//! Each pair of conditions, compared question by question.

use std::collections::{BTreeMap, BTreeSet};

use statrs::statistics::Statistics;

use super::scores::{Scope, Score, Scores};
use super::stats::{ALPHA, Estimate, Paired, adjusted_difference, holm, pairs_needed};
use crate::episode::condition_rank;
use crate::measure::Measure;

/// How far `a` lies above `b`.
#[derive(Debug, Clone)]
pub struct Comparison<'a> {
    pub a: &'a str,
    pub b: &'a str,
    pub test: Paired,
    pub p_holm: Option<f64>,
    /// In words an answer.
    pub length_difference: Option<f64>,
    /// The difference to expect if the answers were equally long.
    pub adjusted: Option<Estimate>,
    pub pairs_needed: Option<u64>,
}

/// One question under both conditions: `a`'s value minus `b`'s, and the same for the answers' length.
#[derive(Debug, Clone, Copy)]
pub struct Gap {
    pub value: f64,
    pub length: Option<f64>,
}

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
}

#[derive(Default)]
pub struct Contrasts<'a> {
    pub main: Vec<Contrast<'a>>,
    pub by_category: Vec<Contrast<'a>>,
    pub by_measure: Vec<Contrast<'a>>,
}

/// A value as the tables give it, so that anyone who tests those gets the very same result.
pub fn as_written(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

impl<'a> Comparison<'a> {
    /// `target` is the difference that [`pairs_needed`](Self::pairs_needed) is for, if not the one found.
    pub fn of(a: &'a str, b: &'a str, gaps: &[Gap], target: Option<f64>) -> Option<Self> {
        let values: Vec<f64> = gaps.iter().map(|gap| gap.value).collect();
        let lengths: Option<Vec<f64>> = gaps.iter().map(|gap| gap.length).collect();
        let test = Paired::of(&values)?;
        Some(Self {
            a,
            b,
            test,
            p_holm: None,
            length_difference: lengths.as_ref().map(Statistics::mean),
            adjusted: lengths.and_then(|lengths| adjusted_difference(&values, &lengths)),
            pairs_needed: test.spread.and_then(|spread| pairs_needed(target.unwrap_or(test.difference.value) / spread)),
        })
    }

    pub fn adjust_family(mut family: Vec<&mut Self>) {
        let adjusted = holm(&family.iter().map(|member| member.test.p).collect::<Vec<_>>());
        family.iter_mut().zip(adjusted).for_each(|(member, p)| member.p_holm = p);
    }

    /// Whether `a` is the higher, if the difference is significant after Holm's adjustment.
    pub fn finding(&self) -> Option<bool> {
        (self.p_holm? < ALPHA).then_some(self.test.difference.value > 0.0)
    }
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
        contrasts
    }

    fn add(&mut self, pairs: &Pairs<'_, 'a>, scores: &Scores<'a>, target: Option<f64>) {
        let Some(&(&Score { episode, round, scope, embedder, .. }, other)) = pairs.first() else { return };
        let length = scores.position(Measure::Words);
        let contrast = |category: Option<&'a str>, measure: Option<usize>| {
            let questions = pairs.chunk_by(|x, y| x.0.episode.question_id == y.0.episode.question_id);
            let questions =
                questions.filter(|pairs| category.is_none_or(|category| pairs[0].0.episode.category == category));
            let gap = |pairs: &Pairs| {
                let length =
                    length.filter(|&length| Some(length) != measure).and_then(|length| mean_gap(pairs, Some(length)));
                Some(Gap { value: mean_gap(pairs, measure)?, length })
            };
            let gaps: Vec<Gap> = questions.filter_map(gap).collect();
            let target = target.filter(|_| measure.is_none());
            Some(Contrast {
                model: &episode.model,
                k: episode.k,
                round,
                scope,
                embedder: scores.embedders[embedder],
                category,
                measure: measure.map(|index| scores.measures[index]),
                comparison: Comparison::of(&episode.condition, &other.episode.condition, &gaps, target)?,
            })
        };
        self.main.extend(contrast(None, None));
        let categories: BTreeSet<&str> = pairs.iter().map(|(a, _)| a.episode.category.as_str()).collect();
        self.by_category.extend(categories.into_iter().filter_map(|category| contrast(Some(category), None)));
        let is_tested = |measure: Measure| measure.is_contrasted() && (embedder == 0 || measure.depends_on_embedder());
        let measures = (0..scores.measures.len()).filter(|&index| is_tested(scores.measures[index]));
        self.by_measure.extend(measures.filter_map(|index| contrast(None, Some(index))));
    }
}

/// Over one question's replicates, in the measure at that place or else in the Vendi Score.
fn mean_gap(pairs: &Pairs, measure: Option<usize>) -> Option<f64> {
    let value = |score: &Score| measure.map_or(Some(score.vendi), |index| score.values[index]).map(as_written);
    Some(pairs.iter().filter_map(|(a, b)| Some(value(a)? - value(b)?)).mean()).filter(|mean| !mean.is_nan())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::made_up::{self, Row};
    use crate::episode::PAPER_CONDITIONS;

    #[test]
    fn a_contrast_averages_replicates_and_rests_on_what_its_own_pair_has_finished() {
        let rows: [Row; 8] = [
            ("single", "a", 1, &[3.0]),
            ("single", "a", 2, &[5.0]),
            ("single", "b", 1, &[9.0]),
            ("sequential", "a", 1, &[1.0]),
            ("sequential", "a", 2, &[1.0]),
            ("sequential", "b", 1, &[8.0]),
            ("parallel", "a", 2, &[4.5]),
            ("parallel", "b", 1, &[]),
        ];
        let episodes = made_up::episodes(&rows);
        let contrasts = Contrasts::of(&made_up::scores(&episodes, &rows), None).main;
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
            let rows: Vec<Row> = labels.zip(&values).map(|((c, q), values)| (*c, q.as_str(), 1, &values[..])).collect();
            let episodes = made_up::episodes(&rows);
            let contrasts = Contrasts::of(&made_up::scores(&episodes, &rows), None).main;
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
