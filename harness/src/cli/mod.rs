//! The command line: arguments, printing and signals. Nothing outside this module prints.

mod console;
mod experiment;
mod inspect;
mod play;
mod sheets;
mod signals;
mod terminal;
mod werewolf;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Runtime;

use crate::analysis::gate::Gate;
use crate::config::DEFAULT_SCENARIO;
use crate::embedding::export;
use crate::error::{Error, Result};
use crate::{registry, score};

/// Do several LLM agents give more varied answers than one agent with the same prompts?
#[derive(Parser)]
#[command(name = "divlab", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
A first run, with no key or server:
  divlab init my-study
  divlab experiment my-study/experiment.toml

Exit codes: 0 complete; 2 bad usage, config or input; 3 a gate fails or is inconclusive; 1 anything
else, such as an unfinished run.";

#[derive(Subcommand)]
enum Command {
    /// Generate answers, score them and draw the figures
    ///
    /// Every reply is recorded as it arrives. Run the same command again to resume, or after adding
    /// rounds, values of k, models or questions: only the missing calls are made.
    Experiment(experiment::Arguments),
    /// Write a starter config, questions and prompts to edit
    Init {
        /// The folder to write into, which is made if need be
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// What to start from
        #[arg(long, default_value = DEFAULT_SCENARIO, value_parser = scenario_names())]
        scenario: String,
    },
    /// Print a run's progress, failures and spending
    Status(inspect::Folder),
    /// Print the prompts and replies of one episode
    Show(inspect::Show),
    /// Draw the figures and report of a run or a comparison again, with no model and no network
    Figures(inspect::Figures),
    /// Score the variety of texts made anywhere, and compare their sources
    ///
    /// Prints CSV: a row for each set of texts or, with --compare, for each pair of levels.
    Score(Box<score::Flags>),
    /// Keep the varied rows of a dataset, or drop its near-duplicates
    ///
    /// Writes whole rows, in the input's format. Prints CSV: what was kept, and the score before and after.
    Select(Box<score::select::Flags>),
    /// Print how well each measure agrees with people's ratings of some sets of texts
    ///
    /// Prints CSV: Spearman's correlation for each embedder and measure.
    Validate(Box<score::validate::Arguments>),
    /// Have people rate a run's answers, blind, and see how far they agree with the judge
    #[command(subcommand)]
    Sheet(sheets::Sheet),
    /// Serve werewolf games to remote agents, import contest logs, and have people rank the players
    #[command(subcommand)]
    Werewolf(werewolf::Action),
    /// Play the tabletop game, or visit the village's companion, in the terminal
    Play(play::Arguments),
    /// Analyse people's ratings of companions
    #[command(subcommand)]
    Questionnaire(sheets::Questionnaire),
    /// Turn each text of a file into a unit vector
    Embed(export::Arguments),
    /// Print a shell's completions for divlab
    Completions { shell: clap_complete::Shell },
}

/// Runs one command line, of which the first word is the program's name. It prints, and listens for Ctrl-C.
///
/// The exit code is 0 if the work is complete, 2 for bad usage, config or input, 3 if a gate does not pass, and 1 otherwise.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    // The runtime outlives a command, since it goes on listening for signals.
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(Runtime::new);
    let words: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let cli = match Cli::try_parse_from(&words) {
        Ok(cli) => cli,
        Err(usage) => {
            drop(usage.print());
            if usage.use_stderr() {
                Gate::withdraw(&words);
            }
            return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
        }
    };
    let runtime = RUNTIME.as_ref().map_err(Error::failure);
    let Err(error) = runtime.and_then(|runtime| runtime.block_on(cli.command.run())) else { return ExitCode::SUCCESS };
    terminal::error(&error);
    ExitCode::from(match error {
        Error::Failure(_) => 1,
        Error::Input(_) => 2,
        Error::Gate(_) => 3,
    })
}

fn scenario_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        registry::SCENARIOS.map(|scenario| PossibleValue::new(scenario.name).help(scenario.about)),
    )
}

impl Command {
    async fn run(self) -> Result<()> {
        let events = &terminal::events();
        match self {
            Self::Experiment(arguments) => experiment::run(arguments, events).await,
            Self::Init { folder, scenario } => {
                let written = registry::init(&folder, &scenario)?;
                terminal::written(&written);
                let config = written[0].display();
                terminal::note(format!(
                    "\nEdit them, then run `divlab experiment` on {config}. Add --dry-run to see the calls first."
                ));
                Ok(())
            }
            Self::Status(folder) => inspect::status(folder, events).await,
            Self::Show(arguments) => inspect::show(arguments, events).await,
            Self::Figures(folder) => inspect::figures(folder, events),
            Self::Embed(arguments) => export::run(&arguments, events),
            Self::Score(flags) => {
                let (request, gate) = flags.check()?;
                let outcome = score::run(&request, &signals::stop_on_signal()?, events).await?;
                terminal::print_whole(outcome.compared.as_ref().map_or(&outcome.sets, |it| &it.contrasts).to_csv()?)?;
                gate.judge(&outcome.evidence, &outcome.findings)?.require_pass()
            }
            Self::Select(flags) => {
                let selected = score::select::run(&flags, &signals::stop_on_signal()?, events).await?;
                terminal::print_whole(selected.summary.to_csv()?)
            }
            Self::Validate(arguments) => {
                terminal::print_whole(score::validate::run(*arguments, &signals::stop_on_signal()?, events).await?)
            }
            Self::Sheet(action) => action.run(events),
            Self::Werewolf(action) => werewolf::run(action, events).await,
            Self::Play(arguments) => play::run(arguments, events).await,
            Self::Questionnaire(action) => action.run(events),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "divlab", &mut script);
                terminal::print(String::from_utf8_lossy(&script));
                Ok(())
            }
        }
    }
}
