//! One module for each command.

mod bill;
pub mod embed;
pub mod experiment;
pub mod figures;
pub mod init;
pub mod questionnaire;
mod rehearsal;
mod requirements;
pub mod roleplay;
pub mod score;
pub mod sheet;
mod shortfall;
pub mod show;
pub mod status;
pub mod werewolf;

use std::path::{Path, PathBuf};

use crate::config::{Config, Experiment, Scenario, Setup};
use crate::error::{Error, Result};
use crate::folder::RunFolder;
use crate::generate::{Books, Tally};
use crate::terminal;

/// The flags of `divlab experiment` that every scenario takes.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    dry_run: bool,
    generate_only: bool,
    offline: bool,
    retry_failed: bool,
}

/// A folder holds one scenario.
fn require_scenario(folder: &RunFolder, wanted: Scenario) -> Result<()> {
    match stored(folder).map(|experiment| experiment.scenario()) {
        Ok(found) if found != wanted => {
            let found = if found == Scenario::Study { "the study".to_owned() } else { found.to_string() };
            Err(Error::in_file(folder.path(), format!("this holds a run of {found}; name another folder with --out")))
        }
        _ => Ok(()),
    }
}

/// The config that a run folder was last run with.
fn stored(folder: &RunFolder) -> Result<Experiment> {
    if !folder.config().is_file() {
        return Err(Error::in_file(
            folder.path(),
            "this is no run folder; name one that `divlab experiment` wrote, such as results/quick",
        ));
    }
    Experiment::read(&folder.config())
}

fn stored_config(folder: &RunFolder) -> Result<Config> {
    match stored(folder)? {
        Experiment::Study(config) => Ok(*config),
        Experiment::Roleplay(config) => {
            Err(Error::in_file(folder.path(), format!("this is a run of {}; see its report.html", config.scenario())))
        }
        Experiment::Werewolf(_) => Err(Error::in_file(
            folder.path(),
            "this is a run of werewolf; see its report.html, and `divlab werewolf --help`",
        )),
    }
}

fn choose_folder(setup: &Setup, out: Option<&Path>) -> Result<RunFolder> {
    let default = Path::new("results").join(&setup.name);
    let (folder, beside_config) =
        (RunFolder::new(out.unwrap_or(&default)), RunFolder::new(setup.folder.join(&default)));
    if out.is_none() && !folder.journal().exists() && beside_config.journal().exists() {
        let problem = "this config already has a run here, which a start from another folder would pay for again; name the folder to use with --out";
        return Err(Error::in_file(beside_config.path(), problem));
    }
    folder.require_ours_or_free()?;
    Ok(folder)
}

/// A run's last words: what it has `made`, what that has cost since `before`, and where it is.
fn report_spending(made: &str, before: &Tally, books: &Books, written: &[PathBuf]) {
    let spent = Tally::sum(books.accounts().ledger.groups.values());
    let cost = spent
        .cost()
        .filter(|&cost| cost > 0.0)
        .map(|cost| format!(" The run has cost {} in all.", terminal::dollars(cost)));
    let calls = terminal::count(spent.calls - before.calls, "new call");
    terminal::note(format!("\n{made}, after {calls}.{} Written:", cost.unwrap_or_default()));
    written.iter().for_each(|path| terminal::note(format!("  {}", path.display())));
    spent.doubt().into_iter().for_each(terminal::warn);
}
