//! Reads filled sheets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use itertools::Itertools;
use statrs::statistics::Statistics;
use unicode_normalization::UnicodeNormalization;

use super::scales::{COMMENTS, KEYS, SCALES, all_columns};
use crate::error::Result;
use crate::events::Events;
use crate::input::{Column, Reading, Row, Table, Wanted};
use crate::text::{count, plain_label};

const MAX_MIB: u64 = 16;
const MAX_SYSTEMS: usize = 50;

/// By system and participant, a scale's mean on each day.
type BySystem = BTreeMap<String, BTreeMap<String, Vec<f64>>>;

#[derive(Default)]
pub struct Ratings {
    /// By the scale's place in [`SCALES`] and the day. `None` is all days together.
    given: BTreeMap<(usize, Option<usize>), BySystem>,
    pub comments: Vec<Comment>,
    pub warnings: Vec<String>,
}

/// The ratings on one scale and day.
pub struct Occasion<'a> {
    /// Its place in [`SCALES`].
    pub scale: usize,
    pub day: Option<usize>,
    /// Each with a value for each of its participants. A person's days are not independent, so they are averaged.
    pub systems: Vec<(&'a str, Vec<f64>)>,
}

pub struct Comment {
    pub participant: String,
    pub system: String,
    pub day: Option<usize>,
    pub text: String,
}

impl Ratings {
    pub fn read(paths: &[PathBuf], reading: &Reading, events: &Events) -> Result<Self> {
        read(&Table::read_all(paths, MAX_MIB, reading, &Wanted::columns(all_columns()), events)?)
    }

    pub fn occasions(&self) -> impl Iterator<Item = Occasion<'_>> {
        self.given.iter().map(|(&(scale, day), systems)| {
            let means = |people: &BTreeMap<_, Vec<f64>>| people.values().map(|days| tidy(days.mean())).collect();
            let systems = systems.iter().map(|(name, people)| (name.as_str(), means(people))).collect();
            Occasion { scale, day, systems }
        })
    }
}

pub fn day_label(day: Option<usize>) -> String {
    day.map_or("all".to_owned(), |day| day.to_string())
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
    comments: Option<Column>,
}

impl Columns {
    fn of(table: &Table) -> Result<Self> {
        let [participant, system, day] = KEYS.map(|name| table.column(name));
        let scales = SCALES.iter().map(|scale| scale.columns().map(|item| table.column(&item)).collect());
        Ok(Self {
            participant: participant?,
            system: system?,
            day: day?,
            scales: scales.collect::<Result<_>>()?,
            comments: table.find(&[COMMENTS])?,
        })
    }
}

fn read(tables: &[Table]) -> Result<Ratings> {
    let columns: Vec<Columns> = tables.iter().map(Columns::of).try_collect()?;
    let mut ratings = Ratings::default();
    let mut systems = BTreeMap::new();
    let mut seen = BTreeSet::new();
    let mut partial = 0;
    let mut spellings = BTreeMap::new();
    for (row, columns) in
        tables.iter().zip(&columns).flat_map(|(table, columns)| table.rows().map(move |row| (row, columns)))
    {
        // An accent can be stored in two ways, which look the same.
        let name = |column| row.text(column).map(|name| name.nfc().collect::<String>());
        let person = name(columns.participant)?;
        let system = name(columns.system)?;
        let day = row.count(columns.day)?;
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
        if let Some(text) = row.optional(columns.comments)? {
            ratings.comments.push(Comment { participant: person.clone(), system: system.clone(), day, text });
        }
        for (scale, columns) in columns.scales.iter().enumerate() {
            let given = columns
                .iter()
                .filter_map(|&column| rating(row, column, SCALES[scale].highest).transpose())
                .collect::<Result<Vec<_>>>()?;
            partial += usize::from((1..columns.len()).contains(&given.len()));
            for day in [day, None].into_iter().filter(|_| given.len() == columns.len()) {
                let people = ratings.given.entry((scale, day)).or_default().entry(system.clone()).or_default();
                people.entry(person.clone()).or_default().push(given.as_slice().mean());
            }
        }
    }
    if spellings.len() > MAX_SYSTEMS {
        return Err(tables[0].fault(format!("there are over {MAX_SYSTEMS} systems; check the column `system`")));
    }
    if partial > 0 {
        ratings.warnings.push(format!("left out: {} with some items empty", count(partial, "scale")));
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
