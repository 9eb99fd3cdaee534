//! Signs, in replies that look fine, that a server is not doing what the study assumes.

use std::collections::{BTreeMap, BTreeSet};

use divlab_llm::journal::Record;

use crate::config::{Setup, Source};
use crate::embedding::EMBEDDINGS;
use crate::models::answerer;

/// A prompt this short fits every context window.
const NEVER_CUT_BYTES: u64 = 4000;

/// No tokenizer packs prose this tightly.
const MOST_BYTES_PER_TOKEN: u64 = 8;

/// Prompts that differ this much in size do not come to the very same, largest, number of tokens.
const PLATEAU_SPREAD: f64 = 1.25;

#[derive(Default)]
pub struct ServerChecks {
    pub warnings: BTreeSet<String>,
    may_think: BTreeSet<String>,
    models: BTreeMap<String, Replies>,
}

/// What one model's replies have shown so far.
#[derive(Default)]
struct Replies {
    served_as: BTreeSet<String>,
    has_thought: bool,
    has_cut: bool,
    most_tokens: u64,
    /// The least and the greatest size among the prompts of `most_tokens`.
    bytes_at_most_tokens: (u64, u64),
}

impl ServerChecks {
    pub fn new(setup: &Setup) -> Self {
        let thinkers =
            setup.models.iter().filter(|model| matches!(model.source, Source::Server { wants_thinking: true, .. }));
        Self { may_think: thinkers.map(|model| model.speaker.name.clone()).collect(), ..Self::default() }
    }

    /// The warnings that `record` is the first to call for.
    pub fn add(&mut self, record: &Record) -> Vec<String> {
        let (model, Some(reply)) = (answerer(&record.address), &record.reply) else { return Vec::new() };
        let replies = self.models.entry(model.to_owned()).or_default();
        let mut warnings = Vec::new();

        if reply.model.as_ref().is_some_and(|name| replies.served_as.insert(name.clone()))
            && replies.served_as.len() == 2
        {
            let names = replies.served_as.iter().map(String::as_str).collect::<Vec<_>>().join("` and as `");
            warnings.push(format!(
                "the server has answered for `{model}` as `{names}`, so its answers may come from different models"
            ));
        }
        if reply.thought
            && record.outcome.failure().is_none()
            && !self.may_think.contains(model)
            && !std::mem::replace(&mut replies.has_thought, true)
        {
            warnings.push(format!(
                "`{model}` thinks before it answers, which the study assumes it does not; `thinking = false` switches \
                 that off where the model allows, and `thinking = true` accepts it"
            ));
        }
        if let Some(usage) = reply.usage
            && record.address.text("condition") != Some(EMBEDDINGS)
            && replies.seems_cut(record.prompt_bytes, usage.input)
            && !std::mem::replace(&mut replies.has_cut, true)
        {
            warnings.push(format!(
                "the server of `{model}` seems to cut long prompts: it counted {} tokens in {} bytes. Agents then miss \
                 part of their history. Give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), and start a \
                 new run",
                usage.input, record.prompt_bytes
            ));
        }
        self.warnings.extend(warnings.iter().cloned());
        warnings
    }

    /// The names that the server gave for `model`.
    pub fn served_as(&self, model: &str) -> Vec<String> {
        self.models.get(model).into_iter().flat_map(|replies| replies.served_as.clone()).collect()
    }
}

impl Replies {
    fn seems_cut(&mut self, bytes: u64, tokens: u64) -> bool {
        if tokens > self.most_tokens {
            (self.most_tokens, self.bytes_at_most_tokens) = (tokens, (bytes, bytes));
        }
        let (least, greatest) = &mut self.bytes_at_most_tokens;
        if tokens == self.most_tokens {
            (*least, *greatest) = (bytes.min(*least), bytes.max(*greatest));
        }
        bytes > NEVER_CUT_BYTES
            && (bytes / MOST_BYTES_PER_TOKEN > tokens || *greatest as f64 > *least as f64 * PLATEAU_SPREAD)
    }
}
