//! Mean ranks on the contest's five axes: `rankings.csv`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use statrs::statistics::Statistics;

use crate::analysis::overview::number;
use crate::analysis::tables::Csv;
use crate::analysis::{TextTable, cells};
use crate::error::Result;
use crate::scenarios::werewolf::Played;
use crate::scenarios::werewolf::ranking::{AXES, LEGEND, Ranks, code};

pub struct Ranking {
    ranked_by: String,
    team: String,
    games: usize,
    by_axis: [Option<f64>; 5],
}

impl Ranking {
    /// Over the axes, if all are ranked.
    fn mean(&self) -> Option<f64> {
        Some(self.by_axis.iter().copied().sum::<Option<f64>>()? / AXES.len() as f64)
    }
}

/// For each team. Ranks of games that are not among `games` are left out.
pub fn of<'a>(ranked_by: &str, ranks: &[Ranks], games: impl Iterator<Item = &'a Played>) -> Vec<Ranking> {
    let games: HashMap<String, &Played> =
        games.filter(|_| !ranks.is_empty()).map(|game| (code(&game.log), game)).collect();
    let mut teams: BTreeMap<&String, Vec<&Ranks>> = BTreeMap::new();
    for (game, ranks) in ranks.iter().filter_map(|ranks| Some((games.get(&ranks.game)?, ranks))) {
        teams.entry(&game.teams[ranks.seat]).or_default().push(ranks);
    }
    let ranking = |(team, ranks): (&String, Vec<&Ranks>)| Ranking {
        ranked_by: ranked_by.to_owned(),
        team: team.clone(),
        games: ranks.iter().map(|ranks| &ranks.game).collect::<BTreeSet<_>>().len(),
        by_axis: std::array::from_fn(|axis| {
            Some(ranks.iter().filter_map(|ranks| ranks.by_axis[axis]).mean()).filter(|mean| !mean.is_nan())
        }),
    };
    teams.into_iter().map(ranking).collect()
}

pub fn write(path: &Path, rankings: &[Ranking]) -> Result<()> {
    Csv::of(rankings)
        .text("ranked_by", |row| &row.ranked_by)
        .text("team", |row| &row.team)
        .whole("games", |row| row.games as u64)
        .each(AXES.iter().enumerate(), |csv, (index, axis)| csv.real(axis, |row| row.by_axis[index]))
        .real("mean", Ranking::mean)
        .write(path)
}

pub fn table(rankings: &[Ranking]) -> TextTable {
    let row = |ranking: &Ranking| {
        let mut row = cells!["ranked by" => ranking.ranked_by, "team" => ranking.team, "mean" => number(ranking.mean(), 2), "games" => ranking.games];
        row.extend(AXES.iter().zip(ranking.by_axis).map(|(axis, rank)| (axis.to_string(), number(rank, 2))));
        row
    };
    TextTable::new("Mean ranks, from 1 (best) to 5", LEGEND, 2, rankings.iter().map(row))
}
