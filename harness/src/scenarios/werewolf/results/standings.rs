//! Who won how often, and how alike the members of the voting agent are.

use std::path::Path;

use divlab_werewolf::Role;
use divlab_werewolf::tournament::{Count, Standing};

use crate::analysis::figures::forest::{Forest, ForestRow, Panel};
use crate::analysis::stats::Estimate;
use crate::analysis::{Csv, TextTable, cells};
use crate::error::{Error, Result};
use crate::scenarios::werewolf::stages::{Ensemble, Stage};
use crate::text::{count, number};

fn estimate(count: Count) -> Option<Estimate> {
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
        .flat_map(|(stage, team, standing)| Role::ALL.map(|role| (stage, team, role, standing.by_role[role as usize])))
        .collect();
    Csv::of(&rows)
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
    Csv::of(&teams(stages))
        .text("stage", |(stage, ..)| &stage.name)
        .text("team", |(_, team, _)| team)
        .integer("games", |(.., standing)| standing.total.games)
        .estimate("macro", "", |(.., standing)| estimate(standing.total))
        .float("micro", |(.., standing)| standing.micro())
        .float("micro2", |(.., standing)| standing.micro2())
        .write(path)
}

pub fn write_games(path: &Path, stages: &[Stage]) -> Result<()> {
    let rows: Vec<_> = stages.iter().flat_map(|stage| stage.games.iter().map(move |game| (stage, game))).collect();
    Csv::of(&rows)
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
fn ranked(stage: &Stage) -> Vec<(&String, &Standing)> {
    let mut teams: Vec<_> = stage.standings.iter().collect();
    teams.sort_by(|(_, a), (_, b)| b.total.rate().unwrap_or(0.0).total_cmp(&a.total.rate().unwrap_or(0.0)));
    teams
}

pub fn table(stage: &Stage) -> TextTable {
    let percent = |rate: Option<f64>| number(rate.map(|rate| 100.0 * rate), 1);
    let row = |(team, standing): (&String, &Standing)| {
        let interval =
            standing.total.interval().map(|(low, high)| format!(" [{}, {}]", percent(Some(low)), percent(Some(high))));
        let rate = percent(standing.total.rate()) + &interval.unwrap_or_default();
        let mut row = cells!["team" => team, "Macro" => rate, "games" => standing.total.games];
        row.extend(cells!["Micro" => percent(standing.micro()), "Micro2" => percent(standing.micro2())]);
        row.extend(
            Role::ALL.map(|role| (role.to_string().to_lowercase(), percent(standing.by_role[role as usize].rate()))),
        );
        row
    };
    let title = format!(
        "Win rates (%) in {}: the village won {} of {}",
        stage.name,
        indicatif::HumanCount(stage.village_wins as u64),
        count(stage.finished, "game")
    );
    TextTable::new(&title, "", 1, ranked(stage).into_iter().map(row))
}

pub fn figure(stages: &[&Stage]) -> Option<Forest> {
    const MOST_PANELS: usize = 6;
    let panel = |stage: &&Stage| {
        let row = |(team, standing): (&String, &Standing)| {
            Some(ForestRow { label: team.clone(), estimate: estimate(standing.total)?, values: Vec::new() })
        };
        Panel {
            axis: format!("Win rate in {}", stage.name),
            is_differences: false,
            rows: ranked(stage).into_iter().filter_map(row).collect(),
        }
    };
    let panels: Vec<Panel> = stages.iter().filter(|stage| stage.finished > 0).take(MOST_PANELS).map(panel).collect();
    (!panels.is_empty())
        .then(|| Forest { panels, caption: "Wins over all roles, with Wilson's 95% intervals.".to_owned() })
}

/// The Vendi Score of the agreement matrix: of all members, and of those that stay.
pub fn effective_sizes(ensemble: &Ensemble) -> Result<[(usize, f64); 2]> {
    let size = |members: Vec<usize>| {
        let sample = vendi::Sample::from_items(&members, |&a, &b| ensemble.agreement[a][b]);
        Ok::<_, Error>((members.len(), sample.and_then(|sample| sample.spectrum()).map_err(Error::failure)?.score()))
    };
    let all = 0..ensemble.names.len();
    Ok([size(all.clone().collect())?, size(all.filter(|&member| ensemble.dropped_for[member].is_none()).collect())?])
}

pub fn write_members(path: &Path, agreement_path: &Path, ensemble: &Ensemble) -> Result<()> {
    let Ensemble { names, standings, agreement, dropped_for } = ensemble;
    let (members, [all, kept]) = (Vec::from_iter(0..names.len()), effective_sizes(ensemble)?);
    Csv::of(&members)
        .text("member", |&member| &names[member])
        .each(Role::ALL, |csv, role| {
            csv.float(&role.to_string().to_lowercase(), |&member| standings[member].by_role[role as usize].rate())
        })
        .float("macro", |&member| standings[member].total.rate())
        .text("pruned_for", |&member| dropped_for[member].map_or("", |other| &names[other]))
        .float("effective_size", |_| Some(all.1))
        .float("effective_size_pruned", |_| Some(kept.1))
        .write(path)?;
    let pairs: Vec<(usize, usize)> = members.iter().flat_map(|&a| members.iter().map(move |&b| (a, b))).collect();
    Csv::of(&pairs)
        .text("a", |&(a, _)| &names[a])
        .text("b", |&(_, b)| &names[b])
        .float("agreement", |&(a, b)| Some(agreement[a][b]))
        .write(agreement_path)
}

pub fn agreement_table(ensemble: &Ensemble) -> TextTable {
    let Ensemble { names, agreement, dropped_for, .. } = ensemble;
    let row = |((name, shares), dropped_for): ((&String, &Vec<f64>), &Option<usize>)| {
        let mut row = cells!["member" => name, "pruned for" => dropped_for.map_or("", |other| &names[other])];
        row.extend(names.iter().zip(shares).map(|(other, &share)| (other.clone(), number(Some(share), 3))));
        row
    };
    TextTable::new(
        "Agreement: the share of requests at which two members proposed the same",
        "",
        2,
        names.iter().zip(agreement).zip(dropped_for).map(row),
    )
}
