//! `divlab experiment --dry-run`: the bill, before any call.
//!
//! It plays the real study against stand-in replies, so its count of calls is the run's own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use divlab_llm::{AskError, Client, Prices, Usage, estimated_tokens};
use indicatif::HumanCount;

use crate::commands::show::format_prompt;
use crate::config::Config;
use crate::episode::{Episode, PAPER_CONDITIONS};
use crate::error::Result;
use crate::folder::RunFolder;
use crate::generate::{self, Books, Models, Shard, Tally};
use crate::study::{Ask, Call, List, Texts, answerer};
use crate::terminal::{self, count, dollars};
use crate::vector_store::VectorStore;

/// Lengths of a typical text, in bytes, until a model has some of its own in the journal.
const TYPICAL_ANSWER: usize = 140;
const TYPICAL_PERSPECTIVE: usize = 80;
const TYPICAL_RATING_TOKENS: u64 = 18;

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
    /// Calls and tokens, by the model that answers.
    lines: BTreeMap<(String, Work), (u64, Usage)>,
    sample: Option<Call>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    /// At this k.
    Study(usize),
    Judging,
    Embedding,
}

impl Bill {
    fn add(&mut self, model: &str, work: Work, input: u64, output: u64) {
        let (calls, usage) = self.lines.entry((model.to_owned(), work)).or_default();
        *calls += 1;
        *usage += Usage { input, cached: 0, output };
    }
}

pub fn run(mut config: Config, folder: &RunFolder, shard: Shard, arguments: &super::Arguments) -> Result<()> {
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
        retry_failed: arguments.retry_failed,
        lengths: lengths.collect(),
        bill: Mutex::default(),
    });
    let mut episodes = generate::play_all(&config, &estimator, shard)?;
    if !arguments.generate_only {
        estimator.bill_scoring(&config, folder, &mut episodes)?;
    }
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
        "\nCalls are exact, barring re-asks; equal answers are judged and embedded only once. Tokens are estimates: they take an answer to be {TYPICAL_ANSWER} characters long, or as \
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
        config.called_models().map(|model| (model.speaker.name.as_str(), model.policy.prices)).collect();
    let mut rows = vec![["model", "k", "calls", "input tokens", "output tokens", "cost"].map(str::to_owned).to_vec()];
    let (mut all_calls, mut all_usage, mut all_cost) = (0, Usage::default(), Some(0.0));
    for ((model, work), &(calls, usage)) in &bill.lines {
        let k = match work {
            Work::Study(k) => k.to_string(),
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

/// Brings a stand-in up to length. No real text holds it, so the sample can be shown without it.
const FILLER: char = '\0';
const AN_ANSWER: &str = "<an answer>";

impl Estimator {
    /// Whether a call that replays to `error` would be made.
    fn would_ask(&self, error: &AskError) -> bool {
        self.retry_failed || *error == AskError::Unanswered
    }

    /// The judge's calls, and those for vectors.
    fn bill_scoring(&self, config: &Config, folder: &RunFolder, episodes: &mut [Episode]) -> Result<()> {
        // Stand-ins are all alike, but the answers that they stand for will differ.
        let answers = episodes.iter_mut().flat_map(|episode| episode.rounds.iter_mut().flatten());
        for (index, answer) in answers.filter(|answer| answer.starts_with(AN_ANSWER)).enumerate() {
            answer.replace_range(..AN_ANSWER.len(), &format!("{index:0width$}", width = AN_ANSWER.len()));
        }
        let bill = &mut *self.bill.lock().unwrap_or_else(PoisonError::into_inner);
        for (judge, item) in config
            .judge
            .iter()
            .flat_map(|judge| judge.items(&config.study, episodes).into_iter().map(move |item| (judge, item)))
        {
            let recorded = generate::block_on(async { Ok(judge.rate(&config.study, &item, &self.journal).await) })?;
            if recorded.is_err_and(|error| self.would_ask(&error)) {
                let input = judge.call(&config.study, &item).1.estimated_prompt_tokens();
                bill.add(&judge.speaker.name, Work::Judging, input, TYPICAL_RATING_TOKENS);
            }
        }
        for embedder in &config.scoring.embedders {
            let Some(fingerprint) = embedder.paid_fingerprint() else { continue };
            let missing = VectorStore::open(&folder.paid_embeddings(), &fingerprint)
                .missing(config.study.texts_to_embed(episodes));
            for batch in generate::batches(&missing) {
                bill.add(&embedder.name, Work::Embedding, estimated_tokens(batch.concat().len() as u64), 0);
            }
        }
        Ok(())
    }
}

impl Ask for Estimator {
    async fn ask(&self, call: Call) -> Texts {
        match Ask::ask(&self.journal, call.clone()).await {
            Err(error) if self.would_ask(&error) => {}
            recorded => return recorded,
        }
        let model = call.address.text("model").unwrap_or_default().to_owned();
        let (list, label, typical) = match call.list {
            List::Perspectives => (List::Perspectives, "<a perspective>", TYPICAL_PERSPECTIVE),
            _ => (List::Answers, AN_ANSWER, TYPICAL_ANSWER),
        };
        let length = self.lengths.get(&(model, list)).copied().unwrap_or(typical);
        let texts = vec![label.to_owned() + &FILLER.to_string().repeat(length.saturating_sub(label.len())); call.count];
        let around = if list == call.list { r#""", "# } else { r#"{"text": "", "probability": 0.05}, "# };
        let reply_bytes = r#"{"": []}"#.len() + call.list.field().len() + call.count * (length + around.len());

        let bill = &mut *self.bill.lock().unwrap_or_else(PoisonError::into_inner);
        let work = Work::Study(call.address.number("k").unwrap_or(0));
        bill.add(
            answerer(&call.address),
            work,
            call.request.estimated_prompt_tokens(),
            estimated_tokens(reply_bytes as u64),
        );
        if bill.sample.as_ref().is_none_or(|sample| sample_rank(&call) < sample_rank(sample)) {
            bill.sample = Some(call);
        }
        Ok(texts)
    }
}

/// Prefers a short prompt with some history, and breaks ties so that the sample is always the same.
fn sample_rank(call: &Call) -> impl Ord {
    let number = |part| call.address.number(part);
    // A condition of one's own is the likeliest to need a look.
    let is_papers = call.address.text("condition").is_some_and(|name| PAPER_CONDITIONS.contains(&name));
    (
        call.list == List::Perspectives,
        is_papers,
        number("round").map(|round| round.abs_diff(2)),
        number("k"),
        &call.address,
    )
}
