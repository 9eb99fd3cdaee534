//! Who won how often.

use std::path::Path;

use divlab_werewolf::tournament::{Count, Standing};

use crate::analysis::figures::forest::{Forest, ForestPanel, ForestRow};
use crate::analysis::stats::Estimate;
use crate::analysis::{Frame, TextTable, cells};
use crate::error::Result;
use crate::scenarios::werewolf::stages::{Stage, Standings};
use crate::text::{count, number};

pub fn estimate(count: Count) -> Option<Estimate> {
    Some(Estimate { value: count.rate()?, interval: count.interval() })
}

fn teams(stages: &[Stage]) -> Vec<(&Stage, &String, &Standing)> {
    stages
        .iter()
        .flat_map(|stage| stage.standings.iter().map(move |(team, standing)| (stage, team, standing)))
        .collect()
}

pub fn write_win_rates(path: &Path, stages: &[Stage]) -> Result<()> {
    let rows: Vec<_> = teams(stages)
        .into_iter()
        .flat_map(|(stage, team, standing)| {
            stage.roles().into_iter().map(move |role| (stage, team, role, standing.by_role[role as usize]))
        })
        .collect();
    Frame::of(&rows)
        .text("stage", |(stage, ..)| &stage.name)
        .text("team", |(_, team, ..)| team)
        .text("role", |(_, _, role, _)| role)
        .integer("games", |(.., count)| count.games)
        .integer("seats", |(.., count)| count.seats)
        .integer("wins", |(.., count)| count.wins)
        .estimate("win_rate", "", |(.., count)| estimate(*count))
        .write(path)
}

pub fn write_standings(path: &Path, stages: &[Stage]) -> Result<()> {
    Frame::of(&teams(stages))
        .text("stage", |(stage, ..)| &stage.name)
        .text("team", |(_, team, _)| team)
        .integer("games", |(.., standing)| standing.total.games)
        .estimate("macro", "", |(.., standing)| estimate(standing.total))
        .float("micro", |(stage, _, standing)| standing.mean_over(&stage.roles()))
        .float("micro2", |(stage, _, standing)| standing.mean_over(&stage.deck))
        .write(path)
}

pub fn write_games(path: &Path, stages: &[Stage]) -> Result<()> {
    let rows: Vec<_> = stages.iter().flat_map(|stage| stage.games.iter().map(move |game| (stage, game))).collect();
    Frame::of(&rows)
        .text("game", |(_, game)| &game.id)
        .text("stage", |(stage, _)| &stage.name)
        .text("winner", |(_, game)| game.log.game.winner().map(|side| side.to_string()).unwrap_or_default())
        .integer("votes", |(_, game)| {
            game.log.game.events.iter().filter(|event| matches!(event, divlab_werewolf::Event::Vote { .. })).count()
                as u64
        })
        .integer("forfeits", |(_, game)| game.forfeits as u64)
        .text("outcome", |(_, game)| game.outcome())
        .write(path)
}

/// The strongest team first.
pub fn ranked(standings: &Standings) -> Vec<(&String, &Standing)> {
    let mut teams: Vec<_> = standings.iter().collect();
    teams.sort_by(|(_, a), (_, b)| b.total.rate().unwrap_or(0.0).total_cmp(&a.total.rate().unwrap_or(0.0)));
    teams
}

/// Who won most often.
pub fn opening(stage: &Stage) -> Option<String> {
    let teams = ranked(&stage.standings).into_iter().filter_map(|(team, it)| Some((team, estimate(it.total)?)));
    let rate = |Estimate { value, interval }| {
        let interval = interval
            .map(|(low, high): (f64, f64)| format!(" (95% interval {:.1} to {:.1})", 100.0 * low, 100.0 * high));
        format!("{:.1}%{}", 100.0 * value, interval.unwrap_or_default())
    };
    let village = format!(
        "The village won {} of {}",
        indicatif::HumanCount(stage.village_wins as u64),
        count(stage.finished, "game")
    );
    Some(match teams.take(2).collect::<Vec<_>>()[..] {
        [(first, best), (second, next)] => {
            let is_clear = best.interval.zip(next.interval).is_some_and(|((low, _), (_, high))| low > high);
            format!(
                "In {}, `{first}` has the highest win rate, {}, and `{second}` the next, {}. {} {village}.",
                stage.name,
                rate(best),
                rate(next),
                if is_clear {
                    "The intervals are apart, so that lead is clear."
                } else {
                    "The intervals overlap, so that lead may be chance."
                }
            )
        }
        [(only, _)] => format!("{village} in {}, where `{only}` had every seat.", stage.name),
        _ => return None,
    })
}

pub fn table(stage: &Stage) -> TextTable {
    let title = format!(
        "Win rates (%) in {}: the village won {} of {}",
        stage.name,
        indicatif::HumanCount(stage.village_wins as u64),
        count(stage.finished, "game")
    );
    table_of(&title, stage, &stage.standings)
}

pub fn table_of(title: &str, stage: &Stage, standings: &Standings) -> TextTable {
    let percent = |rate: Option<f64>| number(rate.map(|rate| 100.0 * rate), 1);
    let roles = stage.roles();
    let row = |(team, standing): (&String, &Standing)| {
        let interval =
            standing.total.interval().map(|(low, high)| format!(" [{}, {}]", percent(Some(low)), percent(Some(high))));
        let mut row = cells![
            "team" => team,
            "Macro" => percent(standing.total.rate()) + &interval.unwrap_or_default(),
            "games" => standing.total.games,
            "Micro" => percent(standing.mean_over(&roles)),
            "Micro2" => percent(standing.mean_over(&stage.deck)),
        ];
        for &role in &roles {
            row.push((role.to_string().to_lowercase(), percent(standing.by_role[role as usize].rate())));
        }
        row
    };
    TextTable::new(title, "", 1, ranked(standings).into_iter().map(row))
}

pub fn figure(stages: &[&Stage]) -> Option<Forest> {
    const MOST_PANELS: usize = 6;
    let panel = |stage: &&Stage| {
        let row = |(team, standing): (&String, &Standing)| {
            Some(ForestRow { label: team.clone(), estimate: estimate(standing.total)?, values: Vec::new() })
        };
        ForestPanel::of_means(
            format!("Win rate in {}", stage.name),
            ranked(&stage.standings).into_iter().filter_map(row).collect(),
        )
    };
    let panels: Vec<ForestPanel> =
        stages.iter().filter(|stage| stage.finished > 0).take(MOST_PANELS).map(panel).collect();
    (!panels.is_empty()).then(|| Forest::new(panels, "Wins over all roles, with Wilson's 95% intervals.".to_owned()))
}
