//! A model that rates answers. It is shown one question and one answer, so it cannot tell their condition.

use std::collections::{BTreeMap, HashMap};

use divlab_llm::{Address, AskError, Client, Request, Schema};
use serde_json::json;

use super::call::object;
use super::{Speaker, Study};
use crate::episode::Episode;
use crate::rating::{Item, Rating};

/// Stands for the condition in the address of a rating.
const JUDGE: &str = "judge";

#[derive(Debug, Clone)]
pub struct Judge {
    pub speaker: Speaker,
    /// How many questions' answers it rates. `None` is all.
    pub questions: Option<usize>,
}

impl Judge {
    /// The answers to rate, each once, however many episodes gave it.
    pub fn items<'a>(&self, study: &'a Study, episodes: &'a [Episode]) -> Vec<Item<'a>> {
        let sample = study.shuffled_questions().into_iter().take(self.questions.unwrap_or(usize::MAX));
        let sample: HashMap<&str, _> =
            sample.enumerate().map(|(turn, question)| (&*question.id, (turn, question))).collect();
        // Question by question, so that a stopped run has rated all conditions alike.
        let mut items = BTreeMap::new();
        for episode in episodes {
            let Some((turn, question)) = sample.get(episode.id.question_id.as_str()) else { continue };
            for answer in episode.answers() {
                let item = Item { question_id: &question.id, question: &question.text, answer };
                items.insert((turn, item.id()), item);
            }
        }
        items.into_values().collect()
    }

    pub fn call(&self, study: &Study, item: &Item) -> (Address, Request) {
        let Speaker { name, model, sampling, max_tokens_per_answer, .. } = &self.speaker;
        let address = Address::default()
            .with("model", name.as_str())
            .with("condition", JUDGE)
            .with("question", item.question_id)
            .with("item", item.id().as_str());
        let schema = object(json!({
            "on_topic": {"type": "boolean"},
            "sound": {"type": "boolean"},
            "quality": {"type": "integer", "enum": [1, 2, 3, 4, 5]},
        }));
        let request = Request {
            model: model.clone(),
            messages: vec![study.templates.for_judge(item.question, item.answer)],
            schema: Schema { name: "rating".to_owned(), json: schema },
            sampling: sampling.clone(),
            max_tokens: *max_tokens_per_answer,
        };
        (address, request)
    }

    /// `None` stands for a reply that an earlier version accepted and this one cannot read.
    pub async fn rate(&self, study: &Study, item: &Item<'_>, client: &Client) -> Result<Option<Rating>, AskError> {
        let (address, request) = self.call(study, item);
        let reply = client.ask(&address, &request, |reply| Rating::of_json(reply).map(drop)).await?;
        Ok(Rating::of_json(&reply).ok())
    }
}
