//! Plays one episode: who is asked when, and what each has seen.

use std::collections::HashSet;
use std::ops::Range;

use divlab_llm::{Address, AskError, Message};
use futures::future::join_all;
use itertools::Itertools;

use super::call::Call;
use super::condition::Plan;
use super::design::{Conditioning, History};
use super::prompts::Fill;
use super::reply::Form;
use super::selection::Selector;
use crate::config::Speaker;
use crate::models::{AGENT_MODEL, DRAW, Models, REVISION};

type Asked<T> = Result<T, AskError>;

pub(super) struct Rounds<'a> {
    pub models: &'a Models,
    pub selector: &'a Selector,
    pub plan: &'a Plan,
    /// The episode's own model.
    pub speaker: &'a Speaker,
    pub address: Address,
    pub question: &'a str,
    /// One for each answer of a round, or none at all.
    pub perspectives: &'a [String],
    /// [`AgentDesign::shares`](super::design::AgentDesign::shares).
    pub shares: Vec<Range<usize>>,
}

#[derive(Clone)]
pub(super) struct Answer {
    pub text: String,
    pub agent: usize,
    /// Which of the round's perspectives it is for.
    pub place: usize,
}

/// The answers of each round, in the order of their places. The last round is the one being played.
type Transcript<'a> = [&'a [Answer]];

impl Rounds<'_> {
    /// The whole rounds, and what ended the episode early, if anything did.
    pub async fn play(&self, rounds: usize) -> (Vec<Vec<Answer>>, Option<AskError>) {
        let mut played = Vec::new();
        for _ in 0..rounds {
            match self.round(&played).await {
                Ok(answers) => played.push(answers),
                Err(error) => return (played, Some(error)),
            }
        }
        (played, None)
    }

    async fn round(&self, earlier: &[Vec<Answer>]) -> Asked<Vec<Answer>> {
        let design = &self.plan.design;
        let address = self.address.with("round", earlier.len() + 1);
        let forgotten = design.last_rounds.map_or(0, |last| earlier.len().saturating_sub(last));
        let remembered = earlier[forgotten..].iter().map(Vec::as_slice).collect_vec();
        if !design.selects() {
            return self.draw(address, &remembered).await;
        }
        let mut drawn =
            all((1..=design.candidates).map(|draw| self.draw(address.with(DRAW, draw), &remembered))).await?;
        drawn.sort_by_key(|answer| answer.place);
        let (texts, held) = (texts_of(&drawn), texts_of(earlier.iter().flatten()));
        let kept = self.selector.keep(&address, &texts, drawn.len() / design.candidates, &held)?;
        Ok(kept.into_iter().map(|index| drawn[index].clone()).collect())
    }

    /// Every agent answers, and then revises.
    async fn draw(&self, address: Address, earlier: &Transcript<'_>) -> Asked<Vec<Answer>> {
        let mut drafts: Vec<Answer> = Vec::new();
        for wave in self.waves() {
            let transcript = [earlier, &[&drafts]].concat();
            let answer = |&agent: &usize| self.answer(agent, &address, self.messages(agent, &transcript));
            let answers = all(wave.iter().map(answer)).await?;
            drafts.extend(answers);
            drafts.sort_by_key(|answer| answer.place);
        }
        for revision in 1..=self.plan.design.revisions {
            let address = address.with(REVISION, revision);
            let revise = |agent| self.answer(agent, &address, self.messages_to_revise(agent, earlier, &drafts));
            drafts = all((0..self.shares.len()).map(revise)).await?;
        }
        Ok(drafts)
    }

    pub fn speaker_of(&self, agent: usize) -> &Speaker {
        self.plan.speakers.iter().cycle().nth(agent).unwrap_or(self.speaker)
    }

    /// Groups of agents that speak at once, each after all whom they see.
    fn waves(&self) -> Vec<Vec<usize>> {
        let mut wave_of: Vec<usize> = Vec::new();
        let mut waves = vec![Vec::new(); self.shares.len()];
        for agent in 0..self.shares.len() {
            let wave = self.heard_by(agent).map(|other| wave_of[other] + 1).max().unwrap_or(0);
            wave_of.push(wave);
            waves[wave].push(agent);
        }
        waves.retain(|wave| !wave.is_empty());
        waves
    }

    /// The agents whose answers `agent` sees within a round.
    fn heard_by(&self, agent: usize) -> impl Iterator<Item = usize> {
        (0..agent).filter(move |&other| self.plan.design.within_round.reaches(agent, other, self.shares.len()))
    }

    /// The agents whose answers of earlier rounds it sees.
    fn remembered_by(&self, agent: usize) -> impl Iterator<Item = usize> {
        let agents = self.shares.len();
        (0..agents).filter(move |&other| self.plan.design.between_rounds.reaches(agent, other, agents))
    }

    async fn answer(&self, agent: usize, address: &Address, messages: Vec<Message>) -> Asked<Vec<Answer>> {
        let Plan { speakers, temperature, .. } = self.plan;
        let mut speaker = self.speaker_of(agent).clone();
        speaker.sampling.temperature = temperature.or(speaker.sampling.temperature);
        let mut address = address.with("agent", agent + 1);
        if !speakers.is_empty() {
            address = address.with(AGENT_MODEL, speaker.name.as_str());
        }
        let call = Call { models: self.models, speaker: &speaker, address, messages };
        let texts = call.for_answers(&self.form_of(agent)).await?;
        Ok(texts
            .into_iter()
            .zip(self.shares[agent].clone())
            .map(|(text, place)| Answer { text, agent, place })
            .collect())
    }

    fn perspectives_of(&self, agent: usize) -> Vec<&str> {
        self.perspectives.get(self.shares[agent].clone()).unwrap_or_default().iter().map(String::as_str).collect()
    }

    fn form_of(&self, agent: usize) -> Form<'_> {
        let keys = if self.plan.prompts.are_keyed { self.perspectives_of(agent) } else { Vec::new() };
        Form::new(&self.plan.design, self.shares[agent].len(), &keys)
    }

    /// The agent is asked as for its draft, and is then shown all drafts.
    fn messages_to_revise(&self, agent: usize, earlier: &Transcript, drafts: &[Answer]) -> Vec<Message> {
        let mut messages = self.messages(agent, &[earlier, &[&[]]].concat());
        let (own, others): (Vec<_>, Vec<_>) = drafts.iter().partition(|draft| draft.agent == agent);
        if let Some(last) = messages.last_mut() {
            last.content =
                format!("{}\n\n{}", last.content, self.plan.prompts.revise(&texts_of(own), &texts_of(others)));
        }
        messages
    }

    fn messages(&self, agent: usize, transcript: &Transcript) -> Vec<Message> {
        let Plan { design, prompts, .. } = self.plan;
        let share = &self.shares[agent];
        let others: Vec<&str> = (self.perspectives.iter().enumerate())
            .filter(|(index, _)| design.conditioning == Conditioning::All && !share.contains(index))
            .map(|(_, perspective)| perspective.as_str())
            .collect();
        let own = self.perspectives_of(agent);
        let fill = Fill {
            question: self.question,
            count: share.len(),
            perspectives: &own,
            others: &others,
            previous_answers: &[],
        };
        let answers = |round: usize, agents: &mut dyn Iterator<Item = usize>| -> Vec<&str> {
            let agents: HashSet<usize> = agents.collect();
            texts_of(transcript[round].iter().filter(|answer| agents.contains(&answer.agent)))
        };

        let now = transcript.len() - 1;
        match design.history {
            History::Pasted => {
                let earlier = (0..now).flat_map(|round| answers(round, &mut self.remembered_by(agent)));
                let seen: Vec<&str> = earlier.chain(answers(now, &mut self.heard_by(agent))).collect();
                let fill = Fill { previous_answers: &seen, ..fill };
                prompts.system(&fill).into_iter().chain([prompts.user(&fill)]).collect()
            }
            // Each turn brings only what the agent has not yet said or been told.
            History::Conversation => {
                let mut messages: Vec<Message> = prompts.system(&fill).into_iter().collect();
                let form = self.form_of(agent);
                let mut news = Vec::new();
                for round in 0..=now {
                    news.extend(answers(round, &mut self.heard_by(agent)));
                    messages.push(prompts.user(&Fill { previous_answers: &news, ..fill }));
                    let said = answers(round, &mut [agent].into_iter());
                    messages.extend((round < now).then(|| Message::assistant(form.reply_with(&said))));
                    let is_new = |other: &usize| *other != agent && self.heard_by(agent).all(|heard| heard != *other);
                    news = answers(round, &mut self.remembered_by(agent).filter(is_new));
                }
                messages
            }
        }
    }
}

/// Every call is awaited even if one fails, since each is being paid for.
async fn all(calls: impl Iterator<Item = impl Future<Output = Asked<Vec<Answer>>>>) -> Asked<Vec<Answer>> {
    join_all(calls).await.into_iter().flatten_ok().collect()
}

fn texts_of<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> Vec<&'a str> {
    answers.into_iter().map(|answer| answer.text.as_str()).collect()
}
