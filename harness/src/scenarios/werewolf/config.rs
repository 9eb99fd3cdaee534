//! A config with `scenario = "werewolf"`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use divlab_werewolf::log::team_of;
use divlab_werewolf::voting::Weighting;
use divlab_werewolf::{Rules, Strategy};
use serde::{Deserialize, Serialize};

use super::logs::Import;
use super::ranking::Judge;
use super::serving::Serving;
use super::tournament::{Kind, Lineup, LlmPlayer, Player, PlayerOptions, Tournament, Voting};
use crate::config::{
    Checked, ConfigText, JudgeTable, Model, Problem, Setup, config_file, refuse_keys, require, require_distinct,
    require_within,
};
use crate::error::{Error, Result, suggest};
use crate::events::Events;
use crate::models::prompts::{File, Set, Templates, prompt, prompt_set};
use crate::run::{CheckedConfig, default_set};
use crate::scenarios::{self, Language};
use crate::text::is_label;

const MAX_GAMES: usize = 100_000_000;
const MAX_PLAYERS: usize = 32;

const OF_TURN: &[&str] = &["game", "name", "others", "notes", "task"];
const OF_CHOICE: &[&str] = &["game", "choice", "name", "others", "notes"];
const PROMPTS: [File; 12] = [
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

/// It adds the contest's rules of talk.
const CONTEST: Set =
    prompt_set!("contest" in "werewolf/contest", "system-en.txt", "system-ja.txt", "talk-en.txt", "talk-ja.txt");

/// It has the same rules, and tells each role what to talk for. Its grammar lets a player address another, or pass.
const LIVELY: Set = Set {
    name: scenarios::LIVELY,
    files: &[CONTEST.files[0], CONTEST.files[1], LIVELY_TALK.files[0], LIVELY_TALK.files[1]],
};
const LIVELY_TALK: Set = prompt_set!("lively" in "werewolf/lively", "talk-en.txt", "talk-ja.txt");

pub struct Werewolf {
    pub(super) tournament: Tournament,
    /// Contest logs, which then are the games.
    pub(super) import: Option<Import>,
    pub(super) judge: Option<Judge>,
    /// The size at which sets of utterances are scored.
    pub(super) set_size: usize,
    /// Where remote players connect, if they are expected.
    pub(super) serving: Option<Serving>,
    pub(super) file: WerewolfFile,
}

config_file! {
    pub struct WerewolfFile {
        #[serde(default)]
        werewolf: GameTable,
        #[serde(default)]
        players: Vec<PlayerTable>,
        voting: Option<VotingTable>,
        judge: Option<JudgeTable>,
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct GameTable {
    rules: RuleSet,
    games: Option<usize>,
    lineup: Lineup,
    language: Language,
    talks_per_day: Option<usize>,
    max_skips: Option<usize>,
    max_length: Option<usize>,
    kept_games: Option<usize>,
    pub import: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum RuleSet {
    #[default]
    Contest,
    Protocol,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlayerTable {
    name: String,
    strategy: Option<Strategy>,
    noise: Option<f64>,
    model: Option<String>,
    persona: Option<String>,
    summary: Option<bool>,
    analyse: Option<bool>,
    remote: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VotingTable {
    members: Option<Vec<String>>,
    weightings: Option<Vec<Weighting>>,
    calibration_games: Option<usize>,
    pruning_games: Option<usize>,
    prune_at: Option<f64>,
}

pub fn read(text: &ConfigText, _: &Events) -> Checked<CheckedConfig> {
    let (setup, werewolf) = check(text)?;
    Ok(CheckedConfig { setup, scenario: Arc::new(werewolf) })
}

/// The experiment of `config`, or else one of this many `games` among five remote agents, with a server for its agents.
pub fn for_serving(config: Option<&Path>, games: u32, serving: Serving) -> Result<CheckedConfig> {
    let text = match config {
        Some(path) => ConfigText::read(path)?,
        None => {
            own_config("werewolf-server", &format!("games = {games}\n[[players]]\nname = \"remote\"\nremote = true"))
        }
    };
    let scenario = text.scenario()?;
    if scenario != "werewolf" {
        return Err(Error::in_file(&text.path, format!("this is of `scenario = \"{scenario}\"`, and not of werewolf")));
    }
    let (setup, werewolf) = check(&text).map_err(|problem| problem.locate(&text))?;
    if !werewolf.tournament.has_remote_players() {
        return Err(Error::Input(
            "no player of this config has `remote = true`; run it with `divlab experiment`".to_owned(),
        ));
    }
    Ok(CheckedConfig { setup, scenario: Arc::new(Werewolf { serving: Some(serving), ..werewolf }) })
}

/// An experiment whose games are the contest `logs` in a folder.
pub fn for_import(logs: &Path, embedder: Option<&str>, events: &Events) -> Result<CheckedConfig> {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let scoring = embedder.map(|id| format!("[scoring]\nembedders = [{}]", quoted(id))).unwrap_or_default();
    let text = own_config("imported-games", &format!("import = {}\n{scoring}", quoted(&logs.to_string_lossy())));
    read(&text, events).map_err(|problem| problem.locate(&text))
}

/// Writes the prompts to edit, and returns a config that names them.
pub fn write_starter(folder: &Path) -> Result<String> {
    Templates::built_in(&PROMPTS, LIVELY).store(folder)?;
    Ok(include_str!("../../../../configs/werewolf.toml").replacen("# path = ", "path = ", 1))
}

/// The config of a command that is given none. `rest` starts inside `[werewolf]`.
fn own_config(name: &str, rest: &str) -> ConfigText {
    let source = format!("scenario = \"werewolf\"\nname = \"{name}\"\nseed = 1\n[werewolf]\n{rest}");
    ConfigText::new("the command line", source)
}

fn check(text: &ConfigText) -> Checked<(Setup, Werewolf)> {
    let mut file: WerewolfFile = text.parse()?;
    let folder = text.folder();
    file.scoring.default_to_multilingual();
    let set_size = file.scoring.set_size()?;
    let setup = file.setup(text)?;

    let table = &mut file.werewolf;
    let (rules, games) = rules_and_games(table).map_err(|problem| problem.within("werewolf"))?;
    match (&table.import, file.players.len()) {
        (None, 0) => Err(Problem::new("players", "there is no player; add a [[players]] table")),
        (Some(_), 1..) => {
            Err(Problem::new("werewolf.import", "imported games have players of their own; remove [[players]]"))
        }
        (_, count) => require(count <= MAX_PLAYERS, "players", format!("there are over {MAX_PLAYERS} players")),
    }?;
    let mut players: Vec<Player> = Vec::new();
    for (index, own) in file.players.iter().enumerate() {
        let is_new = players.iter().all(|earlier| earlier.name != own.name);
        let player = require(is_new, "name", format!("two players are named `{}`", own.name))
            .and_then(|()| player(own, table.language, &setup.models));
        players.push(player.map_err(|problem| problem.within(format!("players.{index}")))?);
    }
    require(
        file.voting.is_none() || table.lineup == Lineup::Mixed,
        "werewolf.lineup",
        "[voting] takes mixed line-ups",
    )?;
    let voting = file.voting.as_mut().map(|voting| check_voting(voting, &players, games)).transpose();
    let judge = setup.judge(file.judge.as_ref(), Some("games"))?.map(|speaker| Judge {
        speaker,
        language: table.language,
        games: file.judge.as_ref().and_then(|judge| judge.games),
    });

    file.prompts.set.get_or_insert_with(|| default_set(text, &setup.name, LIVELY));
    let tournament = Tournament {
        seed: setup.seed,
        rules,
        games,
        lineup: table.lineup,
        kept_games: *table.kept_games.get_or_insert(10),
        players,
        voting: voting.map_err(|problem| problem.within("voting"))?,
        templates: Templates::chosen(&file.prompts, &PROMPTS, &[LIVELY, CONTEST, Set::CLASSIC], folder)?,
    };
    let import = table.import.as_ref().map(|logs| Import::read(&folder.join(logs))).transpose()?;
    Ok((setup, Werewolf { tournament, import, judge, set_size, serving: None, file }))
}

fn rules_and_games(table: &mut GameTable) -> Checked<(Rules, usize)> {
    require_within("games", table.games, 1..=MAX_GAMES)?;
    require_within("talks_per_day", table.talks_per_day, 1..=20)?;
    require_within("max_length", table.max_length, 1..=100_000)?;
    require_within("kept_games", table.kept_games, 0..=100_000)?;
    let usual = match table.rules {
        RuleSet::Contest => Rules::CONTEST,
        RuleSet::Protocol => Rules::PROTOCOL,
    };
    let talks_per_day = *table.talks_per_day.get_or_insert(usual.talks_per_day);
    Ok((
        Rules { talks_per_day, max_skips: table.max_skips, max_length: table.max_length, ..usual },
        *table.games.get_or_insert(5),
    ))
}

fn player(table: &PlayerTable, language: Language, models: &[Model]) -> Checked<Player> {
    let PlayerTable { name, strategy, noise, model, persona, summary, analyse, remote } = table;
    let is_free = is_label(name)
        && !name.contains(',')
        && !name.starts_with("voting (")
        && !["judge", "embeddings"].contains(&name.as_str());
    require(
        is_free,
        "name",
        "`name` must be one short line of text with no comma, and not judge, embeddings or voting (…)",
    )?;
    require_within("noise", *noise, 0.0..=1.0)?;
    refuse_keys("a player with a `strategy`", &[("noise", noise.is_some() && strategy.is_none())])?;
    if model.is_none() {
        refuse_keys(
            "a player with a `model`",
            &[("persona", persona.is_some()), ("summary", summary.is_some()), ("analyse", analyse.is_some())],
        )?;
    }
    let kind = match (strategy, model, remote.unwrap_or(false)) {
        (&Some(strategy), None, false) => Kind::Rule { strategy, noise: noise.unwrap_or(0.0) },
        (None, Some(model), false) => Kind::Llm(Box::new(LlmPlayer {
            speaker: Model::named(models, "model", model)?.speaker.clone(),
            options: PlayerOptions {
                language,
                persona: persona.clone().unwrap_or_default(),
                summary: summary.unwrap_or(false),
                analyse: analyse.unwrap_or(false),
            },
        })),
        (None, None, true) => Kind::Remote,
        _ => {
            return Err(Problem::new(
                "name",
                format!("give `{name}` exactly one of `strategy`, `model` and `remote = true`"),
            ));
        }
    };
    Ok(Player { name: name.clone(), kind })
}

fn check_voting(table: &mut VotingTable, players: &[Player], games: usize) -> Checked<Voting> {
    if let Some(Player { name, .. }) = players.iter().find(|it| it.is_remote() && team_of(&it.name) != it.name) {
        let problem = format!("a remote player is known by its team, so the name `{name}` must not end in a digit");
        return Err(Problem::new("members", problem));
    }
    let names = table.members.get_or_insert_with(|| players.iter().map(|player| player.name.clone()).collect());
    require_distinct("members", names)?;
    let member = |name: &String| {
        let advice = suggest(name, players.iter().map(|player| player.name.as_str()));
        players
            .iter()
            .position(|player| player.name == *name)
            .ok_or_else(|| Problem::new("members", format!("no player is named `{name}`; {advice}")))
    };
    let members = names.iter().map(member).collect::<Checked<_>>()?;
    let weightings = table.weightings.get_or_insert_with(|| Weighting::ALL.into()).clone();
    require_distinct("weightings", &weightings)?;
    require_within("prune_at", table.prune_at, 0.01..=1.0)?;
    require_within("calibration_games", table.calibration_games, 1..=MAX_GAMES)?;
    require_within("pruning_games", table.pruning_games, 1..=MAX_GAMES)?;
    Ok(Voting {
        members,
        weightings,
        calibration_games: *table.calibration_games.get_or_insert(games),
        pruning_games: *table.pruning_games.get_or_insert(games),
        prune_at: *table.prune_at.get_or_insert(0.95),
    })
}
