//! The commands. Each one's arguments stand beside its code.

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    embed, experiment, figures, init, questionnaire, roleplay, score, sheet, show, status, werewolf,
};
use crate::error::Result;
use crate::terminal;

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
    /// Draw a run's figures and report again, with no model and no network
    Figures(figures::Arguments),
    /// Score the variety of texts made anywhere, and compare their sources
    ///
    /// Prints CSV: a row for each set of texts or, with --compare, for each pair of levels.
    Score(Box<score::Arguments>),
    /// Have people rate a run's answers, blind, and see how far they agree with the judge
    #[command(subcommand)]
    Sheet(sheet::Action),
    /// Serve werewolf games to remote agents, import contest logs, and have people rank the players
    #[command(subcommand)]
    Werewolf(werewolf::Action),
    /// Play the tabletop game, or visit the village's companion, in the terminal
    Play(roleplay::play::Arguments),
    /// Analyse people's ratings of companions
    #[command(subcommand)]
    Questionnaire(questionnaire::Action),
    /// Turn each line of a text file into a unit vector
    Embed(embed::Arguments),
    /// Print a shell's completions for divlab
    Completions { shell: clap_complete::Shell },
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
            Self::Score(arguments) => score::run(&arguments),
            Self::Sheet(action) => sheet::run(&action),
            Self::Werewolf(action) => werewolf::run(action),
            Self::Play(arguments) => roleplay::play::run(&arguments),
            Self::Questionnaire(action) => questionnaire::run(&action),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "divlab", &mut script);
                terminal::print(String::from_utf8_lossy(&script));
                Ok(())
            }
        }
    }
}
