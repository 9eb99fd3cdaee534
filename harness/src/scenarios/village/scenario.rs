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
use super::evening::Visit;
use super::life::Life;
use super::measures;
use super::resident::Resident;
use super::world::{Profile, WORLD_FILE};
use crate::config::Setup;
use crate::error::{Error, Result};
use crate::files::{create_with, write_json_lines};
use crate::models::StandInRules;
use crate::run::people::ByPeople;
use crate::run::{Analysis, AnalysisInputs, Axis, Context, EmbedderUse, Needs, Played, Scenario, Status};
use crate::scenarios::stories::person::{self, Console, Person, Playable, Sitting};
use crate::scenarios::stories::script::{Script, User};
use crate::scenarios::stories::{Cast, Measured, Stories, UTTERANCES};

const MEMORIES: &str = "memories.jsonl";

struct PlayedLives {
    lives: Vec<Life>,
    by_people: Vec<Life>,
    set_size: usize,
}

impl Village {
    /// It fails only if the embedder does, which retrieves the residents' memories.
    async fn live(&self, condition: Condition, address: &Address, user: User<'_>, context: &Context) -> Result<Life> {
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
        let stop = visit.days().await.err();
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

    async fn live_with(&self, person: &Person, console: Option<&dyn Console>, context: &Context) -> Result<Life> {
        let unknown = || Error::Input(format!("there is no condition `{}`", person.condition));
        let condition = person.condition_among(&Condition::ALL).ok_or_else(unknown)?;
        let life = self.live(condition, &person.address(), User::Person(console), context).await?;
        Ok(Life { name: person.name_for(life.name), ..life })
    }
}

#[async_trait(?Send)]
impl Playable for Village {
    fn cast(&self) -> &Cast {
        &self.cast
    }

    fn conditions(&self) -> Vec<String> {
        self.conditions.iter().map(Condition::to_string).collect()
    }

    fn embedder_use(&self) -> EmbedderUse<'_> {
        EmbedderUse::PlayingAndScoring(&self.retriever)
    }

    async fn play_with(&self, person: &Person, console: &dyn Console, context: &Context) -> Result<Sitting> {
        person::begin(&person.address(), context);
        let life = self.live_with(person, Some(console), context).await?;
        Ok(Sitting { transcript: life.story().file_name(), stop: life.stop })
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
                self.live(condition, &address, User::Model, &context).await
            };
            join_all(self.conditions.iter().map(live)).await
        };
        let held = (1..=self.replicates).filter(|&replicate| context.share.holds(&address_of(replicate)));
        let lives = context.each(held, live_conditions).await.into_iter().flatten().try_collect()?;
        let mut by_people = Vec::new();
        let replaying = context.journal_only();
        for person in context.played_by_people().iter().filter_map(Person::at) {
            by_people.push(self.live_with(&person, None, &replaying).await?);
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
