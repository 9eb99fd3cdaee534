//! Runs the study for every model, through the journal.

mod books;
mod inputs;
mod keys;
mod ledger;
pub mod rows;
mod shard;
mod signals;
mod suspicions;

use std::sync::{Arc, OnceLock};

pub use books::{Books, Models};
use divlab_llm::http::HttpBackend;
use divlab_llm::{Backend, Client, Halt, Run};
use divlab_local::LocalBackend;
use divlab_runtime::ModelFiles;
use divlab_runtime::ops::Compute;
use futures::{StreamExt, TryStreamExt, future, stream};
pub use ledger::{Ledger, Tally};
pub use shard::Shard;

use crate::config::{Config, Model, Source};
use crate::episode::Episode;
use crate::error::{Error, Result};
use crate::study::{Ask, Speaker, Study};
use crate::terminal::{self, Progress};

pub struct Generated {
    /// In the order of the files' rows.
    pub episodes: Vec<Episode>,
    /// For each model that left calls unmade, why.
    pub troubles: Vec<String>,
}

/// One backend for each model. Checks keys and embedded models, and makes no call.
pub fn backends(config: &Config) -> Result<Vec<Box<dyn Backend>>> {
    let backend = |model: &Model| -> Result<Box<dyn Backend>> {
        let name = &model.speaker.name;
        match &model.source {
            Source::Local { location, revision, device, precision } => {
                let files = ModelFiles::open(
                    &location.address,
                    revision.as_deref(),
                    Some(Arc::new(terminal::download_progress())),
                )?;
                Ok(Box::new(LocalBackend::new(files, Compute::new(*device, precision.unwrap_or_default())?)?))
            }
            Source::Server { endpoint, key, .. } => {
                let key =
                    key.as_ref().map(|variable| keys::find(variable, name, &config.folder)).transpose()?.flatten();
                let backend = HttpBackend::new(*endpoint.clone(), key);
                Ok(Box::new(backend.map_err(|failure| Error::Input(format!("model `{name}`: {failure}")))?))
            }
        }
    };
    config.models.iter().map(backend).collect()
}

/// Makes the calls that the journal lacks. Servers run side by side, and embedded models take turns.
/// `on_trial` sees each trial's episodes as they end.
pub fn generate(
    config: &Config,
    backends: Vec<Box<dyn Backend>>,
    run: &Arc<Run>,
    books: &Books,
    shard: Shard,
    on_trial: &dyn Fn(&[Episode]),
) -> Result<Generated> {
    let study = Arc::new(config.study.clone());
    let machine = tokio::sync::Mutex::new(());
    let run_model = async |model: &Model, backend| {
        let _turn = if model.is_local() { Some(machine.lock().await) } else { None };
        let name = &model.speaker.name;
        {
            let accounts = &mut *books.accounts();
            let progress = Progress::new(name, accounts.ledger.calls_left(name, shard) as u64, "calls");
            accounts.progress.insert(name.clone(), (progress, 0));
        }
        let client = Arc::new(Client::new(run.clone(), backend, model.policy.clone()));
        // An open trial always has a call to make, so this many keep every slot busy. More would only leave
        // a stopped run with more partial trials.
        let open = model.policy.concurrency;
        let episodes = play(&study, &model.speaker, client.clone(), shard, open, on_trial).await?;

        let accounts = &mut *books.accounts();
        accounts.progress.remove(name);
        let stopped = client.stopped().map(|failure| format!("model `{name}` stopped: {failure}"));
        if let Some(stopped) = stopped.as_ref().filter(|_| !accounts.progress.is_empty()) {
            terminal::warn(format!("{stopped}. The other models go on"));
        }
        let gave_up = client.gave_up().map(|failure| format!("some requests to `{name}` kept failing: {failure}"));
        Ok::<_, Error>((episodes, stopped.or(gave_up)))
    };

    let halted = run.clone();
    let halt = Arc::new(move || halted.halt(Halt::Interrupted));
    let results = block_on(async {
        signals::stop_on_signal(Arc::downgrade(&halt)).map_err(Error::failure)?;
        let models = config.models.iter().zip(backends).map(|(model, backend)| run_model(model, backend));
        future::join_all(models).await.into_iter().collect::<Result<Vec<_>>>()
    })?;
    let (episodes, troubles): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    Ok(Generated { episodes: sorted(episodes), troubles: troubles.into_iter().flatten().collect() })
}

/// The episodes as far as the journal holds them.
pub fn replay(config: &Config, run: &Arc<Run>, shard: Shard) -> Result<Vec<Episode>> {
    let client = Arc::new(Client::replaying(run.clone()));
    play_all(config, &client, shard)
}

/// The episodes that `asker` gives, for every model.
pub fn play_all<A: Ask + Send + 'static>(config: &Config, asker: &Arc<A>, shard: Shard) -> Result<Vec<Episode>> {
    let study = Arc::new(config.study.clone());
    let open = rayon::current_num_threads() * 2;
    let by_model =
        config.models.iter().map(|model| block_on(play(&study, &model.speaker, asker.clone(), shard, open, &|_| {})));
    Ok(sorted(by_model.collect::<Result<_>>()?))
}

async fn play<A: Ask + Send + 'static>(
    study: &Arc<Study>,
    speaker: &Speaker,
    asker: Arc<A>,
    shard: Shard,
    open: usize,
    on_trial: &dyn Fn(&[Episode]),
) -> Result<Vec<Episode>> {
    let spawn = |trial| {
        let (study, speaker, asker) = (study.clone(), speaker.clone(), asker.clone());
        tokio::spawn(async move { study.run(&trial, &speaker, &*asker).await })
    };
    let trials = study.trials().filter(|trial| shard.holds(&trial.question.id));
    stream::iter(trials)
        .map(spawn)
        .buffer_unordered(open)
        .inspect_ok(|episodes| on_trial(episodes))
        .try_concat()
        .await
        .map_err(Error::failure)
}

fn sorted(by_model: Vec<Vec<Episode>>) -> Vec<Episode> {
    let mut episodes: Vec<Episode> = by_model.into_iter().flatten().collect();
    episodes.sort_by(|a, b| a.id.sort_key().cmp(&b.id.sort_key()));
    episodes
}

/// The runtime outlives generation, since it goes on listening for Ctrl-C.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    static RUNTIME: OnceLock<std::io::Result<tokio::runtime::Runtime>> = OnceLock::new();
    RUNTIME.get_or_init(tokio::runtime::Runtime::new).as_ref().map_err(Error::failure)?.block_on(work)
}
