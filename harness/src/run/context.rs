//! What a scenario plays against.

use std::sync::{Arc, Mutex};

use divlab_llm::Address;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::WorkShare;
use super::open::Monitor;
use crate::embedding::{EarlyTexts, Embedder};
use crate::events::Events;
use crate::models::Models;
use crate::sync::lock;

#[derive(Clone)]
pub struct Context {
    pub models: Models,
    /// A scenario leaves out the work that this does not hold.
    pub share: WorkShare,
    pub events: Events,
    /// A live run has the embedders that its scenario [needs](super::Needs). Any other run has none.
    pub embedders: Arc<[Embedder]>,
    pub(super) early_texts: Option<EarlyTexts>,
    pub(super) monitor: Arc<Mutex<Monitor>>,
}

impl Context {
    /// Plays each of `units`, and returns the results in the same order. As many are open at once as keep the models
    /// busy. More would only leave a stopped run with more partial ones.
    pub async fn each<U, F: Future>(
        &self,
        units: impl IntoIterator<Item = U>,
        play: impl Fn(U) -> F,
    ) -> Vec<F::Output> {
        let mut units = units.into_iter().enumerate();
        let mut open = FuturesUnordered::new();
        let mut results = Vec::new();
        loop {
            let room = self.most_open(results.len()).saturating_sub(open.len());
            open.extend(units.by_ref().take(room).map(|(index, unit)| play(unit).map(move |result| (index, result))));
            let Some(result) = open.next().await else { break };
            results.push(result);
        }
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Under a limit, no more units are open than the rest of the budget is likely to finish. The first runs alone,
    /// since nothing is known of their cost until one has ended.
    fn most_open(&self, ended: usize) -> usize {
        let Some(slots) = self.models.slots() else { return 2 * rayon::current_num_threads() };
        match lock(&self.monitor).usage.part_spent() {
            Some(_) if ended == 0 => 1,
            Some(spent) if spent > 0.0 => (((1.0 - spent) / spent * ended as f64) as usize).clamp(1, slots),
            _ => slots,
        }
    }

    /// Reports `model`'s new replies as progress towards `total`, while `work` runs.
    pub async fn with_progress<T>(&self, model: &str, label: &str, total: usize, work: impl Future<Output = T>) -> T {
        if self.models.slots().is_some() {
            lock(&self.monitor).follow(model, self.events.progress(label, total, "calls"));
        }
        let result = work.await;
        lock(&self.monitor).unfollow(model);
        result
    }

    /// Has `texts` embedded while playing goes on, if the cores are idle.
    pub fn embed_early<'a>(&self, texts: impl Iterator<Item = &'a str>) {
        if let Some(sender) = &self.early_texts {
            drop(sender.send(texts.map(str::to_owned).collect()));
        }
    }

    /// The episodes that people have begun, as far as they are in this process's share.
    pub fn played_by_people(&self) -> Vec<Address> {
        lock(&self.monitor).played_by_people.iter().filter(|episode| self.share.holds(episode)).cloned().collect()
    }

    /// The same context, in which no model is called and no reply is made up.
    pub fn journal_only(&self) -> Self {
        Self { models: self.models.journal_only(), ..self.clone() }
    }

    /// The same context, in which only the models of these `names` can be called.
    pub fn only(&self, names: &[&str]) -> Self {
        Self { models: self.models.only(names), ..self.clone() }
    }
}
