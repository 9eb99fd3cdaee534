//! Plays one episode of a condition that a user's program answers.

use divlab_llm::{Address, AskError};
use itertools::Itertools;
use serde_json::Value;

use super::episode::EpisodeId;
use super::reply::listed_texts;
use crate::config::Speaker;
use crate::models::{FOLLOW_UP, Models, Round};

pub(super) struct ProgramRounds<'a> {
    pub models: &'a Models,
    pub program: &'a Speaker,
    pub episode: &'a EpisodeId,
    pub question: &'a str,
    /// With none, a reply may have any number of answers.
    pub perspectives: &'a [String],
    pub min_words: Option<usize>,
}

impl ProgramRounds<'_> {
    /// The whole rounds, and what ended the episode early, if anything did.
    pub async fn play(&self, rounds: usize) -> (Vec<Vec<String>>, Option<AskError>) {
        let mut played = Vec::new();
        for _ in 0..rounds {
            match self.round(&played).await {
                Ok(answers) => played.push(answers),
                Err(error) => return (played, Some(error)),
            }
        }
        (played, None)
    }

    /// A score grows with the number of answers, so the program is asked until it has given k, and no more are kept.
    async fn round(&self, previous_answers: &[Vec<String>]) -> Result<Vec<String>, AskError> {
        let &Self { models, program, episode, question, perspectives, min_words } = self;
        let &EpisodeId { ref model, ref question_id, k, replicate, .. } = episode;
        let round = previous_answers.len() + 1;
        let first = models.of_program(&program.name, episode.address().with("round", round));
        let asked =
            Round { question_id, question, k, round, replicate, model, perspectives, previous_answers, min_words };
        let request = asked.request(program);
        let read = |reply: &Value| {
            let given = reply["answers"].as_array().map_or(0, Vec::len);
            listed_texts(reply, "answers", if perspectives.is_empty() { given.max(1) } else { k })
        };

        let mut answers = Vec::new();
        for call in 0..k {
            let address = if call == 0 { first.clone() } else { first.with(FOLLOW_UP, call) };
            let given = models.ask(&address, &request, read).await?;
            answers.extend(sample(given, k - answers.len(), &address));
            if answers.len() == k {
                break;
            }
        }
        Ok(answers)
    }
}

/// At most `count`, in their order. The first of a list are often its most usual, so these are drawn at random.
fn sample(answers: Vec<String>, count: usize, call: &Address) -> impl Iterator<Item = String> {
    let shuffled =
        answers.into_iter().enumerate().sorted_by_cached_key(|(place, _)| call.with("answer", *place).seed(0));
    shuffled.take(count).sorted().map(|(_, answer)| answer)
}
