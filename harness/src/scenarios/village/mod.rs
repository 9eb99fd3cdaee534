//! The village companion of Kaino, Omichi, Miyazawa and Horii: residents live through each day, and in the evening one
//! of them talks with a visitor. Two baselines talk without having lived.

mod day;
mod evening;
mod memory;
mod resident;
mod world;

use std::ops::Range;

use divlab_llm::{Address, AskError};
use evening::Visit;
pub use memory::{Memory, Relevance};
use resident::Resident;
use serde::{Deserialize, Serialize};
pub use world::{Profile, World};

use super::desk::Office;
use super::script::{Console, Line, Script};
use crate::prompts::{File, bilingual};
use crate::study::Speaker;

pub const PROMPTS: &[File] = bilingual! {
    "village",
    "resident": ["profile", "setting"],
    "day": ["day", "memories", "count"],
    "hours": ["plans", "news", "places", "times"],
    "minutes": ["time", "place", "activity", "count", "minutes"],
    "effort": ["state", "minutes", "action"],
    "emotion": ["history", "action", "stamina"],
    "notice": ["state", "place", "other", "action", "memories"],
    "chat": ["state", "other", "place", "memories", "dialogue"],
    "gist": ["dialogue"],
    "questions": ["memories"],
    "insights": ["memories", "question", "count"],
    "situation": ["history"],
    "evening": ["day", "context", "dialogue"],
    "afterwards": ["dialogue"],
    "night": ["day", "memories"],
    "story": ["setting", "profiles", "yesterday", "day", "name"],
    "visitor": ["name", "age", "dialogue", "day"],
};

/// Times are minutes since the first day began.
mod clock {
    pub const DAY: usize = 24 * 60;

    pub fn time(minutes: usize) -> String {
        format!("{:02}:{:02}", minutes % DAY / 60, minutes % 60)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    /// The paper's system.
    Village,
    /// The profile alone.
    Static,
    /// The profile, and a story of the day.
    Story,
}

/// All that shapes a life.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Rules {
    pub start_hour: usize,
    pub end_hour: usize,
    /// A day is planned in blocks, and each block in steps.
    pub block_minutes: usize,
    pub step_minutes: usize,
    /// Utterances between two residents.
    pub chat_turns: usize,
    /// The visitor's utterances in an evening, each of which gets a reply.
    pub evening_turns: usize,
    /// How many a retrieval gives.
    pub memories: usize,
    /// The summed importance that sets off a reflection.
    pub reflect_at: u64,
    /// For each of a reflection's three questions.
    pub insights: usize,
}

#[derive(Debug, Clone)]
pub struct Plan {
    pub rules: Rules,
    pub world: World,
    pub days: usize,
    pub replicates: usize,
    pub conditions: Vec<Condition>,
    pub speaker: Speaker,
    pub visitor: Speaker,
}

/// One companion's days, as far as they got.
pub struct Life {
    pub condition: Condition,
    /// From 0.
    pub replicate: usize,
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
    pub fn name(&self) -> String {
        format!("visit {}", self.replicate + 1)
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            start_hour: 7,
            end_hour: 18,
            block_minutes: 60,
            step_minutes: 5,
            chat_turns: 8,
            evening_turns: 10,
            memories: 15,
            reflect_at: 150,
            insights: 5,
        }
    }
}

impl Rules {
    /// Days count from 1.
    fn hours(&self, day: usize) -> Range<usize> {
        (day - 1) * clock::DAY + 60 * self.start_hour..(day - 1) * clock::DAY + 60 * self.end_hour
    }

    fn blocks(&self, day: usize) -> impl Iterator<Item = usize> + use<> {
        self.hours(day).step_by(self.block_minutes)
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Plan {
    /// Every life, with a simulated visitor.
    pub async fn run(&self, office: Office<'_>, relevance: Relevance<'_>) -> Vec<Life> {
        let lives = (0..self.replicates)
            .flat_map(|replicate| self.conditions.iter().map(move |&condition| (replicate, condition)));
        futures::future::join_all(
            lives.map(|(replicate, condition)| self.live(office, relevance, condition, replicate, None)),
        )
        .await
    }

    pub async fn live(
        &self,
        office: Office<'_>,
        relevance: Relevance<'_>,
        condition: Condition,
        replicate: usize,
        console: Option<&dyn Console>,
    ) -> Life {
        let name = if console.is_some() { format!("{condition}, played") } else { condition.to_string() };
        let address = Address::default().with("condition", name.as_str()).with("replicate", replicate + 1);
        let living = self.world.residents.iter().take(if condition == Condition::Village { usize::MAX } else { 1 });
        let resident = |(number, profile)| {
            Resident::new(self, office.desk(&self.speaker, &address, &format!("resident {number}")), profile, relevance)
        };
        let mut visit = Visit {
            plan: self,
            condition,
            residents: (1..).zip(living).map(resident).collect(),
            visitor: office.desk(&self.visitor, &address, "visitor"),
            script: Script::new(console),
            days: Vec::new(),
        };
        let stop = visit.days().await.err();
        let memories =
            visit.residents.into_iter().map(|resident| (resident.profile.name, resident.stream.memories)).collect();
        Life { condition, replicate, lines: visit.script.lines, days: visit.days, memories, stop }
    }
}
