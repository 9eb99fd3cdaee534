//! The game master as the runner sees it.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use divlab_llm::journal::Inputs;
use divlab_llm::{Address, Message};
use futures::future::join_all;
use itertools::{chain, iproduct};
use serde_json::json;

use super::config::{Condition, Premise, Rules, Trpg};
use super::game::{Game, Record};
use super::measures;
use super::own_game::OwnGame;
use super::play::GameInProgress;
use super::setup::Preparation;
use crate::analysis::findings::Finding;
use crate::config::Setup;
use crate::error::{Error, Result};
use crate::models::{JUDGE, Models, StandInRules};
use crate::run::people::ByPeople;
use crate::run::{
    Analysis, AnalysisInputs, Axis, Context, EmbedderUse, LiveRun, Needs, Played, Scenario, Status, Unjudged,
};
use crate::scenarios::stories::agent::{AgentContext, Asked, Form};
use crate::scenarios::stories::person::{self, Console, Person, Playable, Sitting};
use crate::scenarios::stories::script::{Script, User};
use crate::scenarios::stories::{Cast, Measured, Stories, UTTERANCES};

const GAMES: &str = "games.csv";

/// Stands for the condition in the address of the calls that prepare a story, which all conditions share.
const SETUP: &str = "setup";

/// About how many characters an action and its narration come to.
const TYPICAL_TURN: usize = 400;

struct PlayedGames {
    trpg: Arc<Trpg>,
    games: Vec<Game>,
    by_people: Vec<Game>,
}

#[derive(serde::Deserialize)]
struct Success {
    is_success: bool,
}

/// What the games of one name share under every condition.
struct SharedStory {
    name: String,
    address: Address,
    story: Asked<Preparation>,
}

impl Trpg {
    fn compares_correction(&self) -> bool {
        [Condition::Full, Condition::NoCorrection].iter().all(|condition| self.conditions.contains(condition))
    }

    /// `premise` counts from 0, and `game` from 1.
    async fn prepare(&self, agents: AgentContext<'_>, premise: usize, game: usize) -> SharedStory {
        let address = address_of(&self.premises[premise], game);
        let setup = address.with("condition", SETUP);
        let story = Preparation::write(self, agents, &setup, &self.premises[premise], &self.character).await;
        SharedStory { name: format!("premise {} game {game}", premise + 1), address, story }
    }

    async fn play_game(
        &self,
        agents: AgentContext<'_>,
        table: &SharedStory,
        condition: Condition,
        user: User<'_>,
        address: &Address,
    ) -> Game {
        let game = Game {
            name: table.name.clone(),
            condition,
            address: table.address.clone(),
            verdict_address: match user {
                User::Model => address.with("condition", JUDGE),
                User::Person(_) => address.with("stage", JUDGE),
            },
            plot: String::new(),
            lines: Vec::new(),
            record: Record::default(),
            told: String::new(),
            is_success: None,
            stop: table.story.as_ref().err().cloned(),
        };
        let Ok(story) = &table.story else { return game };
        let script = Script::new(user, story.character.sheet(agents.language));
        let mut playing = GameInProgress::new(self, agents, address, story, condition, script);
        let stop = playing.play().await.err();
        let GameInProgress { script, record, .. } = playing;
        Game { plot: story.plot.clone(), told: script.told(), lines: script.lines, record, stop, ..game }
    }

    /// Has the judge, if there is one, say whether a finished `game` was a success.
    async fn label(&self, game: &mut Game, models: &Models) -> Asked<()> {
        let Some(judge) = self.judge.as_ref().filter(|_| game.stop.is_none()) else { return Ok(()) };
        let agents = self.cast.context(models);
        let agent = agents.agent(judge, &game.verdict_address, &game.condition.to_string());
        let prompt = agents.prompt("judge", &[("plot", &game.plot), ("game", &game.told)]);
        let form = Form::new("verdict", json!({"is_success": {"type": "boolean"}}), 1);
        let Success { is_success } = agent.ask(vec![Message::user(prompt)], form).await?;
        game.is_success = Some(is_success);
        Ok(())
    }

    /// A person's game at `episode`, or `None` if the config no longer has its premise.
    async fn play_persons(&self, episode: &Address, console: Option<&dyn Console>, models: &Models) -> Option<Game> {
        let person = Person::at(episode)?;
        let agents = self.cast.context(models);
        let mut table = match own_game(&person, models) {
            Some(OwnGame { premise, character }) => {
                let setup = episode.with("stage", SETUP);
                let story = Preparation::write(self, agents, &setup, &premise, &character).await;
                SharedStory {
                    name: format!("own game {}", person.game),
                    address: address_of(&premise, person.game),
                    story,
                }
            }
            None => {
                let premise = self.premises.iter().position(|it| episode.text("premise") == Some(&it.label()))?;
                self.prepare(agents, premise, person.game).await
            }
        };
        table.name = person.name_for(table.name);
        let condition = person.condition_among(&Condition::ALL)?;
        Some(self.play_game(agents, &table, condition, User::Person(console), episode).await)
    }
}

/// It goes by the premise's words, so that adding or moving premises changes no game.
fn address_of(premise: &Premise, game: usize) -> Address {
    Address::default().with("premise", premise.label().as_str()).with("replicate", game)
}

fn own_game(person: &Person, models: &Models) -> Option<OwnGame> {
    serde_json::from_value(models.run.noted(&OwnGame::address(person))?).ok()
}

#[async_trait(?Send)]
impl Playable for Trpg {
    fn cast(&self) -> &Cast {
        &self.cast
    }

    fn conditions(&self) -> Vec<String> {
        self.conditions.iter().map(Condition::to_string).collect()
    }

    fn needs_with_person(&self) -> Needs<'_> {
        let players = chain([&self.cast.agents], &self.judge).map(|speaker| speaker.name.as_str()).collect();
        Needs { players, judge: None, embedders: EmbedderUse::Never }
    }

    fn create(&self, person: &Person, console: &dyn Console, context: &Context) -> Result<bool> {
        let mut people = context.played_by_people().into_iter().filter_map(|episode| Person::at(&episode));
        let has_begun = people.any(|other| other.game == person.game && other.participant == person.participant);
        if has_begun && own_game(person, &context.models).is_none() {
            let problem =
                format!("game {} has begun on a premise of the config; choose another with --game", person.game);
            return Err(Error::Input(problem));
        }
        let ask = || OwnGame::ask(console, self.cast.language).map(|own| json!(own));
        Ok(context.models.once(&OwnGame::address(person), ask).is_ok())
    }

    async fn play_with(&self, person: &Person, console: &dyn Console, live: &LiveRun) -> Result<Option<Sitting>> {
        let context = &live.context;
        let premise = own_game(person, &context.models).map_or_else(|| self.premises[0].clone(), |own| own.premise);
        let episode = person.address().with("premise", premise.label().as_str());
        person::begin(&episode, context);
        let game = self.play_persons(&episode, Some(console), &context.models).await;
        let mut game = game.ok_or_else(|| Error::Input(format!("there is no condition `{}`", person.condition)))?;
        let unjudged = self.label(&mut game, &context.models).await.err();
        Ok(Some(Sitting { transcript: game.story().file_name(), stop: game.stop.or(unjudged) }))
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

    fn texts_file(&self) -> &'static str {
        UTTERANCES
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
        let is_held =
            |&(premise, game): &(usize, usize)| context.share.holds(&address_of(&self.premises[premise], game));
        let play_conditions = async |(premise, game)| {
            let table = self.prepare(agents, premise, game).await;
            let play = async |&condition: &Condition| {
                let address = table.address.with("condition", condition.to_string().as_str());
                self.play_game(agents, &table, condition, User::Model, &address).await
            };
            join_all(self.conditions.iter().map(play)).await
        };
        let stories = iproduct!(0..self.premises.len(), 1..=self.games).filter(is_held);
        let games = context.each(stories, play_conditions).await.into_iter().flatten().collect();
        let mut by_people = Vec::new();
        for episode in context.played_by_people() {
            by_people.extend(self.play_persons(&episode, None, &context.models.journal_only()).await);
        }
        Ok(Box::new(PlayedGames { trpg: self, games, by_people }))
    }

    fn warnings(&self) -> Vec<String> {
        let Rules { turns, drift_threshold, .. } = self.rules;
        let warning = format!(
            "a game of {turns} turns is unlikely to reach the `drift_threshold` of {drift_threshold} characters, and \
             without a review `full` is the same as `no-correction`. Raise `turns`, or lower the threshold"
        );
        Vec::from_iter((self.compares_correction() && turns * TYPICAL_TURN < drift_threshold).then_some(warning))
    }

    fn stand_in_rules(&self) -> StandInRules {
        Cast::stand_in_rules()
    }
}

impl PlayedGames {
    fn stories(&self) -> Stories<'_> {
        stories_of(&self.games)
    }
}

fn stories_of(games: &[Game]) -> Stories<'_> {
    Stories { noun: "game", all: games.iter().map(Game::story).collect() }
}

#[async_trait(?Send)]
impl Played for PlayedGames {
    fn status(&self) -> Status {
        self.stories().status()
    }

    fn texts(&self) -> Vec<&str> {
        measures::finished(&self.games).flat_map(measures::texts).collect()
    }

    fn write_texts(&self, draft: &Path) -> Result<()> {
        self.stories().write_utterances(draft)?;
        measures::write(&draft.join(GAMES), &self.games)
    }

    fn analyse(&self, analysis: &AnalysisInputs) -> Result<Analysis> {
        let Trpg { set_size, conditions, premises, rules, .. } = &*self.trpg;
        let measured = Measured {
            texts: self.texts(),
            observe: &|vectors| measures::observe(&self.games, premises, vectors, *set_size),
            method: measures::method(*set_size),
            tables: vec![measures::table(&self.games, conditions), measures::successes(&self.games)],
        };
        let mut analysed = self.stories().analyse(measured, analysis)?;
        if rules.steer {
            let steered = "With `steer`, code brings on the NPCs and the checks and makes each review a correction, so \
                those counts say nothing of the model.";
            analysed.findings.push(Finding::other(steered));
        }
        if self.trpg.compares_correction() {
            analysed.findings.extend(measures::lack_of_corrections(&self.games).map(Finding::other));
        }
        Ok(analysed)
    }

    fn by_people(&self) -> Option<ByPeople> {
        let mut people = stories_of(&self.by_people).by_people()?;
        people.section.tables.push(measures::successes(&self.by_people));
        Some(people)
    }

    async fn judge(&mut self, context: &Context) -> Unjudged {
        let games = chain(&mut self.games, &mut self.by_people);
        let labelled = context.each(games, |game| self.trpg.label(game, &context.models)).await;
        Unjudged { noun: "game", reasons: labelled.into_iter().filter_map(Asked::err).collect() }
    }
}
