//! A config with `scenario = "trpg"` or `"village"`.

use std::path::{Path, PathBuf};

use divlab_llm::journal::Inputs;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::file::{EmbedderEntry, ModelTable, Scenario, ScoringTable};
use super::problem::{Checked, Problem, explain, refuse_keys, require, require_distinct, require_name, require_within};
use super::prompts::PromptsTable;
use super::scoring::MULTILINGUAL_EMBEDDER;
use super::setup::write_stored;
use super::{MAX_MIB, MAX_REPLICATES, Model, Setup};
use crate::error::{Error, Result};
use crate::folder::replace_with;
use crate::input::read_text;
use crate::prompts::{Set, Templates};
use crate::scenarios::village::World;
use crate::scenarios::{Language, trpg, village};
use crate::study::Speaker;

const WORLD: &str = "world.toml";
const MAX_TURNS: usize = 1000;
const MAX_RESIDENTS: usize = 50;

#[derive(Debug, Clone)]
pub struct Config {
    pub setup: Setup,
    pub plan: Plan,
    pub language: Language,
    pub templates: Templates,
    /// The size at which sets of utterances are scored.
    pub set_size: usize,
    resolved: File,
}

#[derive(Debug, Clone)]
pub enum Plan {
    Trpg(Box<trpg::Plan>),
    Village(Box<village::Plan>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    scenario: Scenario,
    name: String,
    seed: u64,
    max_calls: Option<u64>,
    max_cost: Option<f64>,
    trpg: Option<TrpgTable>,
    village: Option<VillageTable>,
    #[serde(default)]
    models: Vec<ModelTable>,
    judge: Option<JudgeTable>,
    #[serde(default)]
    prompts: PromptsTable,
    #[serde(default)]
    scoring: ScoringTable,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct TrpgTable {
    #[serde(default)]
    language: Language,
    model: Option<String>,
    user_model: Option<String>,
    games: Option<usize>,
    conditions: Option<Vec<trpg::Condition>>,
    premises: Vec<trpg::Premise>,
    character: trpg::Character,
    #[serde(default)]
    rules: trpg::Rules,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct VillageTable {
    language: Language,
    model: Option<String>,
    user_model: Option<String>,
    days: Option<usize>,
    replicates: Option<usize>,
    conditions: Option<Vec<village::Condition>>,
    world: Option<PathBuf>,
    residents: Option<usize>,
    rules: village::Rules,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct JudgeTable {
    model: String,
    temperature: Option<f64>,
}

impl Config {
    pub fn scenario(&self) -> Scenario {
        self.resolved.scenario
    }

    pub(super) fn check(mut file: File, folder: &Path) -> Checked<Self> {
        let is_trpg = file.scenario == Scenario::Trpg;
        if is_trpg {
            refuse_keys("`scenario = \"village\"`", &[("village", file.village.is_some())])?;
        } else {
            refuse_keys("`scenario = \"trpg\"`", &[("trpg", file.trpg.is_some()), ("judge", file.judge.is_some())])?;
        }
        let languages =
            [file.trpg.as_ref().map(|table| table.language), file.village.as_ref().map(|table| table.language)];
        let language = languages.into_iter().flatten().next().unwrap_or_default();
        let set_size = file.scoring.for_scenario()?;
        if language == Language::Ja {
            file.scoring.embedders.get_or_insert_with(|| vec![EmbedderEntry::Id(MULTILINGUAL_EMBEDDER.to_owned())]);
        }
        require(!file.models.is_empty(), "models", "there is no model; add a [[models]] table")?;
        let limits = (file.max_calls, file.max_cost);
        let setup = Setup::check((&file.name, file.seed), limits, &mut file.models, &mut file.scoring, folder)?;

        let (plan, prompts) = if is_trpg {
            let judge = |JudgeTable { model, temperature }: &JudgeTable| {
                Model::named(&setup.models, "model", model)?.as_judge(*temperature)
            };
            let judge = file.judge.as_ref().map(judge).transpose().map_err(|problem| problem.within("judge"))?;
            let problem =
                "a game needs `premises` and a `character` in a [trpg] table; `divlab init --scenario trpg` writes one";
            let table = file.trpg.as_mut().ok_or_else(|| Problem::new("scenario", problem))?;
            (Plan::Trpg(table.check(&setup, judge).map_err(|problem| problem.within("trpg"))?.into()), trpg::PROMPTS)
        } else {
            let is_local = setup.scoring.embedders.first().is_some_and(|embedder| embedder.server().is_none());
            require(
                is_local,
                "scoring.embedders",
                "the first embedder retrieves memories, so it cannot be a server's",
            )?;
            let plan =
                file.village.get_or_insert_default().check(&setup).map_err(|problem| problem.within("village"))?;
            (Plan::Village(plan.into()), village::PROMPTS)
        };
        let templates = file.prompts.check(prompts, &[Set::CLASSIC], folder)?;
        Ok(Self { setup, plan, language, templates, set_size, resolved: file })
    }

    /// All that shapes replies. Games, premises, days, replicates and conditions only decide which calls are made.
    pub fn inputs(&self) -> Inputs {
        let (rules, cast, speakers) = match &self.plan {
            Plan::Trpg(plan) => {
                (json!(plan.rules), ("character", json!(plan.character)), [&plan.speaker, &plan.player])
            }
            Plan::Village(plan) => (json!(plan.rules), ("world", json!(plan.world)), [&plan.speaker, &plan.visitor]),
        };
        let [model, user_model] = speakers.map(|speaker| json!(speaker.name));
        let settings =
            [("language", json!(self.language)), ("rules", rules), cast, ("model", model), ("user_model", user_model)];
        let ending = self.language.file("");
        let prompts = self.templates.files().filter(|(name, _)| name.ends_with(&ending) && !name.starts_with("judge"));
        let run = settings.into_iter().chain(prompts.map(|(name, text)| (name, json!(text))));
        Inputs { run: run.map(|(name, value)| (name.to_owned(), value)).collect(), ..Inputs::default() }
    }

    /// Writes a config that needs no default and no other folder.
    pub fn write_resolved(&self, path: &Path) -> Result<()> {
        let mut file = self.resolved.clone();
        self.setup.pin(&mut file.models);
        if let (Plan::Village(plan), Some(table)) = (&self.plan, &mut file.village) {
            table.world = Some(WORLD.into());
            replace_with(&path.with_file_name(WORLD), toml::to_string(&plan.world).map_err(Error::writing(path))?)?;
        }
        file.prompts = PromptsTable::stored(&self.templates);
        self.templates.write(&path.with_file_name("prompts"))?;
        write_stored(path, &file)
    }
}

/// The agents' model, which is the first unless it is named, and the simulated user's.
fn speakers(setup: &Setup, model: &mut Option<String>, user_model: &mut Option<String>) -> Checked<[Speaker; 2]> {
    let model = model.get_or_insert_with(|| setup.models[0].speaker.name.clone());
    let user_model = user_model.get_or_insert_with(|| model.clone());
    let speaker = |key, name| Model::named(&setup.models, key, name).map(|model| model.speaker.clone());
    Ok([speaker("model", model)?, speaker("user_model", user_model)?])
}

fn require_counts(counts: &[(&str, usize, usize)]) -> Checked<()> {
    counts.iter().try_for_each(|&(key, count, most)| require_within(key, Some(count), 1..=most))
}

impl TrpgTable {
    fn check(&mut self, setup: &Setup, judge: Option<Speaker>) -> Checked<trpg::Plan> {
        use trpg::Condition::{Full, NoCorrection, OneVoice};
        let games = *self.games.get_or_insert(1);
        require_counts(&[("games", games, MAX_REPLICATES)])?;
        let conditions = self.conditions.get_or_insert_with(|| vec![Full, OneVoice, NoCorrection]).clone();
        require_distinct("conditions", &conditions)?;
        require_distinct("premises", &self.premises.iter().map(trpg::Premise::label).collect::<Vec<_>>())?;
        require_name(&self.character.name).map_err(|problem| problem.within("character"))?;
        self.character.fault().map_or(Ok(()), |fault| Err(Problem::new("character.abilities", fault)))?;
        let Self { rules, character, premises, .. } = self.clone();
        let counts = [
            ("turns", rules.turns, MAX_TURNS),
            ("npc_turns", rules.npc_turns, MAX_TURNS),
            ("length", rules.length, 10_000),
        ];
        require_counts(&counts).map_err(|problem| problem.within("rules"))?;
        let [speaker, player] = speakers(setup, &mut self.model, &mut self.user_model)?;
        Ok(trpg::Plan { seed: setup.seed, rules, character, premises, games, conditions, speaker, player, judge })
    }
}

impl VillageTable {
    fn check(&mut self, setup: &Setup) -> Checked<village::Plan> {
        use village::Condition::{Static, Story, Village};
        let (days, replicates) = (*self.days.get_or_insert(3), *self.replicates.get_or_insert(1));
        require_counts(&[("days", days, 365), ("replicates", replicates, MAX_REPLICATES)])?;
        let conditions = self.conditions.get_or_insert_with(|| vec![Village, Static, Story]).clone();
        require_distinct("conditions", &conditions)?;
        check_clock_and_counts(&self.rules).map_err(|problem| problem.within("rules"))?;
        let mut world = read_world(self.world.as_ref().map(|path| setup.folder.join(path)), self.language)?;
        require_within("residents", self.residents, 1..=world.residents.len())?;
        world.residents.truncate(self.residents.unwrap_or(usize::MAX));
        let [speaker, visitor] = speakers(setup, &mut self.model, &mut self.user_model)?;
        Ok(village::Plan { rules: self.rules.clone(), world, days, replicates, conditions, speaker, visitor })
    }
}

fn check_clock_and_counts(rules: &village::Rules) -> Checked<()> {
    require_counts(&[
        ("end_hour", rules.end_hour, 23),
        ("block_minutes", rules.block_minutes, 24 * 60),
        ("step_minutes", rules.step_minutes, 24 * 60),
        ("chat_turns", rules.chat_turns, MAX_TURNS),
        ("evening_turns", rules.evening_turns, MAX_TURNS),
        ("memories", rules.memories, 1000),
        ("insights", rules.insights, 20),
    ])?;
    require_within("start_hour", Some(rules.start_hour), 0..=rules.end_hour - 1)?;
    require_within("reflect_at", Some(rules.reflect_at), 1..=1_000_000)?;
    let minutes = 60 * (rules.end_hour - rules.start_hour);
    require(
        minutes.is_multiple_of(rules.block_minutes),
        "block_minutes",
        format!("`block_minutes` must divide the day's {minutes} minutes"),
    )?;
    require(
        rules.block_minutes.is_multiple_of(rules.step_minutes),
        "step_minutes",
        "`step_minutes` must divide `block_minutes`",
    )
}

fn read_world(path: Option<PathBuf>, language: Language) -> Result<World> {
    let source =
        path.as_ref().map_or_else(|| Ok(World::built_in(language).to_owned()), |path| read_text(path, MAX_MIB))?;
    let path = path.unwrap_or_else(|| WORLD.into());
    let world: World = toml::from_str(&source).map_err(|error| explain(&error, &path, &source))?;
    check_world(&world).map_err(|problem| problem.locate(&path, &source))?;
    Ok(world)
}

fn check_world(World { places, residents, .. }: &World) -> Checked<()> {
    require(residents.len() <= MAX_RESIDENTS, "residents", format!("there are over {MAX_RESIDENTS} residents"))?;
    let require_names = |key: &str, names: Vec<&String>| {
        for (index, name) in names.iter().enumerate() {
            require_name(name).map_err(|problem| problem.within(format!("{key}.{index}")))?;
        }
        require_distinct(key, &names)
    };
    require_names("places", places.iter().map(|place| &place.name).collect())?;
    require_names("residents", residents.iter().map(|profile| &profile.name).collect())
}
