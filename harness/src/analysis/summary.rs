//! Means over questions, with their intervals: the points that the figures plot.

use std::collections::BTreeMap;

use statrs::statistics::Statistics;

use super::panels::Panel;
use super::scores::{Scope, Score, Scores};
use super::stats::Estimate;
use crate::episode::{Episode, condition_rank};
use crate::measure::Measure;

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
    /// The mean over questions.
    pub vendi: Estimate,
    /// Answers in each scored set.
    pub n: usize,
    /// The share of those that repeat an earlier answer of their episode.
    pub repeat_share: f64,
    /// The means of other measures, each over the questions that have it.
    pub means: Vec<(Measure, f64)>,
}

impl Point {
    pub fn mean(&self, measure: Measure) -> Option<f64> {
        self.means.iter().find(|(known, _)| *known == measure).map(|&(_, mean)| mean)
    }
}

/// The points of every [`Panel`].
pub fn of_scores(episodes: &[Episode], scores: &Scores) -> Vec<Point> {
    let panels = Panel::all(episodes);
    let mut groups: BTreeMap<_, Vec<&Score>> = BTreeMap::new();
    for score in &scores.rows {
        let id = score.episode;
        if panels[&(id.model.as_str(), id.k)].shows(id, score.round) {
            groups
                .entry((&id.model, condition_rank(&id.condition), id.k, score.round, score.scope, score.embedder))
                .or_default()
                .push(score);
        }
    }
    groups.values().map(|rows| point(rows, scores)).collect()
}

/// `rows` is not empty, and has each question's replicates together.
fn point(rows: &[&Score], scores: &Scores) -> Point {
    let by_question = |value: &dyn Fn(&Score) -> Option<f64>| -> Vec<f64> {
        let questions = rows.chunk_by(|a, b| a.episode.question_id == b.episode.question_id);
        let means = questions.map(|replicates| replicates.iter().filter_map(|score| value(score)).mean());
        means.filter(|mean| !mean.is_nan()).collect()
    };
    let vendi = by_question(&|score| Some(score.vendi));
    let means = scores
        .measures
        .iter()
        .enumerate()
        .map(|(index, &measure)| (measure, by_question(&|score| score.values[index]).mean()));
    let Score { episode, round, scope, embedder, n, .. } = *rows[0];
    Point {
        model: episode.model.clone(),
        condition: episode.condition.clone(),
        k: episode.k,
        round,
        scope,
        embedder: scores.embedders[embedder].to_owned(),
        questions: vendi.len(),
        vendi: Estimate::of_mean(&vendi),
        n,
        repeat_share: by_question(&|score| Some(score.repeats as f64 / score.n as f64)).mean(),
        means: means.filter(|(_, mean)| !mean.is_nan()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::made_up::{self, Row};

    fn summarise(rows: &[Row]) -> Vec<(String, usize, usize, f64)> {
        let episodes = made_up::episodes(rows);
        let points = of_scores(&episodes, &made_up::scores(&episodes, rows));
        points.into_iter().map(|point| (point.condition, point.round, point.questions, point.vendi.value)).collect()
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
}
