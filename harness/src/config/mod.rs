//! A config, read and checked whole before any work starts.

mod condition;
mod file;
mod model;
mod problem;
mod prompts;
mod resolved;
pub mod roleplay;
mod scoring;
mod setup;
pub mod werewolf;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use file::{ConfigFile, JudgeTable, QuestionsTable};
pub use file::{EmbedderTable, Scenario};
pub use model::{KeyVariable, Model, Source};
use problem::{Checked, Problem, refuse_keys, require, require_distinct, require_within};
pub use resolved::write_questions_and_prompts;
pub use scoring::{Embedder, EmbedderPlace};
pub use setup::Setup;

use crate::error::{Result, suggest};
use crate::input::{Format, Reading, encoding_named, read_text};
use crate::prompts::Templates;
use crate::study::{Grid, Judge, PROMPT_SETS, PROMPTS, Question, Study};

const MAX_MIB: u64 = 1;
const MAX_K: usize = 256;
const MAX_ROUNDS: usize = 1000;
const MAX_REPLICATES: usize = 1000;

#[derive(Debug, Clone)]
pub struct Config {
    pub setup: Setup,
    pub study: Study,
    pub judge: Option<Judge>,
    /// The file, with its defaults filled in.
    resolved: ConfigFile,
    /// By condition.
    own_prompts: BTreeMap<String, Templates>,
}

/// What a config file describes.
pub enum Experiment {
    Study(Box<Config>),
    Werewolf(Box<werewolf::Config>),
    Roleplay(Box<roleplay::Config>),
}

impl Experiment {
    pub fn scenario(&self) -> Scenario {
        match self {
            Self::Study(_) => Scenario::Study,
            Self::Werewolf(_) => Scenario::Werewolf,
            Self::Roleplay(config) => config.scenario(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &read_text(path, MAX_MIB)?)
    }

    /// `path` names the config in messages, and is where relative paths start from.
    pub fn parse(path: &Path, source: &str) -> Result<Self> {
        #[derive(serde::Deserialize)]
        struct Head {
            #[serde(default)]
            scenario: Scenario,
        }
        let (explain, folder) =
            (|error| problem::explain(&error, path, source), path.parent().unwrap_or(Path::new("")));
        match toml::from_str::<Head>(source).map_err(explain)?.scenario {
            Scenario::Study => {
                Config::check(toml::from_str(source).map_err(explain)?, folder).map(|config| Self::Study(config.into()))
            }
            Scenario::Werewolf => werewolf::Config::check(toml::from_str(source).map_err(explain)?, folder)
                .map(|config| Self::Werewolf(config.into())),
            Scenario::Trpg | Scenario::Village => {
                roleplay::Config::check(toml::from_str(source).map_err(explain)?, folder)
                    .map(|config| Self::Roleplay(config.into()))
            }
        }
        .map_err(|problem| problem.locate(path, source))
    }
}

impl Config {
    /// The models that go through the study.
    pub fn studied_models(&self) -> impl Iterator<Item = &Model> {
        self.setup.models.iter().filter(|model| model.has_episodes)
    }

    fn check(mut file: ConfigFile, folder: &Path) -> Checked<Self> {
        require_within("rounds", Some(file.rounds), 1..=MAX_ROUNDS)?;
        require_within("replicates", Some(file.replicates), 1..=MAX_REPLICATES)?;
        file.k.iter().try_for_each(|&k| require_within("k", Some(k), 1..=MAX_K))?;
        require_distinct("k", &file.k)?;
        file.k.sort_unstable();

        require(!file.models.is_empty(), "models", "there is no model; add a [[models]] table")?;
        let limits = (file.max_calls, file.max_cost);
        let setup = Setup::check((&file.name, file.seed), limits, &mut file.models, &mut file.scoring, folder)?;
        let models = &setup.models;
        let problem = "every model has `episodes = false`, so there is nothing to run";
        require(models.iter().any(|model| model.has_episodes), "models.0.episodes", problem)?;
        let judge = file.judge.as_ref().map(|table| judge(table, models)).transpose();
        let judge = judge.map_err(|problem| problem.within("judge"))?;
        let largest_k = file.k.last().copied().unwrap_or(1);
        let questions = questions(&file.questions, folder, largest_k).map_err(|problem| problem.within("questions"))?;
        let templates = file.prompts.check(&PROMPTS, &PROMPT_SETS, folder)?;
        let studied: Vec<&str> =
            models.iter().filter(|model| model.has_episodes).map(|model| &*model.speaker.name).collect();
        let ids: Vec<&str> = questions.iter().map(|question| &*question.id).collect();
        let (rounds, replicates) = (file.rounds, file.replicates);
        let grid = Grid { models: &studied, questions: &ids, k: &file.k, replicates, rounds };
        let context = condition::Context { folder, models, templates: &templates, grid };
        let (conditions, own_prompts) = condition::check(file.conditions.as_deref(), &file.condition, &context)?;

        let study = Study { seed: file.seed, rounds, k: file.k.clone(), replicates, conditions, questions, templates };
        Ok(Self { setup, study, judge, resolved: file, own_prompts })
    }
}

fn judge(table: &JudgeTable, models: &[Model]) -> Checked<Judge> {
    require(table.questions != Some(0), "questions", "`questions` is 0, but must be at least 1")?;
    Ok(Judge {
        speaker: Model::named(models, "model", &table.model)?.as_judge(table.temperature)?,
        questions: table.questions,
    })
}

fn questions(table: &QuestionsTable, folder: &Path, largest_k: usize) -> Checked<Vec<Question>> {
    let QuestionsTable { path, columns, format, encoding, sheet, .. } = table;
    let mut questions = if let Some(path) = path {
        let reading = reading(*format, encoding.as_deref(), sheet.clone())?;
        Question::read(&folder.join(path), &reading, &columns.clone().unwrap_or_default())?
    } else {
        let keys = [
            ("columns", columns.is_some()),
            ("format", format.is_some()),
            ("encoding", encoding.is_some()),
            ("sheet", sheet.is_some()),
        ];
        refuse_keys("a file that `path` names", &keys)?;
        Question::built_in()?
    };
    if let Some(categories) = &table.categories {
        require_distinct("categories", categories)?;
        let known: BTreeSet<&str> = questions.iter().map(|question| question.category.as_str()).collect();
        if let Some(unknown) = categories.iter().find(|category| !known.contains(category.as_str())) {
            return Err(Problem::new(
                "categories",
                format!("no question has the category `{unknown}`; {}", suggest(unknown, known)),
            ));
        }
        questions.retain(|question| categories.contains(&question.category));
    }
    require(table.per_category != Some(0), "per_category", "`per_category` is 0, but must be at least 1")?;
    let questions = Question::first_of_each_category(questions, table.per_category.unwrap_or(usize::MAX));
    match questions.iter().find(|question| (1..largest_k).contains(&question.perspectives.len())) {
        Some(Question { id, perspectives, .. }) => Err(Problem::new(
            "path",
            format!("k = {largest_k} needs as many perspectives, but the question `{id}` has {}", perspectives.len()),
        )),
        None => Ok(questions),
    }
}

fn reading(format: Option<Format>, encoding: Option<&str>, sheet: Option<String>) -> Checked<Reading> {
    let encoding = encoding.map(encoding_named).transpose().map_err(|problem| Problem::new("encoding", problem))?;
    Ok(Reading { format, encoding, sheet, in_config: true })
}
