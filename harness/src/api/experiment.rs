//! Running a config.

use std::collections::BTreeMap;
use std::path::PathBuf;

use futures::FutureExt;
use serde_json::Value;

use super::backend::Adapter;
use super::{Backend, Error, Results, in_background};
use crate::config::{ConfigText, FunctionCode, Setup};
use crate::events::{Event, Events};
use crate::models::Backends;
use crate::run::Options;
use crate::{registry, run};

/// A config file, and how to run it.
#[must_use]
pub struct Experiment {
    config: PathBuf,
    /// The config's content, if no file has it.
    source: Option<String>,
    options: Options,
    /// Of the functions in `options`.
    code: BTreeMap<String, FunctionCode>,
}

impl Experiment {
    /// The experiment in a TOML file, of any scenario. The file is read when it is [run](Self::run).
    pub fn new(config: impl Into<PathBuf>) -> Self {
        Self { config: config.into(), source: None, options: Options::default(), code: BTreeMap::new() }
    }

    /// Takes `source` for the content of the config file, which then need not exist.
    pub fn source(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// Names the run folder, which is otherwise `results/<name>`.
    pub fn out(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.out = Some(folder.into());
        self
    }

    /// Makes no call, and scores what the journal holds.
    pub fn offline(mut self) -> Self {
        self.options.offline = true;
        self
    }

    /// Stops once the texts are written, without judging, embedding or scoring.
    pub fn generate_only(mut self) -> Self {
        self.options.generate_only = true;
        self
    }

    /// Asks again for the calls that ended their episodes, such as refusals and truncations.
    pub fn retry_failed(mut self) -> Self {
        self.options.retry_failed = true;
        self
    }

    /// Goes on though the journal has lost replies or vectors, which are then bought again. The texts that rested on
    /// them are moved to `superseded/`.
    pub fn accept_losses(mut self) -> Self {
        self.options.accept_losses = true;
        self
    }

    /// Has `backend` answer for the config's model of that `name`, whose `provider` must be `custom`.
    pub fn backend(mut self, name: impl Into<String>, backend: impl Backend) -> Self {
        self.options.backends.models.insert(name.into(), Box::new(Adapter(backend)));
        self
    }

    /// Has `answer` take the place of a program, as the condition `name`. It gets the JSON object that a `command` would
    /// read, and gives the one that it would write. If it fails, that episode is left for the next run.
    ///
    /// The config needs a table for the condition only to set its limits. If `version` differs from that of earlier
    /// answers, the run stops until you [`redo`](Self::redo) the condition or [`keep_answers`](Self::keep_answers).
    pub fn agents<F: Future<Output = Result<Value, String>> + Send + 'static>(
        mut self,
        name: impl Into<String>,
        version: impl Into<String>,
        answer: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self {
        let (name, label) = (name.into(), version.into());
        let parts = [("version".to_owned(), label.clone())].into();
        self.code.insert(name.clone(), FunctionCode { label, parts, files: Vec::new() });
        self.options.backends.functions.insert(name, Box::new(move |round| answer(round).boxed()));
        self
    }

    /// Has the [agents](Self::agents) `name` count as changed if any of `parts` or `files` has, whatever their version.
    /// It serves the Python package.
    #[doc(hidden)]
    pub fn made_of(mut self, name: &str, parts: BTreeMap<String, String>, files: Vec<PathBuf>) -> Self {
        if let Some(code) = self.code.get_mut(name) {
            (code.parts, code.files) = (parts, files);
        }
        self
    }

    /// Asks the program or the agents of that `condition` for all their answers again. The earlier ones stay in the
    /// journal.
    pub fn redo(mut self, condition: impl Into<String>) -> Self {
        self.options.edits.redo.push(condition.into());
        self
    }

    /// Goes on after a program has changed, and scores its earlier answers together with its new ones.
    pub fn keep_answers(mut self) -> Self {
        self.options.edits.keep_answers = true;
        self
    }

    /// Sends notes, warnings and progress to `receive`, which may be called from any thread and should be quick.
    pub fn on_event(mut self, receive: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.options.events = Events::new(receive);
        self
    }

    /// Runs the experiment, or resumes it if its folder holds replies. It must be awaited in a tokio runtime that has
    /// I/O and time enabled, and does its heavy work on other threads.
    ///
    /// Dropping the future stops the run. The replies in flight are still recorded, as long as the runtime lives, and
    /// the run folder stays locked until they are.
    pub async fn run(self) -> Result<Results, Error> {
        self.run_until(std::future::pending()).await
    }

    /// The same, but stops once `stop` is ready, and returns when the replies in flight are recorded.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<Results, Error> {
        let Self { config, source, options, code } = self;
        let switch = options.stop.clone();
        let mut work = std::pin::pin!(in_background(switch.clone(), async move || {
            let text = source.map_or_else(|| ConfigText::read(&config), |it| Ok(ConfigText::new(&config, it)))?;
            let text = ConfigText { functions: code, out: options.out.clone(), ..text };
            let experiment = registry::check(&text, &options.events)?;
            match unused(&options.backends, &experiment.setup) {
                Some(problem) => Err(crate::error::Error::in_file(&config, problem)),
                None => run::run(experiment, options).await,
            }
        }));
        let summary = tokio::select! {
            summary = &mut work => summary,
            () = stop => {
                switch.request();
                work.await
            }
        };
        Results::of(summary?)
    }
}

/// Says which of the caller's backends or functions the config has no place for, if any.
fn unused(Backends { models, functions }: &Backends, setup: &Setup) -> Option<String> {
    let named = |name: &str| setup.models.iter().find(|model| model.speaker.name == name);
    if let Some(name) = models.keys().find(|name| named(name).is_none_or(|model| model.provider() != "custom")) {
        return Some(format!("a backend is given for `{name}`, but no model of that name has `provider = \"custom\"`"));
    }
    let name = functions.keys().find(|name| named(name).is_none_or(|model| model.program().is_none()))?;
    Some(format!("agents are given for `{name}`, but this config is no study, or its `conditions` leave them out"))
}
