//! The study's config, as it is written.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::{JudgeTable, config_file};
use crate::input::Format;
use crate::study::condition::{Conditioning, History};
use crate::study::questions::QuestionColumns;

config_file! {
    pub struct StudyFile {
        rounds: usize,
        k: Vec<usize>,
        replicates: Option<usize>,
        conditions: Option<Vec<String>>,
        #[serde(default)]
        questions: QuestionsTable,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        condition: Vec<ConditionTable>,
        judge: Option<JudgeTable>,
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuestionsTable {
    pub path: Option<PathBuf>,
    pub categories: Option<Vec<String>>,
    pub per_category: Option<usize>,
    pub columns: Option<QuestionColumns>,
    pub format: Option<Format>,
    pub encoding: Option<String>,
    pub sheet: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConditionTable {
    pub name: String,

    pub like: Option<String>,
    /// A number, or "all".
    pub answers_per_call: Option<toml::Value>,
    /// A word, or a graph.
    pub within_round: Option<toml::Value>,
    pub between_rounds: Option<toml::Value>,
    pub last_rounds: Option<usize>,
    pub conditioning: Option<Conditioning>,
    pub personas: Option<Vec<String>>,
    pub history: Option<History>,
    pub probabilities: Option<bool>,
    pub max_words: Option<usize>,
    pub prompts: Option<PathBuf>,
    pub temperature: Option<f64>,
    pub model: Option<String>,
    pub agent_models: Option<Vec<String>>,

    pub answers: Option<PathBuf>,
    pub encoding: Option<String>,
    pub sheet: Option<String>,
}
