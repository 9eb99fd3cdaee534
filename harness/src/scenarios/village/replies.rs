//! What residents are asked for, as their replies hold it.

use serde::Deserialize;
use serde_json::Value;

use crate::models::schema::one_of;
use crate::scenarios::stories::agent::{Prose, Text};

/// The schema of a memory's importance.
pub fn importance() -> Value {
    one_of("integer", (1..=10).rev())
}

#[derive(Deserialize)]
pub struct Plans {
    pub plans: Vec<Text>,
}

#[derive(Deserialize)]
pub struct Schedule {
    pub schedule: Vec<Block>,
}

#[derive(Deserialize)]
pub struct Block {
    pub activity: Text,
    pub place: Text,
}

#[derive(Deserialize)]
pub struct Steps {
    pub steps: Vec<Text>,
}

#[derive(Deserialize)]
pub struct Effort {
    pub stamina: f64,
    pub importance: u64,
}

#[derive(Deserialize)]
pub struct Exertion {
    pub effort: String,
    pub importance: u64,
}

#[derive(Deserialize)]
pub struct Feeling {
    pub emotion: Text,
}

#[derive(Deserialize)]
pub struct Notice {
    pub wants_to_talk: bool,
}

#[derive(Deserialize)]
pub struct ChatLine {
    pub say: Prose,
    /// It is asked for only where chats are free.
    pub goes_on: Option<bool>,
}

#[derive(Deserialize)]
pub struct Gist {
    pub summary: Text,
    pub importance: u64,
}

#[derive(Deserialize)]
pub struct Questions {
    pub questions: Vec<Text>,
}

#[derive(Deserialize)]
pub struct Insights {
    pub insights: Vec<Insight>,
}

#[derive(Deserialize)]
pub struct Insight {
    pub text: Text,
    /// The number of the memory that it rests on, from 1.
    pub evidence: usize,
    pub importance: u64,
}

#[derive(Deserialize)]
pub struct Situation {
    pub situation: Text,
}

#[derive(Deserialize)]
pub struct DayStory {
    pub story: Text,
}

#[derive(Deserialize)]
pub struct Afterthoughts {
    pub summary: Text,
    pub planning: Text,
    pub feelings: Text,
    pub importance: u64,
}

#[derive(Deserialize)]
pub struct Change {
    pub enthusiasm: Text,
    pub requirements: Text,
}
