//! The village as the runner sees it.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use divlab_llm::journal::Inputs;
use divlab_llm::{Address, AskError};
use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::config::{Condition, Rules, VillageFile};
use super::evening::Visit;
use super::life::Life;
use super::measures;
use super::resident::Resident;
use super::world::{WORLD_FILE, World};
use crate::config::Setup;
use crate::error::{Error, Result};
use crate::files::{replace_with, write_json_lines};
use crate::models::StandInRules;
use crate::run::{
    AnalysisInputs, Axis, Context, EmbedderUse, Files, Findings, Needs, PLAYED_BY_PERSON, Played, RunFolder, Scenario,
    Status,
};
use crate::scenarios::stories::script::{Console, Script};
use crate::scenarios::stories::{Cast, MEASURE_FILES, Measured, Stories, Story, UTTERANCES};

const MEMORIES: &str = "memories.jsonl";

pub struct Village {
    pub(super) rules: Rules,
    pub(super) world: World,
    pub(super) days: usize,
    pub(super) replicates: usize,
    pub(super) conditions: Vec<Condition>,
    /// Its agents are the residents, and its user is the visitor.
    pub cast: Cast,
    /// The size at which sets of replies are scored.
    pub(super) set_size: usize,
    pub(super) file: VillageFile,
}

struct PlayedLives {
    lives: Vec<Life>,
    set_size: usize,
}

impl Village {
    /// Has a person visit, under the first condition. Returns what stopped the visit early.
    pub async fn play_with(
        &self,
        console: &dyn Console,
        replicate: usize,
        context: &Context,
    ) -> Result<Option<AskError>> {
        Ok(self.live(self.conditions[0], replicate, Some(console), context).await?.stop)
    }

    /// It fails only if the embedder does, which retrieves the residents' memories.
    async fn live(
        &self,
        condition: Condition,
        replicate: usize,
        console: Option<&dyn Console>,
        context: &Context,
    ) -> Result<Life> {
        let failure = OnceCell::new();
        let relevance = |query: &str, texts: &[&str]| match context.embedders.first() {
            Some(embedder) => embedder.cosines_to(query, texts).map_err(|error| failure.set(error)).ok(),
            None => context.models.stand_in(|| vec![0.0; texts.len()]),
        };
        let agents = self.cast.context(&context.models);
        let name = if console.is_some() { format!("{condition}{PLAYED_BY_PERSON}") } else { condition.to_string() };
        let address = Address::default().with("condition", name.as_str()).with("replicate", replicate + 1);
        let living = self.world.residents.iter().take(if condition == Condition::Village { usize::MAX } else { 1 });
        let resident = |(number, profile)| {
            let agent = agents.agent(&self.cast.agents, &address, &format!("resident {number}"));
            Resident::new(self, agent, profile, &relevance)
        };
        let mut visit = Visit {
            village: self,
            condition,
            residents: (1..).zip(living).map(resident).collect(),
            visitor: agents.agent(&self.cast.user, &address, "visitor"),
            script: Script::new(console),
            days: Vec::new(),
        };
        let stop = visit.days().await.err();
        let memories = visit.residents.into_iter().map(|resident| (resident.profile.name, resident.stream.memories));
        let life = Life {
            condition,
            replicate,
            lines: visit.script.lines,
            days: visit.days,
            memories: memories.collect(),
            stop,
        };
        failure.into_inner().map_or(Ok(life), Err)
    }
}

#[async_trait(?Send)]
impl Scenario for Village {
    fn needs(&self) -> Needs<'_> {
        Needs { players: self.cast.names(), judge: None, embedders: EmbedderUse::PlayingAndScoring }
    }

    fn inputs(&self) -> Inputs {
        self.cast.inputs([("rules", json!(self.rules)), ("world", json!(self.world))])
    }

    fn files(&self) -> Files {
        Files { texts: &[UTTERANCES, MEMORIES], analysis: MEASURE_FILES, other: &[] }
    }

    fn axes(&self) -> Vec<Axis> {
        vec![Axis::numbered("replicate", 1..=self.replicates).sharded(), Axis::named("condition", &self.conditions)]
    }

    fn store(&self, setup: &Setup, inputs: &Path) -> Result<()> {
        let world = inputs.join(WORLD_FILE);
        replace_with(&world, toml::to_string(&self.world).map_err(Error::writing(&world))?)?;
        let mut file = self.file.clone();
        file.village.world = Some(WORLD_FILE.into());
        file.store(setup, self.cast.templates.store(inputs)?, inputs)
    }

    async fn play(self: Arc<Self>, context: Context) -> Result<Box<dyn Played>> {
        let is_held = |replicate: &usize| context.share.holds(&Address::default().with("replicate", replicate + 1));
        let live_conditions = |replicate| {
            join_all(self.conditions.iter().map(|&condition| self.live(condition, replicate, None, &context)))
        };
        let lives = context.each((0..self.replicates).filter(is_held), live_conditions).await;
        Ok(Box::new(PlayedLives { lives: lives.into_iter().flatten().try_collect()?, set_size: self.set_size }))
    }

    fn stand_in_rules(&self) -> StandInRules {
        Cast::stand_in_rules()
    }
}

impl PlayedLives {
    fn stories(&self) -> Stories<'_> {
        let all = self.lives.iter().map(|life| Story {
            name: life.name(),
            condition: life.condition.to_string(),
            lines: &life.lines,
            stop: life.stop.as_ref(),
        });
        Stories { noun: "visit", all: all.collect() }
    }
}

impl Played for PlayedLives {
    fn status(&self) -> Status {
        self.stories().status()
    }

    fn texts(&self) -> Vec<&str> {
        let days = measures::finished(&self.lives).flat_map(|life| &life.days);
        days.flat_map(|day| day.events.iter().chain(&day.replies)).map(String::as_str).collect()
    }

    fn write_texts(&self, folder: &RunFolder) -> Result<()> {
        self.stories().write_utterances(folder)?;
        let mut rows = Vec::new();
        for life in &self.lives {
            for (resident, memories) in &life.memories {
                rows.extend(memories.iter().enumerate().map(|(index, memory)| {
                    json!({
                        "story": life.name(), "condition": life.condition, "resident": resident, "index": index,
                        "memory": memory,
                    })
                }));
            }
        }
        write_json_lines(&folder.file(MEMORIES), rows)
    }

    fn analyse(&self, analysis: &AnalysisInputs) -> Result<Findings> {
        let measured = Measured {
            texts: self.texts(),
            observe: &|vectors| measures::observe(&self.lives, vectors, self.set_size),
            method: measures::method(self.set_size),
            tables: Vec::new(),
        };
        self.stories().analyse(measured, analysis)
    }
}
