//! A config with `scenario = "village"`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clock;
use super::world::{WORLD_FILE, World};
use crate::config::{
    Checked, ConfigText, MAX_REPLICATES, Problem, config_file, require, require_distinct, require_within,
};
use crate::error::Result;
use crate::events::Events;
use crate::files::create_with;
use crate::models::prompts::{File, Set, Templates, bilingual, prompt_set};
use crate::run::{CheckedConfig, default_set};
use crate::scenarios::Language;
use crate::scenarios::stories::Cast;

const MAX_TURNS: usize = 1000;

const PROMPTS: &[File] = bilingual! {
    "village",
    "resident": ["profile", "setting"],
    "day": ["day", "memories", "count"; "places"],
    "hours": ["plans", "news", "places", "times"],
    "minutes": ["time", "place", "activity", "count", "minutes"],
    "effort": ["state", "minutes", "action"],
    "emotion": ["history", "action", "stamina"],
    "notice": ["state", "place", "other", "action", "memories"],
    "chat": ["state", "other", "place", "memories", "dialogue"],
    "gist": ["dialogue"],
    "questions": ["memories"],
    "insights": ["memories", "question", "count"],
    "situation": ["history"],
    "evening": ["day", "context", "dialogue"],
    "afterwards": ["dialogue"],
    "night": ["day", "memories"],
    "story": ["setting", "profiles", "yesterday", "day", "name"],
    "visitor": ["name", "age", "dialogue", "day"],
};

/// It asks for talk that goes beyond greetings, for plans that fit the clock, and for effort that tires.
const GUIDED: Set = prompt_set!(
    "guided" in "village/guided",
    "evening-en.txt", "evening-ja.txt", "visitor-en.txt", "visitor-ja.txt", "chat-en.txt", "chat-ja.txt",
    "effort-en.txt", "effort-ja.txt", "hours-en.txt", "hours-ja.txt"
);

/// It ties each plan to its time and place, rates effort in words, and has the visitor ask questions.
const LIVELY: Set = prompt_set!(
    "lively" in "village/lively",
    "evening-en.txt", "evening-ja.txt", "visitor-en.txt", "visitor-ja.txt", "chat-en.txt", "chat-ja.txt",
    "effort-en.txt", "effort-ja.txt", "hours-en.txt", "hours-ja.txt", "day-en.txt", "day-ja.txt"
);

pub struct Village {
    pub(super) rules: Rules,
    pub(super) world: World,
    pub(super) days: usize,
    pub(super) replicates: usize,
    pub(super) conditions: Vec<Condition>,
    /// Its agents are the residents, and its user is the visitor.
    pub(super) cast: Cast,
    /// The size at which sets of replies are scored.
    pub(super) set_size: usize,
    /// The name of the embedder that retrieves memories.
    pub(super) retriever: String,
    pub(super) file: VillageFile,
}

config_file! {
    pub struct VillageFile {
        #[serde(default)]
        village: VillageTable,
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct VillageTable {
    language: Language,
    model: Option<String>,
    user_model: Option<String>,
    days: Option<usize>,
    replicates: Option<usize>,
    conditions: Option<Vec<Condition>>,
    pub world: Option<PathBuf>,
    residents: Option<usize>,
    rules: Rules,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    /// The paper's system.
    Village,
    /// The profile alone.
    Static,
    /// The profile, and a story of the day.
    Story,
}

/// All that shapes a life.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Rules {
    pub start_hour: usize,
    pub end_hour: usize,
    /// A day is planned in blocks, and each block in steps.
    pub block_minutes: usize,
    pub step_minutes: usize,
    /// Utterances between two residents.
    pub chat_turns: usize,
    /// The visitor's utterances in an evening, each of which gets a reply.
    pub evening_turns: usize,
    /// How many a retrieval gives.
    pub memories: usize,
    /// The summed importance that sets off a reflection.
    pub reflect_at: u64,
    /// For each of a reflection's three questions.
    pub insights: usize,
    // The journal's header leaves out the defaults of the rest, since format 1 began without these keys.
    /// Whether a recalled memory comes with its day and time.
    #[serde(skip_serializing_if = "is_default")]
    pub dated_memories: bool,
    /// Whether either of two residents may start a chat, and end it before its `chat_turns`.
    #[serde(skip_serializing_if = "is_default")]
    pub free_chats: bool,
    /// How long each utterance of a chat takes.
    #[serde(skip_serializing_if = "is_default")]
    pub utterance_minutes: usize,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub fn read(text: &ConfigText, _: &Events) -> Checked<CheckedConfig> {
    let mut file: VillageFile = text.parse()?;
    let set_size = file.scoring.set_size()?;
    if file.village.language == Language::Ja {
        file.scoring.default_to_multilingual();
    }
    let setup = file.setup(text)?;
    setup.require_model()?;
    let retriever = setup.scoring.embedders.first().filter(|it| it.server().is_none()).map(|it| it.name.clone());
    let problem = "the first embedder retrieves memories, so it cannot be a server's";
    let retriever = retriever.ok_or_else(|| Problem::new("scoring.embedders", problem))?;
    file.prompts.set.get_or_insert_with(|| default_set(text, &setup.name, LIVELY));
    let templates = Templates::chosen(&file.prompts, PROMPTS, &[LIVELY, GUIDED, Set::CLASSIC], text.folder())?;

    let table = &mut file.village;
    let in_table = |problem: Problem| problem.within("village");
    let days = *table.days.get_or_insert(3);
    let replicates = *table.replicates.get_or_insert(1);
    let conditions = table.conditions.get_or_insert_with(|| Condition::ALL.into()).clone();
    require_within("days", Some(days), 1..=365).map_err(in_table)?;
    require_within("replicates", Some(replicates), 1..=MAX_REPLICATES).map_err(in_table)?;
    require_distinct("conditions", &conditions).map_err(in_table)?;
    check_clock_and_counts(&table.rules).map_err(|problem| problem.within("village.rules"))?;
    let mut world = World::read(table.world.as_ref().map(|path| text.folder().join(path)), table.language)?;
    require_within("residents", table.residents, 1..=world.residents.len()).map_err(in_table)?;
    world.residents.truncate(table.residents.unwrap_or(usize::MAX));
    let cast =
        Cast::check(&mut table.model, &mut table.user_model, table.language, templates, &setup).map_err(in_table)?;
    let village =
        Village { rules: table.rules.clone(), world, days, replicates, conditions, cast, set_size, retriever, file };
    Ok(CheckedConfig { setup, scenario: Arc::new(village) })
}

/// Writes the world and the prompts to edit, and returns a config that names them.
pub fn write_starter(folder: &Path) -> Result<String> {
    create_with(&folder.join(WORLD_FILE), World::built_in(Language::En))?;
    Templates::built_in(PROMPTS, LIVELY).store(folder)?;
    let config = include_str!("../../../../configs/village.toml");
    Ok(config.replacen("# world = ", "world = ", 1).replacen("# path = ", "path = ", 1))
}

fn check_clock_and_counts(rules: &Rules) -> Checked<()> {
    let counts = [
        ("end_hour", rules.end_hour, 23),
        ("block_minutes", rules.block_minutes, 24 * 60),
        ("step_minutes", rules.step_minutes, 24 * 60),
        ("chat_turns", rules.chat_turns, MAX_TURNS),
        ("evening_turns", rules.evening_turns, MAX_TURNS),
        ("memories", rules.memories, 1000),
        ("insights", rules.insights, 20),
    ];
    counts.into_iter().try_for_each(|(key, count, most)| require_within(key, Some(count), 1..=most))?;
    require_within("start_hour", Some(rules.start_hour), 0..=rules.end_hour - 1)?;
    require_within("utterance_minutes", Some(rules.utterance_minutes), 0..=60)?;
    require_within("reflect_at", Some(rules.reflect_at), 1..=1_000_000)?;
    let minutes = 60 * (rules.end_hour - rules.start_hour);
    require(
        minutes.is_multiple_of(rules.block_minutes),
        "block_minutes",
        format!("`block_minutes` must divide the day's {minutes} minutes"),
    )?;
    require(
        rules.block_minutes.is_multiple_of(rules.step_minutes),
        "step_minutes",
        "`step_minutes` must divide `block_minutes`",
    )
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            start_hour: 7,
            end_hour: 18,
            block_minutes: 60,
            step_minutes: 5,
            chat_turns: 8,
            evening_turns: 10,
            memories: 15,
            reflect_at: 150,
            insights: 5,
            dated_memories: false,
            free_chats: false,
            utterance_minutes: 0,
        }
    }
}

impl Rules {
    /// Days count from 1.
    pub fn hours(&self, day: usize) -> Range<usize> {
        (day - 1) * clock::DAY + 60 * self.start_hour..(day - 1) * clock::DAY + 60 * self.end_hour
    }

    pub fn blocks(&self, day: usize) -> impl Iterator<Item = usize> + use<> {
        self.hours(day).step_by(self.block_minutes)
    }
}

impl Condition {
    pub const ALL: [Self; 3] = [Self::Village, Self::Static, Self::Story];
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
