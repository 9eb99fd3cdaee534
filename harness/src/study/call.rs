//! The study's two kinds of call: for perspectives, and for answers. Each asks for a list of texts.

use std::collections::HashSet;

use divlab_llm::{Address, AskError, Client, Message, Request, Sampling, Schema};
use serde_json::{Value, json};

use super::Question;
use super::templates::{Fill, Templates};

/// Room for the JSON around the texts.
const FRAME_TOKENS: u32 = 50;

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
            Self::Answers => "answers",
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
            Self::Answers => format!("^{CAPITAL_OR_NOT_ASCII}{IN_SENTENCE}{{8,}}[.!?。！？]$"),
        }
    }
}

impl Call {
    fn texts<'a>(&self, reply: &'a Value) -> impl Iterator<Item = &'a str> + use<'a> {
        reply[self.list.field()].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::trim)
    }

    /// An answer that repeats another passes: asking again would hide copying, and would help only the
    /// conditions that see more history.
    fn check(&self, reply: &Value) -> Result<(), String> {
        let (field, count) = (self.list.field(), self.count);
        let found = reply[field].as_array().ok_or_else(|| format!("the reply has no `{field}` array"))?.len();
        if found != count {
            Err(format!("the reply has {found} {field}, not {count}"))
        } else if self.texts(reply).filter(|text| !text.is_empty()).count() != count {
            Err(format!("one of the {field} is empty or is not text"))
        } else if self.list == List::Perspectives
            && self.texts(reply).map(str::to_lowercase).collect::<HashSet<_>>().len() != count
        {
            Err("two of the perspectives are the same".to_owned())
        } else {
            Ok(())
        }
    }
}

/// One model, facing one question.
pub(super) struct Interview<'a, A> {
    pub asker: &'a A,
    pub speaker: &'a Speaker,
    pub templates: &'a Templates,
    pub question: &'a Question,
}

/// One round of one episode.
pub(super) struct Round<'a, A> {
    pub interview: &'a Interview<'a, A>,
    pub address: Address,
}

impl<A: Ask> Interview<'_, A> {
    pub async fn perspectives(&self, address: Address, k: usize) -> Texts {
        let fill = Fill { question: &self.question.text, count: k, perspectives: &[], previous_answers: &[] };
        self.ask(address, self.templates.for_perspectives(&fill), List::Perspectives, k).await
    }

    async fn ask(&self, address: Address, messages: Vec<Message>, list: List, count: usize) -> Texts {
        let Speaker { model, sampling, max_tokens_per_answer, one_sentence, .. } = self.speaker;
        let text = if *one_sentence {
            json!({"type": "string", "pattern": list.pattern()})
        } else {
            json!({"type": "string"})
        };
        let schema = json!({
            "type": "object",
            "properties": {list.field(): {"type": "array", "items": text, "minItems": count, "maxItems": count}},
            "required": [list.field()],
            "additionalProperties": false,
        });
        let request = Request {
            model: model.clone(),
            messages,
            schema: Schema { name: list.field().to_owned(), json: schema },
            sampling: sampling.clone(),
            // A fixed cap would cut `single` first.
            max_tokens: FRAME_TOKENS + max_tokens_per_answer * count as u32,
        };
        self.asker.ask(Call { address, request, list, count }).await
    }
}

impl<A: Ask> Round<'_, A> {
    /// One call: `agent` gives an answer for each of `perspectives`, having seen `previous_answers`.
    pub async fn answer(&self, agent: usize, perspectives: &[String], previous_answers: &[String]) -> Texts {
        let Interview { templates, question, .. } = self.interview;
        let count = perspectives.len();
        let messages = templates.for_answers(&Fill { question: &question.text, count, perspectives, previous_answers });
        self.interview.ask(self.address.with("agent", agent), messages, List::Answers, count).await
    }
}
