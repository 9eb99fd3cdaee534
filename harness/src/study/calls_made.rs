//! What the journal holds of the study's grid.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use divlab_llm::Usage;
use divlab_llm::journal::Record;

use super::episode::{Episode, Spent};
use super::grid::Grid;
use crate::models::FOLLOW_UP;
use crate::run::WorkShare;

/// Stands for the round of the call for perspectives, which has no condition either.
const BEFORE_ROUNDS: usize = 0;

#[derive(Default)]
pub struct CallsMade {
    /// The accepted replies that the config asks for, by model and question.
    accepted: HashMap<(String, String), usize>,
    /// What each round of each episode took, by [`round_key`].
    spent: HashMap<u64, Spent>,
}

impl CallsMade {
    pub fn add(&mut self, record: &Record, cost: Option<f64>) {
        let address = &record.address;
        // Ratings and vectors have no k, and belong to no episode.
        let (Some(k), Some(_)) = (address.number("k"), record.billed_reply()) else { return };
        let [model, condition, question] =
            ["model", "condition", "question"].map(|part| address.text(part).unwrap_or_default());
        if let Some(replicate) = address.number("replicate") {
            let round = address.number("round").unwrap_or(BEFORE_ROUNDS);
            let Usage { input, output, .. } = record.usage();
            let key = round_key([model, condition, question], [k, replicate, round]);
            let Spent { tokens, dollars } =
                self.spent.entry(key).or_insert(Spent { tokens: Some(0), dollars: Some(0.0) });
            *tokens =
                tokens.filter(|_| !record.is_uncounted()).map(|sum| sum.saturating_add(input).saturating_add(output));
            *dollars = dollars.zip(cost).map(|(sum, cost)| sum + cost);
        }
        if record.outcome.failure().is_none() && address.number(FOLLOW_UP).is_none() {
            *self.accepted.entry((model.to_owned(), question.to_owned())).or_default() += 1;
        }
    }

    /// Notes in each episode what its rounds took, unusable replies included.
    pub fn add_spending_to(&self, episodes: &mut [Episode]) {
        for Episode { id, rounds, tokens, costs, on_perspectives, .. } in episodes {
            let shared = round_key([&id.model, "", &id.question_id], [id.k, id.replicate, BEFORE_ROUNDS]);
            *on_perspectives = self.spent.get(&shared).copied();
            let key = |round| round_key([&id.model, &id.condition, &id.question_id], [id.k, id.replicate, round]);
            let spent = || (1..=rounds.len()).map_while(|round| self.spent.get(&key(round)));
            *tokens = spent().map_while(|spent| spent.tokens).collect();
            *costs = spent().map_while(|spent| spent.dollars).collect();
        }
    }

    /// How many calls `model` still has to make, if none fails.
    pub fn left(&self, model: &str, grid: &Grid, share: &WorkShare) -> usize {
        let questions = grid.questions.iter().filter(|question| share.holds(&question.address()));
        let left = questions.map(|question| {
            let accepted = self.accepted.get(&(model.to_owned(), question.id.clone())).copied().unwrap_or(0);
            (grid.replicates * grid.calls_per_trial(question)).saturating_sub(accepted)
        });
        left.sum()
    }
}

/// A hash takes a tenth of the memory that the names would.
fn round_key(names: [&str; 3], numbers: [usize; 3]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((names, numbers))
}
