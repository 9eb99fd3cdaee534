//! The village as the runner sees it.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use divlab_llm::Address;
use divlab_llm::journal::Inputs;
use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::config::{Condition, Village};
use super::evening::{Visit, question_before};
use super::life::Life;
use super::measures;
use super::resident::Resident;
use super::world::{Profile, WORLD_FILE};
use crate::config::Setup;
use crate::error::{Error, Result};
use crate::files::{create_with, write_json_lines};
use crate::models::StandInRules;
use crate::run::dry_run::{self, CostEstimate};
use crate::run::people::ByPeople;
use crate::run::{
    Analysis, AnalysisInputs, Axis, Context, EmbedderUse, LiveRun, Needs, OpenRun, Played, Scenario, Status,
};
use crate::scenarios::stories::person::{self, Console, Person, Playable, Sitting};
use crate::scenarios::stories::script::{Script, User};
use crate::scenarios::stories::{Cast, Measured, Stories, UTTERANCES};
use crate::text::{count, dollars};

const MEMORIES: &str = "memories.jsonl";

struct PlayedLives {
    lives: Vec<Life>,
    by_people: Vec<Life>,
    set_size: usize,
}

/// The terms of one visit.
struct Stay<'a> {
    condition: Condition,
    user: User<'a>,
    days: usize,
    /// A sentence for a person at the console.
    cost_of_day: &'a str,
}

impl Village {
    fn stay<'a>(&self, condition: Condition, user: User<'a>) -> Stay<'a> {
        Stay { condition, user, days: self.days, cost_of_day: "" }
    }

    /// It fails only if the embedder does, which retrieves the residents' memories.
    async fn live(&self, stay: Stay<'_>, address: &Address, context: &Context) -> Result<Life> {
        let Stay { condition, user, days, cost_of_day } = stay;
        let failure = OnceCell::new();
        let relevance = |query: &str, texts: &[&str]| match context.embedders.first() {
            Some(embedder) => embedder.cosines_to(query, texts).map_err(|error| failure.set(error)).ok(),
            None => context.models.stand_in(|| vec![0.0; texts.len()]),
        };
        let agents = self.cast.context(&context.models);
        let living = self.world.residents.iter().take(if condition == Condition::Village { usize::MAX } else { 1 });
        let resident = |(number, profile)| {
            let agent = agents.agent(&self.cast.agents, address, &format!("resident {number}"));
            Resident::new(self, agent, profile, &relevance)
        };
        let Profile { name, age, .. } = &self.world.residents[0];
        let sheet = agents
            .language
            .pick(format!("You are visiting {name}, aged {age}."), format!("{name}（{age}歳）を訪ねています。"));
        let mut visit = Visit {
            village: self,
            condition,
            address: address.clone(),
            residents: (1..).zip(living).map(resident).collect(),
            visitor: agents.agent(&self.cast.user, address, "visitor"),
            script: Script::new(user, sheet),
            days: Vec::new(),
        };
        let stop = visit.days(days, cost_of_day).await.err();
        let memories = visit.residents.into_iter().map(|resident| (resident.profile.name, resident.stream.memories));
        let life = Life {
            name: format!("visit {}", address.number("replicate").unwrap_or_default()),
            condition,
            lines: visit.script.lines,
            days: visit.days,
            memories: memories.collect(),
            stop,
        };
        failure.into_inner().map_or(Ok(life), Err)
    }

    async fn live_with(&self, person: &Person, stay: Stay<'_>, context: &Context) -> Result<Life> {
        let life = self.live(stay, &person.address(), context).await?;
        Ok(Life { name: person.name_for(life.name), ..life })
    }

    /// A sentence on what a day of `person`'s visit takes.
    async fn cost_of_day(&self, person: &Person, open: &OpenRun) -> Result<String> {
        // The figure for their own condition would tell a participant which that is.
        let conditions = if person.participant.is_some() { &self.conditions } else { &vec![condition_of(person)?] };
        let mut estimates = Vec::new();
        for &condition in conditions {
            // No game has the number 0, so the journal holds none of this day.
            let address = Person { game: 0, ..person.clone() }.address();
            let stay = Stay { days: 1, ..self.stay(condition, User::Person(None)) };
            let rehearse = async |context: Context| self.live(stay, &address, &context).await.map(drop);
            let CostEstimate { calls, cost, .. } = dry_run::estimate_of(open, rehearse).await?;
            estimates.push((calls, cost));
        }
        let (calls, cost) = estimates.into_iter().max_by_key(|(calls, _)| *calls).unwrap_or_default();
        let cost =
            cost.filter(|&cost| cost > 0.0).map(|cost| format!(" ({})", dollars(Some(cost)))).unwrap_or_default();
        Ok(self.cast.language.pick(
            format!("A day takes up to about {}{cost}.", count(calls, "call")),
            format!("1日に最大で約{calls}回{cost}、モデルを呼び出します。"),
        ))
    }
}

fn condition_of(person: &Person) -> Result<Condition> {
    let unknown = || Error::Input(format!("there is no condition `{}`", person.condition));
    person.condition_among(&Condition::ALL).ok_or_else(unknown)
}

#[async_trait(?Send)]
impl Playable for Village {
    fn cast(&self) -> &Cast {
        &self.cast
    }

    fn conditions(&self) -> Vec<String> {
        self.conditions.iter().map(Condition::to_string).collect()
    }

    fn needs_with_person(&self) -> Needs<'_> {
        Needs { players: vec![&self.cast.agents.name], ..self.needs() }
    }

    async fn play_with(&self, person: &Person, console: &dyn Console, live: &LiveRun) -> Result<Option<Sitting>> {
        let LiveRun { open, context, .. } = live;
        let cost_of_day = &self.cost_of_day(person, open).await?;
        let has_begun = context.played_by_people().contains(&person.address());
        if !has_begun && console.confirm(&question_before(1, cost_of_day, self.cast.language)).is_none() {
            return Ok(None);
        }
        person::begin(&person.address(), context);
        let stay = Stay { cost_of_day, ..self.stay(condition_of(person)?, User::Person(Some(console))) };
        let life = self.live_with(person, stay, context).await?;
        Ok(Some(Sitting { transcript: life.story().file_name(), stop: life.stop }))
    }
}

#[async_trait(?Send)]
impl Scenario for Village {
    fn needs(&self) -> Needs<'_> {
        Needs { players: self.cast.names(), judge: None, embedders: EmbedderUse::PlayingAndScoring(&self.retriever) }
    }

    fn inputs(&self) -> Inputs {
        self.cast.inputs([("rules", json!(self.rules)), ("world", json!(self.world))])
    }

    fn texts_file(&self) -> &'static str {
        UTTERANCES
    }

    fn axes(&self) -> Vec<Axis> {
        vec![Axis::numbered("replicate", 1..=self.replicates).sharded(), Axis::named("condition", &self.conditions)]
    }

    fn store(&self, setup: &Setup, inputs: &Path) -> Result<()> {
        let world = inputs.join(WORLD_FILE);
        create_with(&world, toml::to_string(&self.world).map_err(Error::writing(&world))?)?;
        let mut file = self.file.clone();
        file.village.world = Some(WORLD_FILE.into());
        file.store(setup, self.cast.templates.store(inputs)?, inputs)
    }

    async fn play(self: Arc<Self>, context: Context) -> Result<Box<dyn Played>> {
        let address_of = |replicate: usize| Address::default().with("replicate", replicate);
        let live_conditions = async |replicate| {
            let live = async |&condition: &Condition| {
                let address = address_of(replicate).with("condition", condition.to_string().as_str());
                self.live(self.stay(condition, User::Model), &address, &context).await
            };
            join_all(self.conditions.iter().map(live)).await
        };
        let held = (1..=self.replicates).filter(|&replicate| context.share.holds(&address_of(replicate)));
        let lives = context.each(held, live_conditions).await.into_iter().flatten().try_collect()?;
        let mut by_people = Vec::new();
        let replaying = context.journal_only();
        for person in context.played_by_people().iter().filter_map(Person::at) {
            let stay = self.stay(condition_of(&person)?, User::Person(None));
            by_people.push(self.live_with(&person, stay, &replaying).await?);
        }
        Ok(Box::new(PlayedLives { lives, by_people, set_size: self.set_size }))
    }

    fn stand_in_rules(&self) -> StandInRules {
        Cast::stand_in_rules()
    }
}

impl PlayedLives {
    fn stories(&self) -> Stories<'_> {
        stories_of(&self.lives)
    }
}

fn stories_of(lives: &[Life]) -> Stories<'_> {
    Stories { noun: "visit", all: lives.iter().map(Life::story).collect() }
}

impl Played for PlayedLives {
    fn status(&self) -> Status {
        self.stories().status()
    }

    fn texts(&self) -> Vec<&str> {
        let days = measures::finished(&self.lives).flat_map(|life| &life.days);
        days.flat_map(|day| day.events.iter().chain(&day.replies)).map(String::as_str).collect()
    }

    fn write_texts(&self, draft: &Path) -> Result<()> {
        self.stories().write_utterances(draft)?;
        let mut rows = Vec::new();
        for life in &self.lives {
            for (resident, memories) in &life.memories {
                rows.extend(memories.iter().enumerate().map(|(index, memory)| {
                    json!({
                        "story": life.name, "condition": life.condition, "resident": resident, "index": index,
                        "memory": memory,
                    })
                }));
            }
        }
        write_json_lines(&draft.join(MEMORIES), rows)
    }

    fn analyse(&self, analysis: &AnalysisInputs) -> Result<Analysis> {
        let measured = Measured {
            texts: self.texts(),
            observe: &|vectors| measures::observe(&self.lives, vectors, self.set_size),
            method: measures::method(self.set_size),
            tables: Vec::new(),
        };
        self.stories().analyse(measured, analysis)
    }

    fn by_people(&self) -> Option<ByPeople> {
        stories_of(&self.by_people).by_people()
    }
}
