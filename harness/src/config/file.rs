//! The shared tables, as they are written. Checking fills in their defaults, so that a stored config spells them out.

use std::path::PathBuf;

use divlab_llm::http::StructuredOutput;
use divlab_llm::{Policy, Prices};
use divlab_runtime::{Device, Precision};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::edition::{Edition, LongTexts};

/// Declares a scenario's config file: the keys given here, and those that every config has.
///
/// It is a macro because `#[serde(flatten)]` would let misspelt keys pass, and lose the lines of mistakes.
macro_rules! config_file {
    ($visibility:vis struct $name:ident { $($(#[$attribute:meta])* $key:ident: $kind:ty,)* }) => {
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        $visibility struct $name {
            scenario: Option<String>,
            name: String,
            seed: u64,
            max_calls: Option<u64>,
            max_cost: Option<f64>,
            $($(#[$attribute])* pub $key: $kind,)*
            #[serde(default)]
            pub prompts: $crate::config::PromptsTable,
            #[serde(default)]
            pub models: Vec<$crate::config::ModelTable>,
            #[serde(default)]
            pub scoring: $crate::config::ScoringTable,
        }

        impl $name {
            /// Checks the shared keys, and fills in their defaults.
            pub fn setup(&mut self, text: &$crate::config::ConfigText) -> $crate::config::Checked<$crate::config::Setup> {
                let Self { scenario, name, seed, max_calls, max_cost, models, scoring, .. } = self;
                $crate::config::SharedKeys { scenario, name, seed, max_calls, max_cost, models, scoring }.check(text)
            }

            /// Writes the copy that a run folder keeps in `inputs`, which needs no default and no other folder.
            pub fn store(
                mut self,
                setup: &$crate::config::Setup,
                stored_prompts: $crate::config::PromptsTable,
                inputs: &std::path::Path,
            ) -> $crate::error::Result<()> {
                self.prompts = stored_prompts;
                setup.pin(&mut self.models);
                $crate::config::write_stored(inputs, &self)
            }
        }
    };
}
pub(crate) use config_file;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PromptsTable {
    pub set: Option<String>,
    pub path: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JudgeTable {
    pub model: String,
    pub temperature: Option<f64>,
    /// The study has only the answers to this many questions judged.
    pub questions: Option<usize>,
    /// Werewolf has only this many games judged.
    pub games: Option<usize>,
    pub prompt: Option<JudgePrompt>,
}

/// What the study's judge is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum JudgePrompt {
    /// One verdict from a list.
    #[serde(rename = "verdict.txt")]
    Verdict,
    /// Yes or no on two counts. A small model says yes to nearly everything.
    #[serde(rename = "judge.txt")]
    YesOrNo,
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
    pub granularity: Option<f64>,
    pub long_texts: Option<LongTexts>,
    pub edition: Option<Edition>,
    pub headline: Option<String>,
    pub baseline: Option<String>,
    pub selector: Option<String>,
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
    pub revision: Option<String>,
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
    pub story_punctuation: Option<bool>,
    pub episodes: Option<bool>,

    pub revision: Option<String>,
    pub device: Option<Device>,
    pub precision: Option<Precision>,
    pub prompt_cache_gb: Option<f64>,

    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub thinking: Option<bool>,
    pub send_seed: Option<bool>,
    pub system_message: Option<bool>,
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

fn max_tokens_per_answer() -> u32 {
    150
}

fn max_attempts() -> u32 {
    Policy::default().max_attempts
}
