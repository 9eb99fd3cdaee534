//! One client for each model, which all its callers share, so that its limits hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use divlab_llm::http::HttpBackend;
use divlab_llm::{AskError, Backend, Client, Run};
use divlab_local::LocalBackend;
use divlab_runtime::ModelFiles;
use divlab_runtime::ops::Compute;

use super::keys;
use crate::config::{Config, Model, Setup, Source};
use crate::error::{Error, Result};
use crate::scenarios::Caller;
use crate::study::{Ask, Call, Texts, answerer};
use crate::terminal;

/// By the models' names. An embedded model's weights are freed when the last holder of its client lets go.
pub struct Clients {
    clients: BTreeMap<String, Arc<Client>>,
    /// For the embedded models, how many tokens of recent prompts each can keep.
    cached_tokens: BTreeMap<String, usize>,
}

impl Clients {
    /// For the models that answer questions, and if `with_judge` for the judge. Checks keys and embedded models,
    /// and makes no call.
    pub fn connect(config: &Config, run: &Arc<Run>, with_judge: bool) -> Result<Self> {
        let judge = config.judge.as_ref().filter(|_| with_judge).map(|judge| &judge.speaker.name);
        let is_used =
            |model: &&Model| model.has_episodes || is_agent(config, model) || Some(&model.speaker.name) == judge;
        Self::connect_to(config.setup.models.iter().filter(is_used), &config.setup, run)
    }

    pub fn connect_to<'a>(models: impl Iterator<Item = &'a Model>, setup: &Setup, run: &Arc<Run>) -> Result<Self> {
        let mut all = Self { clients: BTreeMap::new(), cached_tokens: BTreeMap::new() };
        for model in models {
            let name = &model.speaker.name;
            let (backend, cached_tokens) = backend(model, setup)?;
            all.clients.insert(name.clone(), Arc::new(Client::new(run.clone(), backend, model.policy.clone())));
            all.cached_tokens.extend(cached_tokens.map(|tokens| (name.clone(), tokens)));
        }
        Ok(all)
    }

    /// Why models have left calls unmade.
    pub fn troubles(&self) -> Vec<String> {
        self.iter().filter_map(|(name, client)| trouble(name, client)).collect()
    }

    pub fn of(&self, name: &str) -> Option<Arc<Client>> {
        self.clients.get(name).cloned()
    }

    /// A scenario's way to these models.
    pub fn caller<'a>(&self, run: &Arc<Run>) -> Caller<'a> {
        Caller { clients: self.clients.clone(), ..Caller::replaying(run) }
    }

    pub(super) fn only(&self, models: &[&Model]) -> Self {
        let names = || models.iter().map(|model| &model.speaker.name);
        Self {
            clients: names().filter_map(|name| Some((name.clone(), self.of(name)?))).collect(),
            cached_tokens: names().filter_map(|name| Some((name.clone(), *self.cached_tokens.get(name)?))).collect(),
        }
    }

    /// The smallest prompt cache of an embedded model, in tokens, if there is such a model.
    pub(super) fn cached_tokens(&self) -> Option<usize> {
        self.cached_tokens.values().copied().min()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Arc<Client>)> {
        self.clients.iter()
    }
}

impl Ask for Clients {
    async fn ask(&self, call: Call) -> Texts {
        Ask::ask(&**self.clients.get(answerer(&call.address)).ok_or(AskError::Unanswered)?, call).await
    }
}

/// Whether some condition names `model` for its agents.
pub(super) fn is_agent(config: &Config, model: &Model) -> bool {
    let mut agents =
        config.study.conditions.iter().filter_map(|condition| condition.plan()).flat_map(|plan| &plan.speakers);
    agents.any(|agent| agent.name == model.speaker.name)
}

/// Why `client` left calls unmade, if it did.
pub(super) fn trouble(name: &str, client: &Client) -> Option<String> {
    let stopped = client.stopped().map(|failure| format!("model `{name}` stopped: {failure}"));
    stopped.or_else(|| client.gave_up().map(|failure| format!("some requests to `{name}` kept failing: {failure}")))
}

/// With the tokens that its prompt cache holds, if it is embedded.
fn backend(model: &Model, setup: &Setup) -> Result<(Box<dyn Backend>, Option<usize>)> {
    let name = &model.speaker.name;
    match &model.source {
        Source::Local { location, revision, device, precision, prompt_cache_bytes } => {
            let files = ModelFiles::open(
                &location.address,
                revision.as_deref(),
                Some(Arc::new(terminal::download_progress())),
            )?;
            let compute = Compute::new(*device, precision.unwrap_or_default())?;
            let backend = LocalBackend::new(files, compute, *prompt_cache_bytes)?;
            let cached_tokens = backend.cached_tokens();
            Ok((Box::new(backend), Some(cached_tokens)))
        }
        Source::Server { endpoint, key, .. } => {
            let backend = HttpBackend::new(*endpoint.clone(), keys::find(key.as_ref(), name, &setup.folder)?);
            Ok((Box::new(backend.map_err(|failure| Error::Input(format!("model `{name}`: {failure}")))?), None))
        }
    }
}
