//! The commands. Each one's arguments stand beside its code.

use clap::{Parser, Subcommand};

use crate::commands::{embed, experiment, figures, init, show, status};
use crate::error::Result;

/// Do several LLM agents give more varied answers than one agent with the same prompts?
#[derive(Parser)]
#[command(name = "divlab", version, max_term_width = 100, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

const AFTER_HELP: &str = "\
A first run, with no key or server:
  divlab init my-study
  divlab experiment my-study/experiment.toml

Exit codes: 0 complete; 2 bad usage, config or input; 1 anything else, such as an unfinished run.";

#[derive(Subcommand)]
pub enum Command {
    /// Generate answers, score them and draw the figures
    ///
    /// Every reply is recorded as it arrives. Run the same command again to resume, or after adding
    /// rounds, values of k, models or questions: only the missing calls are made.
    Experiment(experiment::Arguments),
    /// Write a starter config, questions and prompts to edit
    Init(init::Arguments),
    /// Print a run's progress, failures and spending
    Status(status::Arguments),
    /// Print the prompts and replies of one episode
    Show(show::Arguments),
    /// Draw a run's figures again from its summary.csv, with no model and no network
    Figures(figures::Arguments),
    /// Turn each line of a text file into a unit vector
    Embed(embed::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Experiment(arguments) => experiment::run(&arguments),
            Self::Init(arguments) => init::run(&arguments),
            Self::Status(arguments) => status::run(&arguments),
            Self::Show(arguments) => show::run(&arguments),
            Self::Figures(arguments) => figures::run(&arguments),
            Self::Embed(arguments) => embed::run(&arguments),
        }
    }
}
