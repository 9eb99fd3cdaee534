//! Whether a run bears out the paper's order, single > sequential > parallel.

use std::fmt;

use super::contrasts::Contrasts;
use super::panels::HEAVY_LOSS;
use crate::analysis::compare::PAPER_CONDITIONS;
use crate::analysis::points::Scope;
use crate::study::episode::Episode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// Both gaps are significantly positive in every round.
    Confirmed,
    /// One is significantly negative in some round.
    Contradicted,
    Undecided,
}

#[derive(Debug, Default)]
pub struct Gap {
    /// The rounds in which it is significantly positive.
    pub holds: Vec<usize>,
    pub reversed: Vec<usize>,
}

#[derive(Debug)]
pub struct Verdict<'a> {
    pub model: &'a str,
    pub k: usize,
    pub scope: Scope,
    pub embedder: &'a str,
    pub outcome: Outcome,
    /// Single over sequential, and sequential over parallel.
    pub gaps: [Gap; 2],
    /// The share of trials that one of the three conditions has not taken to the last round.
    pub loss: f64,
}

/// By the first embedder, for each model, k and scope. There are none unless the run has all three conditions.
pub fn all<'a>(contrasts: &Contrasts<'a>, episodes: &[Episode], rounds: usize) -> Vec<Verdict<'a>> {
    let mut verdicts = Vec::new();
    if !PAPER_CONDITIONS.iter().all(|name| episodes.iter().any(|episode| episode.id.condition == *name)) {
        return verdicts;
    }
    for panel in contrasts.main.chunk_by(|a, b| (a.model, a.k) == (b.model, b.k)) {
        let (model, k, embedder) = (panel[0].model, panel[0].k, panel[0].embedder);
        let own = episodes.iter().filter(|Episode { id, .. }| {
            (&*id.model, id.k) == (model, k) && PAPER_CONDITIONS.contains(&&*id.condition)
        });
        let lost = own.clone().filter(|episode| episode.rounds.len() < rounds);
        let lost: std::collections::HashSet<_> =
            lost.map(|Episode { id, .. }| (&id.question_id, id.replicate)).collect();
        let loss = (lost.len() * PAPER_CONDITIONS.len()) as f64 / own.count() as f64;
        for scope in Scope::ALL {
            let gaps = [0, 1].map(|index| {
                let rounds = |finding| {
                    let own = panel.iter().filter(|contrast| (contrast.scope, contrast.embedder) == (scope, embedder));
                    let own = own.filter(|contrast| {
                        [contrast.comparison.a, contrast.comparison.b] == PAPER_CONDITIONS[index..index + 2]
                    });
                    own.filter(|contrast| contrast.comparison.finding() == Some(finding))
                        .map(|contrast| contrast.round)
                        .collect()
                };
                Gap { holds: rounds(true), reversed: rounds(false) }
            });
            let outcome = if gaps.iter().any(|gap| !gap.reversed.is_empty()) {
                Outcome::Contradicted
            } else if gaps.iter().all(|gap| gap.holds.len() == rounds) {
                Outcome::Confirmed
            } else {
                Outcome::Undecided
            };
            verdicts.push(Verdict { model, k, scope, embedder, outcome, gaps, loss });
        }
    }
    verdicts
}

impl Verdict<'_> {
    pub fn is_qualified(&self) -> bool {
        self.loss > HEAVY_LOSS
    }

    /// The grounds for it, in plain words.
    pub fn grounds(&self) -> String {
        let describe = |(gap, names): (&Gap, &[&str])| {
            let (a, b) = (names[0], names[1]);
            let findings =
                [(&gap.holds, a, b), (&gap.reversed, b, a)].into_iter().filter(|(rounds, ..)| !rounds.is_empty());
            let findings: Vec<String> =
                findings.map(|(rounds, high, low)| format!("{high} beats {low} in {}", name_rounds(rounds))).collect();
            if findings.is_empty() { format!("{a} and {b} do not differ clearly") } else { findings.join(", but ") }
        };
        let mut grounds: Vec<String> = self.gaps.iter().zip(PAPER_CONDITIONS.windows(2)).map(describe).collect();
        if self.is_qualified() {
            grounds.push(format!(
                "{:.0}% of the questions, counting each replicate, are incomplete, so treat this with caution",
                100.0 * self.loss
            ));
        }
        grounds.join("; ")
    }
}

fn name_rounds(rounds: &[usize]) -> String {
    match rounds {
        [only] => format!("round {only}"),
        [first, .., last] if rounds.len() > 2 && last - first + 1 == rounds.len() => {
            format!("rounds {first} to {last}")
        }
        [earlier @ .., last] => {
            format!("rounds {} and {last}", earlier.iter().map(usize::to_string).collect::<Vec<_>>().join(", "))
        }
        [] => "no round".to_owned(),
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Confirmed => "confirmed",
            Self::Contradicted => "contradicted",
            Self::Undecided => "undecided",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::results::test_data::{self, ScoreRow};

    /// Ten questions, whose scores lie closely around each condition's `levels`.
    fn verdict(levels: [&[f64]; 3], planned: usize) -> (Outcome, String) {
        let mut random = fastrand::Rng::with_seed(1);
        let questions = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
        let labels = || {
            PAPER_CONDITIONS
                .into_iter()
                .zip(levels)
                .flat_map(|(name, levels)| questions.map(|question| (name, question, levels)))
        };
        let values: Vec<Vec<f64>> =
            labels().map(|(.., levels)| levels.iter().map(|level| level + random.f64() / 10.0).collect()).collect();
        let rows: Vec<ScoreRow> =
            labels().zip(&values).map(|((name, question, _), values)| (name, question, 1, &values[..])).collect();
        let episodes = test_data::episodes(&rows);
        let verdict = all(&Contrasts::of(&test_data::scores(&episodes, &rows), None), &episodes, planned).remove(0);
        (verdict.outcome, verdict.grounds())
    }

    #[test]
    fn the_order_is_confirmed_only_by_every_round_and_contradicted_by_any() {
        let ordered: [&[f64]; 3] = [&[3.0, 3.0], &[2.0, 2.0], &[1.0, 1.0]];
        let both = "single beats sequential in rounds 1 and 2; sequential beats parallel in rounds 1 and 2";
        assert_eq!(verdict(ordered, 2), (Outcome::Confirmed, both.to_owned()));
        assert_eq!(
            verdict(ordered, 3),
            (
                Outcome::Undecided,
                format!(
                    "{both}; 100% of the questions, counting each replicate, are incomplete, so treat this with caution"
                )
            )
        );
        assert_eq!(
            verdict([&[2.0, 3.0], &[2.0, 2.0], &[2.0, 2.0]], 2),
            (
                Outcome::Undecided,
                "single beats sequential in round 2; sequential and parallel do not differ clearly".to_owned()
            )
        );
        assert_eq!(verdict([&[3.0, 3.0], &[2.0, 2.0], &[1.0, 2.5]], 2).0, Outcome::Contradicted);
    }
}
