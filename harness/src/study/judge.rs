//! A model that rates answers. It is shown one question and one answer, so it cannot tell their condition.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;

use divlab_llm::journal::Record;
use divlab_llm::{Address, AskError, Message};
use itertools::Itertools;
use serde_json::json;

use super::episode::Episode;
use super::grid::Grid;
use super::prompts::PROMPTS;
use super::rating::{Item, Rating, Ratings, VERDICTS};
use crate::config::{JudgePrompt, JudgeTable, Speaker};
use crate::models::prompts::Templates;
use crate::models::schema::one_of;
use crate::models::{JUDGE, Models};
use crate::run::Context;
use crate::sync::lock;

/// The part of a rating's address that names its prompt. Those by [`JudgePrompt::YesOrNo`] have none.
const PROMPT: &str = "prompt";

pub struct Judge {
    pub speaker: Speaker,
    /// How many questions' answers it rates. `None` is all.
    pub questions: Option<usize>,
    /// The prompt that the user has named or edited, if any.
    chosen: Option<JudgePrompt>,
    /// The prompts by which the journal has ratings.
    used: Mutex<HashSet<JudgePrompt>>,
}

impl JudgePrompt {
    pub fn file(self) -> &'static str {
        match self {
            Self::Verdict => "verdict.txt",
            Self::YesOrNo => "judge.txt",
        }
    }
}

impl Judge {
    pub fn new(speaker: Speaker, table: &JudgeTable, templates: &Templates) -> Self {
        let built_in = Templates::built_in(&PROMPTS, templates.set());
        let is_edited = |it: &JudgePrompt| !templates.text(it.file()).lines().eq(built_in.text(it.file()).lines());
        let edited = [JudgePrompt::Verdict, JudgePrompt::YesOrNo].into_iter().find(is_edited);
        Self { speaker, questions: table.questions, chosen: table.prompt.or(edited), used: Mutex::default() }
    }

    pub fn observe(&self, record: &Record) {
        if record.address.text("condition") == Some(JUDGE) && record.billed_reply().is_some() {
            lock(&self.used).insert(record.address.text(PROMPT).map_or(JudgePrompt::YesOrNo, |_| JudgePrompt::Verdict));
        }
    }

    /// A run that has ratings keeps their prompt, or they would all be bought again.
    pub fn prompt(&self) -> JudgePrompt {
        let of_run = || lock(&self.used).iter().copied().exactly_one().ok();
        self.chosen.or_else(of_run).unwrap_or(JudgePrompt::Verdict)
    }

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
        let prompt = self.prompt();
        let address = Address::default()
            .with("model", self.speaker.name.as_str())
            .with("condition", JUDGE)
            .with("question", item.question_id)
            .with("item", item.id().as_str());
        let (quality, yes_or_no) = (one_of("integer", 1..=5), json!({"type": "boolean"}));
        let (address, properties) = match prompt {
            JudgePrompt::Verdict => {
                let verdict = one_of("string", VERDICTS.map(|(verdict, ..)| verdict));
                (address.with(PROMPT, prompt.file()), json!({"verdict": verdict, "quality": quality}))
            }
            JudgePrompt::YesOrNo => (address, json!({"on_topic": yes_or_no, "sound": yes_or_no, "quality": quality})),
        };
        let message = grid.templates.fill(prompt.file(), &[("question", item.question), ("answer", item.answer)]);
        let mut request = self.speaker.request("rating", vec![Message::user(message)], properties, 1);
        request.max_tokens = self.speaker.max_tokens_per_answer;
        models.ask(&address, &request, Rating::of_json).await
    }
}
