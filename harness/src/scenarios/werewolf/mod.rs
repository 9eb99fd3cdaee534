//! Werewolf among rule-based players, models and remote agents. The rules themselves are in `divlab-werewolf`.

mod llm;
mod lobby;
mod play;
pub mod ranking;
mod remote;
mod stages;
pub mod words;

use divlab_llm::journal::Inputs;
use divlab_werewolf::voting::Weighting;
use divlab_werewolf::{Rules, Strategy};
pub use llm::{LlmPlayer, Manner};
pub use lobby::{Lobby, Serving};
pub use play::{Played, Stop};
use serde::{Deserialize, Serialize};
use serde_json::json;
pub use stages::{Ensemble, Results, Stage, run};

use crate::prompts::{File, Templates, prompt};

const OF_TURN: &[&str] = &["game", "name", "others", "notes"];
const OF_CHOICE: &[&str] = &["game", "choice", "name", "others", "notes"];
pub const PROMPTS: [File; 12] = [
    prompt!("werewolf", "system-en.txt", &["name", "role", "persona"], 2),
    prompt!("werewolf", "system-ja.txt", &["name", "role", "persona"], 2),
    prompt!("werewolf", "talk-en.txt", OF_TURN, 1),
    prompt!("werewolf", "talk-ja.txt", OF_TURN, 1),
    prompt!("werewolf", "choose-en.txt", OF_CHOICE, 2),
    prompt!("werewolf", "choose-ja.txt", OF_CHOICE, 2),
    prompt!("werewolf", "analyse-en.txt", &["game", "name"], 1),
    prompt!("werewolf", "analyse-ja.txt", &["game", "name"], 1),
    prompt!("werewolf", "summary-en.txt", &["game", "name"], 1),
    prompt!("werewolf", "summary-ja.txt", &["game", "name"], 1),
    prompt!("werewolf", "judge-en.txt", &["game", "players"], 1),
    prompt!("werewolf", "judge-ja.txt", &["game", "players"], 1),
];

/// Which games are to be played.
#[derive(Debug, Clone)]
pub struct Plan {
    pub seed: u64,
    pub rules: Rules,
    /// In each stage that is not calibration or pruning; in self-play, for each player.
    pub games: usize,
    pub lineup: Lineup,
    /// Of a stage that only rule-based players take part in, so many games are kept whole.
    pub kept_games: usize,
    pub players: Vec<Player>,
    pub voting: Option<Voting>,
    pub templates: Templates,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lineup {
    #[default]
    Mixed,
    SelfPlay,
}

#[derive(Debug, Clone)]
pub struct Player {
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    /// With the chance `noise`, it acts at random instead.
    Rule {
        strategy: Strategy,
        noise: f64,
    },
    Llm(Box<LlmPlayer>),
    /// Whoever connects.
    Remote,
}

#[derive(Debug, Clone, Serialize)]
pub struct Voting {
    /// Places among the players.
    pub members: Vec<usize>,
    #[serde(skip)]
    pub weightings: Vec<Weighting>,
    pub calibration_games: usize,
    pub pruning_games: usize,
    /// A member that agrees so often with a stronger one is dropped.
    pub prune_at: f64,
}

impl Plan {
    pub fn has_remote_players(&self) -> bool {
        self.players.iter().any(|player| matches!(player.kind, Kind::Remote))
    }

    /// All that shapes the games. A change would make other games of them, which would all be paid for anew.
    pub fn inputs(&self) -> Inputs {
        let players = self.players.iter().map(|Player { name, kind }| match kind {
            Kind::Rule { strategy, noise } => json!({"name": name, "strategy": strategy, "noise": noise}),
            Kind::Llm(player) => json!({"name": name, "model": player.speaker.name, "as": player.manner}),
            Kind::Remote => json!({"name": name}),
        });
        let settings = [
            ("rules", json!(self.rules)),
            ("lineup", json!(self.lineup)),
            ("players", players.collect()),
            ("voting", json!(self.voting)),
        ];
        let prompts = self
            .templates
            .files()
            .filter(|(name, _)| !name.starts_with("judge"))
            .map(|(name, text)| (name, json!(text)));
        // Without players there are only imported games, and the judge's replies rest on nothing of this.
        let run = settings.into_iter().chain(prompts).filter(|_| !self.players.is_empty());
        Inputs { run: run.map(|(name, value)| (name.to_owned(), value)).collect(), ..Inputs::default() }
    }
}
