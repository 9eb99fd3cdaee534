//! An embedder with its stored vectors.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use divlab_embed::{Device, Embedder, Options, Precision};
use ndarray::Array2;

use crate::config::{self, EmbedderPlace, Setup};
use crate::episode::Episode;
use crate::error::{Error, Result};
use crate::folder::RunFolder;
use crate::terminal::{self, Progress, count};
use crate::vector_store::VectorStore;

pub struct Encoder {
    /// Its name in tables, with its precision unless that is f32.
    pub label: String,
    /// A server's model has neither of these. Its vectors are bought before they are needed here.
    pub revision: Option<String>,
    embedder: Option<Embedder>,
    store: VectorStore,
}

/// Texts embedded between two writes: enough to fill every core, and few enough for a lively bar.
pub fn texts_per_step() -> usize {
    128 * rayon::current_num_threads()
}

pub fn load_embedder(model: &str, prefix: Option<&str>, device: Device, precision: Precision) -> Result<Embedder> {
    let options = Options::default().device(device).precision(precision).on_download(terminal::download_progress());
    Ok(Embedder::load_with(model, prefix.into_iter().fold(options, Options::prefix))?)
}

impl Encoder {
    /// Computed vectors are kept in `cache`, and paid ones are found in `paid`.
    pub fn load(
        choice: &config::Embedder,
        device: Device,
        precision: Precision,
        cache: &Path,
        paid: &Path,
    ) -> Result<Self> {
        let name = &choice.name;
        let EmbedderPlace::Local(address) = &choice.place else {
            let store = VectorStore::open(paid, &choice.paid_fingerprint().unwrap_or_default());
            return Ok(Self { label: name.clone(), revision: None, embedder: None, store });
        };
        let embedder = load_embedder(address, choice.prefix.as_deref(), device, precision)?;
        let revision = embedder.revision()?;
        let fingerprint = format!("{name} {revision} {} {precision} {}", embedder.max_tokens(), embedder.prefix());
        Ok(Self {
            label: if precision == Precision::F32 { name.clone() } else { format!("{name}:{precision}") },
            store: VectorStore::open(cache, &fingerprint),
            revision: Some(revision),
            embedder: Some(embedder),
        })
    }

    /// With its vectors in `folder`.
    pub fn for_run(choice: &config::Embedder, setup: &Setup, folder: &RunFolder) -> Result<Self> {
        let scoring = &setup.scoring;
        Self::load(choice, scoring.device, scoring.precision, &folder.embeddings()?, &folder.paid_embeddings())
    }

    /// Computes the vectors that are not stored yet.
    pub fn embed<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> Result<()> {
        if self.embedder.is_none() {
            self.store.reload();
        }
        let missing = self.store.missing(texts);
        let progress = Progress::new("embedding", missing.len() as u64, "texts");
        if self.embedder.is_none() && !missing.is_empty() {
            let (label, missing) = (&self.label, count(missing.len(), "text"));
            return Err(Error::Failure(format!("`{label}` has yet to embed {missing}; run without --offline")));
        }
        for texts in missing.chunks(texts_per_step()) {
            self.compute(texts)?;
            progress.advance(texts.len() as u64);
        }
        Ok(())
    }

    /// What speaks against the vectors of `texts`, which have been embedded and are each a `noun`.
    pub fn doubts(&self, texts: &[&str], noun: &str) -> Vec<String> {
        let (label, Some(embedder)) = (&self.label, &self.embedder) else { return Vec::new() };
        let mut doubts = Vec::new();
        if let truncated @ 1.. = texts.iter().filter(|text| self.store.is_truncated(text)).count() {
            doubts.push(format!(
                "{label} read only the first {} tokens of {}",
                embedder.max_tokens(),
                count(truncated, noun)
            ));
        }
        let scripts: Vec<&str> = texts.iter().filter_map(|text| embedder.unknown_script(text)).collect();
        if !scripts.is_empty() {
            doubts.push(format!(
                "{label} does not know the script of {} ({}), so their scores mean little; use a multilingual embedder, \
                 such as sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
                count(scripts.len(), noun),
                Vec::from_iter(BTreeSet::from_iter(scripts)).join(", ")
            ));
        }
        doubts
    }

    /// One unit vector for each of `texts`, which have been embedded.
    pub fn vectors(&self, texts: &[&str]) -> Result<Array2<f32>> {
        self.store.vectors(texts)
    }

    /// The cosine of each of `texts` to `query`. What is new is embedded, with no progress shown.
    pub fn cosines_to(&mut self, query: &str, texts: &[&str]) -> Result<Vec<f64>> {
        let missing = self.store.missing(texts.iter().copied().chain([query]));
        missing.chunks(texts_per_step()).try_for_each(|texts| self.compute(texts))?;
        Ok(self.vectors(texts)?.dot(&self.vectors(&[query])?.row(0)).into_iter().map(f64::from).collect())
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
                    for texts in encoder.store.missing(texts.iter().map(String::as_str)).chunks(texts_per_step()) {
                        (!is_over.load(Ordering::Relaxed)).then(|| encoder.compute(texts))?.ok()?;
                    }
                }
            }
            Some(())
        };
        std::thread::scope(move |scope| {
            scope.spawn(embed);
            let result = generate(&|episodes| {
                drop(sender.send(episodes.iter().flat_map(Episode::answers).map(str::to_owned).collect()));
            });
            is_over.store(true, Ordering::Relaxed);
            drop(sender);
            result
        })
    }

    fn compute(&mut self, texts: &[&str]) -> Result<()> {
        let Some(embedder) = &self.embedder else { return Ok(()) };
        let embeddings = embedder.embed(texts).map_err(Error::failure)?;
        self.store.insert(texts, &embeddings.vectors, &embeddings.truncated)
    }
}
