//! Reads the sheets on which people have ranked the players.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use divlab_werewolf::Seat;

use crate::error::Result;
use crate::events::Events;
use crate::input::{Reading, Row, Table, Wanted};
use crate::run::RunFolder;
use crate::scenarios::werewolf::ranking::{AXES, Ranks};

const MAX_MIB: u64 = 64;

/// Each stored sheet.
pub fn stored(folder: &RunFolder) -> Result<Vec<Vec<Ranks>>> {
    let entries = folder.inputs().join("rankings").read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> =
        entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "csv")).collect();
    paths.sort();
    paths.iter().map(|path| read_sheet(path, &Reading::default(), &|_| true, &Events::default())).collect()
}

/// The rows that have anything filled in.
pub fn read_sheet(
    path: &Path,
    reading: &Reading,
    is_known: &dyn Fn(&str) -> bool,
    events: &Events,
) -> Result<Vec<Ranks>> {
    let table = Table::read(path, MAX_MIB, reading, &Wanted::columns(["game", "player"].iter().chain(&AXES)), events)?;
    let mut all = Vec::new();
    let mut seen = HashSet::new();
    for row in table.rows() {
        let mut by_axis = [None; 5];
        for (rank, axis) in by_axis.iter_mut().zip(AXES) {
            *rank = read_rank(row, &table, axis)?;
        }
        if by_axis == [None; 5] {
            continue;
        }
        let game = row.text(table.column("game")?)?.to_lowercase();
        let player = table.column("player")?;
        let seat =
            row.count(player)?.and_then(Seat::numbered).ok_or_else(|| row.fault_in(player, "must be from 1 to 5"))?;
        if !is_known(&game) {
            return Err(row.fault(format!("this run has no game `{game}`; is the sheet from another run?")));
        }
        if !seen.insert((game.clone(), seat)) {
            return Err(row.fault("this player is ranked twice; give each person's rankings a file of their own"));
        }
        all.push(Ranks { game, seat, by_axis });
    }
    Ok(all)
}

/// Tied players may share a rank such as 2.5, which some spreadsheets write with a comma.
fn read_rank(row: Row, table: &Table, axis: &str) -> Result<Option<f64>> {
    let column = table.column(axis)?;
    let read = |cell: String| {
        let rank = cell.replace(',', ".").parse().ok().filter(|rank| (1.0..=5.0).contains(rank));
        rank.ok_or_else(|| row.fault_in(column, format!("is `{cell}`, but must be from 1 to 5, or blank")))
    };
    row.optional(column)?.map(read).transpose()
}
