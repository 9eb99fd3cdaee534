//! Vectors from a server. They are paid for, so they are kept with the journal, and each is bought once.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::{Arc, RwLock};
use std::time::SystemTime;

use divlab_llm::http::EmbeddingBackend;
use divlab_llm::{Address, AskError, Client, Halt, Message, Request, Run, Schema};
use futures::{StreamExt, stream};
use ndarray::Array2;
use serde_json::Value;

use super::store::VectorStore;
use super::{Stores, write};
use crate::config::{EmbedderConfig, Model, Source};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::models::{keys, why_stopped};
use crate::text::count;

/// Stands for the condition in the address of a request for vectors.
pub const EMBEDDINGS: &str = "embeddings";

/// These are within what the common servers take in one request.
const BATCH_TEXTS: usize = 32;
const BATCH_BYTES: usize = 200_000;

pub(super) struct Server {
    model: Model,
    client: Client,
}

impl Server {
    /// Each vector goes into `store` as it arrives.
    pub fn connect(
        config: &EmbedderConfig,
        config_folder: &Path,
        store: &Arc<RwLock<VectorStore>>,
        run: &Arc<Run>,
    ) -> Result<Self> {
        let unusable = |problem: &dyn std::fmt::Display| Error::Input(format!("embedder `{}`: {problem}", config.name));
        let Some(model @ Model { source: Source::Server { endpoint, key, .. }, .. }) = config.server() else {
            return Err(unusable(&"it must be on this machine or on a server"));
        };
        let keep = {
            let (store, run) = (store.clone(), run.clone());
            move |texts: &[&str], vectors: &[Vec<f32>]| {
                let vectors = unit_vectors(vectors)?;
                let mut store = write(&store);
                let stored = store.insert(texts, &vectors, &[]).and_then(|()| store.sync());
                stored.map_err(|error| error.to_string()).inspect_err(|reason| run.halt(Halt::Journal(reason.clone())))
            }
        };
        let key = keys::find(key.as_ref(), &config.name, config_folder)?;
        let prefix = config.prefix.clone().unwrap_or_default();
        let backend = EmbeddingBackend::new(*endpoint.clone(), key, prefix, Box::new(keep));
        let backend = Box::new(backend.map_err(|failure| unusable(&failure))?);
        Ok(Self { model: model.clone(), client: Client::new(run.clone(), backend, model.policy.clone()) })
    }

    /// Returns why some of the vectors were not bought, if any were not.
    pub async fn buy(&self, missing: &[&str], events: &Events) -> Option<String> {
        let speaker = &self.model.speaker;
        let name = speaker.name.as_str();
        // The store, and not the journal, knows what has been bought, so no address may be met twice.
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().to_string();
        let address =
            Address::default().with("model", name).with("condition", EMBEDDINGS).with("run", started.as_str());
        let ask = async |(index, texts): (usize, &[&str])| {
            let request = Request {
                model: speaker.model.clone(),
                messages: texts.iter().map(|text| Message::user(*text)).collect(),
                schema: Schema { name: EMBEDDINGS.to_owned(), json: Value::Null },
                sampling: speaker.sampling.clone(),
                max_tokens: 0,
            };
            let check = |receipt: &Value| receipt["error"].as_str().map_or(Ok(()), |reason| Err(reason.to_owned()));
            self.client.ask(&address.with("batch", index), &request, check).await.map(|_| texts.len())
        };

        let failure = OnceCell::new();
        let mut left = missing.len();
        let mut progress = events.progress(name, left, "texts");
        let batches = batches(missing).enumerate().take_while(|_| failure.get().is_none());
        let mut results = stream::iter(batches).map(ask).buffer_unordered(self.model.policy.concurrency);
        while let Some(result) = results.next().await {
            match result {
                Ok(bought) => {
                    left -= bought;
                    progress.advance(bought);
                }
                Err(AskError::Failed(reason)) => drop(failure.set(reason)),
                Err(AskError::Unanswered) => {}
            }
        }
        let reason = failure.get().map(ToString::to_string).or_else(|| why_stopped(name, &self.client));
        let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        (left > 0).then(|| format!("`{name}` has yet to embed {}{reason}, so nothing was scored", count(left, "text")))
    }
}

/// The bytes in each request that it would take to buy the vectors of `texts`. A local embedder takes none.
pub fn batches_to_buy(config: &EmbedderConfig, stores: &Stores, texts: &[&str]) -> Vec<usize> {
    let Some(fingerprint) = config.paid_fingerprint() else { return Vec::new() };
    let missing = VectorStore::open(&stores.paid, &fingerprint).missing(texts);
    batches(&missing).map(|batch| batch.iter().map(|text| text.len()).sum()).collect()
}

fn batches<'a, 't>(mut texts: &'a [&'t str]) -> impl Iterator<Item = &'a [&'t str]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = texts.iter().take(BATCH_TEXTS).take_while(|text| {
            bytes += text.len();
            bytes <= BATCH_BYTES
        });
        texts.split_off(..fitting.count().max(1))
    })
}

fn unit_vectors(vectors: &[Vec<f32>]) -> Result<Array2<f32>, String> {
    let mut unit = Array2::zeros((vectors.len(), vectors.first().map_or(0, Vec::len)));
    for (mut row, vector) in unit.outer_iter_mut().zip(vectors) {
        let length = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        if !length.is_normal() || vector.len() != row.len() || vector.len() > u16::MAX.into() {
            return Err(
                "the server sent a vector that is all zeros, holds no number, or is of another length".to_owned()
            );
        }
        row.iter_mut().zip(vector).for_each(|(cell, &value)| *cell = (f64::from(value) / length) as f32);
    }
    Ok(unit)
}
