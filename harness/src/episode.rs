//! What generation hands to analysis: texts, and the labels that group them.

use std::sync::Arc;

use divlab_llm::AskError;
use serde::Serialize;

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
    /// Empty if the call for them did not succeed.
    pub perspectives: Arc<[String]>,
    /// Whole rounds only, of k answers each.
    pub rounds: Vec<Vec<String>>,
    /// Why it has fewer rounds than were planned, if it has.
    pub cut_short: Option<AskError>,
}

impl EpisodeId {
    /// The order of rows in every file.
    pub fn sort_key(&self) -> impl Ord {
        (&self.model, condition_rank(&self.condition), self.k, &self.question_id, self.replicate)
    }
}

/// The paper's conditions come first, in the paper's order.
pub fn condition_rank(condition: &str) -> (usize, &str) {
    (["single", "sequential", "parallel"].iter().take_while(|&&name| name != condition).count(), condition)
}
