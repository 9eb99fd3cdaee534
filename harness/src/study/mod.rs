//! The paper's experiment: perspectives, then rounds under each condition.
//!
//! Replay depends on this being deterministic: no clock, no hash-map order, and history ordered by agent
//! and never by arrival.

mod call;
mod condition;
mod questions;
mod templates;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use call::{Ask, Call, List, Speaker, Texts};
use call::{Interview, Round};
pub use condition::Condition;
use divlab_llm::{Address, AskError};
use futures::future::join_all;
pub use questions::{Question, is_label};
pub use templates::Templates;

use crate::episode::{Episode, EpisodeId};

/// The grid that each model goes through.
#[derive(Debug, Clone)]
pub struct Study {
    pub seed: u64,
    pub rounds: usize,
    pub k: Vec<usize>,
    pub replicates: usize,
    pub conditions: Vec<Condition>,
    pub questions: Vec<Question>,
    pub templates: Templates,
}

/// One question in one replicate, with all its values of k and all its conditions.
#[derive(Debug, Clone)]
pub struct Trial {
    pub question: Question,
    pub replicate: usize,
}

impl Study {
    /// In a seeded order that takes the categories in turn, so that a stopped run holds a fair sample.
    pub fn trials(&self) -> impl Iterator<Item = Trial> {
        let mut shuffled: Vec<&Question> = self.questions.iter().collect();
        shuffled.sort_by_cached_key(|question| {
            (Address::default().with("question", question.id.as_str()).seed(self.seed), &question.id)
        });
        let mut taken: BTreeMap<&str, usize> = BTreeMap::new();
        let mut turns: Vec<(usize, &Question)> = Vec::new();
        for question in shuffled {
            turns.push((*taken.entry(&question.category).and_modify(|turn| *turn += 1).or_default(), question));
        }
        turns.sort_by_key(|&(turn, _)| turn);
        (1..=self.replicates).flat_map(move |replicate| {
            turns.clone().into_iter().map(move |(_, question)| Trial { question: question.clone(), replicate })
        })
    }

    pub fn calls_per_trial(&self) -> usize {
        let per_round = |k| self.conditions.iter().map(|condition| condition.calls_per_round(k)).sum::<usize>();
        self.k.iter().map(|&k| 1 + self.rounds * per_round(k)).sum()
    }

    /// Every episode of one trial.
    pub async fn run(&self, trial: &Trial, speaker: &Speaker, asker: &impl Ask) -> Vec<Episode> {
        let interview = Interview { asker, speaker, templates: &self.templates, question: &trial.question };
        let by_k = join_all(self.k.iter().map(|&k| self.run_at(k, trial.replicate, &interview))).await;
        by_k.into_iter().flatten().collect()
    }

    /// One list of perspectives, and each condition's episode on it.
    async fn run_at(&self, k: usize, replicate: usize, interview: &Interview<'_, impl Ask>) -> Vec<Episode> {
        let Interview { speaker, question, .. } = interview;
        let address = &Address::default()
            .with("model", speaker.name.as_str())
            .with("question", question.id.as_str())
            .with("k", k)
            .with("replicate", replicate);
        let perspectives: &Result<Arc<[String]>, AskError> =
            &interview.perspectives(address.clone(), k).await.map(Arc::from);

        let episode = |condition: Condition| async move {
            let address = address.with("condition", condition.to_string().as_str());
            let mut history = Vec::new();
            let played = async {
                let perspectives = perspectives.as_ref().map_err(Clone::clone)?;
                for round in 1..=self.rounds {
                    let round = Round { interview, address: address.with("round", round) };
                    history.extend(condition.play(&round, perspectives, &history).await?);
                }
                Ok(())
            };
            let cut_short = played.await.err();
            Episode {
                id: EpisodeId {
                    model: speaker.name.clone(),
                    condition: condition.to_string(),
                    k,
                    question_id: question.id.clone(),
                    category: question.category.clone(),
                    replicate,
                },
                perspectives: perspectives.clone().unwrap_or_default(),
                rounds: history.chunks(k).map(<[String]>::to_vec).collect(),
                cut_short,
            }
        };
        join_all(self.conditions.iter().copied().map(episode)).await
    }
}
