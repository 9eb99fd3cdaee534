//! A sentence-transformers model: tokenise, run, pool, normalise.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use divlab_runtime::ops::Compute;
use divlab_runtime::{ModelFiles, OnDownload};
use ndarray::{Array1, Array2};
use rayon::prelude::*;
use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};

use crate::encoder::{Config, Encoder};
use crate::scripts::Scripts;
use crate::{Device, Download, Error, LoadError, Precision, batch};

/// Tokens in a batch: enough to repay reading the weights, few enough to stay in the processor's cache.
const CPU_BATCH_TOKENS: usize = 384;
const GPU_BATCH_TOKENS: usize = 16_384;

/// How to load an [`Embedder`].
#[derive(Clone, Default)]
pub struct Options {
    device: Device,
    precision: Precision,
    prefix: Option<String>,
    on_download: Option<OnDownload>,
}

impl Options {
    /// Where to run the model.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// The number format to compute in. Only the default, f32, equals sentence-transformers within 1e-5.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Text to put before each text. By default that is `query: ` for a model with `e5` in its name, since
    /// those are trained to expect it, and nothing for any other.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()), ..self }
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
    model: Encoder,
    prefix: String,
    scripts: Scripts,
    dimensions: usize,
    max_tokens: usize,
    lower_case: bool,
    /// `None` on the CPU. It shrinks when the GPU runs out of memory.
    gpu_batch_tokens: Option<AtomicUsize>,
}

impl Embedder {
    /// Loads a hub id or a folder. A hub model is downloaded once, into the hub's usual cache.
    ///
    /// # Errors
    ///
    /// If the model cannot be found or read, or is not a BERT or an MPNet with mean pooling.
    pub fn load(model: &str) -> Result<Self, LoadError> {
        Self::load_with(model, Options::default())
    }

    /// As [`load`](Self::load), with a choice of device and a report of downloads.
    ///
    /// # Errors
    ///
    /// Also if the build or the machine lacks the device, or the device the precision.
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

        let compute = Compute::new(options.device, options.precision)?;
        let files = ModelFiles::open(model, None, options.on_download)?;
        let Architecture { model_type } = files.json("config.json")?;
        if !["bert", "mpnet"].contains(&model_type.as_str()) {
            return Err(
                files.unsupported(format!("it is a `{model_type}` model, and the embedder runs `bert` and `mpnet`"))
            );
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
        let prefix = options.prefix.unwrap_or_else(|| usual_prefix(model).to_owned());
        let model = Encoder::load(&config, max_tokens, files.weights(&compute)?, &compute)
            .map_err(|error| files.unsupported(error))?;
        Ok(Self {
            files,
            tokenizer,
            model,
            prefix,
            scripts: Scripts::default(),
            dimensions: config.hidden_size,
            max_tokens,
            lower_case: input.do_lower_case,
            gpu_batch_tokens: (!compute.device().is_cpu()).then(|| GPU_BATCH_TOKENS.into()),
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

    /// What is put before each text.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The name of a script, such as Hiragana, that much of `text` is written in and that the model's vocabulary
    /// barely covers. The vector of such a text says little about its meaning.
    pub fn unknown_script(&self, text: &str) -> Option<&'static str> {
        self.scripts.unknown_in(text, &self.tokenizer)
    }

    /// Tells this version of the model from any other: the hub's commit, or a digest of the folder.
    ///
    /// # Errors
    ///
    /// If the folder can no longer be read.
    pub fn revision(&self) -> Result<String, LoadError> {
        self.files.revision()
    }

    /// Embeds `texts` on every core, and equal texts once. On the CPU, a text's vector does not depend on the
    /// other texts, to the bit.
    ///
    /// # Errors
    ///
    /// [`Error::EmptyText`] for a text that is empty or all white space.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Embeddings, Error> {
        let texts: Vec<&str> = texts.iter().map(|text| text.as_ref().trim()).collect();
        if let Some(index) = texts.iter().position(|text| text.is_empty()) {
            return Err(Error::EmptyText { index });
        }
        let tokenised = texts.par_iter().map(|text| self.tokenise(text)).collect::<Result<Vec<_>, Error>>()?;
        // Texts of one length lie together, so that a GPU can attend over them at once.
        let mut distinct: Vec<&[u32]> = tokenised.iter().map(|(tokens, _)| tokens.as_slice()).collect();
        distinct.sort_unstable_by_key(|&tokens| std::cmp::Reverse((tokens.len(), tokens)));
        distinct.dedup();
        let pooled: HashMap<&[u32], Array1<f32>> =
            distinct.iter().copied().zip(self.pool(&distinct).map_err(Error::failed)?).collect();

        let mut vectors = Array2::zeros((texts.len(), self.dimensions));
        for (index, (tokens, _)) in tokenised.iter().enumerate() {
            let sum = &pooled[tokens.as_slice()];
            let length = sum.dot(sum).sqrt();
            if !length.is_normal() {
                return Err(Error::BadVector { index });
            }
            vectors.row_mut(index).assign(&(sum / length));
        }
        Ok(Embeddings { vectors, truncated: (0..texts.len()).filter(|&index| tokenised[index].1).collect() })
    }

    /// The tokens, and whether some were cut off.
    fn tokenise(&self, text: &str) -> Result<(Vec<u32>, bool), Error> {
        let text = format!("{}{text}", self.prefix);
        let text = if self.lower_case { text.to_lowercase() } else { text };
        let encoding = self.tokenizer.encode_fast(text, true).map_err(Error::failed)?;
        Ok((encoding.get_ids().to_vec(), !encoding.get_overflowing().is_empty()))
    }

    fn pool(&self, texts: &[&[u32]]) -> candle_core::Result<Vec<Array1<f32>>> {
        if let Some(budget) = &self.gpu_batch_tokens {
            return batch::run_shrinking(texts, budget, |batch| self.model.pooled(batch));
        }
        // Each core takes whole batches, and helps with the others' once none is left.
        let batches: Vec<_> = batch::split(texts, CPU_BATCH_TOKENS).collect();
        let pooled: candle_core::Result<Vec<_>> =
            batches.into_par_iter().with_max_len(1).map(|batch| self.model.pooled(batch)).collect();
        Ok(pooled?.into_iter().flatten().collect())
    }
}

/// The model's files do not say so; only its card does.
fn usual_prefix(model: &str) -> &'static str {
    // A folder in the hub's cache ends in `snapshots/<commit>`.
    let mut parts = model.rsplit(['/', '\\']).filter(|part| !part.is_empty());
    let name = parts.clone().find(|part| part.starts_with("models--")).or(parts.next()).unwrap_or_default();
    if name.split(['-', '_']).any(|word| word.eq_ignore_ascii_case("e5")) { "query: " } else { "" }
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
