//! The config file as written. Defaults are filled in here, so that writing it back spells them out.

use std::path::PathBuf;

use divlab_llm::http::StructuredOutput;
use divlab_llm::{Policy, Prices};
use divlab_runtime::{Device, Precision};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::prompts::PromptsTable;
use crate::input::Format;
use crate::study::{Conditioning, History, QuestionColumns};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scenario {
    /// The paper's experiment
    #[default]
    Study,
    /// Five-player werewolf
    Werewolf,
    /// A tabletop game master
    Trpg,
    /// A companion that lives in a village
    Village,
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigFile {
    pub scenario: Option<Scenario>,
    pub name: String,
    pub seed: u64,
    pub rounds: usize,
    pub k: Vec<usize>,
    #[serde(default = "one")]
    pub replicates: usize,
    pub conditions: Option<Vec<String>>,
    pub max_calls: Option<u64>,
    pub max_cost: Option<f64>,
    #[serde(default)]
    pub questions: QuestionsTable,
    #[serde(default)]
    pub prompts: PromptsTable,
    pub models: Vec<ModelTable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub condition: Vec<ConditionTable>,
    pub judge: Option<JudgeTable>,
    #[serde(default)]
    pub scoring: ScoringTable,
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

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JudgeTable {
    pub model: String,
    pub questions: Option<usize>,
    pub temperature: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ScoringTable {
    pub embedders: Option<Vec<EmbedderEntry>>,
    pub device: Device,
    pub precision: Precision,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub orders: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub measures: Vec<String>,
    pub rarefy: Option<usize>,
    pub difference: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum EmbedderEntry {
    Id(String),
    Table(Box<EmbedderTable>),
}

/// With `provider` or `base_url`, all but `prefix` mean what they do in a [`ModelTable`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmbedderTable {
    pub name: Option<String>,
    pub model: String,
    pub prefix: Option<String>,
    pub provider: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub concurrency: Option<usize>,
    pub requests_per_minute: Option<u32>,
    pub tokens_per_minute: Option<u32>,
    pub timeout: Option<f64>,
    pub max_retries: Option<u32>,
    /// Dollars per million tokens.
    pub price: Option<f64>,
    pub extra: Option<toml::Table>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelTable {
    pub name: String,
    pub provider: String,
    pub model: String,
    #[serde(default)]
    pub temperature: Temperature,
    pub top_p: Option<f64>,
    #[serde(default = "max_tokens_per_answer")]
    pub max_tokens_per_answer: u32,
    #[serde(default = "max_attempts")]
    pub max_attempts: u32,
    pub one_sentence: Option<bool>,
    pub episodes: Option<bool>,

    pub revision: Option<String>,
    pub device: Option<Device>,
    pub precision: Option<Precision>,
    pub prompt_cache_gb: Option<f64>,

    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub thinking: Option<bool>,
    pub send_seed: Option<bool>,
    pub structured_output: Option<StructuredOutput>,
    pub concurrency: Option<usize>,
    pub requests_per_minute: Option<u32>,
    pub tokens_per_minute: Option<u32>,
    pub timeout: Option<f64>,
    pub max_retries: Option<u32>,
    pub prices: Option<Prices>,

    #[serde(default, skip_serializing_if = "toml::Table::is_empty")]
    pub extra: toml::Table,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(untagged, expecting = "`temperature` must be a number, or false to send none")]
pub enum Temperature {
    Value(f64),
    Switch(bool),
}

impl Default for Temperature {
    fn default() -> Self {
        Self::Value(1.0)
    }
}

/// Deriving this would hide which key of a table is wrong.
impl<'de> Deserialize<'de> for EmbedderEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct IdOrTable;
        impl<'de> Visitor<'de> for IdOrTable {
            type Value = EmbedderEntry;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a hub id, a folder, or a table with `model`")
            }

            fn visit_str<E>(self, id: &str) -> Result<EmbedderEntry, E> {
                Ok(EmbedderEntry::Id(id.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<EmbedderEntry, A::Error> {
                Deserialize::deserialize(de::value::MapAccessDeserializer::new(map)).map(EmbedderEntry::Table)
            }
        }
        deserializer.deserialize_any(IdOrTable)
    }
}

fn one() -> usize {
    1
}

fn max_tokens_per_answer() -> u32 {
    150
}

fn max_attempts() -> u32 {
    Policy::default().max_attempts
}
