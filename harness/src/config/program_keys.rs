//! The keys of a `[[condition]]` that has a `command`, checked.

use std::time::Duration;

use divlab_llm::{Policy, Prices, Sampling};

use super::code::Code;
use super::model::{DEFAULT_TIMEOUT_SECONDS, Model, Punctuation, Source, Speaker, is_key_name, require_prices};
use super::problem::{Checked, require, require_within};
use super::program::Program;
use crate::text::is_label;

/// Each retry starts a round again, and what its first try had spent is lost.
const DEFAULT_RETRIES: u32 = 2;
/// A program has no token cap. This only sizes the first guess at a round's cost.
const TOKENS_PER_ANSWER: u32 = 100;

pub struct ProgramKeys<'a> {
    pub name: &'a str,
    pub command: &'a [String],
    pub version: Option<String>,
    pub concurrency: Option<usize>,
    pub timeout: Option<f64>,
    pub max_retries: Option<u32>,
    pub max_attempts: Option<u32>,
    pub prices: Option<Prices>,
}

impl Speaker {
    pub fn of_program(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            model: name.to_owned(),
            sampling: Sampling::default(),
            max_tokens_per_answer: TOKENS_PER_ANSWER,
            one_sentence: false,
            punctuation: Punctuation::Plain,
            is_embedded: false,
        }
    }
}

impl ProgramKeys<'_> {
    pub fn check(self, code: Option<Code>) -> Checked<Model> {
        let Self { name, command, version, concurrency, timeout, max_retries, max_attempts, prices } = self;
        require(
            !command.iter().any(|word| passes_key(word)),
            "command",
            "`command` must not hold a key, since it is printed and stored; pass the key in the environment",
        )?;
        require(version.as_deref().is_none_or(is_label), "version", "`version` must be one short line of text")?;
        require_within("concurrency", concurrency, 1..=4096)?;
        require_within("timeout", timeout, 0.01..=86_400.0)?;
        require_within("max_retries", max_retries, 0..=1000)?;
        require_within("max_attempts", max_attempts, 1..=100)?;
        require_prices(prices)?;
        let usual = Policy::default();
        Ok(Model {
            speaker: Speaker::of_program(name),
            policy: Policy {
                concurrency: concurrency.unwrap_or(1),
                // A function that has failed has left no process to start again.
                max_retries: max_retries.unwrap_or(if command.is_empty() { 0 } else { DEFAULT_RETRIES }),
                is_program: true,
                max_attempts: max_attempts.unwrap_or(usual.max_attempts),
                prices,
                ..usual
            },
            source: Source::Program(Program {
                command: command.to_vec(),
                timeout: Duration::from_secs_f64(timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
                version,
                code,
                redos: 0,
            }),
            has_episodes: false,
        })
    }
}

/// As `--api-key` and `OPENAI_API_KEY=…` do.
fn passes_key(word: &str) -> bool {
    let name = word.split_once('=').map(|(name, _)| name).or(word.starts_with("--").then_some(word));
    name.is_some_and(is_key_name)
}
