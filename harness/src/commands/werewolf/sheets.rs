//! Sheets on which people rank the players of anonymised games. Filled ones are kept in `inputs/rankings`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use divlab_werewolf::Seat;
use divlab_werewolf::log::Log;

use super::experiment::replay;
use crate::analysis::tables::Csv;
use crate::analysis::werewolf::finished;
use crate::error::{Error, Result};
use crate::folder::{RunFolder, replace, replace_with};
use crate::input::{Reading, Row, Table};
use crate::scenarios::Language;
use crate::scenarios::werewolf::ranking::{AXES, LEGEND, Ranks, code, transcript};
use crate::terminal::{self, count};

const MAX_MIB: u64 = 64;

/// The finished games by their codes, which are hashes, and so in a fair order.
fn games(folder: &RunFolder) -> Result<BTreeMap<String, Log>> {
    let (results, _) = replay(&mut super::stored_config(folder)?, folder)?;
    Ok(finished(&results).map(|game| (code(&game.log), game.log.clone())).collect())
}

pub fn export(folder: &RunFolder, out: &Path, size: usize) -> Result<()> {
    if out.is_file() || out.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::in_file(out, "this exists, and may hold someone's rankings; name a new folder"));
    }
    let games: Vec<(String, Log)> = games(folder)?.into_iter().take(size).collect();
    if games.is_empty() {
        return Err(Error::in_file(folder.path(), "this run has no finished game to rank"));
    }
    for (code, log) in &games {
        replace_with(&out.join(format!("{code}.txt")), transcript(log, Language::En) + "\n")?;
    }
    let rows: Vec<_> =
        games.iter().flat_map(|(code, log)| Seat::ALL.map(|seat| (code, seat, &log.names[seat]))).collect();
    let sheet = Csv::of(&rows)
        .text("game", |(code, ..)| code)
        .whole("player", |(_, seat, _)| seat.number() as u64)
        .text("name", |(.., name)| name);
    replace(&out.join("sheet.csv"), |file| {
        // Without this mark, Excel misreads all but ASCII.
        file.write_all("\u{feff}".as_bytes())?;
        sheet.each(AXES, |sheet, axis| sheet.text(axis, |_| "")).write_to(file)
    })?;
    let task = format!(
        "Read each game, and rank its five players in your own copy of sheet.csv, from 1 (best) to 5 on each axis.\n{LEGEND}"
    );
    replace_with(&out.join("README.txt"), format!("{task}\n"))?;
    terminal::note(format!("Written: {} ({}). {task}", out.display(), count(games.len(), "game")));
    Ok(())
}

/// Stores none unless all can be read.
pub fn store(folder: &RunFolder, sheets: &[PathBuf], reading: &Reading) -> Result<()> {
    let (games, mut read) = (games(folder)?, BTreeMap::new());
    for path in sheets {
        let ranks = read_sheet(path, reading, &|code| games.contains_key(code))?;
        if ranks.is_empty() {
            return Err(Error::in_file(path, "nothing is ranked here; fill in the columns A to E"));
        }
        if read.insert(format!("{}.csv", path.file_stem().unwrap_or_default().to_string_lossy()), ranks).is_some() {
            return Err(Error::in_file(path, "another sheet has the same name; name each after its own person"));
        }
    }
    read.iter().try_for_each(|(name, ranks)| {
        Csv::of(ranks)
            .text("game", |row| &row.game)
            .whole("player", |row| row.seat.number() as u64)
            .each(AXES.iter().enumerate(), |csv, (index, axis)| csv.real(axis, |row| row.by_axis[index]))
            .write(&folder.config().with_file_name("rankings").join(name))
    })
}

/// Each stored sheet.
pub fn stored(folder: &RunFolder) -> Result<Vec<Vec<Ranks>>> {
    let entries = folder.config().with_file_name("rankings").read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> =
        entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "csv")).collect();
    paths.sort();
    paths.iter().map(|path| read_sheet(path, &Reading::default(), &|_| true)).collect()
}

/// The rows that have anything filled in.
fn read_sheet(path: &Path, reading: &Reading, is_known: &dyn Fn(&str) -> bool) -> Result<Vec<Ranks>> {
    let table = Table::read(path, MAX_MIB, reading, &[&["game", "player"][..], &AXES].concat())?;
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for row in table.rows() {
        let mut by_axis = [None; 5];
        for (rank, axis) in by_axis.iter_mut().zip(AXES) {
            *rank = read_rank(row, &table, axis)?;
        }
        if by_axis == [None; 5] {
            continue;
        }
        let (game, player) = (row.text(table.column("game")?)?.to_lowercase(), table.column("player")?);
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
