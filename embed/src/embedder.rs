//! Loads a model of either kind, and makes unit vectors of what it gives.

use std::path::Path;
use std::sync::Arc;

use divlab_runtime::ops::Compute;
use divlab_runtime::{ModelFiles, OnDownload};
use ndarray::Array2;
use rayon::prelude::*;
use serde::Deserialize;

use crate::encoder::MODEL_TYPES;
use crate::scripts::Scripts;
use crate::settings::usual_prefix;
use crate::token_table::{self, TokenTable};
use crate::transformer::Transformer;
use crate::{Device, Download, Error, LoadError, Pooled, Precision};

/// How to load an [`Embedder`].
#[derive(Clone, Default)]
pub struct Options {
    device: Device,
    precision: Precision,
    prefix: Option<String>,
    revision: Option<String>,
    in_pieces: bool,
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

    /// A commit, branch or tag of a hub model. By default it is the cached one, or else the hub's `main`.
    pub fn revision(self, revision: impl Into<String>) -> Self {
        Self { revision: Some(revision.into()), ..self }
    }

    /// Text to put before each text. By default that is the model's own default prompt, or `query: ` for a model of
    /// the e5 family, since those are trained to expect it.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()), ..self }
    }

    /// Whether a text that is too long is embedded whole: as the mean of its pieces' vectors, where the pieces are of
    /// equal length. By default its end is cut off, as sentence-transformers does.
    pub fn in_pieces(self, in_pieces: bool) -> Self {
        Self { in_pieces, ..self }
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
    model: Model,
    scripts: Scripts,
}

enum Model {
    Transformer(Box<Transformer>),
    Static(Box<TokenTable>),
}

impl Embedder {
    /// Loads a hub id or a folder. A hub model is downloaded once, into the hub's usual cache. An id with no owner, such
    /// as `all-MiniLM-L6-v2`, is that of sentence-transformers.
    ///
    /// # Errors
    ///
    /// If the model cannot be found or read, or has an architecture, a layer or a setting that is not supported.
    pub fn load(model: &str) -> Result<Self, LoadError> {
        Self::load_with(model, Options::default())
    }

    /// As [`load`](Self::load), with a choice of device and a report of downloads.
    ///
    /// # Errors
    ///
    /// Also if the build or the machine lacks the device, or the device the precision.
    pub fn load_with(model: &str, options: Options) -> Result<Self, LoadError> {
        let compute = Compute::new(options.device, options.precision)?;
        let is_short =
            model.starts_with(char::is_alphanumeric) && !model.contains(['/', '\\']) && !Path::new(model).exists();
        Self::load_on(
            &if is_short { format!("sentence-transformers/{model}") } else { model.to_owned() },
            options,
            compute,
        )
    }

    /// For tests, which run each form of the layers.
    #[doc(hidden)]
    pub fn load_on(model: &str, options: Options, compute: Compute) -> Result<Self, LoadError> {
        #[derive(Deserialize)]
        struct Architecture {
            /// model2vec leaves it out of a model that was not distilled.
            model_type: Option<String>,
        }

        let files = ModelFiles::open(model, options.revision.as_deref(), options.on_download)?;
        let is_folder = Path::new(model).is_dir();
        if is_folder
            && let Some(revision) = options.revision
            && revision != files.revision()?
        {
            return Err(files.unsupported(format!("it is a folder, and so has no revision `{revision}` to choose")));
        }
        let Architecture { model_type } = files.json("config.json")?;
        let model = match model_type.as_deref() {
            None | Some(token_table::MODEL_TYPE) => {
                Model::Static(TokenTable::load(&files, options.in_pieces, options.prefix.unwrap_or_default())?.into())
            }
            Some(kind) if MODEL_TYPES.contains(&kind) => {
                let prefix = |own| options.prefix.or(own).unwrap_or_else(|| usual_prefix(model, is_folder).to_owned());
                let transformer =
                    Transformer::load(&files, (&compute.for_encoder(), options.precision), options.in_pieces, prefix)?;
                Model::Transformer(transformer.into())
            }
            Some(kind) => {
                let known = format!("{}, {}", MODEL_TYPES.join(", "), token_table::MODEL_TYPE);
                return Err(files.unsupported(format!("it is a `{kind}` model, and the embedder runs {known}")));
            }
        };
        Ok(Self { files, model, scripts: Scripts::default() })
    }

    /// Whether a text's vector is only the mean of its tokens' own. Such a model is very fast, but blind to word order.
    pub fn is_static(&self) -> bool {
        matches!(self.model, Model::Static(_))
    }

    /// The length of each vector.
    pub fn dimensions(&self) -> usize {
        match &self.model {
            Model::Transformer(model) => model.head.dimensions,
            Model::Static(table) => table.dimensions(),
        }
    }

    /// How much of a text the model reads, its start and end marks included.
    pub fn max_tokens(&self) -> usize {
        match &self.model {
            Model::Transformer(model) => model.max_tokens,
            Model::Static(table) => table.max_tokens,
        }
    }

    /// What is put before each text.
    pub fn prefix(&self) -> &str {
        match &self.model {
            Model::Transformer(model) => &model.prefix,
            Model::Static(table) => &table.prefix,
        }
    }

    /// The name of a script, such as Hiragana, that much of `text` is written in and that the model's vocabulary
    /// barely covers. The vector of such a text says little about its meaning.
    pub fn unknown_script(&self, text: &str) -> Option<&'static str> {
        let tokenizer = match &self.model {
            Model::Transformer(model) => &model.tokenizer,
            Model::Static(table) => &table.tokenizer,
        };
        self.scripts.unknown_in(text, tokenizer)
    }

    /// Tells this version of the model from any other: the hub's commit, or a digest of the folder.
    ///
    /// # Errors
    ///
    /// If the folder can no longer be read.
    pub fn revision(&self) -> Result<String, LoadError> {
        self.files.revision()
    }

    /// How many texts to [embed](Self::embed) in one call, to keep the device busy and still see progress.
    pub fn texts_per_call(&self) -> usize {
        match &self.model {
            Model::Transformer(model) => model.texts_per_call(),
            Model::Static(_) => token_table::TEXTS_PER_CALL,
        }
    }

    /// Embeds `texts` on every core. On the CPU, a text's vector does not depend on the other texts, to the bit.
    ///
    /// # Errors
    ///
    /// [`Error::EmptyText`] for a text that is empty or all white space.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Embeddings, Error> {
        let texts: Vec<&str> = texts.iter().map(|text| text.as_ref().trim()).collect();
        if let Some(index) = texts.iter().position(|text| text.is_empty()) {
            return Err(Error::EmptyText { index });
        }
        let pooled = match &self.model {
            Model::Transformer(model) => model.embed(&texts)?,
            Model::Static(table) => table.embed(&texts)?,
        };
        // Beside a GPU, even this is worth sharing among the cores.
        let lengths: Vec<f32> = pooled.par_iter().map(|Pooled { vector, .. }| vector.dot(vector).sqrt()).collect();
        if let Some(index) = lengths.iter().position(|length| !length.is_normal()) {
            return Err(Error::BadVector { index });
        }
        let mut vectors = Array2::zeros((texts.len(), self.dimensions()));
        let rows: Vec<_> = vectors.outer_iter_mut().collect();
        (rows, &pooled, lengths).into_par_iter().for_each(|(mut row, Pooled { vector, .. }, length)| {
            row.zip_mut_with(vector, |unit, value| *unit = value / length);
        });
        Ok(Embeddings { vectors, truncated: (0..texts.len()).filter(|&index| pooled[index].is_cut).collect() })
    }
}
