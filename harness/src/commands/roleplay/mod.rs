//! `divlab experiment` on a config of the game master or the village, and `divlab play`.

pub mod play;
mod results;

use std::cell::RefCell;
use std::sync::Arc;

use divlab_llm::{Address, AskError, Halt, Request, Run};

use super::bill::{Bill, Work};
use super::experiment::methods;
use super::rehearsal::{Choice, Rehearsal, TYPICAL_TEXT};
use super::{Mode, report_spending, require_scenario, shortfall};
use crate::analysis::roleplay::Stories;
use crate::analysis::{Encoder, tables};
use crate::config::roleplay::{Config, Plan};
use crate::error::{Error, Result};
use crate::folder::RunFolder;
use crate::generate::{self, Books, Clients, EmbeddingClient, Models, Shard, Tally, block_on};
use crate::scenarios::Caller;
use crate::scenarios::desk::Office;
use crate::scenarios::village::Relevance;
use crate::terminal::{self, count};

pub fn experiment(mut config: Config, folder: &RunFolder, mode: Mode) -> Result<()> {
    require_scenario(folder, config.scenario())?;
    if mode.dry_run {
        return dry_run(config, folder, mode);
    }
    let is_online = !mode.offline;
    if mode.offline {
        folder.require_journal()?;
    }

    // All that can be wrong with the setup shows before the first call is paid for.
    let _lock = folder.lock(None)?;
    let (run, books) = open(&mut config, folder, is_online, mode.retry_failed)?;
    let (setup, paid) = (&config.setup, folder.paid_embeddings());
    let clients = connect(&config, &run, |role| is_online && (role != Role::Judge || !mode.generate_only))?;
    let retrieves = is_online && matches!(config.plan, Plan::Village(_));
    let embedders =
        &setup.scoring.embedders[..if mode.generate_only { retrieves.into() } else { setup.scoring.embedders.len() }];
    let mut encoders =
        embedders.iter().map(|embedder| Encoder::for_run(embedder, setup, folder)).collect::<Result<Vec<_>>>()?;
    let servers = embedders
        .iter()
        .filter(|_| is_online)
        .map(|embedder| EmbeddingClient::connect(embedder, &setup.folder, &paid, &run));
    let servers = servers.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    config.write_resolved(&folder.config())?;

    let before = Tally::sum(books.accounts().ledger.groups.values());
    let listening = is_online.then(|| generate::halt_on_signal(&run)).transpose()?;
    let stories = with_relevance(encoders.first_mut().filter(|_| retrieves), |relevance| {
        tell(&config, &clients.caller(&run), relevance, !mode.generate_only)
    })?;
    let (texts, mut troubles) = (stories.texts(), clients.troubles());
    for server in &servers {
        troubles.extend(server.fetch(texts.iter().copied())?.inspect(|_| encoders.clear()));
    }
    let lacks = lacks(&stories);
    troubles.extend(run.halted().map(shortfall::describe_halt).into_iter().chain(lacks.clone()));
    let outcome = if troubles.is_empty() { Ok(()) } else { Err(Error::Failure(troubles.join("\n"))) };
    if matches!(run.halted(), Some(Halt::Journal(_))) {
        return outcome;
    }
    run.journal().sync()?;
    drop((listening, servers, clients));

    let mut written = results::write_stories(folder, &stories)?;
    tables::write_usage(&folder.usage(), &books.accounts().ledger)?;
    if !mode.generate_only {
        encoders.iter_mut().try_for_each(|encoder| encoder.embed(texts.iter().copied()))?;
        written.extend(results::write_findings(&config, folder, &stories, &encoders, lacks, &books.accounts())?);
    }
    report_spending(&stories.summary(), &before, &books, &written);
    outcome
}

pub fn status(mut config: Config, folder: &RunFolder) -> Result<()> {
    let (run, books) = open(&mut config, folder, false, false)?;
    let stories = tell(&config, &Caller::replaying(&run), &|_, _| None, true)?;
    terminal::print(format!("{}.", stories.summary()));
    lacks(&stories).iter().for_each(terminal::print);
    terminal::print(format!("\n{}", methods::cost(&books.accounts().ledger).for_terminal()));
    Ok(())
}

fn dry_run(mut config: Config, folder: &RunFolder, mode: Mode) -> Result<()> {
    let (run, books) = open(&mut config, folder, false, mode.retry_failed)?;
    let (rehearsal, mut bill) = (Rehearsal::default(), Bill::default());
    let stand_in = |address: &Address, request: &Request| rehearsal.reply(address, request, Choice::First);
    let caller = Caller { stand_in: Some(&stand_in), ..Caller::replaying(&run) };
    let stories = tell(&config, &caller, &|_, texts| Some(vec![0.0; texts.len()]), !mode.generate_only)?;
    if !mode.generate_only {
        bill.add_embeddings(&config.setup, folder, &stories.texts());
    }
    let basis = format!(
        "The calls are an upper bound, barring re-asks: at each choice, the stand-in models take the path with most calls. \
         The tokens are estimates, for texts of {TYPICAL_TEXT} characters. `max_calls` and `max_cost` are firm."
    );
    let work =
        |address: &Address| if address.text("condition") == Some("judge") { Work::Judging } else { Work::Playing };
    rehearsal.print(bill, work, &basis, &config.setup, folder, &books);
    Ok(())
}

fn open(config: &mut Config, folder: &RunFolder, is_online: bool, retry_failed: bool) -> Result<(Arc<Run>, Books)> {
    let (inputs, models) = (config.inputs(), if is_online { Models::Inspect } else { Models::TrustJournal });
    let (run, books) = Books::open(&mut config.setup, None, inputs, folder, models)?;
    let run = run.with_budget(books.accounts().ledger.budget(Shard::WHOLE)).retrying_failed(retry_failed);
    Ok((Arc::new(run), books))
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Agents,
    User,
    Judge,
}

fn connect(config: &Config, run: &Arc<Run>, is_called: impl Fn(Role) -> bool) -> Result<Clients> {
    let (agents, user, judge) = match &config.plan {
        Plan::Trpg(plan) => (&plan.speaker, &plan.player, plan.judge.as_ref()),
        Plan::Village(plan) => (&plan.speaker, &plan.visitor, None),
    };
    let roles = [(Role::Agents, Some(agents)), (Role::User, Some(user)), (Role::Judge, judge)];
    let names: Vec<&String> =
        roles.iter().filter(|(role, _)| is_called(*role)).filter_map(|(_, speaker)| Some(&(*speaker)?.name)).collect();
    Clients::connect_to(
        config.setup.models.iter().filter(|model| names.contains(&&model.speaker.name)),
        &config.setup,
        run,
    )
}

/// Lends `encoder` to the residents' memories. If it fails, they stop, and its error is returned.
fn with_relevance<T>(encoder: Option<&mut Encoder>, work: impl FnOnce(Relevance) -> Result<T>) -> Result<T> {
    let (encoder, failure) = (RefCell::new(encoder), RefCell::new(None));
    let result = work(&|query, texts| {
        let cosines = encoder.borrow_mut().as_mut()?.cosines_to(query, texts);
        cosines.map_err(|error| failure.replace(Some(error))).ok()
    });
    failure.into_inner().map_or(result, Err)
}

fn tell(config: &Config, caller: &Caller, relevance: Relevance, is_judged: bool) -> Result<Stories> {
    let office = Office { caller, templates: &config.templates, language: config.language };
    block_on(async {
        Ok(match &config.plan {
            Plan::Trpg(plan) => Stories::Games(plan.run(office, is_judged).await),
            Plan::Village(plan) => Stories::Lives(plan.run(office, relevance).await),
        })
    })
}

/// What keeps the run from being complete.
fn lacks(stories: &Stories) -> Vec<String> {
    const MOST_LISTED: usize = 10;
    let (all, noun) = (stories.all(), stories.noun());
    let (failed, unfinished): (Vec<_>, Vec<_>) = all
        .iter()
        .filter_map(|story| Some((story, story.stop?)))
        .partition(|(_, stop)| !matches!(stop, AskError::Unanswered));
    let mut lacks: Vec<String> =
        failed.iter().take(MOST_LISTED).map(|(story, stop)| format!("{}: {stop}", story.title())).collect();
    if !failed.is_empty() {
        lacks.push(format!(
            "left out of every measure: {} that failed; --retry-failed asks again",
            count(failed.len(), noun)
        ));
    }
    if !unfinished.is_empty() {
        lacks.push(format!(
            "left out of every measure: {} still to finish; run again, without --offline",
            count(unfinished.len(), noun)
        ));
    }
    lacks
}
