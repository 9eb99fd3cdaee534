//! What generation hands to analysis: texts, and the labels that group them.

use std::sync::Arc;

use divlab_llm::{Address, AskError, Failure};
use itertools::Itertools;
use serde::Serialize;

use crate::analysis::sets::condition_rank;

/// One model, condition, k, question and replicate. A score never reaches across episodes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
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
    /// The same in dollars.
    pub costs: Vec<f64>,
    /// What the call for the shared perspectives took, if there was one.
    pub on_perspectives: Option<Spent>,
    /// Whether someone's own system gave the answers.
    pub is_supplied: bool,
    /// Why it has fewer rounds than were planned, if it has.
    pub cut_short: Option<Ending>,
}

/// A program may leave both unknown, and a model without prices the dollars.
#[derive(Debug, Clone, Copy)]
pub struct Spent {
    pub tokens: Option<u64>,
    pub dollars: Option<f64>,
}

#[derive(Debug)]
pub struct Agent {
    /// The agent's perspective or persona. It is empty if the agent was given neither.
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

impl Agent {
    pub fn new(perspective: Option<&String>, model: &str) -> Self {
        Self { perspective: perspective.cloned().unwrap_or_default(), model: model.to_owned() }
    }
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
            costs: Vec::new(),
            on_perspectives: None,
            is_supplied: false,
            cut_short: None,
        }
    }

    /// By round, and then by agent.
    pub fn answers(&self) -> impl Iterator<Item = &str> {
        self.rounds.iter().flatten().map(String::as_str)
    }

    /// The distinct perspectives that its answers have. There are none unless each answer has one, and two differ.
    pub fn rival_perspectives(&self) -> Vec<&str> {
        let all = self.agents.iter().map(|agent| agent.perspective.as_str()).unique().collect_vec();
        if self.rounds.is_empty() || all.len() < 2 || all.contains(&"") { Vec::new() } else { all }
    }
}

impl EpisodeId {
    pub fn address(&self) -> Address {
        Address::default()
            .with("model", self.model.as_str())
            .with("condition", self.condition.as_str())
            .with("k", self.k)
            .with("question", self.question_id.as_str())
            .with("replicate", self.replicate)
    }

    /// The order of rows in every file.
    pub fn sort_key(&self) -> impl Ord {
        (&self.model, condition_rank(&self.condition), self.k, &self.question_id, self.replicate)
    }
}
