//! An embedder with its cache.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use divlab_embed::{Device, Embedder, Options, Precision};

use super::cache::VectorCache;
use crate::episode::Episode;
use crate::error::{Error, Result};
use crate::terminal::{self, Progress, count};

pub struct Encoder {
    /// Its name in tables, with its precision unless that is f32.
    pub label: String,
    pub revision: String,
    embedder: Embedder,
    pub(super) cache: VectorCache,
}

/// Texts embedded between two writes: enough to fill every core, and few enough for a lively bar.
pub fn texts_per_step() -> usize {
    128 * rayon::current_num_threads()
}

pub fn load_embedder(model: &str, device: Device, precision: Precision) -> Result<Embedder> {
    let options = Options::default().device(device).precision(precision).on_download(terminal::download_progress());
    Ok(Embedder::load_with(model, options)?)
}

impl Encoder {
    pub fn new(name: &str, embedder: Embedder, precision: Precision, cache_folder: &Path) -> Result<Self> {
        let revision = embedder.revision()?;
        let fingerprint = format!("{name} {revision} {} {precision}", embedder.max_tokens());
        Ok(Self {
            label: if precision == Precision::F32 { name.to_owned() } else { format!("{name}:{precision}") },
            cache: VectorCache::open(cache_folder, &fingerprint, embedder.dimensions()),
            revision,
            embedder,
        })
    }

    /// Computes the vectors of `episodes` that the cache lacks.
    pub fn embed(&mut self, episodes: &[Episode]) -> Result<()> {
        let missing = self.cache.missing(answers(episodes));
        let progress = Progress::new("embedding", missing.len() as u64, "texts");
        for texts in missing.chunks(texts_per_step()) {
            self.compute(texts)?;
            progress.advance(texts.len() as u64);
        }
        if let truncated @ 1.. = answers(episodes).filter(|text| self.cache.is_truncated(text)).count() {
            let (label, limit) = (&self.label, self.embedder.max_tokens());
            terminal::warn(format!("{label} read only the first {limit} tokens of {}", count(truncated, "answer")));
        }
        Ok(())
    }

    /// Runs `generate`, and meanwhile embeds the episodes that it reports. What is not done by its end is left
    /// to [`embed`](Self::embed), which also meets, and reports, any error met here.
    pub fn meanwhile<T>(encoders: &mut [Self], generate: impl FnOnce(&dyn Fn(&[Episode])) -> T) -> T {
        if encoders.is_empty() {
            return generate(&|_| {});
        }
        let (sender, finished) = mpsc::channel::<Vec<String>>();
        let is_over = &AtomicBool::new(false);
        let embed = move || {
            for texts in &finished {
                for encoder in &mut *encoders {
                    for texts in encoder.cache.missing(texts.iter().map(String::as_str)).chunks(texts_per_step()) {
                        (!is_over.load(Ordering::Relaxed)).then(|| encoder.compute(texts))?.ok()?;
                    }
                }
            }
            Some(())
        };
        std::thread::scope(move |scope| {
            scope.spawn(embed);
            let result = generate(&|episodes| drop(sender.send(answers(episodes).map(str::to_owned).collect())));
            is_over.store(true, Ordering::Relaxed);
            drop(sender);
            result
        })
    }

    fn compute(&mut self, texts: &[&str]) -> Result<()> {
        self.cache.insert(texts, &self.embedder.embed(texts).map_err(Error::failure)?)
    }
}

fn answers(episodes: &[Episode]) -> impl Iterator<Item = &str> {
    episodes.iter().flat_map(|episode| episode.rounds.iter().flatten()).map(String::as_str)
}
