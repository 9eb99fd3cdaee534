//! The study's two kinds of call: for perspectives, and for answers. Each asks for a list of texts.

use std::collections::HashSet;

use divlab_llm::{Address, AskError, Client, Message, Request, Sampling, Schema};
use serde_json::{Value, json};

/// The part of an address that names the model which answers, where a condition chooses it.
pub const AGENT_MODEL: &str = "agent_model";

/// Room for the JSON around the texts.
const FRAME_TOKENS: u32 = 50;
const PROBABILITY_TOKENS: u32 = 20;

pub type Texts = Result<Vec<String>, AskError>;

/// What the study knows of a model: all that goes into its requests.
#[derive(Debug, Clone)]
pub struct Speaker {
    /// The label in every table.
    pub name: String,
    pub model: String,
    pub sampling: Sampling,
    pub max_tokens_per_answer: u32,
    /// Whether the schema holds each text to one sentence.
    pub one_sentence: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    Perspectives,
    Answers,
    AnswersWithProbabilities,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub address: Address,
    pub request: Request,
    pub list: List,
    /// How many texts the reply must hold.
    pub count: usize,
}

/// Something that answers calls: a model's client, or a stand-in that counts or prints them.
pub trait Ask: Sync {
    fn ask(&self, call: Call) -> impl Future<Output = Texts> + Send;
}

/// The name of the model that answers, and is paid for, the call at `address`.
pub fn answerer(address: &Address) -> &str {
    address.text(AGENT_MODEL).or(address.text("model")).unwrap_or_default()
}

impl Ask for Client {
    async fn ask(&self, call: Call) -> Texts {
        let reply = Client::ask(self, &call.address, &call.request, |reply| call.check(reply)).await?;
        Ok(call.texts(&reply).map(str::to_owned).collect())
    }
}

impl List {
    pub fn field(self) -> &'static str {
        match self {
            Self::Perspectives => "perspectives",
            Self::Answers | Self::AnswersWithProbabilities => "answers",
        }
    }

    /// Holds a perspective to a title, and an answer to one sentence. Neither has an upper length, since
    /// text that runs into a bound is a truncation and not an answer.
    fn pattern(self) -> String {
        const CAPITAL_OR_NOT_ASCII: &str = r"[^\x00-\x40\x5B-\x7F]";
        const IN_TITLE: &str = r#"[^.!?:0-9。！？"\\\x00-\x1F]"#;
        const TITLE_END: &str = r#"[^:,; 0-9"\\\x00-\x1F]"#;
        // A full stop in a number, "e.g." or "i.e." ends no sentence.
        const IN_SENTENCE: &str = r#"([^.!?。！？"\\\x00-\x1F]|[0-9][.][0-9]|[ (]e[.]g[.]|[ (]i[.]e[.])"#;
        match self {
            Self::Perspectives => format!("^{CAPITAL_OR_NOT_ASCII}{IN_TITLE}*{TITLE_END}$"),
            // The least length keeps an opening "Dr." from ending the answer.
            _ => format!("^{CAPITAL_OR_NOT_ASCII}{IN_SENTENCE}{{8,}}[.!?。！？]$"),
        }
    }
}

impl Call {
    fn texts<'a>(&self, reply: &'a Value) -> impl Iterator<Item = &'a str> + use<'a> {
        let text = match self.list {
            List::AnswersWithProbabilities => {
                |item: &'a Value| item["text"].as_str().filter(|_| item["probability"].is_number())
            }
            _ => Value::as_str,
        };
        reply[self.list.field()].as_array().into_iter().flatten().filter_map(text).map(str::trim)
    }

    /// An answer that repeats another passes: asking again would hide copying, and would help only the
    /// conditions that see more history.
    fn check(&self, reply: &Value) -> Result<(), String> {
        let (field, count) = (self.list.field(), self.count);
        let found = reply[field].as_array().ok_or_else(|| format!("the reply has no `{field}` array"))?.len();
        if found != count {
            Err(format!("the reply has {found} {field}, not {count}"))
        } else if self.texts(reply).filter(|text| !text.is_empty()).count() != count {
            Err(format!("one of the {field} is empty or is not in the form asked for"))
        } else if self.list == List::Perspectives
            && self.texts(reply).map(str::to_lowercase).collect::<HashSet<_>>().len() != count
        {
            Err("two of the perspectives are the same".to_owned())
        } else {
            Ok(())
        }
    }
}

impl Speaker {
    /// The schema of one sentence, or of any text if the model is not held to that.
    pub fn sentence(&self) -> Value {
        self.text_like(List::Answers)
    }

    /// The same for a name or a title.
    pub fn title(&self) -> Value {
        self.text_like(List::Perspectives)
    }

    fn text_like(&self, list: List) -> Value {
        if self.one_sentence { json!({"type": "string", "pattern": list.pattern()}) } else { json!({"type": "string"}) }
    }

    /// Asks for an object with these `properties`, which are about as long as so many `answers`.
    pub fn request(&self, name: &str, messages: Vec<Message>, properties: Value, answers: u32) -> Request {
        Request {
            model: self.model.clone(),
            messages,
            schema: Schema { name: name.to_owned(), json: object(properties) },
            sampling: self.sampling.clone(),
            max_tokens: FRAME_TOKENS + self.max_tokens_per_answer * answers,
        }
    }

    /// Asks for `count` texts.
    pub(super) fn call(&self, address: Address, messages: Vec<Message>, list: List, count: usize) -> Call {
        let mut item = json!({"type": "string"});
        if self.one_sentence {
            item["pattern"] = list.pattern().into();
        }
        let (mut name, mut tokens_per_item) = (list.field(), self.max_tokens_per_answer);
        if list == List::AnswersWithProbabilities {
            item = object(json!({"text": item, "probability": {"type": "number"}}));
            (name, tokens_per_item) = ("answers_with_probabilities", tokens_per_item + PROBABILITY_TOKENS);
        }
        let schema =
            object(json!({list.field(): {"type": "array", "items": item, "minItems": count, "maxItems": count}}));
        let request = Request {
            model: self.model.clone(),
            messages,
            schema: Schema { name: name.to_owned(), json: schema },
            sampling: self.sampling.clone(),
            // A fixed cap would cut `single` first.
            max_tokens: FRAME_TOKENS + tokens_per_item * count as u32,
        };
        Call { address, request, list, count }
    }
}

/// The schema of an object that has exactly these `properties`.
pub fn object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|properties| properties.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
