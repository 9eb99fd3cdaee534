//! The tabletop game master of Shionoya and Fujii: a writer, a game master and three non-player characters (NPCs), each
//! with a history of its own, and one player.

mod character;
mod setup;
mod table;

pub use character::Character;
use divlab_llm::{Address, AskError, Message};
use serde::{Deserialize, Serialize};
use serde_json::json;
use setup::Story;
use table::Table;

use super::desk::Office;
use super::script::{Console, Line, Script};
use crate::prompts::{File, bilingual};
use crate::study::Speaker;

pub const PROMPTS: &[File] = bilingual! {
    "trpg",
    "plot": ["place", "era", "keyword", "character", "length"],
    "profile": ["place", "era", "outline"],
    "scenario": ["plot", "npcs", "character"],
    "gm": ["character", "plot", "scenario", "npcs", "guidance"],
    "briefing": ["name", "length"],
    "npc": ["profiles"],
    "meeting": ["name", "summary", "action"],
    "debriefing": ["length"],
    "progress": ["length"],
    "review": ["summary"],
    "ending": [],
    "player": ["character", "game"],
    "judge": ["plot", "game"],
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Premise {
    pub place: String,
    pub era: String,
    pub keyword: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// The paper's system.
    Full,
    /// One agent, with one history, voices all three NPCs.
    OneVoice,
    /// The writer never corrects the game.
    NoCorrection,
}

/// All that shapes a game.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Rules {
    /// The player's, after which the game master must end the story.
    pub turns: usize,
    /// The most that an NPC says in one conversation.
    pub npc_turns: usize,
    /// Characters of dialogue between two reviews by the writer.
    pub drift_threshold: usize,
    /// Of the plot and of a summary, in characters.
    pub length: usize,
    /// Whether code, and not the game master, decides when an NPC or a check comes, and the story runs all its turns.
    pub steer: bool,
    /// Whether a person rolls their own dice.
    pub own_dice: bool,
}

#[derive(Debug, Clone)]
pub struct Plan {
    pub seed: u64,
    pub rules: Rules,
    pub character: Character,
    pub premises: Vec<Premise>,
    /// For each premise and condition.
    pub games: usize,
    pub conditions: Vec<Condition>,
    /// The writer, the game master and the NPCs.
    pub speaker: Speaker,
    pub player: Speaker,
    pub judge: Option<Speaker>,
}

/// One game, as far as it got.
pub struct Game {
    pub condition: Condition,
    /// Their places, from 0. The conditions share each such pair's plot.
    pub premise: usize,
    pub replicate: usize,
    pub plot: String,
    pub lines: Vec<Line>,
    pub record: Record,
    pub is_success: Option<bool>,
    pub stop: Option<AskError>,
}

#[derive(Default)]
pub struct Record {
    /// The game master's, each with the player's turn.
    pub narrations: Vec<(usize, String)>,
    /// By NPC.
    pub npc_lines: [Vec<String>; 3],
    pub checks: usize,
    /// By the writer, and those that led to guidance.
    pub reviews: usize,
    pub corrections: usize,
}

impl Game {
    pub fn name(&self) -> String {
        format!("premise {} game {}", self.premise + 1, self.replicate + 1)
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self { turns: 60, npc_turns: 8, drift_threshold: 40_000, length: 800, steer: false, own_dice: false }
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Plan {
    /// Every game, with a simulated player.
    pub async fn run(&self, office: Office<'_>, is_judged: bool) -> Vec<Game> {
        let stories =
            (0..self.premises.len()).flat_map(|premise| (0..self.games).map(move |replicate| (premise, replicate)));
        let play_all = async |(premise, replicate)| {
            let story = Story::write(self, office, &self.address(premise, replicate), &self.premises[premise]).await;
            let games = self
                .conditions
                .iter()
                .map(|&condition| self.play(office, (premise, replicate), &story, condition, None, is_judged));
            futures::future::join_all(games).await
        };
        futures::future::join_all(stories.map(play_all)).await.into_iter().flatten().collect()
    }

    /// A person's game, on the first premise and under the first condition.
    pub async fn play_with(&self, office: Office<'_>, console: &dyn Console, replicate: usize) -> Game {
        let story = Story::write(self, office, &self.address(0, replicate), &self.premises[0]).await;
        self.play(office, (0, replicate), &story, self.conditions[0], Some(console), false).await
    }

    async fn play(
        &self,
        office: Office<'_>,
        (premise, replicate): (usize, usize),
        story: &Result<Story, AskError>,
        condition: Condition,
        console: Option<&dyn Console>,
        is_judged: bool,
    ) -> Game {
        let (plot, lines, record) = Default::default();
        let mut game = Game { condition, premise, replicate, plot, lines, record, is_success: None, stop: None };
        let story = match story {
            Ok(story) => story,
            Err(error) => return Game { stop: Some(error.clone()), ..game },
        };
        let address = self.address(premise, replicate);
        let name = if console.is_some() { format!("{condition}, played") } else { condition.to_string() };
        let mut table =
            Table::new(self, office, &address.with("condition", name.as_str()), story, condition, Script::new(console));
        game.stop = table.play().await.err();
        if let Some(judge) = self.judge.as_ref().filter(|_| is_judged && game.stop.is_none()) {
            let desk = office.desk(judge, &address.with("condition", "judge"), &name);
            let prompt = office.prompt("judge", &[("plot", &story.plot), ("game", &table.script.told())]);
            match desk.ask("verdict", vec![Message::user(prompt)], json!({"is_success": {"type": "boolean"}}), 1).await
            {
                Ok(verdict) => game.is_success = verdict["is_success"].as_bool(),
                Err(error) => game.stop = Some(error),
            }
        }
        Game { plot: story.plot.clone(), lines: table.script.lines, record: table.record, ..game }
    }

    /// By the premise's words, so that adding or moving premises changes no game.
    fn address(&self, premise: usize, replicate: usize) -> Address {
        Address::default()
            .with("premise", self.premises[premise].label().as_str())
            .with("replicate", replicate + 1)
            .with("condition", "setup")
    }
}

impl Premise {
    pub fn label(&self) -> String {
        format!("{}, {}: {}", self.place, self.era, self.keyword)
    }
}
