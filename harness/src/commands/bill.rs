//! What a dry run prints: the calls, tokens and cost still to come.

use std::collections::BTreeMap;

use divlab_llm::{Address, Prices, Request, Usage, estimated_tokens};
use indicatif::HumanCount;

use super::requirements;
use super::show::format_prompt;
use crate::config::{Model, Setup};
use crate::folder::RunFolder;
use crate::generate::{self, Books, Tally};
use crate::terminal::{self, count, dollars};
use crate::vector_store::VectorStore;

/// Brings a stand-in up to length. No real text holds it, so the sample can be shown without it.
pub const FILLER: char = '\0';

#[derive(Default)]
pub struct Bill {
    /// Calls and tokens, by the model that answers.
    lines: BTreeMap<(String, Work), (u64, Usage)>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// At this k.
    Study(usize),
    Playing,
    Judging,
    Embedding,
}

impl Bill {
    pub fn add(&mut self, model: &str, work: Work, input: u64, output: u64) {
        let (calls, usage) = self.lines.entry((model.to_owned(), work)).or_default();
        *calls += 1;
        *usage += Usage { input, cached: 0, output };
    }

    /// The vectors of `texts` that servers have yet to give.
    pub fn add_embeddings(&mut self, setup: &Setup, folder: &RunFolder, texts: &[&str]) {
        for embedder in &setup.scoring.embedders {
            let Some(fingerprint) = embedder.paid_fingerprint() else { continue };
            let missing = VectorStore::open(&folder.paid_embeddings(), &fingerprint).missing(texts.iter().copied());
            for batch in generate::batches(&missing) {
                self.add(&embedder.name, Work::Embedding, estimated_tokens(batch.concat().len() as u64), 0);
            }
        }
    }

    /// `basis` says how far the figures can be trusted.
    pub fn print(
        &self,
        sample: Option<(&Address, &Request)>,
        basis: &str,
        setup: &Setup,
        folder: &RunFolder,
        books: &Books,
    ) {
        if let Some((address, request)) = sample {
            let stand_ins = "<…> stands for text that the model has yet to write";
            terminal::print(format!(
                "A sample prompt ({address}); {stand_ins}:\n\n{}\n",
                format_prompt(request).replace(FILLER, "")
            ));
        }
        let (table, calls, cost) = tabulate(setup, self);
        terminal::print(table);
        terminal::note(format!("\n{basis}"));
        let is_called = |model: &&Model| self.lines.keys().any(|(name, _)| *name == model.speaker.name);
        setup.models.iter().filter(is_called).for_each(requirements::print);

        let spent = Tally::sum(books.accounts().ledger.groups.values());
        if spent.calls > 0 {
            terminal::note(format!(
                "{} already holds {}, which are not counted above.",
                folder.path().display(),
                count(spent.calls, "call")
            ));
        }
        if cost.is_none() {
            terminal::note(
                "To see a cost, give each model `prices = { input = …, output = … }`, in dollars per million tokens.",
            );
        }
        if setup.max_calls.is_some_and(|limit| spent.calls + calls > limit) {
            terminal::warn("`max_calls` will stop this run before its end");
        }
        if setup.max_cost.zip(cost).is_some_and(|(limit, cost)| spent.cost().unwrap_or(0.0) + cost > limit) {
            terminal::warn("`max_cost` is likely to stop this run before its end");
        }
    }
}

/// The table, and its totals of calls and cost.
fn tabulate(setup: &Setup, bill: &Bill) -> (String, u64, Option<f64>) {
    let row = |model: &str, k: String, calls, usage: Usage, cost: Option<f64>| {
        let [calls, input, output] = [calls, usage.input, usage.output].map(|number| HumanCount(number).to_string());
        vec![model.to_owned(), k, calls, input, output, cost.map_or("unknown".to_owned(), dollars)]
    };
    let prices: BTreeMap<&str, Option<Prices>> =
        setup.called_models().map(|model| (model.speaker.name.as_str(), model.policy.prices)).collect();
    let mut rows = vec![["model", "k", "calls", "input tokens", "output tokens", "cost"].map(str::to_owned).to_vec()];
    let (mut all_calls, mut all_usage, mut all_cost) = (0, Usage::default(), Some(0.0));
    for ((model, work), &(calls, usage)) in &bill.lines {
        let k = match work {
            Work::Study(k) => k.to_string(),
            Work::Playing => String::new(),
            Work::Judging => "judge".to_owned(),
            Work::Embedding => "embeddings".to_owned(),
        };
        let cost = prices[model.as_str()].map(|prices| prices.cost(usage));
        rows.push(row(model, k, calls, usage, cost));
        all_calls += calls;
        all_usage += usage;
        all_cost = all_cost.zip(cost).map(|(sum, cost)| sum + cost);
    }
    rows.push(row("total", String::new(), all_calls, all_usage, all_cost));
    (terminal::table(&rows, 1), all_calls, all_cost)
}
