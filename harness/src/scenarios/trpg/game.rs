//! A game, as far as it got.

use divlab_llm::AskError;

use super::config::Condition;
use crate::analysis::report::Line;

pub struct Game {
    pub condition: Condition,
    /// The premise and the replicate count from 0. All conditions share the plot of each such pair.
    pub premise: usize,
    pub replicate: usize,
    pub plot: String,
    pub lines: Vec<Line>,
    pub record: Record,
    /// All that the player was told, which is what the judge reads.
    pub told: String,
    /// By the judge, if it has given a verdict.
    pub is_success: Option<bool>,
    pub stop: Option<AskError>,
}

#[derive(Default)]
pub struct Record {
    /// Each narration of the game master, after the number of the player's turn.
    pub narrations: Vec<(usize, String)>,
    /// By NPC.
    pub npc_lines: [Vec<String>; 3],
    pub checks: usize,
    /// The writer's reviews. Those that led to guidance are also `corrections`.
    pub reviews: usize,
    pub corrections: usize,
}

impl Game {
    pub fn name(&self) -> String {
        format!("premise {} game {}", self.premise + 1, self.replicate + 1)
    }
}
