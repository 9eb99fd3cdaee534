//! Runs the study for every model, through the journal.

mod books;
mod clients;
mod embedding;
mod inputs;
mod judging;
mod keys;
mod ledger;
mod open_work;
pub mod rows;
mod shard;
mod signals;
mod suspicions;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use books::{Accounts, Books, Models};
pub use clients::Clients;
use divlab_llm::{Client, Halt, Run};
pub use embedding::{EmbeddingClient, batches};
use futures::{StreamExt, TryStreamExt, future, stream};
pub use judging::{Judged, judge};
pub use ledger::{Ledger, Tally};
use open_work::OpenWork;
pub use shard::Shard;
use tokio::sync::Semaphore;

use crate::config::{Config, Model};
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

/// While this lives, Ctrl-C halts `run` and lets the replies in flight be recorded. A process takes only one.
pub fn halt_on_signal(run: &Arc<Run>) -> Result<impl Sized + use<>> {
    let run = run.clone();
    let halt = Arc::new(move || run.halt(Halt::Interrupted));
    block_on(async { signals::stop_on_signal(Arc::downgrade(&halt)).map_err(Error::failure) })?;
    Ok(halt)
}

/// Makes the calls that the journal lacks. Servers run side by side, and embedded models take turns.
/// `on_trial` sees each trial's episodes as they end.
pub fn generate(
    config: &Config,
    clients: Clients,
    books: &Books,
    shard: Shard,
    on_trial: &dyn Fn(&[Episode]),
) -> Result<Generated> {
    let study = Arc::new(config.study.clone());
    let machine = tokio::sync::Mutex::new(());
    let run_model = async |model: &Model, cast: Vec<&Model>, clients: Arc<Clients>| {
        let _turn = if cast.iter().any(|model| model.is_local()) { Some(machine.lock().await) } else { None };
        let name = &model.speaker.name;
        {
            let accounts = &mut *books.accounts();
            let progress = Progress::new(name, accounts.ledger.calls_left(name, shard) as u64, "calls");
            accounts.progress.insert(name.clone(), (progress, 0));
        }
        let slots = cast.iter().map(|model| model.policy.concurrency).max().unwrap_or(1);
        let open = match clients.cached_tokens().filter(|_| model.is_local()) {
            Some(cached_tokens) => OpenWork::for_embedded_model(&study, slots, cached_tokens),
            None => OpenWork::for_slots(&study, slots),
        };
        let episodes = play(&study, &model.speaker, clients.clone(), shard, open, on_trial).await?;

        let accounts = &mut *books.accounts();
        accounts.progress.remove(name);
        let mut troubles = Vec::new();
        for (name, client) in clients.iter() {
            let Some(trouble) = clients::trouble(name, client) else { continue };
            if client.stopped().is_some() && !accounts.progress.is_empty() {
                terminal::warn(format!("{trouble}. The other models go on"));
            }
            troubles.push((name.clone(), trouble));
        }
        Ok::<_, Error>((episodes, troubles))
    };

    let start = |model: &'_ Model| {
        let is_cast = |other: &&Model| other.speaker.name == model.speaker.name || clients::is_agent(config, other);
        let cast: Vec<&Model> = config.setup.models.iter().filter(is_cast).collect();
        (Arc::new(clients.only(&cast)), cast)
    };
    let starts: Vec<_> = config.studied_models().map(|model| (model, start(model))).collect();
    drop(clients);
    let runs = starts.into_iter().map(|(model, (clients, cast))| run_model(model, cast, clients));
    let results = block_on(async { future::join_all(runs).await.into_iter().collect::<Result<Vec<_>>>() })?;
    let (episodes, troubles): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    let troubles: BTreeMap<String, String> = troubles.into_iter().flatten().collect();
    Ok(Generated { episodes: sorted(episodes), troubles: troubles.into_values().collect() })
}

/// The episodes as far as the journal holds them.
pub fn replay(config: &Config, run: &Arc<Run>, shard: Shard) -> Result<Vec<Episode>> {
    let client = Arc::new(Client::replaying(run.clone()));
    play_all(config, &client, shard)
}

/// The episodes that `asker` gives, for every model.
pub fn play_all<A: Ask + Send + 'static>(config: &Config, asker: &Arc<A>, shard: Shard) -> Result<Vec<Episode>> {
    let study = Arc::new(config.study.clone());
    let open = OpenWork::for_slots(&study, rayon::current_num_threads() * 2);
    let by_model = config
        .studied_models()
        .map(|model| block_on(play(&study, &model.speaker, asker.clone(), shard, open, &|_| {})));
    Ok(sorted(by_model.collect::<Result<_>>()?))
}

async fn play<A: Ask + Send + 'static>(
    study: &Arc<Study>,
    speaker: &Speaker,
    asker: Arc<A>,
    shard: Shard,
    open: OpenWork,
    on_trial: &dyn Fn(&[Episode]),
) -> Result<Vec<Episode>> {
    // A trial takes a place for each of its episodes, and each episode gives its own back.
    let per_trial = study.episodes_per_trial();
    let places = Arc::new(Semaphore::new(open.episodes + per_trial - 1));
    let run = async |trial| {
        places.acquire_many(per_trial as u32).await.map_err(Error::failure)?.forget();
        let (study, speaker, asker, places) = (study.clone(), speaker.clone(), asker.clone(), places.clone());
        let trial = async move { study.run(&trial, &speaker, &*asker, || places.add_permits(1)).await };
        tokio::spawn(trial).await.map_err(Error::failure)
    };
    let trials = study.trials().filter(|trial| shard.holds(&trial.question.id));
    stream::iter(trials)
        .map(|trial| run(trial))
        .buffer_unordered(open.trials)
        .inspect_ok(|episodes| on_trial(episodes))
        .try_concat()
        .await
}

fn sorted(by_model: Vec<Vec<Episode>>) -> Vec<Episode> {
    let mut episodes: Vec<Episode> = by_model.into_iter().flatten().collect();
    episodes.sort_by(|a, b| a.id.sort_key().cmp(&b.id.sort_key()));
    episodes
}

/// The runtime outlives generation, since it goes on listening for Ctrl-C.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    static RUNTIME: OnceLock<std::io::Result<tokio::runtime::Runtime>> = OnceLock::new();
    RUNTIME.get_or_init(tokio::runtime::Runtime::new).as_ref().map_err(Error::failure)?.block_on(work)
}
