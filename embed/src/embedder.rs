//! A sentence-transformers model: tokenise, run, pool, normalise.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use candle_core::DType;
use divlab_runtime::{ModelFiles, OnDownload};
use ndarray::{Array2, ArrayView1};
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use crate::batch::Batch;
use crate::mpnet::{Config, MpNet};
use crate::{Device, Download, Error, LoadError};

/// Tokens in a batch: enough for efficient products, few enough to stay in the processor's cache.
const CPU_BATCH_TOKENS: usize = 512;
const GPU_BATCH_TOKENS: usize = 16_384;

/// How to load an [`Embedder`].
#[derive(Clone, Default)]
pub struct Options {
    device: Device,
    on_download: Option<OnDownload>,
}

impl Options {
    /// Where to run the model.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Reports the progress of downloads.
    pub fn on_download(self, report: impl Fn(Download<'_>) + Send + Sync + 'static) -> Self {
        Self { on_download: Some(Arc::new(report)), ..self }
    }
}

/// The result of [`Embedder::embed`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Embeddings {
    /// One unit vector per text, in the texts' order.
    pub vectors: Array2<f32>,
    /// The texts that were longer than [`Embedder::max_tokens`], and so were embedded without their end.
    pub truncated: Vec<usize>,
}

/// Turns texts into unit vectors.
pub struct Embedder {
    files: ModelFiles,
    tokenizer: Tokenizer,
    model: MpNet,
    dimensions: usize,
    max_tokens: usize,
    lower_case: bool,
    on_cpu: bool,
}

impl Embedder {
    /// Loads a hub id or a folder. A hub model is downloaded once, into the hub's usual cache.
    ///
    /// # Errors
    ///
    /// If the model cannot be found or read, or is not an MPNet with mean pooling.
    pub fn load(model: &str) -> Result<Self, LoadError> {
        Self::load_with(model, Options::default())
    }

    /// As [`load`](Self::load), with a choice of device and a report of downloads.
    ///
    /// # Errors
    ///
    /// Also if the build or the machine lacks the device.
    pub fn load_with(model: &str, options: Options) -> Result<Self, LoadError> {
        #[derive(Deserialize)]
        struct Architecture {
            model_type: String,
        }
        #[derive(Deserialize)]
        struct Input {
            max_seq_length: usize,
            #[serde(default)]
            do_lower_case: bool,
        }

        let device = options.device.open()?;
        let files = ModelFiles::open(model, None, options.on_download)?;
        let Architecture { model_type } = files.json("config.json")?;
        if model_type != "mpnet" {
            return Err(files.unsupported(format!("it is a `{model_type}` model, and the embedder runs `mpnet`")));
        }
        require_mean_pooling(&files)?;
        let config: Config = files.json("config.json")?;
        let input: Input = files.json("sentence_bert_config.json")?;
        let max_tokens = input.max_seq_length.min(config.max_tokens());
        if max_tokens < 3 {
            return Err(files.unsupported("its max_seq_length leaves no room for text"));
        }

        let mut tokenizer = files.tokenizer()?;
        let truncation = TruncationParams { max_length: max_tokens, ..Default::default() };
        tokenizer.with_truncation(Some(truncation)).map_err(|error| files.unsupported(error))?;
        let model = MpNet::load(&config, max_tokens, files.weights(DType::F32, &device)?)
            .map_err(|error| files.unsupported(error))?;
        Ok(Self {
            files,
            tokenizer,
            model,
            dimensions: config.hidden_size,
            max_tokens,
            lower_case: input.do_lower_case,
            on_cpu: device.is_cpu(),
        })
    }

    /// The length of each vector.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// How much of a text the model reads, its start and end marks included.
    pub fn max_tokens(&self) -> usize {
        self.max_tokens
    }

    /// Tells this version of the model from any other: the hub's commit, or a digest of the folder.
    ///
    /// # Errors
    ///
    /// If the folder can no longer be read.
    pub fn revision(&self) -> Result<String, LoadError> {
        self.files.revision()
    }

    /// Embeds `texts` on every core. A text's vector does not depend on the other texts, beyond round-off.
    ///
    /// # Errors
    ///
    /// [`Error::EmptyText`] for a text that is empty or all white space.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Embeddings, Error> {
        let mut truncated = Vec::new();
        let mut tokens = Vec::with_capacity(texts.len());
        for (index, text) in texts.iter().map(|text| text.as_ref().trim()).enumerate() {
            if text.is_empty() {
                return Err(Error::EmptyText { index });
            }
            let text = if self.lower_case { &text.to_lowercase() } else { text };
            let encoding = self.tokenizer.encode_fast(text, true).map_err(Error::failed)?;
            if !encoding.get_overflowing().is_empty() {
                truncated.push(index);
            }
            tokens.push(encoding.get_ids().to_vec());
        }

        let batches = Batch::pack(&tokens, if self.on_cpu { CPU_BATCH_TOKENS } else { GPU_BATCH_TOKENS });
        let mut vectors = Array2::zeros((texts.len(), self.dimensions));
        for (index, mean) in self.run(&batches)? {
            let mean = ArrayView1::from(&mean);
            let length = mean.dot(&mean).sqrt();
            if !length.is_normal() {
                return Err(Error::BadVector { index });
            }
            vectors.row_mut(index).assign(&(&mean / length));
        }
        Ok(Embeddings { vectors, truncated })
    }

    /// Gives each core whole batches, since much of a layer runs on one thread however many it is given.
    fn run(&self, batches: &[Batch]) -> Result<Vec<(usize, Vec<f32>)>, Error> {
        let cores = if self.on_cpu { rayon::current_num_threads() } else { 1 };
        let workers = cores.min(batches.len());
        let next = AtomicUsize::new(0);
        let work = || {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(cores / workers).build().map_err(Error::failed)?;
            let mut means = Vec::new();
            while let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                let states = pool.install(|| self.model.mean_states(batch)).map_err(Error::failed)?;
                means.extend(batch.indices.iter().copied().zip(states));
            }
            Ok(means)
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            let results =
                threads.into_iter().map(|thread| thread.join().map_err(|_| Error::failed("a worker crashed"))?);
            Ok(results.collect::<Result<Vec<_>, Error>>()?.concat())
        })
    }
}

/// Any other pooling, or a further layer, would silently give other vectors than the model's own.
fn require_mean_pooling(files: &ModelFiles) -> Result<(), LoadError> {
    #[derive(Deserialize)]
    struct Module {
        #[serde(rename = "type")]
        class: String,
    }
    let modules: Vec<Module> = files.json("modules.json")?;
    let is_known =
        |module: &&Module| [".Transformer", ".Pooling", ".Normalize"].iter().any(|end| module.class.ends_with(end));
    if let Some(module) = modules.iter().find(|module| !is_known(module)) {
        return Err(files.unsupported(format!("the embedder has no {} layer", module.class)));
    }

    // Older files have a flag for each mode, and newer ones name the mode.
    let pooling: serde_json::Map<_, _> = files.json("1_Pooling/config.json")?;
    let flags = pooling.iter().filter(|(_, on)| **on == true).filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
    let modes: Vec<&str> = flags.chain(pooling.get("pooling_mode").and_then(|mode| mode.as_str())).collect();
    match modes[..] {
        ["mean" | "mean_tokens"] => Ok(()),
        _ => Err(files.unsupported("it does not use mean pooling")),
    }
}
