//! `divlab werewolf`, and `divlab experiment` on a config of werewolf.

mod experiment;
mod logs;
mod results;
mod sheets;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use experiment::{experiment, status};

use super::{Mode, choose_folder, stored};
use crate::config::Experiment;
use crate::config::werewolf::Config;
use crate::error::{Error, Result};
use crate::folder::RunFolder;
use crate::input::Reading;
use crate::scenarios::werewolf::Serving;
use crate::terminal;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Host games for agents that speak the AIWolf contest's WebSocket protocol
    Serve(Serve),
    /// Read contest logs, and write their utterances, win rates and report
    Import {
        /// A folder of .log files, which may be in subfolders
        #[arg(value_name = "DIR")]
        logs: PathBuf,
        /// The run folder to write
        #[arg(long, value_name = "RUN")]
        out: PathBuf,
        /// A hub id or a folder [default: paraphrase-multilingual-MiniLM-L12-v2]
        #[arg(long, value_name = "ID")]
        embedder: Option<String>,
    },
    /// Write anonymised games, and a sheet on which people rank their players
    Sheet {
        /// The run folder
        #[arg(value_name = "RUN")]
        folder: PathBuf,
        /// A new folder for the games and the sheet
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// How many games to draw
        #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
        games: u32,
    },
    /// Add filled sheets to a run, and work out each team's mean ranks
    Rankings {
        /// The run folder
        #[arg(value_name = "RUN")]
        folder: PathBuf,
        /// One for each person. A sheet replaces an earlier one of the same name
        #[arg(required = true)]
        sheets: Vec<PathBuf>,
        #[command(flatten)]
        reading: Reading,
    },
}

#[derive(clap::Args)]
pub struct Serve {
    /// A config whose players with `remote = true` are the agents [default: five agents, under the contest's rules]
    config: Option<PathBuf>,
    /// The run folder [default: results/<name>, or results/werewolf-server]
    #[arg(long, value_name = "RUN")]
    out: Option<PathBuf>,
    /// How many games the run is to hold, if there is no config
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "config", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    games: u32,
    /// Port 0 takes any free one
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The variable that holds the token which agents must send
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
    /// For an answer. Five seconds later, the agent is asked for its name, and loses that action
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    /// For a name. An agent that gives none has failed, which aborts its game
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    response_timeout: u64,
}

pub fn run(action: Action) -> Result<()> {
    match action {
        Action::Serve(arguments) => serve(arguments),
        Action::Import { logs, out, embedder } => {
            let text = |text: &str| toml::Value::from(text).to_string();
            let scoring = embedder.map(|id| format!("[scoring]\nembedders = [{}]", text(&id))).unwrap_or_default();
            let config =
                own_config("imported-games", &format!("import = {}\n{scoring}", text(&logs.to_string_lossy())))?;
            let folder = choose_folder(&config.setup, Some(&out))?;
            if stored_config(&folder).is_ok_and(|stored| stored.import.is_none()) {
                return Err(Error::in_file(&out, "this holds another run; name a new folder with --out"));
            }
            experiment(config, &folder, Mode::default(), None)
        }
        Action::Sheet { folder, out, games } => sheets::export(&RunFolder::new(folder), &out, games as usize),
        Action::Rankings { folder, sheets, reading } => {
            let folder = RunFolder::new(folder);
            sheets::store(&folder, &sheets, &reading)?;
            experiment(stored_config(&folder)?, &folder, Mode { offline: true, ..Mode::default() }, None)
        }
    }
}

fn serve(arguments: Serve) -> Result<()> {
    let config = match &arguments.config {
        Some(path) => require_werewolf(Experiment::read(path)?, path)?,
        None => own_config(
            "werewolf-server",
            &format!("games = {}\n[[players]]\nname = \"remote\"\nremote = true", arguments.games),
        )?,
    };
    if !config.plan.has_remote_players() {
        return Err(Error::Input(
            "no player of this config has `remote = true`; run it with `divlab experiment`".to_owned(),
        ));
    }
    let token = |name| std::env::var(name).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
    // The name is not repeated, since it may be the token itself.
    let missing = || Error::Input("--token-env must name a variable that is set and holds the token".to_owned());
    let serving = Serving {
        address: arguments.listen,
        token: arguments.token_env.map(|name| token(name).ok_or_else(missing)).transpose()?,
        action_timeout: Duration::from_secs(arguments.timeout),
        response_timeout: Duration::from_secs(arguments.response_timeout),
    };
    if !serving.address.ip().is_loopback() && serving.token.is_none() {
        terminal::warn("anyone who can reach this address can take a seat; consider --token-env");
    }
    let folder = choose_folder(&config.setup, arguments.out.as_deref())?;
    experiment(config, &folder, Mode::default(), Some(serving))
}

/// The config of a command that is given none. `rest` starts inside `[werewolf]`.
fn own_config(name: &str, rest: &str) -> Result<Config> {
    let (path, source) = (
        Path::new("the command line"),
        format!("scenario = \"werewolf\"\nname = \"{name}\"\nseed = 1\n[werewolf]\n{rest}"),
    );
    require_werewolf(Experiment::parse(path, &source)?, path)
}

fn stored_config(folder: &RunFolder) -> Result<Config> {
    require_werewolf(stored(folder)?, folder.path())
}

fn require_werewolf(experiment: Experiment, path: &Path) -> Result<Config> {
    match experiment {
        Experiment::Werewolf(config) => Ok(*config),
        other => {
            Err(Error::in_file(path, format!("this is of `scenario = \"{}\"`, and not of werewolf", other.scenario())))
        }
    }
}
