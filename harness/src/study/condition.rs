//! The paper's three conditions. They share their perspectives p₁…pₖ and their template, and each
//! round gives k answers. Only the flow of information differs. With H the answers of earlier rounds:
//!
//! ```text
//! single      a₁…aₖ = model(p₁…pₖ, H)
//! sequential     aᵢ = model(pᵢ, H + a₁…aᵢ₋₁)
//! parallel       aᵢ = model(pᵢ, H)
//! ```

use std::fmt;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::call::{Ask, Round, Texts};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Single,
    Sequential,
    Parallel,
}

impl Condition {
    pub const ALL: [Self; 3] = [Self::Single, Self::Sequential, Self::Parallel];

    /// One round's answers, in the order of `perspectives`.
    pub(super) async fn play(self, round: &Round<'_, impl Ask>, perspectives: &[String], history: &[String]) -> Texts {
        let agents = (1..).zip(perspectives.chunks(1));
        match self {
            Self::Single => round.answer(1, perspectives, history).await,
            Self::Sequential => {
                let mut seen = history.to_vec();
                for (agent, own) in agents {
                    seen.extend(round.answer(agent, own, &seen).await?);
                }
                Ok(seen.split_off(history.len()))
            }
            Self::Parallel => {
                // Every call is awaited even if one fails, since each is being paid for.
                let answers = join_all(agents.map(|(agent, own)| round.answer(agent, own, history))).await;
                Ok(answers.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
            }
        }
    }

    pub fn calls_per_round(self, k: usize) -> usize {
        if self == Self::Single { 1 } else { k }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
