//! The study's two kinds of call: for perspectives, and for answers. Each asks for a list of texts.

use divlab_llm::{Address, AskError, Message};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::config::Speaker;
use crate::models::Models;
use crate::models::schema::{list, object};

const PROBABILITY_TOKENS: u32 = 20;

pub type Texts = Result<Vec<String>, AskError>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    Perspectives,
    Answers,
    AnswersWithProbabilities,
}

pub struct Call<'a> {
    pub speaker: &'a Speaker,
    pub address: Address,
    pub messages: Vec<Message>,
    pub list: List,
    /// How many texts the reply must hold.
    pub count: usize,
}

impl Call<'_> {
    pub async fn ask(self, models: &Models) -> Texts {
        let Self { speaker, address, messages, list: kind, count } = self;
        let (name, item, extra_tokens) = match kind {
            List::Perspectives => ("perspectives", speaker.title(), 0),
            List::Answers => ("answers", speaker.sentence(), 0),
            List::AnswersWithProbabilities => {
                let item = object(json!({"text": speaker.sentence(), "probability": {"type": "number"}}));
                ("answers_with_probabilities", item, PROBABILITY_TOKENS)
            }
        };
        let mut request = speaker.request(name, messages, json!({kind.field(): list(item, count)}), count as u32);
        request.max_tokens += extra_tokens * count as u32;
        models.ask(&address, &request, |reply| kind.read(reply, count)).await
    }
}

impl List {
    fn field(self) -> &'static str {
        if self == Self::Perspectives { "perspectives" } else { "answers" }
    }

    /// An answer that repeats another passes: asking again would hide copying, and would help only the
    /// conditions that see more history.
    pub fn read(self, reply: &Value, count: usize) -> Result<Vec<String>, String> {
        let field = self.field();
        let items = reply[field].as_array().ok_or_else(|| format!("the reply has no `{field}` array"))?;
        if items.len() != count {
            return Err(format!("the reply has {} {field}, not {count}", items.len()));
        }
        let text_of = |item: &Value| {
            let text = match self {
                Self::AnswersWithProbabilities => item["text"].as_str().filter(|_| item["probability"].is_number()),
                _ => item.as_str(),
            };
            Some(text?.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let texts: Option<Vec<String>> = items.iter().map(text_of).collect();
        let texts = texts.ok_or_else(|| format!("one of the {field} is empty or is not in the form asked for"))?;
        if self == Self::Perspectives && !texts.iter().map(|text| text.to_lowercase()).all_unique() {
            return Err("two of the perspectives are the same".to_owned());
        }
        Ok(texts)
    }
}
