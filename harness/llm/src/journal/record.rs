//! The lines of a journal file: one header, then records.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::request::estimated_tokens;
use crate::{Address, Failure, Prices, Reply, Request, Usage};

/// The version of the format that this program writes.
pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Header<I> {
    pub divlab_journal: u32,
    pub program: String,
    pub inputs: I,
}

/// Named values that shape replies.
pub type Settings = BTreeMap<String, Value>;

/// All that shapes a run's replies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    /// What shapes every reply, such as the templates.
    pub run: Settings,
    /// What shapes the replies whose address has a given part: `parts["question"]["q1"]` holds the text
    /// of the question `q1`.
    pub parts: BTreeMap<String, BTreeMap<String, Settings>>,
}

/// One request, and what came of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The call, with its attempt.
    pub address: Address,
    /// [`Request::digest`], or `note` for an input that no request asked for.
    pub digest: String,
    /// The verdict that replay follows.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// What the model sent, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Reply>,
    /// The size of the prompt, which is not stored.
    pub prompt_bytes: u64,
    /// The token cap in force.
    pub max_tokens: u32,
    /// Milliseconds since 1970.
    pub time: u64,
}

/// What came of a request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "lowercase")]
pub enum Outcome {
    /// The reply is used.
    Accepted {
        /// The JSON in the reply, if that is not its whole text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        json: Option<String>,
    },
    /// The reply is unusable, and the next attempt follows.
    Rejected(Failure),
    /// The call has failed for good.
    Failed(Failure),
    /// The request did not get through. That uses up no attempt, and is not replayed.
    Error(Failure),
}

impl Outcome {
    /// What went wrong, if anything.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Accepted { .. } => None,
            Self::Rejected(failure) | Self::Failed(failure) | Self::Error(failure) => Some(failure),
        }
    }
}

impl Record {
    pub(crate) fn new(
        address: &Address,
        digest: &str,
        request: &Request,
        outcome: Outcome,
        reply: Option<Reply>,
    ) -> Self {
        Self {
            address: address.clone(),
            digest: digest.to_owned(),
            outcome,
            reply,
            prompt_bytes: request.prompt_bytes(),
            max_tokens: request.max_tokens,
            time: now_in_milliseconds(),
        }
    }

    /// The tokens billed: the server's count, or failing that an estimate from the texts' lengths.
    pub fn usage(&self) -> Usage {
        self.reply.as_ref().map_or_else(Usage::default, |reply| {
            let (input, output) = (estimated_tokens(self.prompt_bytes), estimated_tokens(reply.text.len() as u64));
            reply.usage.unwrap_or(Usage { input, cached: 0, output })
        })
    }

    /// Notes the cost in the reply, unless the server has, and returns what was used.
    pub(crate) fn settle(&mut self, prices: Option<Prices>) -> (Usage, f64) {
        let usage = self.usage();
        let cost = self.reply.as_mut().and_then(|reply| {
            reply.cost = reply.cost.or(prices.map(|prices| prices.cost(usage)));
            reply.cost
        });
        (usage, cost.unwrap_or(0.0))
    }
}

pub(crate) fn now_in_milliseconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
