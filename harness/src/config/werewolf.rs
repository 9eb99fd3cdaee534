//! A config with `scenario = "werewolf"`.

use std::path::{Path, PathBuf};

use divlab_werewolf::voting::Weighting;
use divlab_werewolf::{Rules, Strategy};
use serde::{Deserialize, Serialize};

use super::file::{EmbedderEntry, ModelTable, Scenario, ScoringTable};
use super::problem::{Checked, Problem, refuse_keys, require, require_distinct, require_within};
use super::prompts::PromptsTable;
use super::scoring::MULTILINGUAL_EMBEDDER;
use super::setup::write_stored;
use super::{Model, Setup};
use crate::error::{Result, suggest};
use crate::prompts::Set;
use crate::scenarios::Language;
use crate::scenarios::werewolf::ranking::Judge;
use crate::scenarios::werewolf::{Kind, Lineup, LlmPlayer, Manner, PROMPTS, Plan, Player, Voting};
use crate::study::is_label;

const MAX_GAMES: usize = 100_000_000;
const MAX_PLAYERS: usize = 32;

#[derive(Debug, Clone)]
pub struct Config {
    pub setup: Setup,
    pub plan: Plan,
    /// A folder of contest logs, which then are the games.
    pub import: Option<PathBuf>,
    pub judge: Option<Judge>,
    /// The size at which sets of utterances are scored.
    pub set_size: usize,
    resolved: File,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    scenario: Scenario,
    name: String,
    seed: u64,
    max_calls: Option<u64>,
    max_cost: Option<f64>,
    #[serde(default)]
    werewolf: GameTable,
    #[serde(default)]
    players: Vec<PlayerTable>,
    voting: Option<VotingTable>,
    #[serde(default)]
    models: Vec<ModelTable>,
    judge: Option<JudgeTable>,
    #[serde(default)]
    prompts: PromptsTable,
    #[serde(default)]
    scoring: ScoringTable,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct GameTable {
    rules: RuleSet,
    games: Option<usize>,
    lineup: Lineup,
    language: Language,
    talks_per_day: Option<usize>,
    max_skips: Option<usize>,
    max_length: Option<usize>,
    kept_games: Option<usize>,
    import: Option<PathBuf>,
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
struct PlayerTable {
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
struct VotingTable {
    members: Option<Vec<String>>,
    weightings: Option<Vec<Weighting>>,
    calibration_games: Option<usize>,
    pruning_games: Option<usize>,
    prune_at: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct JudgeTable {
    model: String,
    games: Option<usize>,
    temperature: Option<f64>,
}

impl Config {
    pub(super) fn check(mut file: File, folder: &Path) -> Checked<Self> {
        let scoring = &mut file.scoring;
        scoring.embedders.get_or_insert_with(|| vec![EmbedderEntry::Id(MULTILINGUAL_EMBEDDER.to_owned())]);
        let set_size = scoring.for_scenario()?;
        let setup =
            Setup::check((&file.name, file.seed), (file.max_calls, file.max_cost), &mut file.models, scoring, folder)?;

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
        let judge = |JudgeTable { model, games, temperature }: &JudgeTable| {
            require_within("games", *games, 1..=MAX_GAMES)?;
            Ok(Judge {
                speaker: Model::named(&setup.models, "model", model)?.as_judge(*temperature)?,
                language: table.language,
                games: *games,
            })
        };
        let judge = file.judge.as_ref().map(judge).transpose().map_err(|problem: Problem| problem.within("judge"))?;

        let templates = file.prompts.check(&PROMPTS, &[Set::CLASSIC], folder)?;
        let plan = Plan {
            seed: file.seed,
            rules,
            games,
            lineup: table.lineup,
            kept_games: *table.kept_games.get_or_insert(10),
            players,
            voting: voting.map_err(|problem| problem.within("voting"))?,
            templates,
        };
        Ok(Self {
            import: table.import.as_ref().map(|import| folder.join(import)),
            setup,
            plan,
            judge,
            set_size,
            resolved: file,
        })
    }

    /// Writes a config that needs no default and no other folder, if imported logs are copied to `logs` beside it.
    pub fn write_resolved(&self, path: &Path) -> Result<()> {
        let mut file = self.resolved.clone();
        self.setup.pin(&mut file.models);
        file.werewolf.import = self.import.as_ref().map(|_| "logs".into());
        file.prompts = PromptsTable::stored(&self.plan.templates);
        self.plan.templates.write(&path.with_file_name("prompts"))?;
        write_stored(path, &file)
    }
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
            manner: Manner {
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
    require(
        players.iter().all(|player| !matches!(player.kind, Kind::Remote)),
        "members",
        "[voting] takes no remote players",
    )?;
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
