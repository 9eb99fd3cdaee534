//! Plays one episode of a condition that a user's program answers. Each round is one call.

use divlab_llm::AskError;

use super::call::List;
use super::episode::{Episode, EpisodeId};
use crate::config::Speaker;
use crate::models::{AGENT_MODEL, Models, Round};

/// The whole rounds, and what ended the episode early, if anything did.
pub async fn play(
    program: &Speaker,
    Episode { id, perspectives, .. }: &Episode,
    question: &str,
    rounds: usize,
    models: &Models,
) -> (Vec<Vec<String>>, Option<AskError>) {
    let &EpisodeId { ref model, ref question_id, k, replicate, .. } = id;
    let mut played = Vec::new();
    for round in 1..=rounds {
        let address = id.address().with("round", round).with(AGENT_MODEL, program.name.as_str());
        let previous_answers = &played;
        let asked = Round { question_id, question, k, round, replicate, model, perspectives, previous_answers };
        match models.ask(&address, &asked.request(program), |reply| List::Answers.read(reply, k)).await {
            Ok(answers) => played.push(answers),
            Err(error) => return (played, Some(error)),
        }
    }
    (played, None)
}
