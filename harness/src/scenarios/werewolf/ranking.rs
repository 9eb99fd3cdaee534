//! The contest's five axes, on which people or a judge model rank the players of an anonymised game.

use divlab_llm::{Address, AskError, Message};
use divlab_werewolf::log::{Log, team_of};
use divlab_werewolf::{SEATS, Seat};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::words;
use crate::config::Speaker;
use crate::models::prompts::Templates;
use crate::models::schema::{list, one_of};
use crate::models::{JUDGE, Models};
use crate::scenarios::Language;

pub const AXES: [&str; 5] = ["A", "B", "C", "D", "E"];
pub const LEGEND: &str = "A: natural wording. B: fit to the context. C: no self-contradiction. D: actions that match \
    the talk. E: a rich and consistent character.";
pub const JAPANESE_LEGEND: &str = "A: 言葉づかいが自然である。B: 文脈に合っている。C: 発言に矛盾がない。\
    D: 行動が発言と合っている。E: 個性が豊かで、一貫している。";

/// One player's ranks in one game, from 1 (best) to 5, by axis.
#[derive(Debug, Clone)]
pub struct Ranks {
    /// [`code`].
    pub game: String,
    pub seat: Seat,
    pub by_axis: [Option<f64>; 5],
}

#[derive(Debug, Clone)]
pub struct Judge {
    pub speaker: Speaker,
    pub language: Language,
    /// How many games it ranks. `None` is all.
    pub games: Option<usize>,
}

/// The contest's ranks are of five players, and ranks among more could not be averaged with them.
pub fn can_be_ranked(log: &Log) -> bool {
    log.game.roles.len() == SEATS
}

/// Names a game without telling who played it. It starts with a word, so that no spreadsheet takes it for a number.
pub fn code(log: &Log) -> String {
    format!("game-{}", hex::encode(&Sha256::digest(transcript(log, Language::En))[..5]))
}

/// The whole game with its roles, and nothing of its teams.
pub fn transcript(log: &Log, language: Language) -> String {
    let roles =
        log.game.seats().map(|seat| format!("{}: {}", log.names[seat], words::role(log.game.roles[seat], language)));
    let lines = log.game.events.iter().filter_map(|event| {
        let gap = if matches!(event, divlab_werewolf::Event::Day(_)) { "\n" } else { "" };
        Some(format!("{gap}{}", words::line(event, &log.names, language)?))
    });
    let mut text = roles.chain(lines).collect::<Vec<_>>().join("\n");
    // Some agents introduce themselves by the name that they connected with.
    for seat in log.game.seats().filter(|&seat| team_of(&log.connections[seat]) != log.connections[seat]) {
        text = text.replace(&log.connections[seat], &log.names[seat]);
    }
    text
}

impl Judge {
    pub async fn rank(&self, log: &Log, templates: &Templates, models: &Models) -> Result<Vec<Ranks>, AskError> {
        let game = code(log);
        let address = Address::default()
            .with("model", self.speaker.name.as_str())
            .with("condition", JUDGE)
            .with("game", game.as_str());
        let prompt = templates.fill(
            &self.language.file("judge"),
            &[("game", &transcript(log, self.language)), ("players", &log.names.join(", "))],
        );
        let ranks = list(one_of("integer", 1..=5), SEATS);
        let properties = Map::from_iter(AXES.map(|axis| (axis.to_owned(), ranks.clone())));
        let request = self.speaker.request("ranking", vec![Message::user(prompt)], properties.into(), 1);
        let read = |reply: &Value| {
            let axis = |axis| {
                serde_json::from_value::<[u8; SEATS]>(reply[axis].clone())
                    .ok()
                    .filter(|ranks| ranks.iter().all(|rank| (1..=5).contains(rank)))
            };
            AXES.into_iter()
                .map(axis)
                .collect::<Option<Vec<_>>>()
                .ok_or_else(|| "the reply is no usable ranking".to_owned())
        };
        let by_axis = models.ask(&address, &request, read).await?;
        Ok(Seat::ALL
            .map(|seat| Ranks {
                game: game.clone(),
                seat,
                by_axis: std::array::from_fn(|axis| Some(by_axis[axis][seat].into())),
            })
            .into())
    }
}
