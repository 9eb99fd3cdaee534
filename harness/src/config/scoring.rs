//! The `[scoring]` table, checked.

use std::ops::RangeInclusive;
use std::path::Path;

use divlab_runtime::{Device, Precision};
use serde_json::json;

use super::edition::{Edition, LongTexts};
use super::file::{EmbedderEntry, EmbedderTable, ModelTable, ScoringTable};
use super::model::{Location, Model};
use super::problem::{Checked, Problem, refuse_keys, require, require_distinct, require_within};
use crate::error::Result;
use crate::text::is_label;

/// Cosine distances.
pub const GRANULARITIES: RangeInclusive<f64> = 0.001..=1.0;

#[derive(Debug, Clone)]
pub struct Scoring {
    /// The first is the headline.
    pub embedders: Vec<EmbedderConfig>,
    pub device: Device,
    pub precision: Precision,
    /// The gap in Vendi Score that `questions_needed` is for. `None` is each contrast's own.
    pub difference: Option<f64>,
    /// Of the first embedder's ideas. `None` lets it follow from the texts.
    pub granularity: Option<f64>,
    pub long_texts: LongTexts,
    pub edition: Edition,
}

#[derive(Debug, Clone)]
pub struct EmbedderConfig {
    pub name: String,
    pub prefix: Option<String>,
    pub place: EmbedderPlace,
    /// Keeps its vectors apart from those that another server gave under the same name.
    pub told_apart_by: Option<String>,
}

#[derive(Debug, Clone)]
pub enum EmbedderPlace {
    Local {
        /// A hub id, or a folder's full path.
        address: String,
        revision: Option<String>,
    },
    Server(Box<Model>),
}

impl Scoring {
    pub(super) fn check(table: &mut ScoringTable, edition: Edition, folder: &Path) -> Checked<Self> {
        let check = |(index, entry): (usize, &mut EmbedderEntry)| {
            match entry {
                EmbedderEntry::Id(id) => {
                    let mut table = EmbedderTable { model: id.clone(), ..EmbedderTable::default() };
                    let checked = EmbedderConfig::check(&mut table, folder);
                    *id = table.model;
                    checked
                }
                EmbedderEntry::Table(table) => EmbedderConfig::check(table, folder),
            }
            .map_err(|problem| problem.within(format!("embedders.{index}")))
        };
        let entries =
            table.embedders.get_or_insert_with(|| vec![EmbedderEntry::Id(divlab_embed::DEFAULT_MODEL.to_owned())]);
        let embedders = entries.iter_mut().enumerate().map(check).collect::<Checked<Vec<_>>>()?;
        require_distinct("embedders", &embedders.iter().map(|embedder| &embedder.name).collect::<Vec<_>>())?;
        let served: Vec<String> = embedders.iter().filter_map(EmbedderConfig::paid_fingerprint).collect();
        let differ = served.iter().enumerate().all(|(index, fingerprint)| !served[..index].contains(fingerprint));
        require(differ, "embedders", "two servers have the same `model`, so their vectors could not be told apart")?;

        require_within("rarefy", table.rarefy, 2..=1_000_000)?;
        require_within("difference", table.difference, 1e-6..=1e6)?;
        require_within("granularity", table.granularity, GRANULARITIES)?;
        Ok(Self {
            embedders,
            device: table.device,
            precision: table.precision,
            difference: table.difference,
            granularity: table.granularity,
            long_texts: table.long_texts.unwrap_or(edition.long_texts()),
            edition,
        })
    }
}

impl EmbedderConfig {
    /// One that the command line describes.
    pub fn of_flags(mut table: EmbedderTable) -> Result<Self> {
        Self::check(&mut table, Path::new("")).map_err(Problem::unplaced)
    }

    /// The model's own name, whatever its label is.
    pub fn model(&self) -> &str {
        match &self.place {
            EmbedderPlace::Local { address, .. } => address,
            EmbedderPlace::Server(model) => &model.speaker.model,
        }
    }

    pub fn server(&self) -> Option<&Model> {
        match &self.place {
            EmbedderPlace::Local { .. } => None,
            EmbedderPlace::Server(model) => Some(model),
        }
    }

    /// All that shapes a server's vectors. As for chat models, its URL and its label may change.
    pub fn paid_fingerprint(&self) -> Option<String> {
        let speaker = &self.server()?.speaker;
        let mut fingerprint =
            json!([speaker.model, self.prefix.as_deref().unwrap_or_default(), speaker.sampling.extra]);
        fingerprint.sort_all_objects();
        Some(format!("{fingerprint}{}", self.told_apart_by.as_deref().unwrap_or_default()))
    }

    fn check(table: &mut EmbedderTable, folder: &Path) -> Checked<Self> {
        require(table.name.as_deref().is_none_or(is_label), "name", "`name` must be one short line of text")?;
        let (name, prefix) = (table.name.clone(), table.prefix.clone());
        if table.provider.as_ref().map_or(table.base_url.is_none(), |provider| provider == "local") {
            refuse_keys(
                "an embedder on a server, which needs `provider` or `base_url`",
                &[
                    ("base_url", table.base_url.is_some()),
                    ("api_key_env", table.api_key_env.is_some()),
                    ("concurrency", table.concurrency.is_some()),
                    ("requests_per_minute", table.requests_per_minute.is_some()),
                    ("tokens_per_minute", table.tokens_per_minute.is_some()),
                    ("timeout", table.timeout.is_some()),
                    ("max_retries", table.max_retries.is_some()),
                    ("price", table.price.is_some()),
                    ("extra", table.extra.is_some()),
                ],
            )?;
            let Location { label, address } = Location::new(&table.model, folder);
            table.model.clone_from(&address);
            let place = EmbedderPlace::Local { address, revision: table.revision.clone() };
            return Ok(Self { name: name.unwrap_or(label), prefix, place, told_apart_by: None });
        }

        require(table.provider.as_deref() != Some("anthropic"), "provider", "`anthropic` has no embeddings")?;
        require_within("price", table.price, 0.0..=1e6)?;
        let name = name.unwrap_or_else(|| table.model.clone());
        let shared = EmbedderTable {
            name: Some(name.clone()),
            provider: table.provider.clone().or(Some("openai-compatible".to_owned())),
            prefix: None,
            price: None,
            ..table.clone()
        };
        let shared = toml::Value::try_from(shared).map_err(|error| Problem::new("model", error))?;
        let mut as_model: ModelTable = shared.try_into().map_err(|error| Problem::new("model", error))?;
        as_model.prices = table.price.map(|input| divlab_llm::Prices { input, ..Default::default() });
        // Vectors are not sampled, so asking again would buy the same reply.
        as_model.max_attempts = 1;
        let place = EmbedderPlace::Server(Box::new(Model::check(&mut as_model, folder)?));
        Ok(Self { name, prefix, place, told_apart_by: None })
    }
}

/// The default where the texts may not be English.
pub const MULTILINGUAL_EMBEDDER: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

impl ScoringTable {
    pub fn default_to_multilingual(&mut self) {
        self.embedders.get_or_insert_with(|| vec![EmbedderEntry::Id(MULTILINGUAL_EMBEDDER.to_owned())]);
    }

    /// Refuses the study's keys, and returns the size at which a scenario's sets are scored.
    pub fn set_size(&mut self) -> Checked<usize> {
        let keys = [
            ("orders", !self.orders.is_empty()),
            ("measures", !self.measures.is_empty()),
            ("difference", self.difference.is_some()),
            ("granularity", self.granularity.is_some()),
            ("headline", self.headline.is_some()),
            ("baseline", self.baseline.is_some()),
            ("selector", self.selector.is_some()),
        ];
        refuse_keys("the study", &keys).map_err(|problem| problem.within("scoring"))?;
        Ok(*self.rarefy.get_or_insert(3))
    }
}
