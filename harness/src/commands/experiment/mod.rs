//! `divlab experiment`: every stage, in order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use divlab_llm::Halt;
use serde_json::{Map, json};

use super::{dry_run, shortfall};
use crate::analysis::{Encoder, Headline, figures, load_embedder, scores, summary, tables};
use crate::config::{Config, Location, Model, Source};
use crate::episode::Episode;
use crate::error::{Error, Result};
use crate::folder::{RunFolder, remove, replace_with};
use crate::generate::{self, Books, Generated, Models, Shard, Tally, rows};
use crate::terminal::{self, count};

#[derive(clap::Args)]
pub struct Arguments {
    /// The experiment's TOML file
    config: PathBuf,
    /// The run folder [default: results/<name>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the calls, tokens and cost still to come, and a sample prompt; contact nothing
    #[arg(long, conflicts_with = "offline")]
    dry_run: bool,
    /// Stop after answers.jsonl, without embedding or scoring
    #[arg(long)]
    generate_only: bool,
    /// Call no chat model: rebuild and score what the journal holds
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
    let mut config = Config::read(&arguments.config)?;
    let folder = choose_folder(&config, arguments.out.as_deref())?;
    let shard = arguments.shard.unwrap_or(Shard::WHOLE);
    if arguments.dry_run {
        return dry_run::run(config, &folder, shard, arguments.retry_failed);
    }
    if arguments.offline && !folder.journal().is_dir() {
        return Err(Error::in_file(
            folder.path(),
            "there is no journal to replay; check --out, or run without --offline",
        ));
    }

    // All that can be wrong with the setup shows before the first call is paid for.
    let _lock = folder.lock(arguments.shard.map(|shard| (shard.index, shard.count)))?;
    let (run, books) =
        Books::open(&mut config, &folder, if arguments.offline { Models::TrustJournal } else { Models::Inspect })?;
    let backends = (!arguments.offline).then(|| generate::backends(&config)).transpose()?;
    let embedders = if arguments.generate_only { &[][..] } else { &config.embedders };
    let load = |Location { label, address }: &Location| {
        let embedder = load_embedder(address, config.device, config.precision)?;
        Encoder::new(label, embedder, config.precision, &folder.embeddings()?)
    };
    let mut encoders = embedders.iter().map(load).collect::<Result<Vec<_>>>()?;
    if let Some(left_out) = books.accounts().ledger.left_out() {
        terminal::warn(format!(
            "the journal holds more than this config asks for; the answers and scores leave out: {left_out}. \
             Earlier configs are kept in {}",
            folder.keep_inputs()?.display()
        ));
    }
    config.write_resolved(&folder.config())?;
    if !arguments.offline {
        announce(&config, &folder, &books, shard);
    }

    let run = Arc::new(run.with_budget(books.accounts().ledger.budget(shard)).retrying_failed(arguments.retry_failed));
    let before = Tally::sum(books.accounts().ledger.groups.values());
    let generated = match backends {
        Some(backends) => {
            // Servers leave the cores idle, but an embedded model needs them all.
            let idle = if config.models.iter().any(Model::is_local) { &mut [][..] } else { &mut encoders };
            Encoder::meanwhile(idle, |on_trial| generate::generate(&config, backends, &run, &books, shard, on_trial))?
        }
        None => Generated { episodes: generate::replay(&config, &run, shard)?, troubles: Vec::new() },
    };
    let outcome = shortfall::check(&generated, run.halted(), arguments.offline);
    if matches!(run.halted(), Some(Halt::Journal(_))) {
        return outcome;
    }
    run.journal().sync()?;

    let episodes = &generated.episodes;
    let answers: usize = episodes.iter().map(|episode| episode.rounds.len() * episode.id.k).sum();
    if answers == 0 || run.halted() == Some(&Halt::Interrupted) {
        encoders.clear();
    }
    drop(run);
    let written = match arguments.shard {
        // Shards run side by side, so the tables are left to the run that merges them.
        Some(_) => {
            encoders.iter_mut().try_for_each(|encoder| encoder.embed(episodes))?;
            vec![folder.path().to_owned()]
        }
        None => write_results(&config, &folder, episodes, &books, &mut encoders)?,
    };

    let spent = Tally::sum(books.accounts().ledger.groups.values());
    if answers > 0 || spent.calls > before.calls || outcome.is_ok() {
        let cost = spent
            .cost()
            .filter(|&cost| cost > 0.0)
            .map(|cost| format!(" The run has cost {} in all.", terminal::dollars(cost)));
        let calls = count(spent.calls - before.calls, "new call");
        terminal::note(format!("\n{}, after {calls}.{} Written:", count(answers, "answer"), cost.unwrap_or_default()));
        written.iter().for_each(|path| terminal::note(format!("  {}", path.display())));
    }
    spent.doubt().into_iter().for_each(terminal::warn);
    outcome
}

fn choose_folder(config: &Config, out: Option<&Path>) -> Result<RunFolder> {
    let default = Path::new("results").join(&config.name);
    let (folder, beside_config) =
        (RunFolder::new(out.unwrap_or(&default)), RunFolder::new(config.folder.join(&default)));
    if out.is_none() && !folder.journal().exists() && beside_config.journal().exists() {
        let problem = "this config already has a run here, which a start from another folder would pay for again; name the folder to use with --out";
        return Err(Error::in_file(beside_config.path(), problem));
    }
    folder.require_ours_or_free()?;
    Ok(folder)
}

/// Someone who meant to resume, but is in the wrong folder, should see so at once.
fn announce(config: &Config, folder: &RunFolder, books: &Books, shard: Shard) {
    let ledger = &books.accounts().ledger;
    let calls: usize = config.models.iter().map(|model| ledger.calls_left(&model.speaker.name, shard)).sum();
    let place = std::path::absolute(folder.path()).unwrap_or_else(|_| folder.path().to_owned());
    let opening = if ledger.groups.is_empty() { "A new run" } else { "Resuming the run" };
    if calls > 0 {
        terminal::note(format!("{opening} in {}, with {} to go.", place.display(), count(calls, "call")));
    }
}

/// The answers and, if there are `encoders`, all that follows from them.
fn write_results(
    config: &Config,
    folder: &RunFolder,
    episodes: &[Episode],
    books: &Books,
    encoders: &mut [Encoder],
) -> Result<Vec<PathBuf>> {
    rows::write_perspectives(&folder.perspectives(), episodes)?;
    tables::write_usage(&folder.usage(), &books.accounts().ledger)?;
    if rows::write_answers(&folder.answers(), episodes)? {
        // Scores of other answers must not stand beside these.
        [folder.scores(), folder.summary(), folder.versions()].iter().try_for_each(|path| remove(path))?;
        figures::write(&folder.figures(), &[])?;
    }
    let mut written = vec![folder.answers(), folder.usage()];
    if encoders.is_empty() {
        return Ok(written);
    }

    encoders.iter_mut().try_for_each(|encoder| encoder.embed(episodes))?;
    let scores = scores::of_episodes(episodes, encoders)?;
    tables::write_scores(&folder.scores(), &scores)?;
    tables::write_summary(&folder.summary(), &summary::of_scores(episodes, &scores))?;
    write_versions(config, folder, books, encoders)?;
    written.extend([folder.scores(), folder.summary()]);

    // Drawn from the file, exactly as `divlab figures` will draw them.
    let points = tables::read_summary(&folder.summary())?;
    written.extend(figures::write(&folder.figures(), &points)?);
    let headline = Headline::of(&points);
    match headline.table() {
        Some(table) => terminal::print(table),
        None => terminal::warn("no question has a whole round in every condition yet, so there is nothing to compare"),
    }
    if let caveats @ [_, ..] = headline.caveats(episodes).as_slice() {
        terminal::note(format!("\n{}", caveats.join("\n")));
    }
    Ok(written)
}

fn write_versions(config: &Config, folder: &RunFolder, books: &Books, encoders: &[Encoder]) -> Result<()> {
    let models = config.models.iter().map(|model| {
        let name = &model.speaker.name;
        let version = match &model.source {
            Source::Local { revision, .. } => json!({"model": model.speaker.model, "revision": revision}),
            Source::Server { .. } => {
                json!({"model": model.speaker.model, "served_as": books.accounts().suspicions.served_as(name)})
            }
        };
        (name.clone(), version)
    });
    let embedders = encoders.iter().map(|encoder| (encoder.label.clone(), json!({"revision": encoder.revision})));
    let versions = json!({"divlab": env!("CARGO_PKG_VERSION"), "models": Map::from_iter(models), "embedders": Map::from_iter(embedders)});
    replace_with(&folder.versions(), format!("{versions:#}\n")).map(drop)
}
