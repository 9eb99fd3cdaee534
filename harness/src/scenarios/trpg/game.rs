//! A game, as far as it got.

use divlab_llm::{Address, AskError};

use super::config::Condition;
use crate::analysis::report::Line;
use crate::scenarios::stories::Story;

pub struct Game {
    /// All conditions share the plot of a name.
    pub name: String,
    pub condition: Condition,
    /// Without its condition.
    pub address: Address,
    /// Where the judge is asked about it.
    pub verdict_address: Address,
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
    /// The premise's label.
    pub fn premise(&self) -> &str {
        self.address.text("premise").unwrap_or_default()
    }

    pub fn story(&self) -> Story<'_> {
        let Self { name, condition, lines, stop, .. } = self;
        Story { name: name.clone(), condition: condition.to_string(), lines, stop: stop.as_ref() }
    }
}
