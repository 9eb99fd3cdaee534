//! A condition is a point in a small space of designs. With p₁…pₖ the perspectives and H the answers of earlier
//! rounds, the paper's three are:
//!
//! ```text
//! single      a₁…aₖ = model(p₁…pₖ, H)
//! sequential     aᵢ = model(pᵢ, H + a₁…aᵢ₋₁)
//! parallel       aᵢ = model(pᵢ, H)
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// How a round's k answers are shared out among agents, and what each agent is told.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentDesign {
    /// `None` is all k.
    pub answers_per_call: Option<usize>,
    /// Which of the agents that speak before it an agent sees.
    pub within_round: Visibility,
    pub between_rounds: Visibility,
    /// How many earlier rounds are remembered. `None` is all.
    pub last_rounds: Option<usize>,
    pub conditioning: Conditioning,
    pub history: History,
    /// Verbalized sampling: each answer comes with the model's estimate of its probability.
    pub probabilities: bool,
    /// How often in a round the agents read each other's drafts, and rewrite their own.
    pub revisions: usize,
    /// How often a round is played. Of all its answers, the k most varied are kept.
    pub candidates: usize,
    /// Asked for in the prompt, and enforced where the model can be held to it. `None` is the older form of an answer,
    /// and 0 the newer one with no floor.
    pub min_words: Option<usize>,
    /// Asked for in the prompt, and not enforced.
    pub max_words: Option<usize>,
}

/// Whose answers an agent sees.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    All,
    None,
    Own,
    /// Its own and its two neighbours'.
    Ring,
    /// Its own and the first agent's, who sees all.
    Star,
    /// For each agent, the agents that it sees, all counted from 1.
    Graph(BTreeMap<usize, Vec<usize>>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conditioning {
    /// The agent gets the perspectives that it answers for.
    Own,
    /// The agent gets its own perspectives, and is also shown the other agents'.
    All,
    None,
    Personas,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum History {
    /// As a list in one message.
    Pasted,
    /// As earlier turns, in which the agent's own answers are its own replies.
    Conversation,
}

impl AgentDesign {
    /// Whether every answer comes from the same prompt, and knows of no other.
    pub fn draws_independently(&self) -> bool {
        let is_blind = self.within_round == Visibility::None && self.between_rounds == Visibility::None;
        let is_final = self.revisions == 0 && !self.selects();
        is_blind && is_final && self.answers_per_call == Some(1) && self.conditioning == Conditioning::None
    }

    pub fn selects(&self) -> bool {
        self.candidates > 1
    }

    pub fn calls_per_round(&self, k: usize) -> usize {
        self.shares(k).len() * (1 + self.revisions) * self.candidates
    }

    const PARALLEL: Self = Self {
        answers_per_call: Some(1),
        within_round: Visibility::None,
        between_rounds: Visibility::All,
        last_rounds: None,
        conditioning: Conditioning::Own,
        history: History::Pasted,
        probabilities: false,
        revisions: 0,
        candidates: 1,
        min_words: None,
        max_words: None,
    };

    pub fn of_paper(name: &str) -> Option<Self> {
        match name {
            "single" => Some(Self { answers_per_call: None, ..Self::PARALLEL }),
            "sequential" => Some(Self { within_round: Visibility::All, ..Self::PARALLEL }),
            "parallel" => Some(Self::PARALLEL),
            _ => None,
        }
    }

    /// For each agent, which of a round's answers it gives. The last may give fewer.
    pub fn shares(&self, k: usize) -> Vec<Range<usize>> {
        let size = self.answers_per_call.unwrap_or(k);
        (0..k).step_by(size).map(|start| start..k.min(start + size)).collect()
    }
}

impl Visibility {
    /// Whether `agent` sees `other`, among that many `agents`, counted from 0.
    pub fn reaches(&self, agent: usize, other: usize, agents: usize) -> bool {
        match self {
            Self::All => true,
            Self::None => false,
            Self::Own => agent == other,
            Self::Ring => [0, 1, agents - 1].contains(&agent.abs_diff(other)),
            Self::Star => agent == other || agent == 0 || other == 0,
            Self::Graph(edges) => edges.get(&(agent + 1)).is_some_and(|seen| seen.contains(&(other + 1))),
        }
    }
}
