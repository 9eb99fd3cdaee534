//! From episodes' texts to scores, tables and figures. Nothing here calls a chat model.

mod cache;
pub mod figures;
mod headline;
mod panels;
mod repeats;
pub mod scores;
pub mod summary;
pub mod tables;

use std::path::Path;

use cache::VectorCache;
pub use cache::texts_per_step;
use divlab_embed::{Device, Embedder, Options};
pub use headline::Headline;
pub use scores::Scope;
pub use summary::Point;

use crate::episode::Episode;
use crate::error::Result;
use crate::terminal::{self, count};

/// An embedder, with the name that it has in tables.
pub struct Encoder {
    pub label: String,
    pub revision: String,
    embedder: Embedder,
}

pub fn load_embedder(model: &str, device: Device) -> Result<Embedder> {
    Ok(Embedder::load_with(model, Options::default().device(device).on_download(terminal::download_progress()))?)
}

impl Encoder {
    pub fn load(label: &str, model: &str, device: Device) -> Result<Self> {
        let embedder = load_embedder(model, device)?;
        Ok(Self { label: label.to_owned(), revision: embedder.revision()?, embedder })
    }

    /// The vectors of every answer, computing only those that `cache_folder` lacks.
    pub fn embed(&self, episodes: &[Episode], cache_folder: &Path) -> Result<(&str, VectorCache)> {
        let Self { label, revision, embedder } = self;
        let texts = || episodes.iter().flat_map(|episode| episode.rounds.iter().flatten()).map(String::as_str);
        let fingerprint = format!("{label} {revision} {} f32", embedder.max_tokens());
        let mut cache = VectorCache::open(cache_folder, &fingerprint, embedder.dimensions());
        cache.fill(texts(), embedder)?;
        if let truncated @ 1.. = texts().filter(|text| cache.is_truncated(text)).count() {
            terminal::warn(format!(
                "{label} read only the first {} tokens of {}",
                embedder.max_tokens(),
                count(truncated, "answer")
            ));
        }
        Ok((label, cache))
    }
}
