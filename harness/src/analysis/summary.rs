//! Means over questions, with their intervals: the points that the figures plot.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::panels::Panel;
use super::scores::{Scope, Score};
use crate::episode::{Episode, condition_rank};

/// A row of `summary.csv`.
#[derive(Debug, Clone, PartialEq)]
pub struct Point {
    pub model: String,
    pub condition: String,
    pub k: usize,
    pub round: usize,
    pub scope: Scope,
    pub embedder: String,
    pub questions: usize,
    pub mean: f64,
    /// The 95% t interval over questions. One question gives none.
    pub interval: Option<(f64, f64)>,
    /// Answers in each scored set.
    pub n: usize,
    /// The share of those that repeat an earlier answer of their episode.
    pub repeat_share: f64,
}

/// The points of every [`Panel`].
pub fn of_scores(episodes: &[Episode], scores: &[Score]) -> Vec<Point> {
    let panels = Panel::all(episodes);
    let mut groups: BTreeMap<_, Vec<&Score>> = BTreeMap::new();
    for score in scores {
        let id = score.episode;
        if panels[&(id.model.as_str(), id.k)].shows(id, score.round) {
            // Embedders keep the config's order, since the first is the headline.
            let embedder_rank = scores.iter().position(|first| first.embedder == score.embedder);
            groups
                .entry((&id.model, condition_rank(&id.condition), id.k, score.round, score.scope, embedder_rank))
                .or_default()
                .push(score);
        }
    }
    groups.values().map(|scores| point(scores)).collect()
}

/// `scores` is not empty, and has each question's replicates together.
fn point(scores: &[&Score]) -> Point {
    let by_question = || scores.chunk_by(|a, b| a.episode.question_id == b.episode.question_id);
    let mean_of = |value: fn(&Score) -> f64| -> Vec<f64> {
        by_question().map(|replicates| replicates.iter().map(|score| value(score)).mean()).collect()
    };
    let vendi = mean_of(|score| score.vendi);
    let Score { episode, round, scope, embedder, n, .. } = *scores[0];
    Point {
        model: episode.model.clone(),
        condition: episode.condition.clone(),
        k: episode.k,
        round,
        scope,
        embedder: embedder.to_owned(),
        questions: vendi.len(),
        mean: vendi.as_slice().mean(),
        interval: t_interval(&vendi),
        n,
        repeat_share: mean_of(|score| score.repeats as f64 / score.n as f64).mean(),
    }
}

fn t_interval(values: &[f64]) -> Option<(f64, f64)> {
    let count = values.len() as f64;
    let half_width = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.975) * values.std_dev() / count.sqrt();
    Some((values.mean() - half_width, values.mean() + half_width))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::episode::EpisodeId;

    /// Each episode is a condition, a question, a replicate and its rounds' scores.
    fn summarise(episodes: &[(&str, &str, usize, &[f64])]) -> Vec<(String, usize, usize, f64)> {
        let whole: Vec<Episode> = (episodes.iter())
            .map(|&(condition, question, replicate, scores)| Episode {
                id: EpisodeId {
                    model: "m".into(),
                    condition: condition.into(),
                    k: 2,
                    question_id: question.into(),
                    category: "c".into(),
                    replicate,
                },
                perspectives: [].into(),
                rounds: vec![Vec::new(); scores.len()],
                cut_short: None,
            })
            .collect();
        let scores = whole.iter().zip(episodes).flat_map(|(episode, (.., scores))| {
            let score = |(round, &vendi)| Score {
                episode: &episode.id,
                round,
                scope: Scope::Round,
                embedder: "e",
                n: 2,
                vendi,
                repeats: 0,
            };
            (1..).zip(*scores).map(score)
        });
        let points = of_scores(&whole, &scores.collect::<Vec<_>>());
        points.into_iter().map(|point| (point.condition, point.round, point.questions, point.mean)).collect()
    }

    #[test]
    fn replicates_are_averaged_before_questions() {
        let points = summarise(&[("single", "a", 1, &[1.0]), ("single", "a", 2, &[2.0]), ("single", "b", 1, &[3.5])]);
        assert_eq!(points, [("single".to_owned(), 1, 2, 2.5)]);
    }

    #[test]
    fn a_question_that_one_condition_fails_leaves_every_curve_in_every_round() {
        let points = summarise(&[
            ("single", "a", 1, &[1.0, 2.0]),
            ("single", "b", 1, &[9.0]),
            ("parallel", "a", 1, &[3.0, 4.0]),
            ("parallel", "b", 1, &[9.0, 9.0]),
        ]);
        let expected = [("single", 1, 1.0), ("single", 2, 2.0), ("parallel", 1, 3.0), ("parallel", 2, 4.0)];
        assert_eq!(points, expected.map(|(condition, round, mean)| (condition.to_owned(), round, 1, mean)));
    }

    #[test]
    fn a_question_that_ran_ahead_does_not_push_out_the_rest() {
        let points =
            summarise(&[("single", "a", 1, &[1.0, 9.0]), ("single", "b", 1, &[2.0]), ("single", "c", 1, &[3.0])]);
        assert_eq!(points, [("single".to_owned(), 1, 3, 2.0)]);
    }

    #[test]
    fn the_interval_equals_scipys() {
        // scipy.stats.ttest_1samp([1, 2, 4, 8], 0).confidence_interval()
        let (low, high) = t_interval(&[1.0, 2.0, 4.0, 8.0]).unwrap();
        assert!((low - -1.175943048).abs() < 1e-8 && (high - 8.675943048).abs() < 1e-8, "{low} {high}");
        assert_eq!(t_interval(&[2.0]), None);
    }
}
