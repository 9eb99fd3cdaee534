//! A scenario's dry run: the real protocol, played against stand-in replies.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use divlab_llm::{Address, Request, estimated_tokens};
use serde_json::{Value, json};

use super::bill::{Bill, FILLER, Work};
use crate::config::Setup;
use crate::folder::RunFolder;
use crate::generate::Books;
use crate::study::answerer;

/// In bytes.
pub const TYPICAL_TEXT: usize = 160;

/// What a stand-in takes from a list of choices.
#[derive(Clone, Copy)]
pub enum Choice {
    Random,
    First,
}

#[derive(Default)]
pub struct Rehearsal {
    /// Tokens in and out. By address, since a summary may be asked for again and again but is paid for once.
    calls: Mutex<BTreeMap<Address, (u64, u64)>>,
    sample: Mutex<Option<(Address, Request)>>,
}

impl Rehearsal {
    pub fn reply(&self, address: &Address, request: &Request, choice: Choice) -> Value {
        let reply = fill(&request.schema.json, choice, &mut fastrand::Rng::with_seed(address.seed(0).into()));
        let output = estimated_tokens(reply.to_string().replace("\\u0000", " ").len() as u64);
        self.calls
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(address.clone(), (request.estimated_prompt_tokens(), output));
        self.sample
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert_with(|| (address.clone(), request.clone()));
        reply
    }

    /// Prints the calls so far, after those on `bill`.
    pub fn print(
        &self,
        mut bill: Bill,
        work: fn(&Address) -> Work,
        basis: &str,
        setup: &Setup,
        folder: &RunFolder,
        books: &Books,
    ) {
        for (address, &(input, output)) in self.calls.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            bill.add(answerer(address), work(address), input, output);
        }
        let sample = self.sample.lock().unwrap_or_else(PoisonError::into_inner);
        bill.print(sample.as_ref().map(|(address, request)| (address, request)), basis, setup, folder, books);
    }
}

/// Some value that fits `schema`.
fn fill(schema: &Value, choice: Choice, random: &mut fastrand::Rng) -> Value {
    match (schema["enum"].as_array(), schema["properties"].as_object(), schema["minItems"].as_u64()) {
        (Some(choices), ..) => match choice {
            Choice::Random => random.choice(choices).cloned().unwrap_or_default(),
            Choice::First => choices.first().cloned().unwrap_or_default(),
        },
        (_, Some(properties), _) => Value::Object(
            properties.iter().map(|(name, schema)| (name.clone(), fill(schema, choice, random))).collect(),
        ),
        (.., Some(items)) => (0..items).map(|_| fill(&schema["items"], choice, random)).collect(),
        _ if schema["type"] == "boolean" => json!(true),
        _ => json!(format!("<text {:06}>{}", random.u32(..1_000_000), FILLER.to_string().repeat(TYPICAL_TEXT - 13))),
    }
}
