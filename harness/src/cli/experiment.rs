//! `divlab experiment`.

use std::path::PathBuf;

use itertools::Itertools;

use super::{signals, terminal};
use crate::analysis::comparison::Lead;
use crate::analysis::gate::Gate;
use crate::config::DEFAULT_SCENARIO;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::registry;
use crate::run::losses::LossFlag;
use crate::run::{self, CheckedConfig, EditFlags, Options, RunSummary, Shard, dry_run};
use crate::text::{count, dollars};

#[derive(clap::Args)]
pub struct Arguments {
    /// The experiment's TOML file
    config: PathBuf,
    /// The run folder [default: results/<name>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the calls, tokens and cost still to come, and a sample prompt; call no model
    #[arg(long, conflicts_with = "offline")]
    dry_run: bool,
    /// Stop once the texts are written, without judging, embedding or scoring
    #[arg(long)]
    generate_only: bool,
    /// Make no call: rebuild and score what the journal holds
    #[arg(long)]
    offline: bool,
    /// Ask again for the calls that ended their episodes, such as refusals and truncations
    #[arg(long, conflicts_with = "offline")]
    retry_failed: bool,
    #[command(flatten)]
    losses: LossFlag,
    /// Generate and embed only share I (from 0) of N; a later run without it merges the shares
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    edits: EditFlags,
    #[command(flatten)]
    lead: Lead,
    #[command(flatten)]
    gate: Gate,
}

pub async fn run(arguments: Arguments, events: &Events) -> Result<()> {
    let Arguments { config, out, dry_run, generate_only, offline, retry_failed, losses, shard, edits, lead, gate } =
        arguments;
    gate.open()?;
    let experiment = registry::read(&config, out.as_deref(), events)?;
    let is_whole_study = !dry_run && !generate_only && shard.is_none() && experiment.setup.scenario == DEFAULT_SCENARIO;
    if (gate.is_used() || lead.is_chosen()) && !is_whole_study {
        let flags = "--fail-below, --fail-above, --baseline, --headline and --json";
        return Err(Error::Input(format!("{flags} are for a whole run of the study, with its scores")));
    }
    let options = Options {
        out,
        generate_only,
        offline,
        retry_failed,
        accept_losses: losses.accept_losses,
        shard,
        edits,
        lead,
        events: events.clone(),
        ..Options::default()
    };
    if !dry_run {
        let run = run_and_print(experiment, options).await?;
        return gate.judge(&run.analysis.evidence, &run.findings())?.require_pass();
    }
    let estimate = dry_run::estimate(experiment, &options).await?;
    if let Some(sample) = &estimate.sample {
        terminal::print(format!("{sample}\n"));
    }
    terminal::print(estimate.table.for_terminal());
    terminal::note(format!("\n{}", estimate.notes.join("\n")));
    estimate.warnings.iter().for_each(terminal::warn);
    Ok(())
}

/// A run that is not complete is an error, once its results are printed.
pub async fn run_and_print(experiment: CheckedConfig, options: Options) -> Result<RunSummary> {
    let run = run::run(experiment, Options { stop: signals::stop_on_signal()?, ..options }).await?;
    let RunSummary { folder, summary, analysis, new_calls, usage, errors, .. } = &run;
    if !analysis.printed.is_empty() {
        terminal::print(analysis.printed.join("\n\n"));
    }
    if !analysis.findings.is_empty() {
        terminal::note(format!("\n{}", analysis.findings.iter().join("\n")));
    }
    if let Some(summary) = summary {
        let cost = usage.cost().filter(|&cost| cost > 0.0);
        let cost = cost.map(|cost| format!(" The run has cost {} in all.", dollars(Some(cost)))).unwrap_or_default();
        terminal::note(format!("\n{summary}, after {}.{cost} Written:", count(*new_calls, "new call")));
        for path in &analysis.written {
            terminal::note(format!("  {}", path.display()));
        }
        if !analysis.written.iter().any(|path| path == folder) {
            terminal::note(format!("  and the rest of {}", folder.display()));
        }
    }
    if errors.is_empty() { Ok(run) } else { Err(Error::Failure(errors.join("\n"))) }
}
