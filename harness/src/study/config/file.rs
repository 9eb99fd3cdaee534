//! The study's config, as it is written.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use divlab_llm::Prices;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::config::{Checked, Problem, refuse_keys};
use crate::config::{JudgeTable, config_file};
use crate::input::{Format, Reading, YesOrNo, encoding_named};
use crate::study::design::{Conditioning, History};
use crate::study::questions::QuestionColumns;

config_file! {
    pub struct StudyFile {
        rounds: usize,
        k: Vec<usize>,
        replicates: Option<usize>,
        conditions: Option<Vec<String>>,
        min_words: Option<usize>,
        #[serde(default)]
        questions: QuestionsTable,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        condition: Vec<ConditionTable>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        contrast: Vec<ContrastTable>,
        judge: Option<JudgeTable>,
    }
}

/// A planned comparison: the condition `a` minus the condition `b`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContrastTable {
    pub a: String,
    pub b: String,
}

/// Declares a table that names a file, with the keys that say how to read it. serde cannot both flatten a struct and
/// refuse unknown keys.
macro_rules! with_reading_keys {
    ($(#[$attribute:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        pub struct $name {
            $($fields)*
            pub format: Option<Format>,
            pub encoding: Option<String>,
            pub sheet: Option<String>,
            pub header_row: Option<NonZeroUsize>,
            pub r#where: Option<Filters>,
            pub skip_empty: Option<bool>,
            pub verbatim: Option<bool>,
            pub quotes: Option<YesOrNo>,
            pub lists: Option<YesOrNo>,
        }

        impl $name {
            pub fn reading(&self) -> Checked<Reading> {
                let encoding = self.encoding.as_deref().map(encoding_named).transpose();
                let filters = self.r#where.iter().flat_map(Filters::each).map(|filter| filter.parse()).try_collect();
                Ok(Reading {
                    filters: filters.map_err(|problem: String| Problem::new("where", problem))?,
                    skip_empty: self.skip_empty.unwrap_or(false),
                    split: Vec::new(),
                    format: self.format,
                    encoding: encoding.map_err(|problem| Problem::new("encoding", problem))?,
                    sheet: self.sheet.clone(),
                    header_row: self.header_row,
                    lists: self.lists,
                    quotes: self.quotes,
                    verbatim: self.verbatim.unwrap_or(false),
                    in_memory: false,
                    in_config: true,
                })
            }

            /// Each of those keys, and whether it is given.
            pub fn reading_keys(&self) -> [(&'static str, bool); 9] {
                [
                    ("format", self.format.is_some()),
                    ("encoding", self.encoding.is_some()),
                    ("sheet", self.sheet.is_some()),
                    ("header_row", self.header_row.is_some()),
                    ("where", self.r#where.is_some()),
                    ("skip_empty", self.skip_empty.is_some()),
                    ("verbatim", self.verbatim.is_some()),
                    ("quotes", self.quotes.is_some()),
                    ("lists", self.lists.is_some()),
                ]
            }
        }
    };
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "a text such as \"split=test\", or a list of them")]
pub enum Filters {
    One(String),
    Several(Vec<String>),
}

impl Filters {
    fn each(&self) -> &[String] {
        match self {
            Self::One(filter) => std::slice::from_ref(filter),
            Self::Several(filters) => filters,
        }
    }
}

with_reading_keys! {
    #[derive(Debug, Clone, Default, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct QuestionsTable {
        pub path: Option<PathBuf>,
        pub texts: Option<Vec<String>>,
        pub categories: Option<Vec<String>>,
        pub per_category: Option<usize>,
        pub columns: Option<QuestionColumns>,
    }
}

with_reading_keys! {
    #[derive(Debug, Clone, Default, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct ConditionTable {
        pub name: String,
        /// Which of the config's tables it was written as. A sweep's conditions share one.
        #[serde(skip)]
        pub place: usize,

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
        pub revisions: Option<usize>,
        pub candidates: Option<usize>,
        pub min_words: Option<usize>,
        pub max_words: Option<usize>,
        pub prompts: Option<PathBuf>,
        pub temperature: Option<f64>,
        pub model: Option<String>,
        pub agent_models: Option<Vec<String>>,

        pub answers: Option<PathBuf>,

        pub command: Option<Words>,
        /// A text, a number or a date.
        pub version: Option<toml::Value>,
        pub concurrency: Option<usize>,
        pub timeout: Option<f64>,
        pub max_retries: Option<u32>,
        pub max_attempts: Option<u32>,
        pub prices: Option<Prices>,
    }
}

impl ConditionTable {
    /// Refuses each key, apart from `name`, that does not belong here and is only for `owner`.
    pub fn refuse_other_keys(&self, owner: &str, belongs: impl Fn(&str) -> bool) -> Checked<()> {
        let keys = toml::Table::try_from(self).map_err(|error| Problem::new("name", error))?;
        refuse_keys(owner, &keys.keys().map(|key| (key.as_str(), key != "name" && !belongs(key))).collect_vec())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "`command` must list each word apart, as in [\"python\", \"mine.py\"]")]
pub enum Words {
    List(Vec<String>),
}
