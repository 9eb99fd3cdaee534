//! One client for each model, which all its callers share, so that its limits hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use divlab_llm::http::HttpBackend;
use divlab_llm::{Backend, Client, Run};
use divlab_local::LocalBackend;
use divlab_runtime::ModelFiles;
use divlab_runtime::ops::Compute;

use super::keys::KnownKeys;
use super::program::{Function, ProgramBackend, Speaking};
use super::{Mode, Models, keys};
use crate::config::{LocalModel, Setup, Source};
use crate::error::{Error, Result};
use crate::events::Events;

/// What a caller of the library supplies, by name.
#[derive(Default)]
pub struct Backends {
    /// For the models whose provider is `custom`.
    pub models: BTreeMap<String, Box<dyn Backend>>,
    /// For the conditions whose `command` is empty.
    pub functions: BTreeMap<String, Function>,
}

pub(super) struct Connection {
    pub client: Client,
    /// What messages call it.
    pub noun: &'static str,
    pub slots: usize,
    /// How many tokens of recent prompts an embedded model can keep.
    pub cached_tokens: Option<usize>,
}

impl Models {
    /// Connects to the models of these `names`. It checks keys and embedded models, and makes no call.
    pub fn connect(
        names: &[&str],
        setup: &Setup,
        mut custom: Backends,
        run: &Arc<Run>,
        events: &Events,
    ) -> Result<Self> {
        let mut models = Self::replaying(run, Mode::Plain);
        let known_keys = KnownKeys::of(setup);
        for model in setup.models.iter().filter(|model| names.contains(&model.speaker.name.as_str())) {
            let name = &model.speaker.name;
            let unusable = |problem: &dyn std::fmt::Display| Error::Input(format!("model `{name}`: {problem}"));
            let mut cached_tokens = None;
            let backend: Box<dyn Backend> = match &model.source {
                Source::Local(local) => {
                    events.warn_of_failed_gpu(local.device);
                    let compute = Compute::new(local.device, local.precision.unwrap_or_default())?;
                    let backend = LocalBackend::new(open_files(local, events)?, compute, local.prompt_cache_bytes)?;
                    cached_tokens = Some(backend.cached_tokens());
                    Box::new(backend)
                }
                Source::Server { endpoint, key, .. } => {
                    let key = keys::find(key.as_ref(), name, &setup.folder)?;
                    Box::new(HttpBackend::new(*endpoint.clone(), key).map_err(|failure| unusable(&failure))?)
                }
                Source::Custom => custom.models.remove(name).ok_or_else(|| {
                    unusable(&"its provider is `custom`, so a Rust program must supply its backend; or use --offline")
                })?,
                Source::Program(program) => {
                    let speaking = Speaking::new(name, &known_keys, events);
                    Box::new(ProgramBackend::new(speaking, program, custom.functions.remove(name), &setup.folder, run)?)
                }
            };
            let noun = if model.program().is_some() { "program" } else { "model" };
            let client = Client::new(run.clone(), known_keys.hidden_from(backend), model.policy.clone());
            let connection = Connection { client, noun, slots: model.policy.concurrency, cached_tokens };
            models.connections.insert(name.clone(), Arc::new(connection));
        }
        Ok(models)
    }
}

pub fn open_files(model: &LocalModel, events: &Events) -> Result<ModelFiles> {
    Ok(ModelFiles::open(&model.location.address, model.revision.as_deref(), Some(Arc::new(events.downloads())))?)
}

/// Why `client` has left calls unmade, if it has.
pub fn why_stopped(noun: &str, name: &str, client: &Client) -> Option<String> {
    let stopped = client.stopped().map(|failure| format!("{noun} `{name}` stopped: {failure}"));
    stopped.or_else(|| client.gave_up().map(|failure| format!("some requests to `{name}` kept failing: {failure}")))
}
