//! Which games are to be played, and by whom.

use divlab_llm::journal::Inputs;
use divlab_werewolf::voting::Weighting;
use divlab_werewolf::{Rules, Strategy};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::config::Speaker;
use crate::models::prompts::Templates;
use crate::run::SET_KEY;
use crate::scenarios::{LIVELY, Language};

/// The names of stages.
pub const MIXED: &str = "tournament";
pub const CALIBRATION: &str = "calibration";
pub const PRUNING: &str = "pruning";

#[derive(Debug, Clone)]
pub struct Tournament {
    pub seed: u64,
    pub rules: Rules,
    /// In each stage that is not calibration or pruning; in self-play, for each player.
    pub games: usize,
    pub lineup: Lineup,
    /// Of a stage that only rule-based players take part in, this many games are kept whole.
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

#[derive(Debug, Clone)]
pub struct LlmPlayer {
    pub speaker: Speaker,
    pub options: PlayerOptions,
}

#[derive(Debug, Clone)]
pub struct PlayerOptions {
    pub language: Language,
    pub persona: String,
    /// Whether it remembers an earlier day's talk only by its own summary.
    pub summary: bool,
    /// Whether it thinks in private before each action.
    pub analyse: bool,
}

#[derive(Debug, Clone)]
pub struct Voting {
    /// Places among the players.
    pub members: Vec<usize>,
    pub weightings: Vec<Weighting>,
    pub calibration_games: usize,
    pub pruning_games: usize,
    /// A member that agrees this often with a stronger one is dropped.
    pub prune_at: f64,
}

/// `index` counts from 0. The id is a part of its calls' addresses.
pub fn game_id(stage: &str, index: usize) -> String {
    format!("{stage}-{}", index + 1)
}

impl Player {
    pub fn is_remote(&self) -> bool {
        matches!(self.kind, Kind::Remote)
    }

    /// Whether it may talk in prose.
    pub fn has_words(&self) -> bool {
        !matches!(self.kind, Kind::Rule { .. })
    }

    pub fn self_play_stage(&self) -> String {
        format!("self-play-{}", self.name)
    }
}

impl Tournament {
    pub fn is_lively(&self) -> bool {
        self.templates.set().name == LIVELY
    }

    pub fn has_remote_players(&self) -> bool {
        self.players.iter().any(Player::is_remote)
    }

    /// The names of the models that play.
    pub fn models(&self) -> impl Iterator<Item = &str> {
        self.players.iter().filter_map(|player| match &player.kind {
            Kind::Llm(llm) => Some(llm.speaker.name.as_str()),
            _ => None,
        })
    }

    /// Each stage's name, with the number of its games.
    pub fn stages(&self) -> Vec<(String, usize)> {
        match (&self.voting, self.lineup) {
            (Some(voting), _) => {
                let preparation = [(CALIBRATION, voting.calibration_games), (PRUNING, voting.pruning_games)];
                let evaluation = voting.weightings.iter().map(|weighting| (weighting.to_string(), self.games));
                preparation.map(|(name, games)| (name.to_owned(), games)).into_iter().chain(evaluation).collect()
            }
            (None, Lineup::Mixed) => vec![(MIXED.to_owned(), self.games)],
            (None, Lineup::SelfPlay) => {
                self.players.iter().map(|player| (player.self_play_stage(), self.games)).collect()
            }
        }
    }

    /// All that shapes the games. A change would make other games of them, which would all be paid for anew.
    /// The names are those of the journal's header, and must never change.
    pub fn inputs(&self) -> Inputs {
        let players = self.players.iter().map(|Player { name, kind }| match kind {
            Kind::Rule { strategy, noise } => json!({"name": name, "strategy": strategy, "noise": noise}),
            Kind::Llm(player) => {
                let PlayerOptions { language, persona, summary, analyse } = &player.options;
                let options = json!({"language": language, "persona": persona, "summary": summary, "analyse": analyse});
                json!({"name": name, "model": player.speaker.name, "as": options})
            }
            Kind::Remote => json!({"name": name}),
        });
        let rules = json!({
            "is_protocol": self.rules.is_protocol,
            "talks_per_day": self.rules.talks_per_day,
            "turns_per_day": self.rules.turns_per_day,
            "silent_turns": self.rules.silent_turns,
            "max_skips": self.rules.max_skips,
            "max_length": self.rules.max_length,
            "revotes": self.rules.revotes,
            "has_public_votes": self.rules.has_public_votes,
        });
        let voting = self.voting.as_ref().map(|voting| {
            json!({
                "members": voting.members,
                "calibration_games": voting.calibration_games,
                "pruning_games": voting.pruning_games,
                "prune_at": voting.prune_at,
            })
        });
        let settings = [
            ("rules", rules),
            ("lineup", json!(self.lineup)),
            ("players", players.collect()),
            ("voting", json!(voting)),
        ];
        let prompts = self
            .templates
            .files()
            .filter(|(name, _)| !name.starts_with("judge"))
            .map(|(name, text)| (name, json!(text)));
        let set = self.is_lively().then(|| (SET_KEY, json!(LIVELY)));
        // Without players there are only imported games, and the judge's replies rest on nothing of this.
        let run = settings.into_iter().chain(set).chain(prompts).filter(|_| !self.players.is_empty());
        Inputs { run: run.map(|(name, value)| (name.to_owned(), value)).collect(), ..Inputs::default() }
    }
}
