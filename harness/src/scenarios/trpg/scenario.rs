//! The game master as the runner sees it.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use divlab_llm::journal::Inputs;
use divlab_llm::{Address, AskError, Message};
use futures::future::join_all;
use itertools::iproduct;
use serde_json::json;

use super::character::Character;
use super::config::{Condition, Premise, Rules, TrpgFile};
use super::game::{Game, Record};
use super::measures;
use super::play::GameInProgress;
use super::setup::Preparation;
use crate::config::{Setup, Speaker};
use crate::error::Result;
use crate::models::{JUDGE, StandInRules};
use crate::run::{
    AnalysisInputs, Axis, Context, EmbedderUse, Files, Findings, Needs, PLAYED_BY_PERSON, Played, RunFolder, Scenario,
    Status, Unjudged,
};
use crate::scenarios::stories::agent::{AgentContext, Asked, Form};
use crate::scenarios::stories::script::{Console, Script};
use crate::scenarios::stories::{Cast, MEASURE_FILES, Measured, Stories, Story, UTTERANCES};

const GAMES: &str = "games.csv";

/// Stands for the condition in the address of the calls that prepare a story, which all conditions share.
const SETUP: &str = "setup";

pub struct Trpg {
    pub(super) seed: u64,
    pub(super) rules: Rules,
    pub(super) character: Character,
    pub(super) premises: Vec<Premise>,
    /// For each premise and condition.
    pub(super) games: usize,
    pub(super) conditions: Vec<Condition>,
    /// Its agents are the writer, the game master and the NPCs, and its user is the player.
    pub cast: Cast,
    pub(super) judge: Option<Speaker>,
    /// The size at which sets of lines are scored.
    pub(super) set_size: usize,
    pub(super) file: TrpgFile,
}

struct PlayedGames {
    trpg: Arc<Trpg>,
    games: Vec<Game>,
}

#[derive(serde::Deserialize)]
struct Verdict {
    is_success: bool,
}

impl Trpg {
    /// Has a person play, on the first premise and under the first condition. Returns what stopped the game early.
    pub async fn play_with(&self, console: &dyn Console, replicate: usize, context: &Context) -> Option<AskError> {
        let agents = self.cast.context(&context.models);
        let story = Preparation::write(self, agents, &self.address(0, replicate), &self.premises[0]).await;
        self.play_game(agents, (0, replicate), &story, self.conditions[0], Some(console)).await.stop
    }

    async fn play_game(
        &self,
        agents: AgentContext<'_>,
        (premise, replicate): (usize, usize),
        story: &Asked<Preparation>,
        condition: Condition,
        console: Option<&dyn Console>,
    ) -> Game {
        let game = Game {
            condition,
            premise,
            replicate,
            plot: String::new(),
            lines: Vec::new(),
            record: Record::default(),
            told: String::new(),
            is_success: None,
            stop: story.as_ref().err().cloned(),
        };
        let Ok(story) = story else { return game };
        let name = if console.is_some() { format!("{condition}{PLAYED_BY_PERSON}") } else { condition.to_string() };
        let address = self.address(premise, replicate).with("condition", name.as_str());
        let mut playing = GameInProgress::new(self, agents, &address, story, condition, Script::new(console));
        let stop = playing.play().await.err();
        let GameInProgress { script, record, .. } = playing;
        Game { plot: story.plot.clone(), told: script.told(), lines: script.lines, record, stop, ..game }
    }

    /// It goes by the premise's words, so that adding or moving premises changes no game.
    fn address(&self, premise: usize, replicate: usize) -> Address {
        Address::default()
            .with("premise", self.premises[premise].label().as_str())
            .with("replicate", replicate + 1)
            .with("condition", SETUP)
    }
}

#[async_trait(?Send)]
impl Scenario for Trpg {
    fn needs(&self) -> Needs<'_> {
        let judge = self.judge.as_ref().map(|judge| judge.name.as_str());
        Needs { players: self.cast.names(), judge, embedders: EmbedderUse::Scoring }
    }

    fn inputs(&self) -> Inputs {
        self.cast.inputs([("rules", json!(self.rules)), ("character", json!(self.character))])
    }

    fn files(&self) -> Files {
        Files { texts: &[UTTERANCES, GAMES], analysis: MEASURE_FILES, other: &[] }
    }

    fn axes(&self) -> Vec<Axis> {
        let conditions = self.conditions.iter().map(Condition::to_string).chain([SETUP, JUDGE].map(str::to_owned));
        vec![
            Axis::named("premise", self.premises.iter().map(Premise::label)).sharded(),
            Axis::numbered("replicate", 1..=self.games).sharded(),
            Axis::named("condition", conditions),
        ]
    }

    fn store(&self, setup: &Setup, inputs: &Path) -> Result<()> {
        self.file.clone().store(setup, self.cast.templates.store(inputs)?, inputs)
    }

    async fn play(self: Arc<Self>, context: Context) -> Result<Box<dyn Played>> {
        let agents = self.cast.context(&context.models);
        let is_held = |&(premise, replicate): &(usize, usize)| {
            let address = self.address(premise, replicate);
            context.share.holds(&address.without("condition"))
        };
        let play_conditions = async |(premise, replicate)| {
            let story =
                Preparation::write(&self, agents, &self.address(premise, replicate), &self.premises[premise]).await;
            let play = |&condition| self.play_game(agents, (premise, replicate), &story, condition, None);
            join_all(self.conditions.iter().map(play)).await
        };
        let stories = iproduct!(0..self.premises.len(), 0..self.games).filter(is_held);
        let games = context.each(stories, play_conditions).await.into_iter().flatten().collect();
        Ok(Box::new(PlayedGames { trpg: self, games }))
    }

    fn stand_in_rules(&self) -> StandInRules {
        Cast::stand_in_rules()
    }
}

impl PlayedGames {
    fn stories(&self) -> Stories<'_> {
        let all = self.games.iter().map(|game| Story {
            name: game.name(),
            condition: game.condition.to_string(),
            lines: &game.lines,
            stop: game.stop.as_ref(),
        });
        Stories { noun: "game", all: all.collect() }
    }
}

#[async_trait(?Send)]
impl Played for PlayedGames {
    fn status(&self) -> Status {
        self.stories().status()
    }

    fn texts(&self) -> Vec<&str> {
        measures::finished(&self.games).flat_map(measures::texts).collect()
    }

    fn write_texts(&self, folder: &RunFolder) -> Result<()> {
        self.stories().write_utterances(folder)?;
        measures::write(&folder.file(GAMES), &self.games)
    }

    fn analyse(&self, analysis: &AnalysisInputs) -> Result<Findings> {
        let Trpg { set_size, conditions, rules, .. } = &*self.trpg;
        let measured = Measured {
            texts: self.texts(),
            observe: &|vectors| measures::observe(&self.games, vectors, *set_size),
            method: measures::method(*set_size),
            tables: vec![measures::table(&self.games, conditions)],
        };
        let mut findings = self.stories().analyse(measured, analysis)?;
        if rules.steer {
            let steered = "With `steer`, code brings on the NPCs and the checks and makes each review a correction, so \
                those counts say nothing of the model.";
            findings.warnings.push(steered.to_owned());
        }
        Ok(findings)
    }

    async fn judge(&mut self, context: &Context) -> Unjudged {
        let trpg = &self.trpg;
        let Some(judge) = &trpg.judge else { return Unjudged::default() };
        let agents = trpg.cast.context(&context.models);
        let label = async |game: &mut Game| {
            let address = trpg.address(game.premise, game.replicate).with("condition", JUDGE);
            let agent = agents.agent(judge, &address, &game.condition.to_string());
            let prompt = agents.prompt("judge", &[("plot", &game.plot), ("game", &game.told)]);
            let form = Form::new("verdict", json!({"is_success": {"type": "boolean"}}), 1);
            let Verdict { is_success } = agent.ask(vec![Message::user(prompt)], form).await?;
            game.is_success = Some(is_success);
            Ok(())
        };
        let finished = self.games.iter_mut().filter(|game| game.stop.is_none());
        let labelled = context.each(finished, label).await;
        Unjudged { noun: "game", reasons: labelled.into_iter().filter_map(Asked::err).collect() }
    }
}
