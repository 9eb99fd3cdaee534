//! The JSON schemas and requests that every scenario builds. Their bytes are part of a request's digest.

use divlab_llm::{Message, Request, Schema};
use serde_json::{Value, json};

use crate::config::Speaker;

/// Room for the JSON around the texts.
const FRAME_TOKENS: u32 = 50;

const CAPITAL_OR_NOT_ASCII: &str = r"[^\x00-\x40\x5B-\x7F]";
const HONORIFIC: &str = "(Mr|Mrs|Ms|Dr|St)[.] ";

/// No pattern has an upper length, since text that runs into a bound is a truncation and not an answer.
impl Speaker {
    /// The schema of one sentence, or of any text if the model is not held to that.
    pub fn sentence(&self) -> Value {
        // A full stop in a number, "e.g." or "i.e." ends no sentence.
        const IN_SENTENCE: &str = r#"([^.!?。！？"\\\x00-\x1F]|[0-9][.][0-9]|[ (]e[.]g[.]|[ (]i[.]e[.])"#;
        if self.story_punctuation {
            let start = format!("({HONORIFIC}|{CAPITAL_OR_NOT_ASCII})");
            let inside = format!("({IN_SENTENCE}|{HONORIFIC})");
            // Only a quote that was opened may close, or a model with more to say ends on a stray one.
            let quote = format!("( ['‘“]|「){inside}*[.!?。！？]['’”」]");
            return self.text_like(format!("^{start}{inside}{{8,}}([.!?。！？]|{quote})$"));
        }
        // The least length keeps an opening "Dr." from ending the answer.
        self.text_like(format!("^{CAPITAL_OR_NOT_ASCII}{IN_SENTENCE}{{8,}}[.!?。！？]$"))
    }

    /// The schema of a name or a title, or of any text if the model is not held to that.
    pub fn title(&self) -> Value {
        const IN_TITLE: &str = r#"[^.!?:0-9。！？"\\\x00-\x1F]"#;
        const TITLE_END: &str = r#"[^:,; 0-9"\\\x00-\x1F]"#;
        let honorific = if self.story_punctuation { format!("({HONORIFIC})?") } else { String::new() };
        self.text_like(format!("^{honorific}{CAPITAL_OR_NOT_ASCII}{IN_TITLE}*{TITLE_END}$"))
    }

    /// Asks for an object with these `properties`, which together are about as long as this many `answers`.
    pub fn request(&self, name: &str, messages: Vec<Message>, properties: Value, answers: u32) -> Request {
        Request {
            model: self.model.clone(),
            messages,
            schema: Schema { name: name.to_owned(), json: object(properties) },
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
