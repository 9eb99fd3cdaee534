//! The study's grid of questions, values of k and conditions, and how one trial goes through it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use divlab_llm::{Address, AskError};

use futures::future::join_all;

use super::call::Call;
use super::condition::{Condition, Origin};
use super::design::Conditioning;
use super::episode::{Agent, Ending, Episode, EpisodeId};
use super::program_rounds::ProgramRounds;
use super::prompts::MATCHED;
use super::questions::Question;
use super::rounds::{Answer, Rounds};
use super::selection::Selector;
use crate::config::Speaker;
use crate::models::Models;
use crate::models::prompts::Templates;

/// The grid that each model goes through.
#[derive(Debug, Clone)]
pub struct Grid {
    pub seed: u64,
    pub rounds: usize,
    pub k: Vec<usize>,
    pub replicates: usize,
    /// The floor that all conditions share, if there is one.
    pub min_words: Option<usize>,
    pub conditions: Vec<Condition>,
    pub questions: Vec<Question>,
    pub templates: Templates,
    /// If not, only users' own systems answer, and nothing writes perspectives.
    pub has_model: bool,
    /// The name of the embedder that chooses among candidates, if any condition has those.
    pub selector: Option<String>,
}

/// What a trial is played with.
pub struct Means {
    /// The episodes' own model.
    pub speaker: Speaker,
    pub models: Models,
    pub selector: Selector,
}

/// One question in one replicate, with all its values of k and all its conditions.
#[derive(Debug, Clone)]
pub struct Trial {
    pub question: Question,
    pub replicate: usize,
}

impl Grid {
    /// In a seeded order that takes the categories in turn, so that any beginning of it is a fair sample.
    pub fn shuffled_questions(&self) -> Vec<&Question> {
        let mut shuffled: Vec<&Question> = self.questions.iter().collect();
        shuffled.sort_by_cached_key(|question| (question.address().seed(self.seed), &question.id));
        let mut taken: BTreeMap<&str, usize> = BTreeMap::new();
        let mut turns: Vec<(usize, &Question)> = Vec::new();
        for question in shuffled {
            turns.push((*taken.entry(&question.category).and_modify(|turn| *turn += 1).or_default(), question));
        }
        turns.sort_by_key(|&(turn, _)| turn);
        turns.into_iter().map(|(_, question)| question).collect()
    }

    pub fn trials(&self) -> impl Iterator<Item = Trial> {
        let questions = self.shuffled_questions();
        (1..=self.replicates).flat_map(move |replicate| {
            questions.clone().into_iter().map(move |question| Trial { question: question.clone(), replicate })
        })
    }

    /// The answers, and their questions, to which they are compared.
    pub fn texts_to_embed<'a>(&'a self, episodes: &'a [Episode]) -> impl Iterator<Item = &'a str> {
        let played = episodes.iter().filter(|episode| !episode.rounds.is_empty());
        let answered: HashSet<&String> = played.map(|episode| &episode.id.question_id).collect();
        let questions = self.questions.iter().filter(move |question| answered.contains(&question.id));
        episodes.iter().flat_map(Episode::answers).chain(questions.map(|question| question.text.as_str()))
    }

    pub fn calls_per_trial(&self, question: &Question) -> usize {
        let per_round = |k| self.conditions.iter().map(|condition| condition.calls_per_round(k)).sum::<usize>();
        self.k.iter().map(|&k| usize::from(self.asks_for_perspectives(question)) + self.rounds * per_round(k)).sum()
    }

    pub fn episodes_per_trial(&self) -> usize {
        self.k.len() * self.conditions.len()
    }

    /// Every episode of one trial. `on_end` is called as each one ends.
    pub async fn run(&self, trial: &Trial, means: &Means, on_end: impl Fn() + Sync) -> Vec<Episode> {
        join_all(self.k.iter().map(|&k| self.run_at(k, trial, means, &on_end))).await.into_iter().flatten().collect()
    }

    pub fn asks_for_perspectives(&self, question: &Question) -> bool {
        self.has_model && question.perspectives.is_empty() && self.conditions.iter().any(Condition::needs_perspectives)
    }

    /// One list of perspectives, and each condition's episode on it.
    async fn run_at(&self, k: usize, trial: &Trial, means: &Means, on_end: &(impl Fn() + Sync)) -> Vec<Episode> {
        let Means { speaker, models, selector } = means;
        let Trial { question, replicate } = trial;
        let address = &Address::default()
            .with("model", speaker.name.as_str())
            .with("question", question.id.as_str())
            .with("k", k)
            .with("replicate", *replicate);
        let shared: &Result<Arc<[String]>, AskError> = &if self.asks_for_perspectives(question) {
            let messages = vec![self.templates.for_perspectives(&question.text, k)];
            let title = if self.templates.set() == MATCHED { speaker.uncut_title() } else { speaker.title() };
            Call { models, speaker, address: address.clone(), messages }.for_perspectives(k, title).await.map(Arc::from)
        } else {
            Ok(question.perspectives.iter().take(k).cloned().collect())
        };

        let episode = async |Condition { name, origin }: &Condition| {
            let mut episode = Episode::new(EpisodeId {
                model: speaker.name.clone(),
                condition: name.clone(),
                k,
                question_id: question.id.clone(),
                category: question.category.clone(),
                replicate: *replicate,
            });
            episode.perspectives = shared.clone().unwrap_or_default();
            let plan = match origin {
                Origin::Generated(plan) => plan,
                Origin::Supplied(supplied) => {
                    (episode.rounds, episode.agents) = supplied.episode(&episode.id, &episode.perspectives);
                    episode.cut_short = (episode.rounds.len() < self.rounds).then_some(Ending::NotSupplied);
                    return Episode { is_supplied: true, ..episode };
                }
                Origin::Program { program, takes_perspectives } => {
                    let perspectives = match shared {
                        _ if !takes_perspectives => &[][..],
                        Ok(perspectives) => perspectives,
                        Err(error) => return Episode { cut_short: Some(error.clone().into()), ..episode },
                    };
                    let agent = |place| Agent::new(perspectives.get(place), name);
                    episode.agents = (0..k).map(agent).collect();
                    let rounds = ProgramRounds {
                        models,
                        program: &program.speaker,
                        episode: &episode.id,
                        question: &question.text,
                        perspectives,
                        min_words: self.min_words,
                    };
                    let (rounds, error) = rounds.play(self.rounds).await;
                    return Episode { rounds, cut_short: error.map(Ending::from), ..episode };
                }
            };
            let perspectives = match (plan.design.conditioning, shared) {
                (Conditioning::None, _) => &[][..],
                (Conditioning::Personas, _) => &plan.personas[..k],
                (_, Ok(perspectives)) => perspectives,
                (_, Err(error)) => return Episode { cut_short: Some(error.clone().into()), ..episode },
            };
            let address = address.with("condition", name.as_str());
            let shares = plan.design.shares(k);
            let question = &question.text;
            let rounds = Rounds { models, selector, plan, speaker, address, question, perspectives, shares };
            let (played, error) = rounds.play(self.rounds).await;
            // Only a choice among candidates gives the rounds different agents.
            let listed = played.iter().take(if plan.design.selects() { usize::MAX } else { 1 }).flatten();
            let agent = |it: &Answer| Agent::new(perspectives.get(it.place), &rounds.speaker_of(it.agent).name);
            episode.agents = listed.map(agent).collect();
            episode.rounds = played.into_iter().map(|round| round.into_iter().map(|it| it.text).collect()).collect();
            Episode { cut_short: error.map(Ending::from), ..episode }
        };
        let play = async |index: usize| {
            let episode = episode(&self.conditions[index]).await;
            on_end();
            episode
        };
        let play = &play;
        join_all((0..self.conditions.len()).map(|index| play(index))).await
    }
}
