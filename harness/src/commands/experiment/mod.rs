//! `divlab experiment`: every stage, in order.

mod dry_run;
pub mod methods;
mod results;

use std::path::PathBuf;
use std::sync::Arc;

use divlab_llm::Halt;

use super::{Mode, choose_folder, report_spending, require_scenario, roleplay, shortfall, werewolf};
use crate::analysis::{Encoder, tables};
use crate::config::{Config, Experiment, Model, Scenario};
use crate::episode::Episode;
use crate::error::{Error, Result};
use crate::folder::RunFolder;
use crate::generate::{self, Books, Clients, EmbeddingClient, Generated, Judged, Models, Shard, Tally};
use crate::terminal::{self, count};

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
    /// Stop after answers.jsonl, without judging, embedding or scoring
    #[arg(long)]
    generate_only: bool,
    /// Make no call: rebuild and score what the journal holds
    #[arg(long)]
    offline: bool,
    /// Ask again for the calls that ended their episodes, such as refusals and truncations
    #[arg(long, conflicts_with = "offline")]
    retry_failed: bool,
    /// Generate and embed only share I (from 0) of N; a later run without it merges the shares
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let &Arguments { dry_run, generate_only, offline, retry_failed, .. } = arguments;
    let mode = Mode { dry_run, generate_only, offline, retry_failed };
    match Experiment::read(&arguments.config)? {
        Experiment::Study(config) => run_study(*config, arguments),
        _ if arguments.shard.is_some() => {
            Err(Error::Input("--shard is only for the study; games run in one process".to_owned()))
        }
        Experiment::Werewolf(config) => {
            let folder = choose_folder(&config.setup, arguments.out.as_deref())?;
            werewolf::experiment(*config, &folder, mode, None)
        }
        Experiment::Roleplay(config) => {
            let folder = choose_folder(&config.setup, arguments.out.as_deref())?;
            roleplay::experiment(*config, &folder, mode)
        }
    }
}

fn run_study(mut config: Config, arguments: &Arguments) -> Result<()> {
    let folder = choose_folder(&config.setup, arguments.out.as_deref())?;
    require_scenario(&folder, Scenario::Study)?;
    let shard = arguments.shard.unwrap_or(Shard::WHOLE);
    if arguments.dry_run {
        return dry_run::run(config, &folder, shard, arguments);
    }
    if arguments.offline {
        folder.require_journal()?;
    }

    // All that can be wrong with the setup shows before the first call is paid for.
    let _lock = folder.lock(arguments.shard.map(|shard| (shard.index, shard.count)))?;
    let (run, books) =
        Books::of_study(&mut config, &folder, if arguments.offline { Models::TrustJournal } else { Models::Inspect })?;
    let run = Arc::new(run.with_budget(books.accounts().ledger.budget(shard)).retrying_failed(arguments.retry_failed));
    let (is_online, scoring) = (!arguments.offline, &config.setup.scoring);
    let clients = is_online.then(|| Clients::connect(&config, &run, !arguments.generate_only)).transpose()?;
    let (mut encoders, mut servers) = (Vec::new(), Vec::new());
    for embedder in scoring.embedders.iter().filter(|_| !arguments.generate_only) {
        encoders.push(Encoder::for_run(embedder, &config.setup, &folder)?);
        if is_online {
            servers.extend(EmbeddingClient::connect(embedder, &config.setup.folder, &folder.paid_embeddings(), &run)?);
        }
    }
    if let Some(left_out) = books.accounts().ledger.left_out() {
        terminal::warn(format!(
            "the journal holds more than this config asks for; the answers and scores leave out: {left_out}. \
             Earlier configs are kept in {}",
            folder.keep_inputs()?.display()
        ));
    }
    config.write_resolved(&folder.config())?;
    if is_online {
        announce(&config, &folder, &books, shard);
    }

    // The paid stages: answers, ratings, and vectors from servers.
    let before = Tally::sum(books.accounts().ledger.groups.values());
    let listening = is_online.then(|| generate::halt_on_signal(&run)).transpose()?;
    let judge =
        clients.as_ref().zip(config.judge.as_ref()).and_then(|(clients, judge)| clients.of(&judge.speaker.name));
    let Generated { mut episodes, mut troubles } = match clients {
        Some(clients) => {
            // Servers leave the cores idle, but an embedded model needs them all.
            let idle = if config.setup.models.iter().any(Model::is_local) { &mut [][..] } else { &mut encoders };
            Encoder::meanwhile(idle, |on_trial| generate::generate(&config, clients, &books, shard, on_trial))?
        }
        None => Generated { episodes: generate::replay(&config, &run, shard)?, troubles: Vec::new() },
    };
    books.accounts().ledger.add_tokens_to(&mut episodes);
    let answers = episodes.iter().flat_map(Episode::answers).count();
    let mut is_scored = answers > 0 && !arguments.generate_only;
    let judged = if is_scored { generate::judge(&config, &episodes, judge, &run, &books)? } else { Judged::default() };
    troubles.extend(
        judged
            .trouble
            .iter()
            .chain(&judged.shortfall)
            .filter(|line| !troubles.contains(line))
            .cloned()
            .collect::<Vec<_>>(),
    );
    for server in &servers {
        let trouble = server.fetch(config.study.texts_to_embed(&episodes))?;
        is_scored &= trouble.is_none();
        troubles.extend(trouble);
    }
    let outcome = shortfall::check(&episodes, troubles, run.halted(), arguments.offline);
    if matches!(run.halted(), Some(Halt::Journal(_))) {
        return outcome;
    }
    run.journal().sync()?;
    is_scored &= run.halted() != Some(&Halt::Interrupted);
    drop((listening, servers, run));

    // Shards run side by side, so the files are left to the run that merges them.
    let is_whole = arguments.shard.is_none();
    let mut written = vec![folder.path().to_owned()];
    if is_whole {
        results::write_answers(&folder, &episodes)?;
        tables::write_usage(&folder.usage(), &books.accounts().ledger)?;
        written = vec![folder.answers(), folder.usage()];
    }
    if is_scored {
        encoders.iter_mut().try_for_each(|encoder| encoder.embed(config.study.texts_to_embed(&episodes)))?;
    }
    if is_scored && is_whole {
        written.extend(results::write_analysis(&config, &folder, &episodes, &judged, &books.accounts(), &encoders)?);
    }

    if answers > 0 || outcome.is_ok() || Tally::sum(books.accounts().ledger.groups.values()).calls > before.calls {
        report_spending(&count(answers, "answer"), &before, &books, &written);
    } else {
        Tally::sum(books.accounts().ledger.groups.values()).doubt().into_iter().for_each(terminal::warn);
    }
    outcome
}

/// Someone who meant to resume, but is in the wrong folder, should see so at once.
fn announce(config: &Config, folder: &RunFolder, books: &Books, shard: Shard) {
    let ledger = &books.accounts().ledger;
    let calls: usize = config.studied_models().map(|model| ledger.calls_left(&model.speaker.name, shard)).sum();
    let place = std::path::absolute(folder.path()).unwrap_or_else(|_| folder.path().to_owned());
    let opening = if ledger.groups.is_empty() { "A new run" } else { "Resuming the run" };
    if calls > 0 {
        terminal::note(format!("{opening} in {}, with {} to go.", place.display(), count(calls, "call")));
    }
}
