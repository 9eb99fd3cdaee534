//! The dry run: the calls, tokens and cost still to come.
//!
//! It plays the real scenario. The journal answers as far as it goes, and made-up replies take over from there.

use std::sync::{Arc, Mutex};

use divlab_llm::{Usage, estimated_tokens};
use indicatif::HumanCount;

use super::open::Revisions;
use super::server_checks::require_accepted_sampling;
use super::show::format_prompt;
use super::usage::{Totals, UsageTable, tokens};
use super::{CheckedConfig, Context, OpenRun, Options, losses};
use crate::analysis::{TextTable, cells};
use crate::config::{Setup, Source};
use crate::embedding::batches_to_buy;
use crate::error::Result;
use crate::models::{DryRunTotals, Mode, StandIns, TextLengths, Work, requirements, without_filler};
use crate::sync::lock;
use crate::text::{count, dollars};

pub struct CostEstimate {
    /// One of the prompts to come, under a line that says which.
    pub sample: Option<String>,
    pub table: TextTable,
    pub calls: u64,
    /// It is `None` if some model has no prices.
    pub cost: Option<f64>,
    /// What the figures rest on, and what the run needs besides money.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

pub async fn estimate(experiment: CheckedConfig, options: &Options) -> Result<CostEstimate> {
    let folder = experiment.folder(options.out.as_deref())?;
    let open = OpenRun::open(experiment, folder, options, Revisions::FromJournal, |_| {})?;
    require_accepted_sampling(&open.setup, open.run.journal().earlier_inputs())?;
    let stand_ins = Arc::new(StandIns::new(open.scenario.stand_in_rules(), lengths_so_far(&open).await?));
    let context = open.replaying(Mode::DryRun(stand_ins.clone()));
    let mut played = open.scenario.clone().play(context.clone()).await?;
    if !options.generate_only {
        played.judge(&context).await;
    }
    let mut made_up = stand_ins.take();
    let embedders = if options.generate_only { &[] } else { &open.setup.scoring.embedders[..] };
    for embedder in embedders {
        for bytes in batches_to_buy(embedder, &open.folder.vector_stores(), &played.texts(), &played.texts_for_checks())
        {
            made_up.add(&embedder.name, Work::Embedding, estimated_tokens(bytes as u64), 0);
        }
    }

    let mut estimate = tabulate(&open.setup, &made_up, &lock(&open.monitor).usage);
    estimate.notes.push(stand_ins.rules.basis.clone());
    add_needs(&mut estimate, &open, &made_up);
    estimate.warnings.extend(lock(&open.monitor).opening_warnings());
    estimate.warnings.extend(open.scenario.warnings());
    estimate.warnings.extend(losses::of_replies(&open).await?.into_iter().chain(losses::of_vectors(&open, options)));
    Ok(estimate)
}

/// What `play` would take, beyond what the journal holds.
pub async fn estimate_of(open: &OpenRun, play: impl AsyncFnOnce(Context) -> Result<()>) -> Result<CostEstimate> {
    let stand_ins = Arc::new(StandIns::new(open.scenario.stand_in_rules(), lengths_so_far(open).await?));
    play(open.replaying(Mode::DryRun(stand_ins.clone()))).await?;
    Ok(tabulate(&open.setup, &stand_ins.take(), &lock(&open.monitor).usage))
}

/// How long the texts in the journal are, which is the best guide to those still to come.
async fn lengths_so_far(open: &OpenRun) -> Result<TextLengths> {
    let lengths = Arc::new(Mutex::new(TextLengths::default()));
    if lock(&open.monitor).usage.total().calls > 0 {
        let lengths = lengths.clone();
        let mode = Mode::Watched(Arc::new(move |address, request, reply| {
            if let Some(reply) = reply {
                lock(&lengths).add(address, request, reply);
            }
        }));
        open.scenario.clone().play(open.replaying(mode)).await?;
    }
    Ok(std::mem::take(&mut lock(&lengths)))
}

fn tabulate(setup: &Setup, made_up: &DryRunTotals, so_far: &UsageTable) -> CostEstimate {
    let row = |model: &str, work: &str, calls: u64, usage: Usage, is_whole: bool, cost: Option<f64>| {
        cells![
            "model" => model,
            "for" => work,
            "calls" => HumanCount(calls),
            "input tokens" => tokens(usage.input, is_whole),
            "output tokens" => tokens(usage.output, is_whole),
            "cost" => dollars(cost),
        ]
    };
    let mut rows = Vec::new();
    let (mut all_calls, mut all_usage, mut all_cost) = (0, Usage::default(), Some(0.0));
    let mut is_whole = true;
    for ((name, work), &(calls, usage)) in &made_up.calls {
        let work = match work {
            Work::Playing { k } => k.map(|k| format!("k={k}")).unwrap_or_default(),
            Work::Judging => "judge".to_owned(),
            Work::Embedding => "embeddings".to_owned(),
        };
        let model = setup.called_models().find(|model| model.speaker.name == *name);
        let is_program = model.is_some_and(|model| model.program().is_some());
        let usage = if is_program { at_earlier_rate(&so_far.of_model(name), calls) } else { Some(usage) };
        let cost = model.and_then(|model| model.policy.prices).zip(usage).map(|(prices, usage)| prices.cost(usage));
        rows.push(row(name, &work, calls, usage.unwrap_or_default(), usage.is_some(), cost));
        all_calls += calls;
        all_usage += usage.unwrap_or_default();
        is_whole &= usage.is_some();
        all_cost = all_cost.zip(cost).map(|(sum, cost)| sum + cost);
    }
    rows.push(row("total", "", all_calls, all_usage, is_whole, all_cost));
    let sample = made_up.sample.as_ref().map(|(address, request)| {
        let prompt = without_filler(&format_prompt(request));
        format!("A sample prompt ({address}); <…> stands for text that the model has yet to write:\n\n{prompt}")
    });
    CostEstimate {
        sample,
        table: TextTable::new("", "", 1, rows),
        calls: all_calls,
        cost: all_cost,
        notes: Vec::new(),
        warnings: Vec::new(),
    }
}

/// Only a program's earlier rounds tell what this many `calls` of it will take.
fn at_earlier_rate(earlier: &Totals, calls: u64) -> Option<Usage> {
    let scaled = |tokens: u64| tokens.saturating_mul(calls).checked_div(earlier.calls - earlier.uncounted_calls);
    Some(Usage::new(scaled(earlier.usage.input)?, scaled(earlier.usage.output)?))
}

/// Says what the run needs besides money, and whether its limits will stop it.
fn add_needs(estimate: &mut CostEstimate, open: &OpenRun, made_up: &DryRunTotals) {
    let CostEstimate { calls, cost, notes, warnings, .. } = estimate;
    let setup = &open.setup;
    for model in &setup.models {
        let is_called = made_up.calls.keys().any(|(name, _)| *name == model.speaker.name);
        if let (Source::Local(local), true) = (&model.source, is_called) {
            let (note, warning) = requirements::describe(&model.speaker.name, local);
            notes.extend(note);
            warnings.extend(warning);
        }
        if let (Source::Program(program), true) = (&model.source, is_called) {
            notes.push(format!(
                "A live run starts `{}` for `{}`. Its tokens are estimated from its earlier rounds, once it has some.",
                program.command_line(),
                model.speaker.name
            ));
        }
    }
    let spent = lock(&open.monitor).usage.total();
    if spent.calls > 0 {
        let folder = open.folder.path().display();
        notes.push(format!("{folder} already holds {}, which the estimate leaves out.", count(spent.calls, "call")));
    }
    if cost.is_none() {
        notes.push(
            "To see a cost, give each model `prices = { input = …, output = … }`, in dollars per million tokens."
                .to_owned(),
        );
    }
    if setup.max_calls.is_some_and(|limit| spent.calls + *calls > limit) {
        warnings.push("`max_calls` will stop this run before its end".to_owned());
    }
    if setup.max_cost.zip(*cost).is_some_and(|(limit, cost)| spent.cost().unwrap_or(0.0) + cost > limit) {
        warnings.push("`max_cost` is likely to stop this run before its end".to_owned());
    }
}
