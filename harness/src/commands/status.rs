//! `divlab status`: progress, failures and spending. It only reads, so it is safe beside a running experiment.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use indicatif::HumanCount;

use super::{shortfall, stored, werewolf};
use crate::config::Experiment;
use crate::episode::Ending;
use crate::error::Result;
use crate::folder::RunFolder;
use crate::generate::{self, Books, Models, Shard};
use crate::terminal::{self, dollars};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = RunFolder::new(&arguments.folder);
    let mut config = match stored(&folder)? {
        Experiment::Study(config) => *config,
        Experiment::Roleplay(config) => return super::roleplay::status(*config, &folder),
        Experiment::Werewolf(config) => return werewolf::status(*config, &folder),
    };
    let (run, books) = Books::of_study(&mut config, &folder, Models::TrustJournal)?;
    let episodes = generate::replay(&config, &Arc::new(run), Shard::WHOLE)?;
    let ledger = &books.accounts().ledger;

    let names =
        ["model", "episodes", "complete", "failed", "unfinished", "calls", "input tokens", "output tokens", "cost"];
    let mut rows = vec![names.map(str::to_owned).to_vec()];
    let mut setbacks = Vec::new();
    // A model that has left the config has still been paid for.
    let configured = config.setup.models.iter().map(|model| &model.speaker.name);
    for model in configured.chain(ledger.groups.keys().map(|group| &group.agent_model)).collect::<BTreeSet<_>>() {
        let [mut complete, mut failed, mut unfinished] = [0; 3];
        for episode in episodes.iter().filter(|episode| episode.id.model == *model) {
            *match episode.cut_short {
                None => &mut complete,
                Some(Ending::Failed(_) | Ending::NotSupplied) => &mut failed,
                Some(Ending::Unanswered) => &mut unfinished,
            } += 1;
        }
        let tally = ledger.of_model(model);
        let numbers = [
            complete + failed + unfinished,
            complete,
            failed,
            unfinished,
            tally.calls,
            tally.usage.input,
            tally.usage.output,
        ];
        let numbers = numbers.map(|number| HumanCount(number).to_string());
        rows.push(
            [model.clone()]
                .into_iter()
                .chain(numbers)
                .chain([tally.cost().map_or("unknown".to_owned(), dollars)])
                .collect(),
        );
        if !tally.failures.is_empty() {
            let kinds: Vec<String> =
                tally.failures.iter().map(|(kind, &count)| format!("{} {kind}", HumanCount(count))).collect();
            setbacks.push(format!("  {model}: {}", kinds.join(", ")));
        }
        tally.doubt().into_iter().for_each(|doubt| terminal::warn(format!("`{model}`: {doubt}")));
        if tally.estimated_calls > 0 {
            terminal::warn(format!(
                "the server of `{model}` counted no tokens for {}, so those are estimates",
                terminal::count(tally.estimated_calls, "call")
            ));
        }
    }

    terminal::print(terminal::table(&rows, 1));
    for (title, lines) in [
        ("Failed requests, including those that later succeeded:", setbacks),
        (
            "Failed episodes:",
            shortfall::failures(&episodes).into_iter().chain(shortfall::not_supplied(&episodes)).collect(),
        ),
    ] {
        if !lines.is_empty() {
            terminal::print(format!("\n{title}\n{}", lines.join("\n")));
        }
    }
    Ok(())
}
