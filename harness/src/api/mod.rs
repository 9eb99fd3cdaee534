//! The public Rust API. Every name here is kept in later releases, so it wraps the inner types and exposes none.

mod backend;
mod results;

use std::path::PathBuf;

use backend::Adapter;
pub use backend::{Backend, BackendError, Message, Reply, Request, Role};
pub use results::{Error, Results, Stopped};
use tokio::runtime::Handle;

use crate::events::{Event, Events};
use crate::run::{Options, StopSwitch};
use crate::{registry, run};

/// A config file, and how to run it.
#[must_use]
pub struct Experiment {
    config: PathBuf,
    options: Options,
}

/// Stops a run whose future is dropped.
struct StopOnDrop(StopSwitch);

impl Experiment {
    /// The experiment in a TOML file, of any scenario. The file is read when it is [run](Self::run).
    pub fn new(config: impl Into<PathBuf>) -> Self {
        Self { config: config.into(), options: Options::default() }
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
        self.options.backends.insert(name.into(), Box::new(Adapter(backend)));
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
        let Self { config, options } = self;
        let runtime = Handle::try_current().map_err(|error| Error::Failure(error.to_string()))?;
        let _stop = StopOnDrop(options.stop.clone());
        let work = tokio::task::spawn_blocking(move || {
            let experiment = registry::read(&config, &options.events)?;
            let is_custom = |name: &String| {
                experiment.setup.models.iter().any(|model| model.speaker.name == *name && model.provider() == "custom")
            };
            if let Some(name) = options.backends.keys().find(|name| !is_custom(name)) {
                let problem =
                    format!("a backend is given for `{name}`, but no model of that name has `provider = \"custom\"`");
                return Err(crate::error::Error::in_file(&config, problem));
            }
            runtime.block_on(run::run(experiment, options))
        });
        Results::of(work.await.map_err(|error| Error::Failure(error.to_string()))??)
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.request();
    }
}
