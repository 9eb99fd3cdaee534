//! People's ratings of companions, analysed as in Kaino et al.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use statrs::statistics::Statistics;

use crate::analysis::Csv;
use crate::analysis::stats::{ALPHA, RankedGroups};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::replace_with;
use crate::input::{Column, Reading, Row, Table, Wanted};
use crate::text::count;
use crate::text::plain_label;

const MAX_MIB: u64 = 16;
const MAX_SYSTEMS: usize = 50;
const KEYS: [&str; 3] = ["participant", "system", "day"];

/// A name, its items, and its highest rating. The first four are Godspeed's (Bartneck et al., 2009).
const SCALES: [(&str, usize, f64); 7] = [
    ("anthropomorphism", 5, 5.0),
    ("animacy", 6, 5.0),
    ("likeability", 5, 5.0),
    ("intelligence", 5, 5.0),
    ("own_life", 1, 7.0),
    ("believable", 1, 7.0),
    ("natural_change", 1, 7.0),
];

/// By system and participant, the scale's mean on each day.
type Ratings = BTreeMap<String, BTreeMap<String, Vec<f64>>>;

/// Two systems on one scale and day.
struct Pair<'a> {
    scale: &'a str,
    day: String,
    /// Each one's name, participants and mean.
    systems: [(&'a str, usize, f64); 2],
    h: Option<f64>,
    p: Option<f64>,
    p_dunn: Option<f64>,
}

pub fn write_sheet(out: &Path) -> Result<()> {
    if out.exists() {
        return Err(Error::in_file(out, "this already exists, so nothing was written"));
    }
    replace_with(out, all_columns().join(",") + "\n")
}

fn all_columns() -> impl Iterator<Item = String> {
    KEYS.map(str::to_owned).into_iter().chain(SCALES.iter().flat_map(|(scale, count, _)| items(scale, *count)))
}

fn items(scale: &str, count: usize) -> Vec<String> {
    (1..=count).map(|item| if count == 1 { scale.to_owned() } else { format!("{scale}_{item}") }).collect()
}

/// Returns CSV, with a row for every two systems on each scale and day.
pub fn analyse(paths: &[PathBuf], reading: &Reading, events: &Events) -> Result<String> {
    let ratings = read(&Table::read_all(paths, MAX_MIB, reading, &Wanted::columns(all_columns()), events)?, events)?;
    let mut pairs = Vec::new();
    for (&(scale, day), systems) in &ratings {
        // A person's days are not independent, so each person counts once.
        let groups: Vec<Vec<f64>> =
            systems.values().map(|people| people.values().map(|days| tidy(days.mean())).collect()).collect();
        let names = Vec::from_iter(systems.keys());
        let test = RankedGroups::of(&groups);
        let p = test.as_ref().and_then(RankedGroups::p);
        for (a, b) in (0..groups.len()).tuple_combinations() {
            pairs.push(Pair {
                scale: SCALES[scale].0,
                day: day.map_or("all".to_owned(), |day| day.to_string()),
                systems: [a, b]
                    .map(|index| (names[index].as_str(), groups[index].len(), groups[index].as_slice().mean())),
                h: test.as_ref().map(RankedGroups::h),
                p,
                p_dunn: test.as_ref().filter(|_| p.is_some_and(|p| p < ALPHA)).map(|test| test.dunn_p(a, b)),
            });
        }
    }
    if pairs.is_empty() {
        return Err(Error::in_file(
            &paths[0],
            "no scale has ratings for two systems; fill in a row for each participant and day",
        ));
    }
    if pairs.iter().flat_map(|pair| pair.systems).any(|(_, people, _)| people < 5) {
        events.warn("some system has fewer than 5 participants, so the p-values are rough approximations");
    }
    let columns = Csv::of(&pairs).text("scale", |pair| pair.scale).text("day", |pair| &pair.day).each(
        [(0, "a"), (1, "b")],
        |columns, (side, name)| {
            columns
                .text(name, |pair| pair.systems[side].0)
                .integer(&format!("n_{name}"), |pair| pair.systems[side].1 as u64)
                .float(&format!("mean_{name}"), |pair| Some(pair.systems[side].2))
        },
    );
    columns
        .float("h", |pair| pair.h)
        .probability("p_kruskal", |pair| pair.p)
        .probability("p_dunn", |pair| pair.p_dunn)
        .into_text()
}

/// Round-off must not break a tie.
fn tidy(mean: f64) -> f64 {
    (mean * 1e9).round() / 1e9
}

struct Columns {
    participant: Column,
    system: Column,
    day: Column,
    /// Each scale's items.
    scales: Vec<Vec<Column>>,
}

impl Columns {
    fn of(table: &Table) -> Result<Self> {
        let [participant, system, day] = KEYS.map(|name| table.column(name));
        let scales =
            SCALES.iter().map(|(scale, count, _)| items(scale, *count).iter().map(|item| table.column(item)).collect());
        Ok(Self { participant: participant?, system: system?, day: day?, scales: scales.collect::<Result<_>>()? })
    }
}

/// By the scale's place and the day. `None` is all days together.
fn read(tables: &[Table], events: &Events) -> Result<BTreeMap<(usize, Option<usize>), Ratings>> {
    let columns: Vec<Columns> = tables.iter().map(Columns::of).try_collect()?;
    let mut ratings = BTreeMap::<_, Ratings>::new();
    let mut systems = BTreeMap::new();
    let mut seen = BTreeSet::new();
    let mut partial = 0;
    let mut spellings = BTreeMap::new();
    for (row, columns) in
        tables.iter().zip(&columns).flat_map(|(table, columns)| table.rows().map(move |row| (row, columns)))
    {
        let (person, system, day) =
            (row.text(columns.participant)?, row.text(columns.system)?, row.count(columns.day)?);
        let spelt = spellings.entry(plain_label(&system)).or_insert(system.clone());
        if *spelt != system {
            return Err(row.fault(format!("the system `{system}` is `{spelt}` in an earlier row; spell it one way")));
        }
        let first = systems.entry(person.clone()).or_insert(system.clone());
        if *first != system {
            let advice = "mend the spelling, or give each system its own people, as these tests need";
            return Err(row.fault(format!("`{person}` has rated both `{first}` and `{system}`; {advice}")));
        }
        if !seen.insert((person.clone(), day)) {
            return Err(row.fault(format!("`{person}` has two rows for this day; remove one")));
        }
        for (scale, columns) in columns.scales.iter().enumerate() {
            let given = columns
                .iter()
                .filter_map(|&column| rating(row, column, SCALES[scale].2).transpose())
                .collect::<Result<Vec<_>>>()?;
            partial += usize::from((1..columns.len()).contains(&given.len()));
            for day in [day, None].into_iter().filter(|_| given.len() == columns.len()) {
                let people = ratings.entry((scale, day)).or_default().entry(system.clone()).or_default();
                people.entry(person.clone()).or_default().push(given.as_slice().mean());
            }
        }
    }
    if spellings.len() > MAX_SYSTEMS {
        return Err(tables[0].fault(format!("there are over {MAX_SYSTEMS} systems; check the column `system`")));
    }
    if partial > 0 {
        events.warn(format!("left out: {} with some items empty", count(partial, "scale")));
    }
    Ok(ratings)
}

fn rating(row: Row, column: Column, highest: f64) -> Result<Option<f64>> {
    let read = |text: String| {
        let rating = text.trim().parse().ok().filter(|rating| (1.0..=highest).contains(rating));
        rating.ok_or_else(|| {
            row.fault_in(column, format!("is `{text}`, but must be a number from 1 to {highest}, or empty"))
        })
    };
    row.optional(column)?.map(read).transpose()
}
