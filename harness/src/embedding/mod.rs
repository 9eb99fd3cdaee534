//! An embedder, on this machine or on a server, with the vectors that it has given.

mod background;
pub mod export;
mod flags;
mod languages;
mod legibility;
mod loaded;
mod purchases;
mod server;
mod store;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use background::{Background, EarlyTexts};
use divlab_embed::Precision;
use divlab_llm::Run;
pub use flags::EmbedderFlags;
use itertools::Itertools;
pub use languages::default_model_for;
pub use loaded::{Computing, Loaded, ModelChoice, to_unit_length};
use ndarray::Array2;
pub use purchases::Purchases;
use rayon::prelude::*;
use server::Server;
pub use server::{EMBEDDINGS, batches_to_buy};
use store::VectorStore;

use crate::config::{Edition, EmbedderConfig, EmbedderPlace, LongTexts};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::models::keys::KnownKeys;
use crate::stop::StopSwitch;
use crate::text::{count, opening};

pub struct Embedder {
    /// As the config has it.
    pub name: String,
    /// Its name in tables, with its precision unless that is f32, and its way with long texts unless that is the usual one.
    pub label: String,
    /// A server's model has none.
    pub revision: Option<String>,
    source: Source,
    store: Arc<RwLock<VectorStore>>,
    events: Events,
    stop: StopSwitch,
}

enum Source {
    Local(Loaded),
    Server(Box<Server>),
    /// A server that is not to be called, so that only its stored vectors are there.
    Offline,
}

/// Where vectors are kept.
pub struct Stores {
    /// These can be computed again.
    pub computed: Keeping,
    pub paid: PathBuf,
}

pub enum Keeping {
    InRun(PathBuf),
    /// Many commands share this folder.
    InCache(PathBuf),
    Nowhere,
}

/// All that it takes to open an embedder, apart from the choice of one.
pub struct Opener<'a> {
    pub computing: Computing,
    pub edition: Edition,
    pub stores: Stores,
    /// Servers are called through this run. Without one, none is called.
    pub run: Option<&'a Arc<Run>>,
    /// Where a `.env` file may hold a server's key.
    pub config_folder: &'a Path,
    pub keys: KnownKeys,
    pub events: &'a Events,
    pub stop: &'a StopSwitch,
}

impl Opener<'_> {
    /// Loads a local embedder, or checks a server's key. It makes no call.
    pub fn open(&self, config: &EmbedderConfig) -> Result<Embedder> {
        self.open_with(config, Loaded::load)
    }

    /// `load` gives the model, if `config` names a local one.
    pub fn open_with(
        &self,
        config: &EmbedderConfig,
        load: impl Fn(&ModelChoice, &Events) -> Result<Loaded>,
    ) -> Result<Embedder> {
        let Self { computing, events, stop, .. } = *self;
        let name = &config.name;
        let open_store = |fingerprint: &str| {
            Arc::new(RwLock::new(match &self.stores.computed {
                Keeping::InRun(folder) => VectorStore::open(folder, fingerprint),
                Keeping::InCache(folder) => VectorStore::open_cache(folder, fingerprint),
                Keeping::Nowhere => VectorStore::scratch(fingerprint),
            }))
        };
        let embedder = |label, revision, source, store| Embedder {
            name: name.clone(),
            label,
            revision,
            source,
            store,
            events: events.clone(),
            stop: stop.clone(),
        };
        let EmbedderPlace::Local { address, revision } = &config.place else {
            let store = VectorStore::open_latest(&self.stores.paid, &config.paid_fingerprint().unwrap_or_default());
            let store = Arc::new(RwLock::new(store));
            let server = self.run.map(|run| Server::connect(config, self, &store, run)).transpose()?;
            let source = server.map_or(Source::Offline, |server| Source::Server(server.into()));
            return Ok(embedder(name.clone(), None, source, store));
        };
        let choice =
            ModelChoice { address, revision: revision.as_deref(), prefix: config.prefix.as_deref(), computing };
        let loaded = load(&choice, events)?;
        let Loaded::Own { model, revision } = &loaded else {
            return Ok(embedder(name.clone(), None, Source::Local(loaded), open_store(name)));
        };
        let precision = computing.precision;
        let pieces = if computing.long_texts == LongTexts::Pieces { ":pieces" } else { "" };
        let fingerprint = format!(
            "{name} {revision} {} {} {precision}{pieces} {}",
            model.max_tokens(),
            model.dimensions(),
            model.prefix()
        );
        let label = if precision == Precision::F32 { name.clone() } else { format!("{name}:{precision}") };
        let label = match computing.long_texts {
            usual if usual == self.edition.long_texts() => label,
            LongTexts::Cut => label + ":cut",
            LongTexts::Pieces => label + pieces,
        };
        let store = open_store(&fingerprint);
        Ok(embedder(label, Some(revision.clone()), Source::Local(loaded), store))
    }
}

impl Embedder {
    /// Its label, with its revision if it has one.
    pub fn described(&self) -> String {
        self.revision.as_ref().map_or_else(|| self.label.clone(), |it| format!("{} at revision {it}", self.label))
    }

    /// Buys the vectors that a server has yet to give, and with them those of `extras`. Returns why some are still
    /// missing, if any are.
    pub async fn buy(&self, texts: &[&str], extras: &[&str]) -> Option<String> {
        let Source::Server(server) = &self.source else { return None };
        server.buy(texts, extras).await
    }

    /// Computes the vectors that are not stored yet. A server's must have been [bought](Self::buy).
    pub fn embed(&self, texts: &[&str]) -> Result<()> {
        let missing = self.missing(texts);
        if !matches!(self.source, Source::Local(_)) && !missing.is_empty() {
            let missing = count(missing.len(), "text");
            return Err(Error::Failure(format!("`{}` has yet to embed {missing}; run without --offline", self.label)));
        }
        if !matches!(self.source, Source::Local(_))
            && let Some(fault) = server::sameness(&read(&self.store), texts)
        {
            return Err(Error::Failure(format!("`{}` gave {fault}", self.label)));
        }
        let mut progress = self.events.progress("embedding", missing.len(), "texts");
        let Source::Local(model) = &self.source else { return Ok(()) };
        let mut steps = missing.chunks(self.texts_per_step());
        let mut ready: Option<(&[&str], _)> = None;
        loop {
            // One step is stored while the next is computed, and so even if that fails or is not begun.
            let next = steps.next().filter(|_| !self.stop.is_requested());
            let (computed, stored) = std::thread::scope(|scope| {
                let storing = ready.take().map(|(texts, it)| scope.spawn(move || self.keep(texts, &it)));
                (next.map(|texts| model.embed(texts)), storing.map(|storing| storing.join()))
            });
            stored.transpose().map_err(|_| Error::failure("cannot store the vectors"))?.transpose()?;
            let Some((texts, computed)) = next.zip(computed.transpose()?) else { break };
            progress.advance(texts.len());
            ready = Some((texts, computed));
        }
        if self.stop.is_requested() && !missing.is_empty() { Err(Error::failure("interrupted")) } else { Ok(()) }
    }

    /// The same, and the vectors of `extras` too where they cost nothing.
    pub fn embed_with(&self, texts: &[&str], extras: &[&str]) -> Result<()> {
        let extras = if let Source::Local(_) = self.source { extras } else { &[] };
        self.embed(&[texts, extras].concat())
    }

    /// Whether divlab runs the model itself, and so may give it texts of its own at no cost.
    pub fn is_own(&self) -> bool {
        matches!(self.source, Source::Local(Loaded::Own { .. }))
    }

    pub fn is_static(&self) -> bool {
        matches!(&self.source, Source::Local(Loaded::Own { model, .. }) if model.is_static())
    }

    pub fn has(&self, texts: &[&str]) -> bool {
        self.missing(texts).is_empty()
    }

    /// What speaks against the vectors of `texts`, which have been embedded and are each a `noun`. `owners` names
    /// whose each is, or is empty.
    pub fn warnings(&self, texts: &[&str], owners: &[&str], noun: &str) -> Vec<String> {
        let label = &self.label;
        let store = read(&self.store);
        let is_cut = texts.iter().map(|text| store.is_truncated(text)).collect_vec();
        let truncated: Vec<&str> =
            texts.iter().zip(&is_cut).filter_map(|(&text, is_cut)| is_cut.then_some(text)).collect();
        let number = count(truncated.len(), noun) + &by_owner(owners.iter().copied().zip(is_cut));
        let Source::Local(Loaded::Own { model: embedder, .. }) = &self.source else {
            let Some(longest) = truncated.iter().max_by_key(|text| text.len()) else { return Vec::new() };
            let longest = opening(longest);
            return vec![format!(
                "{label} refused {number} as too long, and was given only the start. The longest is {longest}."
            )];
        };
        let mut warnings = Vec::new();
        if !truncated.is_empty() {
            warnings.push(format!(
                "{label} read only the first {} tokens of {number}. To embed them whole, use --long-texts pieces, or \
                 `long_texts = \"pieces\"` under [scoring].",
                embedder.max_tokens()
            ));
        }
        let scripts: Vec<&str> = texts.iter().filter_map(|text| embedder.unknown_script(text)).collect();
        let unread = match &scripts[..] {
            [] => self
                .unknown_language(texts)
                .map(|language| format!("has not learnt {language}, which some texts are in")),
            _ => Some(format!(
                "does not know the script of {} ({})",
                count(scripts.len(), noun),
                scripts.iter().sorted().dedup().join(", ")
            )),
        };
        warnings.extend(unread.map(|unread| {
            format!(
                "{label} {unread}, so their scores mean little; use an embedder that can read them, such as {}.",
                self.alternative()
            )
        }));
        warnings
    }

    /// One unit vector for each of `texts`, which have been embedded.
    pub fn vectors(&self, texts: &[&str]) -> Result<Array2<f32>> {
        const STEP: usize = 2048;
        if texts.len() <= STEP {
            return self.read_or_compute(texts);
        }
        let mut vectors = Array2::zeros((texts.len(), self.read_or_compute(&texts[..1])?.ncols()));
        let values = vectors.as_slice_mut().unwrap_or_default();
        let steps = values.par_chunks_mut(values.len() / texts.len() * STEP).zip(texts.par_chunks(STEP));
        steps.try_for_each(|(values, texts)| {
            self.read_or_compute(texts).map(|read| values.copy_from_slice(read.as_slice().unwrap_or_default()))
        })?;
        Ok(vectors)
    }

    fn read_or_compute(&self, texts: &[&str]) -> Result<Array2<f32>> {
        let stored = read(&self.store).vectors(texts);
        let (Err(error), Source::Local(model)) = (&stored, &self.source) else { return stored };
        for texts in texts.iter().copied().unique().collect_vec().chunks(self.texts_per_step()) {
            let (vectors, truncated) = model.embed(texts)?;
            self.hold(texts, &vectors, &truncated, error)?;
        }
        read(&self.store).vectors(texts)
    }

    /// The same for any `texts`. What is new is embedded, with no progress shown.
    pub fn vectors_now(&self, texts: &[&str]) -> Result<Array2<f32>> {
        self.missing(texts).chunks(self.texts_per_step()).try_for_each(|texts| self.compute(texts))?;
        self.vectors(texts)
    }

    /// The cosine of each of `texts` to `query`.
    pub fn cosines_to(&self, query: &str, texts: &[&str]) -> Result<Vec<f64>> {
        let vectors = self.vectors_now(&[texts, &[query]].concat())?;
        Ok(vectors.dot(&vectors.row(texts.len())).into_iter().take(texts.len()).map(f64::from).collect())
    }

    /// This many texts are embedded between two writes.
    fn texts_per_step(&self) -> usize {
        const FOR_ANY_OTHER: usize = 256;
        if let Source::Local(Loaded::Own { model, .. }) = &self.source { model.texts_per_call() } else { FOR_ANY_OTHER }
    }

    fn missing<'a>(&self, texts: &[&'a str]) -> Vec<&'a str> {
        read(&self.store).missing(texts)
    }

    fn compute(&self, texts: &[&str]) -> Result<()> {
        let Source::Local(model) = &self.source else { return Ok(()) };
        self.keep(texts, &model.embed(texts)?)
    }

    fn keep(&self, texts: &[&str], (vectors, truncated): &(Array2<f32>, Vec<usize>)) -> Result<()> {
        let inserted = write(&self.store).insert(texts, vectors, truncated);
        inserted.or_else(|error| self.hold(texts, vectors, truncated, &error))
    }

    /// A score does not depend on the cache, so one that fails costs only time and memory.
    fn hold(&self, texts: &[&str], vectors: &Array2<f32>, truncated: &[usize], error: &Error) -> Result<()> {
        let mut store = write(&self.store);
        let is_first = !store.has_failed();
        store.hold(texts, vectors, truncated)?;
        if is_first {
            self.events.warn(format!("cannot keep vectors in the cache, so they are held in memory: {error}"));
        }
        Ok(())
    }
}

/// Such as " (9 of 10 from a, 1 of 10 from b)", with the hardest hit first.
fn by_owner<'a>(texts: impl Iterator<Item = (&'a str, bool)>) -> String {
    const MOST_LISTED: usize = 5;
    let owners = texts.into_grouping_map().fold((0, 0), |(cut, all), _, is_cut| (cut + usize::from(is_cut), all + 1));
    if owners.len() < 2 {
        return String::new();
    }
    let more = if owners.len() > MOST_LISTED { ", …" } else { "" };
    let hardest = owners.into_iter().sorted_by_key(|&(owner, (cut, _))| (Reverse(cut), owner)).take(MOST_LISTED);
    format!(" ({}{more})", hardest.map(|(owner, (cut, all))| format!("{cut} of {all} from {owner}")).join(", "))
}

fn read(store: &RwLock<VectorStore>) -> RwLockReadGuard<'_, VectorStore> {
    store.read().unwrap_or_else(PoisonError::into_inner)
}

fn write(store: &RwLock<VectorStore>) -> RwLockWriteGuard<'_, VectorStore> {
    store.write().unwrap_or_else(PoisonError::into_inner)
}
