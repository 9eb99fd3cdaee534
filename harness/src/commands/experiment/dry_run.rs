//! `divlab experiment --dry-run`: the bill, before any call.
//!
//! It plays the real study against stand-in replies, so its count of calls is the run's own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use divlab_llm::{AskError, Client, Prices, Usage, estimated_tokens};
use indicatif::HumanCount;

use super::show::format_prompt;
use crate::config::Config;
use crate::error::Result;
use crate::folder::RunFolder;
use crate::generate::{self, Books, Models, Shard, Tally};
use crate::study::{Ask, Call, List, Texts};
use crate::terminal::{self, count, dollars};

/// Lengths of a typical text, in bytes, until a model has some of its own in the journal.
const TYPICAL_ANSWER: usize = 140;
const TYPICAL_PERSPECTIVE: usize = 80;

/// Replays what the journal holds, and bills the rest.
struct Estimator {
    journal: Client,
    retry_failed: bool,
    /// The mean length of each model's answers and perspectives so far.
    lengths: BTreeMap<(String, List), usize>,
    bill: Mutex<Bill>,
}

#[derive(Default)]
struct Bill {
    /// Calls and tokens, by model and k.
    lines: BTreeMap<(String, usize), (u64, Usage)>,
    sample: Option<Call>,
}

pub fn run(mut config: Config, folder: &RunFolder, shard: Shard, retry_failed: bool) -> Result<()> {
    let (run, books) = Books::open(&mut config, folder, Models::TrustJournal)?;
    let run = Arc::new(run);
    let mut sizes: BTreeMap<(String, List), Vec<usize>> = BTreeMap::new();
    for episode in generate::replay(&config, &run, Shard::WHOLE)? {
        sizes
            .entry((episode.id.model.clone(), List::Answers))
            .or_default()
            .extend(episode.rounds.iter().flatten().map(String::len));
        sizes
            .entry((episode.id.model, List::Perspectives))
            .or_default()
            .extend(episode.perspectives.iter().map(String::len));
    }
    let lengths =
        sizes.into_iter().filter_map(|(key, sizes)| Some((key, sizes.iter().sum::<usize>().checked_div(sizes.len())?)));
    let estimator = Arc::new(Estimator {
        journal: Client::replaying(run),
        retry_failed,
        lengths: lengths.collect(),
        bill: Mutex::default(),
    });
    generate::play_all(&config, &estimator, shard)?;
    let bill = estimator.bill.lock().unwrap_or_else(PoisonError::into_inner);

    if let Some(Call { address, request, .. }) = &bill.sample {
        let stand_ins = "<…> stands for text that the model has yet to write";
        terminal::print(format!(
            "A sample prompt ({address}); {stand_ins}:\n\n{}\n",
            format_prompt(request).replace(FILLER, "")
        ));
    }
    let (table, calls, cost) = tabulate(&config, &bill);
    terminal::print(table);
    terminal::note(format!(
        "\nCalls are exact, barring re-asks. Tokens are estimates: they take an answer to be {TYPICAL_ANSWER} characters long, or as \
         long as the model's earlier ones in this run, and leave out thinking and discounts for cached prompts."
    ));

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
    if config.max_calls.is_some_and(|limit| spent.calls + calls > limit) {
        terminal::warn("`max_calls` will stop this run before its end");
    }
    if config.max_cost.zip(cost).is_some_and(|(limit, cost)| spent.cost().unwrap_or(0.0) + cost > limit) {
        terminal::warn("`max_cost` is likely to stop this run before its end");
    }
    Ok(())
}

/// The table, and its totals of calls and cost.
fn tabulate(config: &Config, bill: &Bill) -> (String, u64, Option<f64>) {
    let row = |model: &str, k: String, calls, usage: Usage, cost: Option<f64>| {
        let [calls, input, output] = [calls, usage.input, usage.output].map(|number| HumanCount(number).to_string());
        vec![model.to_owned(), k, calls, input, output, cost.map_or("unknown".to_owned(), dollars)]
    };
    let prices: BTreeMap<&str, Option<Prices>> =
        config.models.iter().map(|model| (model.speaker.name.as_str(), model.policy.prices)).collect();
    let mut rows = vec![["model", "k", "calls", "input tokens", "output tokens", "cost"].map(str::to_owned).to_vec()];
    let (mut all_calls, mut all_usage, mut all_cost) = (0, Usage::default(), Some(0.0));
    for ((model, k), &(calls, usage)) in &bill.lines {
        let cost = prices[model.as_str()].map(|prices| prices.cost(usage));
        rows.push(row(model, k.to_string(), calls, usage, cost));
        all_calls += calls;
        all_usage += usage;
        all_cost = all_cost.zip(cost).map(|(sum, cost)| sum + cost);
    }
    rows.push(row("total", String::new(), all_calls, all_usage, all_cost));
    (terminal::table(&rows, 1), all_calls, all_cost)
}

/// Brings a stand-in up to length. No real text holds it, so the sample can be shown without it.
const FILLER: char = '\0';

impl Ask for Estimator {
    async fn ask(&self, call: Call) -> Texts {
        match Ask::ask(&self.journal, call.clone()).await {
            Err(AskError::Unanswered) => {}
            Err(AskError::Failed(_)) if self.retry_failed => {}
            recorded => return recorded,
        }
        let model = call.address.text("model").unwrap_or_default().to_owned();
        let (label, typical) = match call.list {
            List::Answers => ("<an answer>", TYPICAL_ANSWER),
            List::Perspectives => ("<a perspective>", TYPICAL_PERSPECTIVE),
        };
        let length = self.lengths.get(&(model.clone(), call.list)).copied().unwrap_or(typical);
        let texts = vec![label.to_owned() + &FILLER.to_string().repeat(length.saturating_sub(label.len())); call.count];
        let reply_bytes = r#"{"": []}"#.len() + call.list.field().len() + call.count * (length + r#""", "#.len());

        let bill = &mut *self.bill.lock().unwrap_or_else(PoisonError::into_inner);
        let (calls, usage) = bill.lines.entry((model, call.address.number("k").unwrap_or(0))).or_default();
        *calls += 1;
        *usage += Usage {
            input: call.request.estimated_prompt_tokens(),
            cached: 0,
            output: estimated_tokens(reply_bytes as u64),
        };
        if bill.sample.as_ref().is_none_or(|sample| sample_rank(&call) < sample_rank(sample)) {
            bill.sample = Some(call);
        }
        Ok(texts)
    }
}

/// Prefers a short prompt with some history, and breaks ties so that the sample is always the same.
fn sample_rank(call: &Call) -> impl Ord {
    let number = |part| call.address.number(part);
    (call.list != List::Answers, number("round").map(|round| round.abs_diff(2)), number("k"), &call.address)
}
