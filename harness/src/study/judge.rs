//! A model that rates answers. It is shown one question and one answer, so it cannot tell their condition.

use std::collections::{BTreeMap, HashMap};

use divlab_llm::{Address, AskError};
use itertools::Itertools;
use serde_json::json;

use super::episode::Episode;
use super::grid::Grid;
use super::rating::{Item, Rating, Ratings};
use crate::config::Speaker;
use crate::models::{JUDGE, Models};
use crate::run::Context;

#[derive(Debug, Clone)]
pub struct Judge {
    pub speaker: Speaker,
    /// How many questions' answers it rates. `None` is all.
    pub questions: Option<usize>,
}

impl Judge {
    /// The answers to rate, each once, however many episodes gave it.
    pub fn items<'a>(&self, grid: &'a Grid, episodes: &'a [Episode]) -> Vec<Item<'a>> {
        let sample = grid.shuffled_questions().into_iter().take(self.questions.unwrap_or(usize::MAX));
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

    /// Returns the ratings, and why each of the other answers has none.
    pub async fn rate_all(&self, grid: &Grid, episodes: &[Episode], context: &Context) -> (Ratings, Vec<AskError>) {
        let items = self.items(grid, episodes);
        // What is rated already is no part of the progress.
        let journal = context.models.journal_only();
        let mut results = context.each(&items, |item| self.rate(grid, item, &journal)).await;
        let left = results.iter().filter(|result| **result == Err(AskError::Unanswered)).count();
        if left > 0 {
            let name = &self.speaker.name;
            let rate = context.each(&items, |item| self.rate(grid, item, &context.models));
            results = context.with_progress(name, &format!("{name} judges"), left, rate).await;
        }

        items.iter().zip(results).map(|(item, result)| result.map(|rating| (item.id(), rating))).partition_result()
    }

    async fn rate(&self, grid: &Grid, item: &Item<'_>, models: &Models) -> Result<Rating, AskError> {
        let address = Address::default()
            .with("model", self.speaker.name.as_str())
            .with("condition", JUDGE)
            .with("question", item.question_id)
            .with("item", item.id().as_str());
        let properties = json!({
            "on_topic": {"type": "boolean"},
            "sound": {"type": "boolean"},
            "quality": {"type": "integer", "enum": [1, 2, 3, 4, 5]},
        });
        let mut request =
            self.speaker.request("rating", vec![grid.templates.for_judge(item.question, item.answer)], properties, 1);
        request.max_tokens = self.speaker.max_tokens_per_answer;
        models.ask(&address, &request, Rating::of_json).await
    }
}
