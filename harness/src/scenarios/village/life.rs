//! One companion's days, as far as they got.

use divlab_llm::AskError;

use super::config::Condition;
use super::memory::Memory;
use crate::analysis::report::Line;
use crate::scenarios::stories::Story;

pub struct Life {
    pub name: String,
    pub condition: Condition,
    pub lines: Vec<Line>,
    /// Whole days only.
    pub days: Vec<Day>,
    /// By resident.
    pub memories: Vec<(String, Vec<Memory>)>,
    pub stop: Option<AskError>,
}

pub struct Day {
    /// What the companion did and saw, or the sentences of its story.
    pub events: Vec<String>,
    /// What it said to the visitor.
    pub replies: Vec<String>,
}

impl Life {
    pub fn story(&self) -> Story<'_> {
        let Self { name, condition, lines, stop, .. } = self;
        Story { name: name.clone(), condition: condition.to_string(), lines, stop: stop.as_ref() }
    }
}
