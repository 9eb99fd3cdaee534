//! Means over questions, with their intervals: the points that the figures plot.

use std::collections::BTreeMap;

use statrs::statistics::Statistics;

use super::panels::Panel;
use super::scores::{Score, Scores};
use crate::analysis::compare::condition_rank;
use crate::analysis::points::Point;
use crate::analysis::stats::{Estimate, mean};
use crate::study::episode::Episode;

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
        questions.filter_map(|replicates| mean(replicates.iter().filter_map(|score| value(score)))).collect()
    };
    let vendi = by_question(&|score| Some(score.vendi));
    let mean_of = |(index, &measure): (usize, _)| {
        let values = by_question(&|score| score.values[index]);
        (!values.is_empty()).then(|| (measure, Estimate::of_mean(&values)))
    };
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
        means: scores.measures.iter().enumerate().filter_map(mean_of).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::results::test_data::{self, ScoreRow};

    fn summarise(rows: &[ScoreRow]) -> Vec<(String, usize, usize, f64)> {
        let episodes = test_data::episodes(rows);
        let points = of_scores(&episodes, &test_data::scores(&episodes, rows));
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
