//! The form of a reply that gives answers: its schema, and how it is read.
//!
//! ```text
//! listed   {"answers": ["<answer>", …]}
//! keyed    {"answers": {"<perspective>": "<answer>", …}}
//! pairs    {"answers": [{"perspective": "<perspective>", "text": "<answer>"}, …]}
//! ```
//!
//! In a long list, a model loses its place among the perspectives. A key makes it write each perspective just before
//! its answer. Pairs do the same for a server that cannot take other keys in every call.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::design::AgentDesign;
use super::keys::{Key, keys_of, places_of};
use crate::config::Speaker;
use crate::models::schema::{list, object};

const PROBABILITY_TOKENS: usize = 20;
/// For the JSON around a key, in either form.
const KEY_TOKENS: usize = 12;
const TOKENS_PER_WORD: usize = 2;

pub struct Form<'a> {
    pub count: usize,
    pub probabilities: bool,
    pub min_words: Option<usize>,
    /// One for each answer, or none if the answers are listed.
    keys: Vec<Key<'a>>,
}

impl<'a> Form<'a> {
    /// For `count` answers, keyed by these `perspectives` if there are any.
    pub fn new(design: &AgentDesign, count: usize, perspectives: &[&'a str]) -> Self {
        Self { count, probabilities: design.probabilities, min_words: design.min_words, keys: keys_of(perspectives) }
    }

    /// The schema of the reply's `answers`.
    pub fn schema(&self, speaker: &Speaker) -> Value {
        let mut fields = self.fields(speaker);
        let answer = if self.probabilities { object(fields.into()) } else { fields["text"].take() };
        if self.keys.is_empty() {
            return list(answer, self.count);
        }
        object(self.keys.iter().map(|key| (&key.text, answer.clone())).collect())
    }

    /// The same as pairs, if the answers are keyed.
    pub fn schema_of_pairs(&self, speaker: &Speaker) -> Option<Value> {
        let fields = [("perspective".to_owned(), json!({"type": "string"}))].into_iter().chain(self.fields(speaker));
        (!self.keys.is_empty()).then(|| list(object(fields.collect()), self.count))
    }

    fn fields(&self, speaker: &Speaker) -> Map<String, Value> {
        let text = self.min_words.map_or_else(|| speaker.sentence(), |words| speaker.text_of_at_least(words));
        let probability = self.probabilities.then(|| ("probability".to_owned(), json!({"type": "number"})));
        [("text".to_owned(), text)].into_iter().chain(probability).collect()
    }

    /// What the token cap must allow beyond the model's own, so that neither a key nor a floor causes a truncation.
    pub fn further_tokens(&self) -> u32 {
        // A server that is asked for pairs may spell out the whole perspective.
        let of_keys: usize = self.keys.iter().map(|key| KEY_TOKENS + key.perspective.len() / 3).sum();
        let of_probability = if self.probabilities { PROBABILITY_TOKENS } else { 0 };
        (of_keys + self.count * (of_probability + TOKENS_PER_WORD * self.min_words.unwrap_or(0))) as u32
    }

    /// The reply that gives these `answers`.
    pub fn reply_with(&self, answers: &[&str]) -> String {
        let keyed = || self.keys.iter().zip(answers).map(|(key, answer)| (&key.text, *answer)).collect();
        json!({"answers": if self.keys.is_empty() { json!(answers) } else { keyed() }}).to_string()
    }

    /// The answers, in the order of their perspectives. Keyed ones may come in any of the three forms.
    ///
    /// An answer that is short, or repeats another, passes. Asking again would hide what a condition does, and would
    /// help some conditions more than others.
    pub fn read(&self, reply: &Value) -> Result<Vec<String>, String> {
        let is_keyed = !self.keys.is_empty();
        let named: Vec<(Option<&str>, &Value)> = match &reply["answers"] {
            Value::Array(items) => items.iter().map(|item| (item["perspective"].as_str(), item)).collect(),
            Value::Object(items) if is_keyed => items.iter().map(|(key, item)| (Some(key.as_str()), item)).collect(),
            _ if is_keyed => return Err("the reply has no `answers`".to_owned()),
            _ => return Err("the reply has no `answers` array".to_owned()),
        };
        let text = |item: &Value| match item {
            _ if self.probabilities => text_of(&item["text"])
                .filter(|_| item["probability"].is_number())
                .map(|text| self.without_estimate(text)),
            Value::Object(_) if is_keyed => text_of(&item["text"]).or_else(|| text_of(&item["answer"])),
            _ => text_of(item),
        };
        let texts = all_texts(named.iter().map(|(_, item)| text(item)), "answers", self.count)?;
        let places = places_of(&named.iter().map(|(name, _)| name.unwrap_or_default()).collect_vec(), &self.keys)?;
        Ok(places.into_iter().zip(texts).sorted().map(|(_, text)| text).collect())
    }

    /// A model that may not end its answer before the floor goes on to its probability inside the answer.
    fn without_estimate(&self, text: String) -> String {
        static ESTIMATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r"(?s)\b[,.;] (?:probability: ?[01]\.\d.*|with a probability of 0\.\d+\.?)$").ok()
        });
        match ESTIMATE.as_ref().filter(|_| self.min_words > Some(0)) {
            Some(estimate) => estimate.replace(&text, ".").into_owned(),
            None => text,
        }
    }
}

/// The `count` texts in the array `field` of a reply.
pub fn listed_texts(reply: &Value, field: &str, count: usize) -> Result<Vec<String>, String> {
    let items = reply[field].as_array().ok_or_else(|| format!("the reply has no `{field}` array"))?;
    all_texts(items.iter().map(text_of), field, count)
}

fn all_texts(
    texts: impl ExactSizeIterator<Item = Option<String>>,
    field: &str,
    count: usize,
) -> Result<Vec<String>, String> {
    if texts.len() != count {
        return Err(format!("the reply has {} {field}, not {count}", texts.len()));
    }
    texts.collect::<Option<_>>().ok_or_else(|| format!("one of the {field} is empty or is not in the form asked for"))
}

fn text_of(item: &Value) -> Option<String> {
    Some(item.as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_probability_that_ran_into_its_answer_is_cut_off() {
        let form = Form { count: 1, probabilities: true, min_words: Some(18), keys: Vec::new() };
        let read = |text: &str| form.read(&json!({"answers": [{"text": text, "probability": 1}]})).unwrap().remove(0);
        assert_eq!(read("Add a torch, probability: 0.75}]}, JSON."), "Add a torch.");
        assert_eq!(read("Grow food, with a probability of 0.85."), "Grow food.");
        assert_eq!(
            read("It rains, with a probability of 0.7 on weekdays."),
            "It rains, with a probability of 0.7 on weekdays."
        );
    }

    fn form<'a>(perspectives: &[&'a str]) -> Form<'a> {
        Form::new(&AgentDesign::of_paper("single").unwrap(), perspectives.len(), perspectives)
    }

    #[test]
    fn keyed_answers_are_read_in_any_of_the_three_forms() {
        let form = form(&["Cost", "Time"]);
        for answers in [
            json!({"Time": "b", "Cost": "a"}),
            json!({"Time": {"answer": "b"}, "Cost": {"text": "a"}}),
            json!([{"perspective": "Time", "text": "b"}, {"perspective": "Cost", "text": "a"}]),
            json!(["a", "b"]),
        ] {
            assert_eq!(form.read(&json!({"answers": answers})).unwrap(), ["a", "b"], "{answers}");
        }
        assert_eq!(form.read(&json!({"answers": {"Time": "b"}})).unwrap_err(), "the reply has 1 answers, not 2");
        assert!(form.read(&json!({"answers": {"Cost": "a", "Time": " "}})).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_perspectives_make_safe_keys_and_get_their_own_answers_back(
            perspectives in prop::collection::vec("(?s).{0,120}|[a\"\\\\ \n]{0,3}|a [(]2[)]|x{90}.", 1..8),
        ) {
            let form = form(&perspectives.iter().map(String::as_str).collect_vec());
            prop_assert!(form.keys.iter().all(|key| json!(key.text).to_string().len() == key.text.len() + 2));
            let answers = (0..perspectives.len()).map(|index| index.to_string()).collect_vec();
            let reply: Value = serde_json::from_str(&form.reply_with(&answers.iter().map(String::as_str).collect_vec())).unwrap();
            let reversed: Value = reply["answers"].as_object().unwrap().clone().into_iter().rev().collect();
            prop_assert_eq!(form.read(&json!({"answers": reversed})), Ok(answers));
        }
    }
}
