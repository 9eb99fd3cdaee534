//! A run's progress, failures and spending. It only reads, so it is safe beside a running experiment.

use indicatif::HumanCount;
use itertools::Itertools;

use super::{Counts, OpenRun, Status, losses};
use crate::analysis::{TextTable, cells};
use crate::error::Result;
use crate::models::Mode;
use crate::sync::lock;
use crate::text::count;

/// Returns paragraphs and tables for the terminal.
pub async fn describe(open: &OpenRun) -> Result<Vec<String>> {
    if let Some(loss) = losses::of_replies(open).await? {
        open.events.warn(loss);
    }
    let context = open.replaying(Mode::Plain);
    let mut played = open.scenario.clone().play(context.clone()).await?;
    let unjudged = played.judge(&context).await;
    let status = played.status().with_errors_for(unjudged);
    let mut paragraphs = match played.by_people() {
        Some(people) => {
            vec![counts("Played by people: ", &people.status), counts("Played by a model alone: ", &status)]
        }
        None => vec![counts("", &status)],
    };

    let usage = &lock(&open.monitor).usage;
    paragraphs.push(usage.by_purpose().for_terminal());
    let mut failures = Vec::new();
    // A model that has left the config has still been paid for.
    for model in usage.groups.keys().map(|group| &group.agent_model).sorted().dedup() {
        let totals = usage.of_model(model);
        if !totals.failures.is_empty() {
            let mut kinds = totals.failures.iter().map(|(kind, &count)| format!("{} {kind}", HumanCount(count)));
            failures.push(format!("  {model}: {}", kinds.join(", ")));
        }
        if let Some(warning) = totals.warning() {
            open.events.warn(format!("`{model}`: {warning}"));
        }
        if totals.estimated_calls > 0 {
            let calls = count(totals.estimated_calls, "call");
            open.events.warn(format!(
                "the server of `{model}` gave no usable count of tokens for {calls}, so those are estimates"
            ));
        }
    }
    if !failures.is_empty() {
        paragraphs.push(format!("Failed requests, including those that later succeeded:\n{}", failures.join("\n")));
    }
    paragraphs.extend(status.errors);
    Ok(paragraphs)
}

fn counts(lead: &str, status: &Status) -> String {
    let row = |(name, counts): &(String, Counts)| {
        cells![
            status.grouping => name,
            format!("{}s", status.noun) => HumanCount(counts.total() as u64),
            "complete" => HumanCount(counts.complete as u64),
            "failed" => HumanCount(counts.failed as u64),
            "unfinished" => HumanCount(counts.unfinished as u64),
        ]
    };
    TextTable::new(&format!("{lead}{}.", status.summary), "", 1, status.counts.iter().map(row)).for_terminal()
}
