//! What generation hands to analysis: texts, and the labels that group them.

use std::sync::Arc;

use divlab_llm::{AskError, Failure};
use serde::Serialize;

/// The paper's conditions, from the most varied to the least by its finding.
pub const PAPER_CONDITIONS: [&str; 3] = ["single", "sequential", "parallel"];

/// One model, condition, k, question and replicate. A score never reaches across episodes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct EpisodeId {
    pub model: String,
    pub condition: String,
    pub k: usize,
    pub question_id: String,
    pub category: String,
    pub replicate: usize,
}

#[derive(Debug)]
pub struct Episode {
    pub id: EpisodeId,
    /// The list that the conditions share. Empty if none needs it, or the call for it did not succeed.
    pub perspectives: Arc<[String]>,
    /// Who gave each answer. If every round has the same agents, they are listed once.
    pub agents: Vec<Agent>,
    /// Whole rounds only, of k answers each.
    pub rounds: Vec<Vec<String>>,
    /// The tokens, in and out, that each round took. Empty where that is unknown.
    pub tokens: Vec<u64>,
    /// Whether someone's own system gave the answers.
    pub is_supplied: bool,
    /// Why it has fewer rounds than were planned, if it has.
    pub cut_short: Option<Ending>,
}

#[derive(Debug)]
pub struct Agent {
    /// Or its persona. Empty if it was given neither.
    pub perspective: String,
    pub model: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Failed(Failure),
    /// A later run will ask again.
    Unanswered,
    /// The condition's file of answers has no more.
    NotSupplied,
}

impl From<AskError> for Ending {
    fn from(error: AskError) -> Self {
        match error {
            AskError::Failed(failure) => Self::Failed(failure),
            AskError::Unanswered => Self::Unanswered,
        }
    }
}

impl Episode {
    pub fn new(id: EpisodeId) -> Self {
        Self {
            id,
            perspectives: [].into(),
            agents: Vec::new(),
            rounds: Vec::new(),
            tokens: Vec::new(),
            is_supplied: false,
            cut_short: None,
        }
    }

    /// By round, and then by agent.
    pub fn answers(&self) -> impl Iterator<Item = &str> {
        self.rounds.iter().flatten().map(String::as_str)
    }
}

impl EpisodeId {
    /// The order of rows in every file.
    pub fn sort_key(&self) -> impl Ord {
        (&self.model, condition_rank(&self.condition), self.k, &self.question_id, self.replicate)
    }
}

/// The paper's conditions come first, in the paper's order.
pub fn condition_rank(condition: &str) -> (usize, &str) {
    (PAPER_CONDITIONS.iter().take_while(|&&name| name != condition).count(), condition)
}
