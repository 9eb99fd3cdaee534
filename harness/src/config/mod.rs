//! A config, read and checked whole before any work starts.

mod file;
mod model;
mod problem;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use divlab_runtime::{Device, Precision};
use file::{ConfigFile, PromptsTable, QuestionsTable};
pub use model::{KeyVariable, Location, Model, Source};
use problem::{Checked, Problem, require, require_distinct, require_within};

use crate::error::{Error, Result, suggest};
use crate::folder::{replace, replace_with};
use crate::input::read_text;
use crate::study::{Question, Study, Templates};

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
    pub max_calls: Option<u64>,
    pub max_cost: Option<f64>,
    pub embedders: Vec<Location>,
    pub device: Device,
    pub precision: Precision,
    /// The file, with its defaults filled in.
    resolved: ConfigFile,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let source = read_text(path, MAX_MIB)?;
        let file: ConfigFile = toml::from_str(&source).map_err(|error| problem::explain(&error, path, &source))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let questions =
            file.questions.path.as_ref().map_or_else(Question::built_in, |path| Question::read(&folder.join(path)))?;
        let templates = file.prompts.path.as_ref().map(|path| Templates::read(&folder.join(path))).transpose()?;
        Self::check(file, folder, questions, templates.unwrap_or_default())
            .map_err(|problem| problem.locate(path, &source))
    }

    fn check(mut file: ConfigFile, folder: &Path, questions: Vec<Question>, templates: Templates) -> Checked<Self> {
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
        require_distinct("conditions", &file.conditions)?;
        require_within("max_cost", file.max_cost, 0.0..=1e9)?;
        require(!file.models.is_empty(), "models", "there is no model; add a [[models]] table")?;
        file.k.sort_unstable();
        file.conditions.sort_unstable();

        let mut models: Vec<Model> = Vec::new();
        for (index, table) in file.models.iter_mut().enumerate() {
            let mut check = || {
                let model = Model::check(table, folder)?;
                let name = &table.name;
                let is_new = models.iter().all(|earlier| earlier.speaker.name != *name);
                require(is_new, "name", format!("two models are named `{name}`; give each its own name"))?;
                let can_count_cost = file.max_cost.is_none() || model.policy.prices.is_some();
                let advice = "add `prices = { input = …, output = … }`, in dollars per million tokens";
                require(can_count_cost, "name", format!("`max_cost` needs the prices of `{name}`; {advice}"))?;
                Ok(model)
            };
            let model = check().map_err(|problem: Problem| problem.within(format!("models.{index}")))?;
            models.push(model);
        }

        let embedders: Vec<Location> =
            file.scoring.embedders.iter().map(|written| Location::new(written, folder)).collect();
        let labels: Vec<&str> = embedders.iter().map(|embedder| embedder.label.as_str()).collect();
        require_distinct("embedders", &labels).map_err(|problem| problem.within("scoring"))?;
        file.scoring.embedders = embedders.iter().map(|embedder| embedder.address.clone()).collect();

        let study = Study {
            seed: file.seed,
            rounds: file.rounds,
            k: file.k.clone(),
            replicates: file.replicates,
            conditions: file.conditions.clone(),
            questions: select(questions, &file.questions).map_err(|problem| problem.within("questions"))?,
            templates,
        };
        Ok(Self {
            name: file.name.clone(),
            folder: folder.to_owned(),
            study,
            models,
            max_calls: file.max_calls,
            max_cost: file.max_cost,
            embedders,
            device: file.scoring.device,
            precision: file.scoring.precision,
            resolved: file,
        })
    }

    /// Writes a config that needs no default and no other folder, with its questions and prompts beside it.
    pub fn write_resolved(&self, path: &Path) -> Result<()> {
        let mut file = self.resolved.clone();
        file.questions = QuestionsTable { path: Some("questions.jsonl".into()), ..QuestionsTable::default() };
        file.prompts = PromptsTable { path: Some("prompts".into()) };
        for (table, model) in file.models.iter_mut().zip(&self.models) {
            if let Source::Local { revision, precision, .. } = &model.source {
                table.precision = *precision;
                table.revision.clone_from(revision);
            }
        }
        write_questions_and_prompts(
            path.parent().unwrap_or(Path::new("")),
            &self.study.questions,
            &self.study.templates,
        )?;
        let heading = format!(
            "# The settings of this run, written by divlab {}. Edit a copy, not this file.",
            env!("CARGO_PKG_VERSION")
        );
        replace_with(path, format!("{heading}\n\n{}", toml::to_string(&file).map_err(Error::writing(path))?)).map(drop)
    }
}

/// Writes `questions.jsonl` and `prompts/` into `folder`.
pub fn write_questions_and_prompts(folder: &Path, questions: &[Question], templates: &Templates) -> Result<()> {
    replace(&folder.join("questions.jsonl"), |file| {
        questions.iter().try_for_each(|question| writeln!(file, "{}", serde_json::to_string(question)?))
    })?;
    templates
        .files()
        .iter()
        .try_for_each(|(name, text)| replace_with(&folder.join("prompts").join(name), format!("{text}\n")).map(drop))
}

fn select(mut questions: Vec<Question>, table: &QuestionsTable) -> Checked<Vec<Question>> {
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
    Ok(Question::first_of_each_category(questions, table.per_category.unwrap_or(usize::MAX)))
}
