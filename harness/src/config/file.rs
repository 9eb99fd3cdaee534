//! The config file as written. Defaults are filled in here, so that writing it back spells them out.

use std::path::PathBuf;

use divlab_llm::http::StructuredOutput;
use divlab_llm::{Policy, Prices};
use divlab_runtime::{Device, Precision};
use serde::{Deserialize, Serialize};

use crate::study::Condition;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigFile {
    pub name: String,
    pub seed: u64,
    pub rounds: usize,
    pub k: Vec<usize>,
    #[serde(default = "one")]
    pub replicates: usize,
    #[serde(default = "all_conditions")]
    pub conditions: Vec<Condition>,
    pub max_calls: Option<u64>,
    pub max_cost: Option<f64>,
    #[serde(default)]
    pub questions: QuestionsTable,
    #[serde(default)]
    pub prompts: PromptsTable,
    pub models: Vec<ModelTable>,
    #[serde(default)]
    pub scoring: ScoringTable,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuestionsTable {
    pub path: Option<PathBuf>,
    pub categories: Option<Vec<String>>,
    pub per_category: Option<usize>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PromptsTable {
    pub path: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ScoringTable {
    pub embedders: Vec<String>,
    pub device: Device,
    pub precision: Precision,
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

    pub revision: Option<String>,
    pub device: Option<Device>,
    pub precision: Option<Precision>,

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

impl Default for ScoringTable {
    fn default() -> Self {
        Self {
            embedders: vec![divlab_embed::DEFAULT_MODEL.to_owned()],
            device: Device::Auto,
            precision: Precision::F32,
        }
    }
}

fn one() -> usize {
    1
}

fn all_conditions() -> Vec<Condition> {
    Condition::ALL.to_vec()
}

fn max_tokens_per_answer() -> u32 {
    150
}

fn max_attempts() -> u32 {
    Policy::default().max_attempts
}
