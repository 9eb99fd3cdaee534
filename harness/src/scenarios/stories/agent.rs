//! One agent's calls, in order. They are numbered as they are made, so each agent serves one thread of a story.

use std::cell::Cell;

use divlab_llm::{Address, AskError, Failure, Kind, Message};
use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::config::Speaker;
use crate::models::Models;
use crate::models::prompts::Templates;
use crate::models::schema::list;
use crate::scenarios::{LIVELY, Language};

pub type Asked<T> = Result<T, AskError>;

/// What every agent of a run has in common.
#[derive(Clone, Copy)]
pub struct AgentContext<'a> {
    pub models: &'a Models,
    pub templates: &'a Templates,
    pub language: Language,
}

pub struct Agent<'a> {
    pub context: AgentContext<'a>,
    pub speaker: Speaker,
    address: Address,
    calls: Cell<usize>,
}

/// What a reply is to hold.
pub struct Form {
    /// Names the call in its address, and the schema in its request.
    pub step: &'static str,
    /// The schema of each field.
    pub fields: Value,
    /// About how many sentences the fields come to, which sets the token cap.
    pub sentences: u32,
}

/// A text or a [passage](Agent::passage) from a reply, on one line.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub struct Text(pub String);

/// As [`Text`], but with its line breaks, for people to read. A prompt takes it [`on_one_line`].
#[derive(Deserialize)]
#[serde(from = "Value")]
pub struct Prose(pub String);

impl<'a> AgentContext<'a> {
    /// `address` names the story, and `agent` the part in it.
    pub fn agent(self, speaker: &Speaker, address: &Address, agent: &str) -> Agent<'a> {
        Agent { context: self, speaker: speaker.clone(), address: address.with("agent", agent), calls: Cell::new(0) }
    }

    /// The prompt file `stem`, filled in.
    pub fn prompt(self, stem: &str, values: &[(&str, &str)]) -> String {
        self.templates.fill(&self.language.file(stem), values)
    }

    pub fn is_lively(self) -> bool {
        self.templates.set().name == LIVELY
    }

    /// A model that reads a dialogue may put its speaker's `name` before a sentence. Under the earlier sets that stays,
    /// since it is in the prompts of stored replies.
    pub fn without_label(self, name: &str, Prose(words): Prose) -> String {
        let bare = [": ", "："].iter().fold(words.clone(), |words, colon| words.replace(&format!("{name}{colon}"), ""));
        if self.is_lively() && !bare.is_empty() { bare } else { words }
    }
}

impl Agent<'_> {
    pub async fn ask<T: DeserializeOwned>(&self, messages: Vec<Message>, form: Form) -> Asked<T> {
        let Form { step, fields, sentences } = form;
        let request = self.speaker.request(step, messages, fields, sentences);
        let address = self.next(step).with("model", self.speaker.name.as_str());
        let read = |reply: &Value| {
            let typed = T::deserialize(reply).ok().filter(|_| fits(&request.schema.json, reply));
            typed.ok_or_else(|| format!("the reply is no usable {step}"))
        };
        self.context.models.ask(&address, &request, read).await
    }

    /// This agent's next step, as [`Models::once`] records it.
    pub fn once(&self, step: &str, decide: impl FnOnce() -> Option<Value>) -> Asked<Value> {
        self.context.models.once(&self.next(step), decide)
    }

    /// The schema of a text. A model that is held to one sentence at a time gives a list of `sentences`.
    pub fn passage(&self, sentences: usize) -> Value {
        self.several(self.speaker.sentence(), sentences)
    }

    /// The schema of a narrator's [passage](Self::passage).
    pub fn narration(&self, sentences: usize) -> Value {
        if self.context.is_lively() {
            self.several(self.speaker.narration(), sentences)
        } else {
            self.passage(sentences)
        }
    }

    fn several(&self, sentence: Value, count: usize) -> Value {
        if self.speaker.one_sentence && count > 1 { list(sentence, count) } else { sentence }
    }

    fn next(&self, step: &str) -> Address {
        self.calls.set(self.calls.get() + 1);
        self.address.with("call", self.calls.get()).with("step", step)
    }
}

impl Form {
    pub fn new(step: &'static str, fields: Value, sentences: u32) -> Self {
        Self { step, fields, sentences }
    }
}

impl From<Value> for Text {
    fn from(value: Value) -> Self {
        Self(on_one_line(&Prose::from(value).0))
    }
}

impl From<Value> for Prose {
    fn from(value: Value) -> Self {
        let parts = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let text = parts.iter().map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned)).join(" ");
        let lines = text.trim().lines().map(on_one_line);
        Self(lines.dedup_by(|a, b| a.is_empty() && b.is_empty()).join("\n"))
    }
}

pub fn on_one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// Reads a reply that was kept whole, for a conversation's history.
pub fn typed<T: DeserializeOwned>(reply: &Value) -> Asked<T> {
    T::deserialize(reply).map_err(|error| AskError::Failed(Failure::new(Kind::Malformed, error.to_string())))
}

/// The form of a reply that is one [`Said`]. Held to one sentence, a speaker gets no further than "Thank you!"
pub fn saying(step: &'static str, agent: &Agent, sentences: u32) -> Form {
    let least = if agent.context.is_lively() { 2 } else { 1 };
    Form::new(step, json!({"say": agent.passage(least)}), sentences.max(least as u32))
}

#[derive(Deserialize)]
pub struct Said {
    #[serde(alias = "question")]
    pub say: Prose,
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
        (_, Some("integer" | "number")) => value.is_number(),
        _ => value.as_str().is_some_and(|text| !text.trim().is_empty()),
    }
}

/// Waits for all, since each is being paid for, and then gives the first error.
pub async fn all<T>(work: impl IntoIterator<Item = impl Future<Output = Asked<T>>>) -> Asked<Vec<T>> {
    futures::future::join_all(work).await.into_iter().collect()
}
