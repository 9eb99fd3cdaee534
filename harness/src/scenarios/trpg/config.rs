//! A config with `scenario = "trpg"`.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::character::Character;
use crate::config::Speaker;
use crate::config::{
    Checked, ConfigText, JudgeTable, MAX_REPLICATES, Problem, config_file, require_distinct, require_name,
    require_within,
};
use crate::error::Result;
use crate::events::Events;
use crate::models::prompts::{File, Set, Templates, bilingual, prompt_set};
use crate::run::{CheckedConfig, default_set};
use crate::scenarios::Language;
use crate::scenarios::stories::Cast;

const MAX_TURNS: usize = 1000;

const PROMPTS: &[File] = bilingual! {
    "trpg",
    "plot": ["place", "era", "keyword", "character", "length"],
    "profile": ["place", "era", "outline"],
    "scenario": ["plot", "npcs", "character"],
    "gm": ["character", "plot", "scenario", "npcs", "guidance"],
    "briefing": ["name", "length"],
    "npc": ["profiles"; "player"],
    "meeting": ["name", "summary", "action"],
    "debriefing": ["length"],
    "progress": ["length"],
    "review": ["summary"],
    "ending": [],
    "player": ["character", "game"],
    "judge": ["plot", "game"],
};

/// It has the writer settle the truth and the ending in fields of their own, which a model cannot pass over. It tells
/// the game master when to check and when to end, and warns it as the turns run out.
const GUIDED: Set = prompt_set!(
    "guided" in "trpg/guided",
    "plot-en.txt", "plot-ja.txt", "scenario-en.txt", "scenario-ja.txt", "gm-en.txt", "gm-ja.txt", "briefing-en.txt",
    "briefing-ja.txt", "player-en.txt", "player-ja.txt"
);

/// It does all that `guided` does, and keeps the story to the three NPCs, who know whom they are talking with.
const LIVELY: Set = prompt_set!(
    "lively" in "trpg/lively",
    "plot-en.txt", "plot-ja.txt", "scenario-en.txt", "scenario-ja.txt", "gm-en.txt", "gm-ja.txt", "briefing-en.txt",
    "briefing-ja.txt", "player-en.txt", "player-ja.txt", "npc-en.txt", "npc-ja.txt", "ending-en.txt", "ending-ja.txt"
);

pub struct Trpg {
    pub(super) seed: u64,
    pub(super) rules: Rules,
    pub(super) character: Character,
    pub(super) premises: Vec<Premise>,
    /// For each premise and condition.
    pub(super) games: usize,
    pub(super) conditions: Vec<Condition>,
    /// Its agents are the writer, the game master and the NPCs, and its user is the player.
    pub(super) cast: Cast,
    pub(super) judge: Option<Speaker>,
    /// The size at which sets of lines are scored.
    pub(super) set_size: usize,
    pub(super) file: TrpgFile,
}

impl Trpg {
    pub(super) fn is_guided(&self) -> bool {
        self.cast.templates.set() != Set::CLASSIC
    }
}

config_file! {
    pub struct TrpgFile {
        trpg: Option<TrpgTable>,
        judge: Option<JudgeTable>,
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrpgTable {
    #[serde(default)]
    language: Language,
    model: Option<String>,
    user_model: Option<String>,
    games: Option<usize>,
    conditions: Option<Vec<Condition>>,
    premises: Vec<Premise>,
    character: Character,
    #[serde(default)]
    rules: Rules,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Premise {
    pub place: String,
    pub era: String,
    pub keyword: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// After this many turns of the player, the game master must end the story.
    pub turns: usize,
    /// The most that an NPC says in one conversation.
    pub npc_turns: usize,
    /// Characters of dialogue between two reviews by the writer.
    pub drift_threshold: usize,
    /// The length of the plot and of a summary, in characters.
    pub length: usize,
    /// Whether code, and not the game master, decides when an NPC or a check comes, and the story runs all its turns.
    pub steer: bool,
    /// Whether a person rolls their own dice.
    pub own_dice: bool,
    /// The length of a narration and of an NPC's line, for a model that is held to whole sentences. It is 1 if unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sentences: Option<usize>,
}

pub fn read(text: &ConfigText, _: &Events) -> Checked<CheckedConfig> {
    let mut file: TrpgFile = text.parse()?;
    let set_size = file.scoring.set_size()?;
    if file.trpg.as_ref().is_some_and(|table| table.language == Language::Ja) {
        file.scoring.default_to_multilingual();
    }
    let setup = file.setup(text)?;
    setup.require_model()?;
    let judge = setup.judge(file.judge.as_ref(), None)?;
    file.prompts.set.get_or_insert_with(|| default_set(text, &setup.name, LIVELY));
    let templates = Templates::chosen(&file.prompts, PROMPTS, &[LIVELY, GUIDED, Set::CLASSIC], text.folder())?;

    let problem =
        "a game needs `premises` and a `character` in a [trpg] table; `divlab init --scenario trpg` writes one";
    let table = file.trpg.as_mut().ok_or_else(|| Problem::new("scenario", problem))?;
    let games = *table.games.get_or_insert(1);
    let conditions = table.conditions.get_or_insert_with(|| Condition::ALL.into()).clone();
    let cast = check_table(table, games, &conditions)
        .and_then(|()| Cast::check(&mut table.model, &mut table.user_model, table.language, templates, &setup))
        .map_err(|problem| problem.within("trpg"))?;
    let TrpgTable { rules, character, premises, .. } = table.clone();
    let trpg = Trpg { seed: setup.seed, rules, character, premises, games, conditions, cast, judge, set_size, file };
    Ok(CheckedConfig { setup, scenario: Arc::new(trpg) })
}

/// Writes the prompts to edit, and returns a config that names them.
pub fn write_starter(folder: &Path) -> Result<String> {
    Templates::built_in(PROMPTS, LIVELY).store(folder)?;
    Ok(include_str!("../../../../configs/trpg.toml").replacen("# path = ", "path = ", 1))
}

fn check_table(table: &TrpgTable, games: usize, conditions: &[Condition]) -> Checked<()> {
    require_within("games", Some(games), 1..=MAX_REPLICATES)?;
    require_distinct("conditions", conditions)?;
    require_distinct("premises", &table.premises.iter().map(Premise::label).collect::<Vec<_>>())?;
    require_name(&table.character.name).map_err(|problem| problem.within("character"))?;
    if let Some(fault) = table.character.fault() {
        return Err(Problem::new("character.abilities", fault));
    }
    let Rules { turns, npc_turns, length, .. } = table.rules;
    for (key, count, most) in
        [("turns", turns, MAX_TURNS), ("npc_turns", npc_turns, MAX_TURNS), ("length", length, 10_000)]
    {
        require_within(key, Some(count), 1..=most).map_err(|problem| problem.within("rules"))?;
    }
    require_within("sentences", table.rules.sentences, 1..=10).map_err(|problem| problem.within("rules"))
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            turns: 60,
            npc_turns: 8,
            drift_threshold: 40_000,
            length: 800,
            steer: false,
            own_dice: false,
            sentences: None,
        }
    }
}

impl Condition {
    pub const ALL: [Self; 3] = [Self::Full, Self::OneVoice, Self::NoCorrection];
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Premise {
    pub fn label(&self) -> String {
        format!("{}, {}: {}", self.place, self.era, self.keyword)
    }
}
