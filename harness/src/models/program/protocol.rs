//! The JSON objects that a program reads and writes.

use std::collections::HashMap;

use divlab_llm::http::{as_number, tokens_in};
use divlab_llm::{Failure, Kind, Message, Reply, Request, Usage};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::config::Speaker;
use crate::input::mend;
use crate::models::schema::list;
use crate::text::count;

/// How many opening braces to try in a line that starts with something else.
const MAX_CANDIDATES: usize = 64;

/// Logging libraries put one of these in each line.
const LOG_FIELDS: [&str; 5] = ["level", "levelname", "log_level", "severity", "logger"];

/// One round of one episode. Its JSON is part of a request's digest, so no field may change.
#[derive(Serialize)]
pub struct Round<'a> {
    pub question_id: &'a str,
    pub question: &'a str,
    pub k: usize,
    pub round: usize,
    pub replicate: usize,
    /// The model that wrote the perspectives.
    pub model: &'a str,
    pub perspectives: &'a [String],
    pub previous_answers: &'a [Vec<String>],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_words: Option<usize>,
}

/// The object that a program reads, and some of its fields.
pub(super) struct Asked {
    pub id: u64,
    pub round: Value,
    /// How many answers the reply must have. Without perspectives, any number will do.
    pub k: Option<usize>,
    pub seed: u32,
}

/// An object that a program has written. Each field is read alone, so that a fault in one hides no other.
pub(super) struct ReplyLine {
    pub id: Option<u64>,
    pub json: String,
    answers: Option<Value>,
    error: Option<Value>,
    usage: Option<Value>,
    is_log: bool,
}

impl Round<'_> {
    pub fn request(&self, program: &Speaker) -> Request {
        let answers = json!({"answers": list(program.sentence(), self.k)});
        program.request("answers", vec![Message::user(json!(self).to_string())], answers, self.k as u32)
    }
}

/// What a program gets for a [`Round::request`].
pub(super) fn to_send(request: &Request, id: u64, seed: u32) -> Result<Asked, Failure> {
    let round = request.messages.first().and_then(|message| serde_json::from_str(&message.content).ok());
    let round: Map<String, Value> = round.ok_or_else(|| Failure::new(Kind::Model, "a program answers only rounds"))?;
    let k = round.get("perspectives").and_then(Value::as_array).map(Vec::len).filter(|&k| k > 0);
    let fields = [("id".to_owned(), json!(id))].into_iter().chain(round).chain([("seed".to_owned(), json!(seed))]);
    Ok(Asked { id, round: fields.collect(), k, seed })
}

/// The objects in `line`. Threads print without waiting for each other, so there may be several, among other text.
pub(super) fn objects_in(mut line: &str) -> Vec<ReplyLine> {
    let mut objects = Vec::new();
    let mut misses = 0;
    while let Some(start) = line.find('{').filter(|_| misses < MAX_CANDIDATES) {
        let text = mend(&line[start..]);
        let mut values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
        match values.next().and_then(|json| ReplyLine::parse(json.ok()?.get())) {
            Some(object) => {
                // Mending changes no brace, so the object ends at the same one in the line.
                let braces = object.json.matches('}').count();
                line = line[start..].splitn(braces + 1, '}').nth(braces).unwrap_or_default();
                objects.push(object);
            }
            None => (line, misses) = (&line[start + 1..], misses + 1),
        }
    }
    objects
}

impl ReplyLine {
    pub fn parse(json: &str) -> Option<Self> {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(json).ok()?;
        let field = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
        let is_said =
            |error: &Value| ![json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(error);
        Some(Self {
            id: field("id").as_ref().and_then(as_number).filter(|id| id.fract() == 0.0).map(|id| id as u64),
            json: json.to_owned(),
            answers: field("answers").or_else(|| field("answer")),
            error: field("error").filter(is_said),
            usage: field("usage").filter(|usage| !usage.is_null()),
            is_log: LOG_FIELDS.iter().any(|name| fields.contains_key(*name)),
        })
    }

    /// Whether it ends a round of `k` answers. A framework's log lines may be JSON too, with an `id` or an `error`.
    pub fn is_reply(&self, k: Option<usize>) -> bool {
        self.texts(k).is_ok() || !self.is_log && (self.answers.is_some() || self.error.is_some())
    }

    /// Whether it was meant to end some round, though its `id` names none.
    pub fn is_unaddressed_reply(&self) -> bool {
        !self.is_log && self.answers.as_ref().is_some_and(Value::is_array)
    }

    /// Whether a byte that is not UTF-8 has spoilt an answer.
    pub fn has_lost_characters(&self) -> bool {
        self.answers.as_ref().is_some_and(|answers| answers.to_string().contains('\u{fffd}'))
    }

    /// Usable answers are taken, whatever else is said. A reply of no use stays in its failure, since it was paid for.
    pub fn read(self, k: Option<usize>, warn: impl Fn(&str)) -> Result<Reply, Failure> {
        let usage = self.usage.as_ref().and_then(tokens);
        if self.usage.is_some() && usage.is_none() {
            warn(
                r#"its `usage` is not like {"input_tokens": 310, "output_tokens": 52}, so its tokens are not counted"#,
            );
        }
        let (kind, reason) = match (self.texts(k), &self.error) {
            (Ok(texts), _) => {
                // The journal keeps the whole line, if a replay can read the answers from that.
                let is_plain = serde_json::from_str::<Value>(&self.json).is_ok_and(|it| it["answers"] == json!(texts));
                let text = if is_plain { self.json } else { json!({"answers": texts}).to_string() };
                return Ok(Reply { usage, ..reply_of(text) });
            }
            (Err(_), Some(Value::String(error))) => (Kind::Refused, format!("the program gave the error: {error}")),
            (Err(_), Some(error)) => (Kind::Refused, format!("the program gave the error: {error}")),
            (Err(reason), None) => (Kind::Malformed, reason),
        };
        Err(Failure { response: Some(Reply { usage, ..reply_of(self.json) }.into()), ..Failure::new(kind, reason) })
    }

    fn texts(&self, k: Option<usize>) -> Result<Vec<String>, String> {
        let mut answers = match &self.answers {
            Some(Value::Array(answers)) => answers.clone(),
            Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_else(|_| vec![json!(text)]),
            _ => {
                return Err(format!(
                    "the program's reply needs `answers`, a list of {}",
                    k.map_or("texts".to_owned(), |k| count(k, "text"))
                ));
            }
        };
        match k {
            Some(k) if answers.len() != k => {
                return Err(format!("the program gave {}, and must give k = {k}", count(answers.len(), "answer")));
            }
            Some(_) => {}
            // Splitting a reply into lines leaves blank ones, which are no reason to pay for the rest again.
            None => answers.retain(|answer| answer.as_str().is_none_or(|text| !text.trim().is_empty())),
        }
        if answers.is_empty() {
            return Err("the program gave no answer".to_owned());
        }
        let text = |answer: &Value| match answer {
            Value::String(text) if !text.trim().is_empty() => Ok(text.clone()),
            Value::Number(number) => Ok(number.to_string()),
            _ => Err("one of the program's answers is empty, or no text".to_owned()),
        };
        answers.iter().map(text).collect()
    }
}

/// Both counts must be there, in any provider's words. A program that calls no model may well count 0.
fn tokens(usage: &Value) -> Option<Usage> {
    let has = |names: [&str; 2]| names.iter().any(|name| as_number(&usage[name]).is_some());
    let is_whole = has(["input_tokens", "prompt_tokens"]) && has(["output_tokens", "completion_tokens"]);
    is_whole.then(|| tokens_in(usage).unwrap_or_default())
}

pub(super) fn reply_of(text: String) -> Reply {
    Reply { text, by_program: true, ..Reply::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_reply_is_found_whole_behind_any_stray_text(stray in "[^\n]*", answer in "\\PC*[a-z]\\PC*") {
            let json = json!({"id": 7, "answers": [answer]}).to_string();
            let found = objects_in(&format!("{stray}{json}{{\"x\": NaN}}{json}{stray}\r\n"));
            let found: Vec<_> = found.into_iter().filter(|it| it.id == Some(7)).collect();
            proptest::prop_assert_eq!(found.len(), 2);
            for written in found {
                proptest::prop_assert_eq!(&written.read(Some(1), |_| ()).unwrap().text, &json);
            }
        }
    }

    #[test]
    fn a_log_line_or_an_echo_of_the_request_is_no_reply() {
        for line in [
            r#"{"id": 1, "level": "warn", "error": "slow"}"#,
            r#"{"id": 1, "error": null}"#,
            r#"{"id": 1, "level": "info", "answers": 2}"#,
            r#"{"id": 1, "previous_answers": []}"#,
        ] {
            assert!(!objects_in(line)[0].is_reply(Some(2)), "{line}");
        }
    }
}
