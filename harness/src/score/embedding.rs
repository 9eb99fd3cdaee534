//! The embedder that the flags of `divlab score` describe.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use divlab_embed::DEFAULT_MODEL;
use divlab_llm::Run;
use divlab_llm::http::Url;
use divlab_llm::journal::{Inputs, Journal};
use serde_json::json;

use crate::config::{Edition, EmbedderConfig, EmbedderTable, MULTILINGUAL_EMBEDDER};
use crate::embedding::{Embedder, EmbedderFlags, Keeping, Loaded, Opener, Purchases, Stores, default_model_for};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::models::keys::KnownKeys;
use crate::run::losses::LossFlag;
use crate::run::{RunFolder, losses, settings};
use crate::stop::StopSwitch;
use crate::sync::lock;

#[derive(clap::Args)]
#[command(next_help_heading = "Embedding")]
pub(super) struct Embedding {
    #[command(flatten)]
    model: EmbedderFlags,
    /// A server with an OpenAI-compatible /embeddings; --embedder is then its name for its model
    #[arg(long, value_name = "URL", requires = "embedder", conflicts_with_all = ["revision", "long_texts"])]
    base_url: Option<String>,
    /// The variable that holds the server's key
    #[arg(long, value_name = "NAME", requires = "base_url")]
    api_key_env: Option<String>,
    /// Where a server's vectors are kept, so that each is paid for once
    #[arg(long, value_name = "DIR", default_value = "results/paid-embeddings")]
    keep: PathBuf,
    /// Where a local embedder's vectors are kept, so that each is computed once [default: divlab in the user's cache]
    #[arg(long, value_name = "DIR", env = "DIVLAB_CACHE")]
    cache: Option<PathBuf>,
    /// Compute every local vector afresh, and keep none
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    losses: LossFlag,
    #[arg(skip)]
    source: ModelSource,
}

/// Where a local embedder's model comes from.
#[derive(Clone, Default)]
enum ModelSource {
    #[default]
    Files,
    /// Its files are read once in the life of the process.
    Kept,
    Supplied(Loaded),
}

impl Embedding {
    /// Keeps each model that it loads. One that is `supplied` takes the place of the one that is `named`.
    pub fn serve_library(&mut self, named: &mut Option<String>, supplied: Option<(String, Loaded)>) {
        self.source = ModelSource::Kept;
        if let Some((name, loaded)) = supplied {
            (*named, self.source) = (Some(name), ModelSource::Supplied(loaded));
        }
    }

    /// Whether divlab runs the embedder itself, and so may give it texts of its own at no cost.
    pub fn is_own(&self) -> bool {
        self.base_url.is_none() && !matches!(self.source, ModelSource::Supplied(_))
    }

    /// Returns the embedder `named`, or else one that can read `texts`, once it has embedded those and the `extras`.
    pub async fn embed(
        &self,
        named: Option<&str>,
        (texts, extras): (&[&str], &[&str]),
        stop: &StopSwitch,
        events: &Events,
    ) -> Result<Embedder> {
        let named = named.or(self.model.revision.as_ref().map(|_| DEFAULT_MODEL));
        let all = [texts, extras].concat();
        let model = named.unwrap_or_else(|| default_model_for(texts, events));
        let mut embedder = self.open(model, &all, stop, events).await?;
        if named.is_none()
            && model == DEFAULT_MODEL
            && let Some(fault) = embedder.illegibility(texts)?
        {
            events.note(format!("{model} {fault}, so all are embedded with {MULTILINGUAL_EMBEDDER}."));
            embedder = self.open(MULTILINGUAL_EMBEDDER, &all, stop, events).await?;
        }
        embedder.require_legible(texts)?;
        embedder.embed(&all)?;
        Ok(embedder)
    }

    /// If `model` is on a server, it also buys the vectors of `texts`.
    async fn open(&self, model: &str, texts: &[&str], stop: &StopSwitch, events: &Events) -> Result<Embedder> {
        let mut config = EmbedderConfig::of_flags(EmbedderTable {
            model: model.to_owned(),
            revision: self.model.revision.clone(),
            prefix: self.model.prefix.clone(),
            base_url: self.base_url.clone(),
            api_key_env: self.api_key_env.clone(),
            ..EmbedderTable::default()
        })?;
        // A server's vectors are kept as a run keeps them, so that each is paid for once.
        let folder = RunFolder::new(&self.keep);
        let is_paid = config.server().is_some();
        let keys = KnownKeys::of_models(config.server().into_iter(), Path::new(""));
        if let Some(server) = config.server() {
            keys.refuse_in(server)?;
            folder.require_fit_to_keep_vectors()?;
        }
        let _lock = is_paid.then(|| folder.lock(None, events)).transpose()?;
        let run = is_paid.then(|| self.open_kept(&folder, &mut config, events).map(Arc::new)).transpose()?;

        // Nothing tells whether a caller's own embedder is still the one that it was.
        let is_supplied = matches!(self.source, ModelSource::Supplied(_));
        let cache = if is_paid || is_supplied || self.no_cache { None } else { self.cache() };
        let stores = Stores { computed: cache.map_or(Keeping::Nowhere, Keeping::InCache), ..folder.vector_stores() };
        let opener = Opener {
            computing: self.model.computing(),
            edition: Edition::default(),
            stores,
            run: run.as_ref(),
            config_folder: Path::new(""),
            keys,
            events,
            stop,
        };
        let embedder = opener.open_with(&config, |choice, events| match &self.source {
            ModelSource::Files => Loaded::load(choice, events),
            ModelSource::Kept => Loaded::load_once(choice, events),
            ModelSource::Supplied(loaded) => Ok(loaded.clone()),
        })?;
        let stoppable = run.as_ref().map(|run| stop.attach(run));
        if let Some(error) = embedder.buy(texts, &[]).await {
            return Err(Error::Failure(format!("{error}. The same command resumes")));
        }
        drop(stoppable);
        Ok(embedder)
    }

    fn cache(&self) -> Option<PathBuf> {
        self.cache.clone().or_else(|| Some(dirs::cache_dir()?.join("divlab")))
    }

    /// One folder serves many commands, and servers often answer to any name. So the first server to give vectors
    /// under a name keeps it, and `config` is told apart if it is another.
    fn open_kept(&self, folder: &RunFolder, config: &mut EmbedderConfig, events: &Events) -> Result<Run> {
        let purchases = Arc::new(Mutex::new(Purchases::default()));
        let journal = Journal::open(&folder.journal(), {
            let purchases = purchases.clone();
            move |record| lock(&purchases).add(record)
        })?;

        let url = self.base_url.as_deref().and_then(|url| Url::parse(url.trim()).ok());
        let path = |url: &Url| url.path().trim_end_matches('/').trim_end_matches("/embeddings").to_owned();
        let server = url.map(|url| format!("{}{}", url.authority(), path(&url))).unwrap_or_default();
        let inputs = settings([("embedder", json!(config.paid_fingerprint())), ("server", json!(server))]);
        let mut earlier = journal.earlier_inputs().iter().map(|earlier| &earlier.run);
        if let Some(first) = earlier.find(|earlier| earlier.get("embedder") == inputs.get("embedder"))
            && *first != inputs
        {
            events.note(format!(
                "{} also holds vectors of `{}` from another server; those of {server} are kept apart.",
                folder.path().display(),
                config.model()
            ));
            config.told_apart_by = Some(server);
        }

        let run = Run::new(journal, Inputs { run: inputs, ..Inputs::default() }, 0);
        let purchases = *lock(&purchases);
        match purchases.loss(&folder.journal()) {
            Some(_) if self.losses.accept_losses => purchases.write_off(&folder.journal(), &run),
            loss => losses::refuse(loss)?,
        }
        Ok(run)
    }
}
