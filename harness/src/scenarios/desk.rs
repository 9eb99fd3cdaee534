//! One agent's calls, in order. They are numbered as they are made, so each desk serves one thread of a story.

use std::cell::Cell;

use divlab_llm::{Address, AskError, Message};
use serde_json::{Value, json};

use super::{Caller, Language};
use crate::prompts::Templates;
use crate::study::Speaker;

pub type Asked<T> = Result<T, AskError>;

/// What every desk of a run has in common.
#[derive(Clone, Copy)]
pub struct Office<'a> {
    pub caller: &'a Caller<'a>,
    pub templates: &'a Templates,
    pub language: Language,
}

pub struct Desk<'a> {
    pub office: Office<'a>,
    pub speaker: Speaker,
    address: Address,
    calls: Cell<usize>,
}

impl<'a> Office<'a> {
    /// `address` names the story, and `agent` the part in it.
    pub fn desk(self, speaker: &Speaker, address: &Address, agent: &str) -> Desk<'a> {
        Desk { office: self, speaker: speaker.clone(), address: address.with("agent", agent), calls: Cell::new(0) }
    }

    /// The prompt file `stem`, filled in.
    pub fn prompt(self, stem: &str, values: &[(&str, &str)]) -> String {
        self.templates.fill(&self.language.file(stem), values)
    }
}

impl Desk<'_> {
    /// A reply that has `properties`, which are about as long as so many `sentences`.
    pub async fn ask(&self, step: &str, messages: Vec<Message>, properties: Value, sentences: u32) -> Asked<Value> {
        let request = self.speaker.request(step, messages, properties, sentences);
        let address = self.next(step).with("model", self.speaker.name.as_str());
        self.office
            .caller
            .ask(&address, &request, |reply| fits(&request.schema.json, reply).then(|| reply.clone()))
            .await
    }

    /// What the journal has for this step, or else what `decide` gives, which is then recorded. That is for what a
    /// rerun could not repeat: a person's words, and choices made on floats.
    pub fn once(&self, step: &str, decide: impl FnOnce() -> Asked<Value>) -> Asked<Value> {
        let (address, Caller { run, stand_in, .. }) = (self.next(step), self.office.caller);
        if let Some(noted) = run.noted(&address) {
            return Ok(noted);
        }
        let value = run.halted().map_or_else(decide, |_| Err(AskError::Unanswered))?;
        if stand_in.is_some() || run.note(&address, &value) { Ok(value) } else { Err(AskError::Unanswered) }
    }

    /// The schema of a text. A model that is held to one sentence at a time gives a list of so many.
    pub fn passage(&self, sentences: usize) -> Value {
        if self.speaker.one_sentence && sentences > 1 {
            list(self.speaker.sentence(), sentences)
        } else {
            self.speaker.sentence()
        }
    }

    fn next(&self, step: &str) -> Address {
        self.calls.set(self.calls.get() + 1);
        self.address.with("call", self.calls.get()).with("step", step)
    }
}

pub fn list(items: Value, count: usize) -> Value {
    json!({"type": "array", "items": items, "minItems": count, "maxItems": count})
}

/// A dry run takes the first choice, so that should be the one which leads to most calls.
pub fn one_of(kind: &str, choices: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    json!({"type": kind, "enum": choices.into_iter().map(Into::into).collect::<Vec<Value>>()})
}

/// A text or a [passage](Desk::passage), on one line.
pub fn text(value: &Value) -> String {
    let parts = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str);
    parts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Not every server holds a reply to its schema.
fn fits(schema: &Value, value: &Value) -> bool {
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(choices), _) => choices.contains(value),
        (_, Some("object")) => {
            schema["properties"].as_object().into_iter().flatten().all(|(name, schema)| fits(schema, &value[name]))
        }
        (_, Some("array")) => value
            .as_array()
            .is_some_and(|all| schema["minItems"] == all.len() && all.iter().all(|item| fits(&schema["items"], item))),
        (_, Some("boolean")) => value.is_boolean(),
        _ => value.as_str().is_some_and(|text| !text.trim().is_empty()),
    }
}

/// Waits for all, since each is being paid for, and then gives the first error.
pub async fn all<T>(work: impl IntoIterator<Item = impl Future<Output = Asked<T>>>) -> Asked<Vec<T>> {
    futures::future::join_all(work).await.into_iter().collect()
}
