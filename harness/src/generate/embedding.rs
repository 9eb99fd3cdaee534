//! Vectors from a server. They are paid for, so they are kept with the journal, and each is bought once.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use divlab_llm::http::EmbeddingBackend;
use divlab_llm::{Address, AskError, Client, Halt, Message, Request, Run, Schema};
use futures::{StreamExt, stream};
use ndarray::Array2;
use serde_json::Value;

use super::clients::trouble;
use super::{block_on, keys};
use crate::config::{Embedder, Model, Source};
use crate::error::{Error, Result};
use crate::terminal::{Progress, count};
use crate::vector_store::VectorStore;

/// Stands for the condition in the address of a request for vectors.
pub const EMBEDDINGS: &str = "embeddings";

/// Within what the common servers take in one request.
const BATCH_TEXTS: usize = 32;
const BATCH_BYTES: usize = 200_000;

pub struct EmbeddingClient {
    model: Model,
    client: Client,
    store: Arc<Mutex<VectorStore>>,
}

impl EmbeddingClient {
    /// `None` for an embedder that is not on a server. Checks the key, and makes no call.
    pub fn connect(embedder: &Embedder, config_folder: &Path, stores: &Path, run: &Arc<Run>) -> Result<Option<Self>> {
        let (Some(model), Some(fingerprint)) = (embedder.server(), embedder.paid_fingerprint()) else {
            return Ok(None);
        };
        let Source::Server { endpoint, key, .. } = &model.source else { return Ok(None) };
        let store = Arc::new(Mutex::new(VectorStore::open(stores, &fingerprint)));
        let keep = {
            let (store, run) = (store.clone(), run.clone());
            move |texts: &[&str], vectors: &[Vec<f32>]| {
                let vectors = unit_vectors(vectors)?;
                let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
                let stored = store.insert(texts, &vectors, &[]).and_then(|()| store.sync());
                stored.map_err(|error| error.to_string()).inspect_err(|reason| run.halt(Halt::Journal(reason.clone())))
            }
        };
        let key = keys::find(key.as_ref(), &embedder.name, config_folder)?;
        let backend =
            EmbeddingBackend::new(*endpoint.clone(), key, embedder.prefix.clone().unwrap_or_default(), Box::new(keep))
                .map_err(|failure| Error::Input(format!("embedder `{}`: {failure}", embedder.name)))?;
        Ok(Some(Self {
            model: model.clone(),
            client: Client::new(run.clone(), Box::new(backend), model.policy.clone()),
            store,
        }))
    }

    /// Buys the vectors that are not stored yet. Returns why some are still missing, if any are.
    pub fn fetch<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<Option<String>> {
        let name = &self.model.speaker.name;
        let missing = self.store.lock().unwrap_or_else(PoisonError::into_inner).missing(texts);
        let progress = Progress::new(name, missing.len() as u64, "texts");
        // The store, and not the journal, knows what has been bought, so no address may be met twice.
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().to_string();
        let address =
            Address::default().with("model", name.as_str()).with("condition", EMBEDDINGS).with("run", started.as_str());
        let (failure, mut bought) = (std::cell::OnceCell::new(), 0);
        let ask = async |(index, texts): (usize, &[&str])| {
            let request = Request {
                model: self.model.speaker.model.clone(),
                messages: texts.iter().map(|text| Message::user(*text)).collect(),
                schema: Schema { name: EMBEDDINGS.to_owned(), json: Value::Null },
                sampling: self.model.speaker.sampling.clone(),
                max_tokens: 0,
            };
            let check = |receipt: &Value| receipt["error"].as_str().map_or(Ok(()), |reason| Err(reason.to_owned()));
            self.client.ask(&address.with("batch", index), &request, check).await.map(|_| texts.len())
        };
        block_on(async {
            let batches = batches(&missing).enumerate().take_while(|_| failure.get().is_none());
            let mut results = stream::iter(batches).map(ask).buffer_unordered(self.model.policy.concurrency);
            while let Some(result) = results.next().await {
                match result {
                    Ok(texts) => {
                        bought += texts;
                        progress.advance(texts as u64);
                    }
                    Err(AskError::Failed(reason)) => drop(failure.set(reason)),
                    Err(AskError::Unanswered) => {}
                }
            }
            Ok(())
        })?;
        let reason = failure.get().map(ToString::to_string).or_else(|| trouble(name, &self.client));
        Ok((bought < missing.len()).then(|| {
            let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            format!(
                "`{name}` has yet to embed {}{reason}, so nothing was scored",
                count(missing.len() - bought, "text")
            )
        }))
    }
}

pub fn batches<'a, 't>(mut texts: &'a [&'t str]) -> impl Iterator<Item = &'a [&'t str]> {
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
