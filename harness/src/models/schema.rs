//! The JSON schemas and requests that every scenario builds. Their bytes are part of a request's digest.

use divlab_llm::{Message, Request, Schema};
use serde_json::{Value, json};

use super::patterns;
use crate::config::{Punctuation, Speaker};

/// Room for the JSON around the texts.
const FRAME_TOKENS: u32 = 50;

impl Speaker {
    /// The schema of one sentence, or of any text if the model is not held to that.
    pub fn sentence(&self) -> Value {
        self.text_like(match self.punctuation {
            Punctuation::Plain => patterns::sentence(),
            Punctuation::Story => patterns::story_sentence(),
            Punctuation::Closed => patterns::closed_sentence(),
        })
    }

    /// The same, for a sentence that quotes nobody.
    pub fn narration(&self) -> Value {
        self.text_like(patterns::narration())
    }

    /// The schema of a turn's talk in werewolf, or of any text if the model is not held to sentences.
    pub fn contest_talk(&self) -> Value {
        self.text_like(patterns::contest_talk())
    }

    /// The schema of a name or a title, or of any text if the model is not held to that.
    pub fn title(&self) -> Value {
        self.text_like(patterns::title(self.punctuation != Punctuation::Plain))
    }

    /// The same, for a title that no full stop ends early.
    pub fn uncut_title(&self) -> Value {
        self.text_like(patterns::uncut_title())
    }

    /// The schema of a text of at least that many words, which is one sentence if the model is held to that.
    pub fn text_of_at_least(&self, words: usize) -> Value {
        if self.one_sentence || words < 2 {
            self.text_like(patterns::sentence_of_at_least(words))
        } else {
            json!({"type": "string", "pattern": patterns::text_of_at_least(words)})
        }
    }

    /// Asks for an object with these `properties`, which together are about as long as this many `answers`.
    pub fn request(&self, name: &str, messages: Vec<Message>, properties: Value, answers: u32) -> Request {
        Request {
            model: self.model.clone(),
            messages,
            schema: Schema::new(name, object(properties)),
            sampling: self.sampling.clone(),
            // A fixed cap would cut `single` first.
            max_tokens: FRAME_TOKENS + self.max_tokens_per_answer * answers,
        }
    }

    fn text_like(&self, pattern: String) -> Value {
        if self.one_sentence { json!({"type": "string", "pattern": pattern}) } else { json!({"type": "string"}) }
    }
}

/// The schema of an object that has exactly these `properties`.
pub fn object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|properties| properties.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub fn list(items: Value, count: usize) -> Value {
    json!({"type": "array", "items": items, "minItems": count, "maxItems": count})
}

/// A dry run takes the first choice, so that should be the one which leads to most calls.
pub fn one_of(kind: &str, choices: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    json!({"type": kind, "enum": choices.into_iter().map(Into::into).collect::<Vec<Value>>()})
}
