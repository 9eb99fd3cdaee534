//! Takes every model through the grid, with only as much under way as keeps it busy.

use std::cell::Cell;
use std::sync::Arc;

use futures::future::join_all;
use itertools::Itertools;
use tokio::sync::{Mutex, Semaphore};

use super::config::Study;
use super::episode::Episode;
use super::grid::{Grid, Means, Trial};
use super::selection::Selector;
use crate::config::Speaker;
use crate::error::{Error, Result};
use crate::models::Models;
use crate::run::Context;
use crate::sync::lock;

/// About what an answer adds to later prompts, and what a prompt holds besides.
const TOKENS_PER_ANSWER: usize = 30;
const TOKENS_PER_PROMPT: usize = 200;

/// With fewer episodes open, a batch is so empty that reading prompts again costs less.
const FEWEST_EPISODES: usize = 4;

/// Servers run side by side, and embedded models take turns. Returns the episodes in the order of the files' rows.
pub async fn all_models(study: &Arc<Study>, context: Context) -> Result<Vec<Episode>> {
    // Each model's context can call only the models of its own episodes, so that it frees their weights at its end.
    let called_by = |speaker: &'_ Speaker| context.only(&study.agent_models().chain([&*speaker.name]).collect_vec());
    let contexts = study.studied.iter().map(called_by).collect_vec();
    drop(context);

    let machine = Mutex::new(());
    let under_way = Cell::new(0);
    let play = async |(speaker, context): (&Speaker, Context)| {
        let is_embedded = context.models.cached_tokens().is_some();
        let _turn = if is_embedded { Some(machine.lock().await) } else { None };
        let name = &speaker.name;
        let calls = lock(&study.calls_made).left(name, &study.grid, &context.share);
        under_way.update(|models| models + 1);
        let episodes = context.with_progress(name, name, calls, one_model(study, speaker, &context)).await;
        under_way.update(|models| models - 1);
        if let Some(reason) = context.models.stopped(name).filter(|_| under_way.get() > 0) {
            context.events.warn(format!("{reason}. The other models go on"));
        }
        episodes
    };
    let by_model = join_all(study.studied.iter().zip(contexts).map(play)).await;
    let mut episodes: Vec<Episode> = by_model.into_iter().flatten_ok().try_collect()?;
    episodes.sort_by(|a, b| a.id.sort_key().cmp(&b.id.sort_key()));
    Ok(episodes)
}

async fn one_model(study: &Arc<Study>, speaker: &Speaker, context: &Context) -> Result<Vec<Episode>> {
    // A trial takes a place for each of its episodes, and each episode gives its own back.
    let per_trial = study.grid.episodes_per_trial();
    let places = most_open_episodes(&study.grid, &context.models)
        .map_or(Semaphore::MAX_PERMITS / 2, |most| most + per_trial - 1);
    let places = Arc::new(Semaphore::new(places));
    let selector = Selector::new(&context.models, &context.embedders, study.grid.selector.as_deref());
    let means = Arc::new(Means { speaker: speaker.clone(), models: context.models.clone(), selector });
    let play = async |trial: Trial| {
        places.acquire_many(per_trial as u32).await.map_err(Error::failure)?.forget();
        let (study, means, places) = (study.clone(), means.clone(), places.clone());
        // Building prompts is most of a replay's work, so trials are spread over the cores.
        let task = tokio::spawn(async move { study.grid.run(&trial, &means, || places.add_permits(1)).await });
        let episodes = task.await.map_err(Error::failure)?;
        context.embed_early(episodes.iter().flat_map(Episode::answers));
        Ok(episodes)
    };
    let trials = study.grid.trials().filter(|trial| context.share.holds(&trial.question.address()));
    let episodes = context.each(trials, play).await;
    means.selector.check()?;
    episodes.into_iter().flatten_ok().collect()
}

/// An open episode always has a call to make, so an embedded model's batch is full with as many as it has slots. It
/// gets fewer if their histories would push each other out of its prompt cache. A server has no such bound.
fn most_open_episodes(grid: &Grid, models: &Models) -> Option<usize> {
    let answers = grid.rounds * grid.k.iter().copied().max().unwrap_or(1);
    let fitting = models.cached_tokens()? / (TOKENS_PER_PROMPT + TOKENS_PER_ANSWER * answers);
    Some(fitting.max(FEWEST_EPISODES).min(models.slots()?))
}
