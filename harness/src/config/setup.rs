//! What the configs of the study and of every scenario have in common.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::edition::Edition;
use super::file::{JudgeTable, ModelTable, ScoringTable};
use super::model::{LocalModel, Model, Source, Speaker};
use super::problem::{Checked, ConfigText, Problem, refuse_keys, require, require_within};
use super::scoring::{EmbedderConfig, Scoring};
use super::{DEFAULT_SCENARIO, STORED_HEADING};
use crate::error::{Error, Result};
use crate::files::create_with;

#[derive(Debug, Clone)]
pub struct Setup {
    pub scenario: String,
    pub name: String,
    pub seed: u64,
    /// The folder that holds the config file.
    pub folder: PathBuf,
    /// The config's `[[models]]`, and after them the programs that answer for conditions.
    pub models: Vec<Model>,
    pub max_calls: Option<u64>,
    pub max_cost: Option<f64>,
    pub scoring: Scoring,
}

/// The shared keys of a [`config_file`](super::config_file), before they are checked.
pub struct SharedKeys<'a> {
    pub scenario: &'a Option<String>,
    pub name: &'a str,
    pub seed: &'a u64,
    pub max_calls: &'a Option<u64>,
    pub max_cost: &'a Option<f64>,
    pub models: &'a mut [ModelTable],
    pub scoring: &'a mut ScoringTable,
}

impl Setup {
    /// The chat models, and the embedders on servers.
    pub fn called_models(&self) -> impl Iterator<Item = &Model> {
        self.models.iter().chain(self.scoring.embedders.iter().filter_map(EmbedderConfig::server))
    }

    /// Checks a `[judge]` table. `sample_key` is the key by which this scenario limits what is judged, if it has one.
    pub fn judge(&self, table: Option<&JudgeTable>, sample_key: Option<&str>) -> Checked<Option<Speaker>> {
        let check = |table: &JudgeTable| {
            for (key, size, owner) in [("questions", table.questions, "the study"), ("games", table.games, "werewolf")]
            {
                refuse_keys(owner, &[(key, size.is_some() && sample_key != Some(key))])?;
                require(size != Some(0), key, format!("`{key}` is 0, but must be at least 1"))?;
            }
            refuse_keys("the study", &[("prompt", table.prompt.is_some() && self.scenario != DEFAULT_SCENARIO)])?;
            Model::named(&self.models, "model", &table.model)?.as_judge(table.temperature)
        };
        table.map(check).transpose().map_err(|problem| problem.within("judge"))
    }

    pub fn require_model(&self) -> Checked<()> {
        require(!self.models.is_empty(), "models", "there is no model; add a [[models]] table")
    }

    /// Writes into `tables` the revision and the precision that each embedded model has been pinned to.
    pub fn pin(&self, tables: &mut [ModelTable]) {
        for (table, model) in tables.iter_mut().zip(&self.models) {
            if let Source::Local(LocalModel { revision, precision, .. }) = &model.source {
                table.precision = *precision;
                table.revision.clone_from(revision);
            }
        }
    }
}

impl SharedKeys<'_> {
    pub fn check(self, text: &ConfigText) -> Checked<Setup> {
        let folder = text.folder();
        let Self { scenario, name, seed: &seed, max_calls: &max_calls, max_cost: &max_cost, models: tables, scoring } =
            self;
        let is_folder_name = name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || !c.is_ascii() && !c.is_control() || "-_. ".contains(c));
        require(
            is_folder_name,
            "name",
            "`name` becomes a folder's name, so use only letters, digits, spaces, '-', '_' and '.'",
        )?;
        require_within("max_cost", max_cost, 0.0..=1e9)?;
        let models = models(tables, folder, max_cost.is_some())?;
        let edition = scoring.edition.unwrap_or_else(|| Edition::unnamed(text, name));
        scoring.edition = Some(edition).filter(|&edition| edition != Edition::First);
        let scoring = Scoring::check(scoring, edition, folder).map_err(|problem| problem.within("scoring"))?;
        for (name, server) in scoring.embedders.iter().filter_map(|embedder| Some((&embedder.name, embedder.server()?)))
        {
            let is_new = models.iter().all(|model| model.speaker.name != *name);
            require(
                is_new,
                "scoring.embedders",
                format!("a model is named `{name}` too; give the embedder another `name`"),
            )?;
            let problem = format!("`max_cost` needs the `price` of `{name}`, in dollars per million tokens");
            require(max_cost.is_none() || server.policy.prices.is_some(), "scoring.embedders", problem)?;
        }

        let scenario = scenario.clone().unwrap_or_else(|| DEFAULT_SCENARIO.to_owned());
        Ok(Setup {
            scenario,
            name: name.to_owned(),
            seed,
            folder: folder.to_owned(),
            models,
            max_calls,
            max_cost,
            scoring,
        })
    }
}

/// Writes the copy of a config that a run folder keeps.
pub fn write_stored(inputs: &Path, file: &impl Serialize) -> Result<()> {
    let path = &inputs.join("config.toml");
    let heading = format!("{STORED_HEADING} {}. Edit a copy, not this file.", env!("CARGO_PKG_VERSION"));
    create_with(path, format!("{heading}\n\n{}", toml::to_string(file).map_err(Error::writing(path))?)).map(drop)
}

fn models(tables: &mut [ModelTable], folder: &Path, needs_prices: bool) -> Checked<Vec<Model>> {
    let mut models: Vec<Model> = Vec::new();
    for (index, table) in tables.iter_mut().enumerate() {
        let mut check = || {
            let model = Model::check(table, folder)?;
            let name = &table.name;
            let is_new = models.iter().all(|earlier| earlier.speaker.name != *name);
            require(is_new, "name", format!("two models are named `{name}`; give each its own name"))?;
            if needs_prices {
                model.require_priced()?;
            }
            Ok(model)
        };
        let model = check().map_err(|problem: Problem| problem.within(format!("models.{index}")))?;
        models.push(model);
    }
    Ok(models)
}
