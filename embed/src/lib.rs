#![doc = include_str!("../README.md")]

mod batch;
mod embedder;
mod encoder;
mod head;
mod mpnet;
mod scripts;
mod settings;
mod token_table;
mod transformer;

pub use divlab_runtime::{Device, Download, Error as LoadError, Precision};
pub use embedder::{Embedder, Embeddings, Options};

/// The hub id of the embedder that divlab scores with by default.
pub const DEFAULT_MODEL: &str = "sentence-transformers/all-mpnet-base-v2";

/// Why texts could not be embedded. Texts count from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("text {index} is empty")]
    EmptyText { index: usize },

    #[error("the model gave no usable vector for text {index}; its weights may be damaged")]
    BadVector { index: usize },

    #[error("the embedder failed: {reason}")]
    Failed { reason: String },
}

/// What a model makes of one text.
struct Pooled {
    /// Of any length.
    vector: ndarray::Array1<f32>,
    /// Whether the text's end was not read.
    is_cut: bool,
}

impl Error {
    fn failed(reason: impl std::fmt::Display) -> Self {
        Self::Failed { reason: reason.to_string() }
    }
}
