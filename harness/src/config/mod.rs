//! A config, read and checked whole before any work starts.

mod condition;
mod file;
mod model;
mod problem;
mod resolved;
mod scoring;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use file::EmbedderTable;
use file::{ConfigFile, JudgeTable, ModelTable, QuestionsTable};
pub use model::{KeyVariable, Model, Source};
use problem::{Checked, Problem, refuse_keys, require, require_distinct, require_within};
pub use resolved::write_questions_and_prompts;
pub use scoring::{Embedder, EmbedderPlace, Scoring};

use crate::error::{Result, suggest};
use crate::input::{Format, Reading, encoding_named, read_text};
use crate::study::{Grid, Judge, Question, Study, Templates};

const MAX_MIB: u64 = 1;
const MAX_K: usize = 256;
const MAX_ROUNDS: usize = 1000;
const MAX_REPLICATES: usize = 1000;

#[derive(Debug, Clone)]
pub struct Config {
    pub name: String,
    /// The folder that holds the config file.
    pub folder: PathBuf,
    pub study: Study,
    pub models: Vec<Model>,
    pub judge: Option<Judge>,
    pub max_calls: Option<u64>,
    pub max_cost: Option<f64>,
    pub scoring: Scoring,
    /// The file, with its defaults filled in.
    resolved: ConfigFile,
    /// By condition.
    own_prompts: BTreeMap<String, Templates>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let source = read_text(path, MAX_MIB)?;
        let file: ConfigFile = toml::from_str(&source).map_err(|error| problem::explain(&error, path, &source))?;
        Self::check(file, path.parent().unwrap_or(Path::new(""))).map_err(|problem| problem.locate(path, &source))
    }

    /// The models that go through the study.
    pub fn studied_models(&self) -> impl Iterator<Item = &Model> {
        self.models.iter().filter(|model| model.has_episodes)
    }

    /// The chat models, and the embedders on servers.
    pub fn called_models(&self) -> impl Iterator<Item = &Model> {
        self.models.iter().chain(self.scoring.embedders.iter().filter_map(Embedder::server))
    }

    fn check(mut file: ConfigFile, folder: &Path) -> Checked<Self> {
        let is_folder_name = file.name.starts_with(char::is_alphanumeric)
            && file.name.chars().all(|c| c.is_alphanumeric() || !c.is_ascii() && !c.is_control() || "-_. ".contains(c));
        require(
            is_folder_name,
            "name",
            "`name` becomes a folder's name, so use only letters, digits, spaces, '-', '_' and '.'",
        )?;
        require_within("rounds", Some(file.rounds), 1..=MAX_ROUNDS)?;
        require_within("replicates", Some(file.replicates), 1..=MAX_REPLICATES)?;
        file.k.iter().try_for_each(|&k| require_within("k", Some(k), 1..=MAX_K))?;
        require_distinct("k", &file.k)?;
        require_within("max_cost", file.max_cost, 0.0..=1e9)?;
        file.k.sort_unstable();

        let models = models(&mut file.models, folder, file.max_cost.is_some())?;
        let judge = file.judge.as_ref().map(|table| judge(table, &models)).transpose();
        let judge = judge.map_err(|problem| problem.within("judge"))?;
        let scoring = Scoring::check(&mut file.scoring, folder).map_err(|problem| problem.within("scoring"))?;
        for (name, server) in scoring.embedders.iter().filter_map(|embedder| Some((&embedder.name, embedder.server()?)))
        {
            let is_new = models.iter().all(|model| model.speaker.name != *name);
            require(
                is_new,
                "scoring.embedders",
                format!("a model is named `{name}` too; give the embedder another `name`"),
            )?;
            let problem = format!("`max_cost` needs the `price` of `{name}`, in dollars per million tokens");
            require(file.max_cost.is_none() || server.policy.prices.is_some(), "scoring.embedders", problem)?;
        }

        let largest_k = file.k.last().copied().unwrap_or(1);
        let questions = questions(&file.questions, folder, largest_k).map_err(|problem| problem.within("questions"))?;
        let own = file.prompts.path.as_ref().map(|path| Templates::read(&folder.join(path))).transpose()?;
        let templates = own.unwrap_or_default().over(&Templates::built_in());
        let studied: Vec<&str> =
            models.iter().filter(|model| model.has_episodes).map(|model| &*model.speaker.name).collect();
        let ids: Vec<&str> = questions.iter().map(|question| &*question.id).collect();
        let (rounds, replicates) = (file.rounds, file.replicates);
        let grid = Grid { models: &studied, questions: &ids, k: &file.k, replicates, rounds };
        let context = condition::Context { folder, models: &models, templates: &templates, grid };
        let (conditions, own_prompts) = condition::check(file.conditions.as_deref(), &file.condition, &context)?;

        Ok(Self {
            name: file.name.clone(),
            folder: folder.to_owned(),
            study: Study { seed: file.seed, rounds, k: file.k.clone(), replicates, conditions, questions, templates },
            models,
            judge,
            max_calls: file.max_calls,
            max_cost: file.max_cost,
            scoring,
            resolved: file,
            own_prompts,
        })
    }
}

fn models(tables: &mut [ModelTable], folder: &Path, needs_prices: bool) -> Checked<Vec<Model>> {
    require(!tables.is_empty(), "models", "there is no model; add a [[models]] table")?;
    let mut models: Vec<Model> = Vec::new();
    for (index, table) in tables.iter_mut().enumerate() {
        let mut check = || {
            let model = Model::check(table, folder)?;
            let name = &table.name;
            let is_new = models.iter().all(|earlier| earlier.speaker.name != *name);
            require(is_new, "name", format!("two models are named `{name}`; give each its own name"))?;
            let can_count_cost = !needs_prices || model.policy.prices.is_some();
            let advice = "add `prices = { input = …, output = … }`, in dollars per million tokens";
            require(can_count_cost, "name", format!("`max_cost` needs the prices of `{name}`; {advice}"))?;
            Ok(model)
        };
        let model = check().map_err(|problem: Problem| problem.within(format!("models.{index}")))?;
        models.push(model);
    }
    let problem = "every model has `episodes = false`, so there is nothing to run";
    require(models.iter().any(|model| model.has_episodes), "models.0.episodes", problem)?;
    Ok(models)
}

fn judge(table: &JudgeTable, models: &[Model]) -> Checked<Judge> {
    let model = Model::named(models, "model", &table.model)?;
    model.require_takes(table.temperature)?;
    require(table.questions != Some(0), "questions", "`questions` is 0, but must be at least 1")?;
    let mut speaker = model.speaker.clone();
    speaker.sampling.temperature = speaker.sampling.temperature.map(|_| table.temperature.unwrap_or(0.0));
    Ok(Judge { speaker, questions: table.questions })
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
