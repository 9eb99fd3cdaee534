//! Every stage of a run of werewolf, in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use divlab_llm::{Address, AskError, Halt, Request, Run};
use futures::future::join_all;

use super::logs::Import;
use super::results;
use crate::analysis::werewolf::{finished, talk};
use crate::analysis::{Encoder, tables};
use crate::commands::bill::{Bill, Work};
use crate::commands::experiment::methods;
use crate::commands::rehearsal::{Choice, Rehearsal, TYPICAL_TEXT};
use crate::commands::{Mode, report_spending, require_scenario, shortfall};
use crate::config::Scenario;
use crate::config::werewolf::Config;
use crate::error::{Error, Result};
use crate::folder::RunFolder;
use crate::generate::{self, Books, Clients, EmbeddingClient, Models, Shard, Tally, block_on};
use crate::scenarios::Caller;
use crate::scenarios::werewolf::ranking::{Ranks, code};
use crate::scenarios::werewolf::{self, Kind, Lobby, Results, Serving, Stage, Stop};
use crate::terminal::{self, count};

pub fn experiment(mut config: Config, folder: &RunFolder, mode: Mode, serving: Option<Serving>) -> Result<()> {
    require_scenario(folder, Scenario::Werewolf)?;
    let import = config.import.as_deref().map(Import::read).transpose()?;
    if mode.dry_run {
        return dry_run(config, folder, import.as_ref(), &mode);
    }
    let is_online = !mode.offline;
    if is_online && config.plan.has_remote_players() && serving.is_none() {
        return Err(Error::Input(
            "this config has remote players; run it with `divlab werewolf serve`, or replay it with --offline"
                .to_owned(),
        ));
    }

    // All that can be wrong with the setup shows before the first call is paid for.
    let _lock = folder.lock(None)?;
    let (run, books) = open(&mut config, folder, if is_online { Models::Inspect } else { Models::TrustJournal })?;
    let run =
        Arc::new(run.with_budget(books.accounts().ledger.budget(Shard::WHOLE)).retrying_failed(mode.retry_failed));
    let Config { setup, plan, .. } = &config;
    let is_called = |name: &String| {
        let plays =
            plan.players.iter().any(|player| matches!(&player.kind, Kind::Llm(llm) if llm.speaker.name == *name));
        is_online
            && (plays || !mode.generate_only && config.judge.as_ref().is_some_and(|judge| judge.speaker.name == *name))
    };
    let clients = Clients::connect_to(setup.models.iter().filter(|model| is_called(&model.speaker.name)), setup, &run)?;
    // The protocol's sentences are not embedded, so games without prose need no model at all.
    let has_prose = import.is_some()
        || !plan.rules.is_protocol && plan.players.iter().any(|player| !matches!(player.kind, Kind::Rule { .. }));
    let (mut encoders, mut servers, paid) = (Vec::new(), Vec::new(), folder.paid_embeddings());
    for embedder in setup.scoring.embedders.iter().filter(|_| has_prose && !mode.generate_only) {
        encoders.push(Encoder::for_run(embedder, setup, folder)?);
        servers.extend(
            is_online.then(|| EmbeddingClient::connect(embedder, &setup.folder, &paid, &run)).transpose()?.flatten(),
        );
    }
    let lobby = serving.map(|serving| block_on(Lobby::open(serving))).transpose()?;
    import.iter().try_for_each(|import| import.copy_into(folder))?;
    config.write_resolved(&folder.config())?;

    let before = Tally::sum(books.accounts().ledger.groups.values());
    let listening = is_online.then(|| generate::halt_on_signal(&run)).transpose()?;
    lobby.iter().for_each(|lobby| terminal::note(format!("Listening on ws://{}/ws", lobby.address)));
    let caller = clients.caller(&run);
    let results = play(&config, import.as_ref(), &caller, lobby.as_ref())?;
    let ranks = if mode.generate_only { Vec::new() } else { judge(&config, &results, &caller)? };
    let utterances = talk::utterances(finished(&results));
    let prose = || utterances.iter().filter(|utterance| utterance.is_prose).map(|utterance| utterance.text.as_str());
    let mut troubles = clients.troubles();
    for server in &servers {
        troubles.extend(server.fetch(prose())?.inspect(|_| encoders.clear()));
    }
    let mut lacks = lacks(&results, &ranks);
    lacks.extend(import.iter().flat_map(|import| import.damage.clone()));
    troubles.extend(run.halted().map(shortfall::describe_halt).into_iter().chain(lacks.clone()));
    let outcome = if troubles.is_empty() { Ok(()) } else { Err(Error::Failure(troubles.join("\n"))) };
    if matches!(run.halted(), Some(Halt::Journal(_))) {
        return outcome;
    }
    run.journal().sync()?;
    drop((listening, lobby, servers, caller, clients));

    let mut written = results::write_games(folder, &results, &utterances)?;
    tables::write_usage(&folder.usage(), &books.accounts().ledger)?;
    if !mode.generate_only {
        encoders.iter_mut().try_for_each(|encoder| encoder.embed(prose()))?;
        let ranks = ranks.into_iter().flatten().flatten().collect();
        let findings =
            results::Findings { results: &results, utterances: &utterances, ranks, encoders: &encoders, lacks };
        written.extend(findings.write(&config, folder, &books.accounts())?);
    }
    let games = count(results.stages.iter().map(|stage| stage.finished).sum::<usize>(), "game");
    report_spending(&format!("{games}, with {} kept", count(utterances.len(), "utterance")), &before, &books, &written);
    outcome
}

pub fn status(mut config: Config, folder: &RunFolder) -> Result<()> {
    let (results, books) = replay(&mut config, folder)?;
    let row = |stage: &Stage| {
        let numbers =
            [stage.planned, stage.finished, stage.planned - stage.finished - stage.unfinished(), stage.unfinished()];
        [stage.name.clone()].into_iter().chain(numbers.map(|number| number.to_string())).collect()
    };
    let header = ["stage", "games", "finished", "failed or aborted", "unfinished"].map(str::to_owned).to_vec();
    terminal::print(terminal::table(
        &[header].into_iter().chain(results.stages.iter().map(row)).collect::<Vec<_>>(),
        1,
    ));
    terminal::print(format!("\n{}", methods::cost(&books.accounts().ledger).for_terminal()));
    Ok(())
}

/// The games as far as the folder holds them. It only reads.
pub(super) fn replay(config: &mut Config, folder: &RunFolder) -> Result<(Results, Books)> {
    let import = config.import.as_deref().map(Import::read).transpose()?;
    let (run, books) = open(config, folder, Models::TrustJournal)?;
    Ok((play(config, import.as_ref(), &Caller::replaying(&Arc::new(run)), None)?, books))
}

fn open(config: &mut Config, folder: &RunFolder, models: Models) -> Result<(Run, Books)> {
    Books::open(&mut config.setup, None, config.plan.inputs(), folder, models)
}

fn play(config: &Config, import: Option<&Import>, caller: &Caller, lobby: Option<&Lobby>) -> Result<Results> {
    match import {
        Some(import) => Ok(Results { stages: vec![Stage::of("imported", import.games())], ensemble: None }),
        None => block_on(async { Ok(werewolf::run(&config.plan, caller, lobby).await) }),
    }
}

/// For each game that the judge is to rank. Their codes are hashes, so their order is a fair shuffle.
fn judge(config: &Config, results: &Results, caller: &Caller) -> Result<Vec<Result<Vec<Ranks>, AskError>>> {
    let Some(judge) = &config.judge else { return Ok(Vec::new()) };
    let games: BTreeMap<String, _> = finished(results).map(|game| (code(&game.log), &game.log)).collect();
    let ranks = games
        .into_values()
        .take(judge.games.unwrap_or(usize::MAX))
        .map(|log| judge.rank(log, &config.plan.templates, caller));
    block_on(async { Ok(join_all(ranks).await) })
}

/// What keeps the run from being complete.
fn lacks(results: &Results, ranks: &[Result<Vec<Ranks>, AskError>]) -> Vec<String> {
    const MOST_LISTED: usize = 10;
    let stopped: Vec<_> = results
        .stages
        .iter()
        .flat_map(|stage| &stage.games)
        .filter(|game| !matches!(game.stop, None | Some(Stop::Unfinished)))
        .collect();
    let mut lacks: Vec<String> =
        stopped.iter().take(MOST_LISTED).map(|game| format!("{} {}", game.id, game.outcome())).collect();
    if !stopped.is_empty() {
        let can_retry = stopped.iter().any(|game| matches!(game.stop, Some(Stop::Failed(_))));
        let advice = if can_retry { "; --retry-failed asks again" } else { "" };
        lacks.push(format!(
            "left out of every table, and listed in games.csv: {} without a winner{advice}",
            count(stopped.len(), "game")
        ));
    }
    for stage in results.stages.iter().filter(|stage| stage.unfinished() > 0) {
        lacks.push(format!(
            "{} has {} of {} to go; run again, without --offline",
            stage.name,
            stage.unfinished(),
            count(stage.planned, "game")
        ));
    }
    if let Some(Err(error)) = ranks.iter().find(|ranks| ranks.is_err()) {
        lacks.push(format!(
            "the judge has not ranked {} ({error})",
            count(ranks.iter().filter(|ranks| ranks.is_err()).count(), "game")
        ));
    }
    lacks
}

/// Plays the real games against stand-in replies.
fn dry_run(mut config: Config, folder: &RunFolder, import: Option<&Import>, mode: &Mode) -> Result<()> {
    let (run, books) = open(&mut config, folder, Models::TrustJournal)?;
    let rehearsal = Rehearsal::default();
    let stand_in = |address: &Address, request: &Request| rehearsal.reply(address, request, Choice::Random);
    let caller = Caller { stand_in: Some(&stand_in), ..Caller::replaying(&Arc::new(run)) };
    let (results, mut bill) = (play(&config, import, &caller, None)?, Bill::default());
    if !mode.generate_only {
        judge(&config, &results, &caller)?;
        let utterances = talk::utterances(finished(&results));
        let prose = utterances.iter().filter(|utterance| utterance.is_prose).map(|utterance| utterance.text.as_str());
        bill.add_embeddings(&config.setup, folder, &prose.collect::<Vec<_>>());
    }
    let basis = format!(
        "These are estimates, from games in which the models use their whole allowance of talk, say {TYPICAL_TEXT} characters each \
         time, and choose at random. Real games take other turns; `max_calls` and `max_cost` are firm."
    );
    let work = |address: &Address| if address.text("player").is_some() { Work::Playing } else { Work::Judging };
    rehearsal.print(bill, work, &basis, &config.setup, folder, &books);
    Ok(())
}
