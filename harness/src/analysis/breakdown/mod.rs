//! What lies behind the scores of some sets: their ideas, who adds what, and how variety grows with their size.
//!
//! An experiment and `divlab score` both describe their sets to this module, and get the same files.

mod contributions;
mod ideas;
mod overlap;
mod saturation;

use std::hash::Hash;
use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use ndarray::Array2;

use super::figures::curves::Curves;
use super::frame::Frame;
use super::levels::Level;
use super::measures::ideas::Idea;
use super::sets::{Labelling, Role};
use super::stats::Estimate;
use super::text_table::TextTable;
use crate::error::Result;

const SUMMARY: [Role; 2] = [Role::Facet, Role::Level];

/// One set of answers.
pub struct Answers<'a> {
    /// As the [`Breakdown::labelling`] has them.
    pub labels: Vec<String>,
    /// For each answer, its place among all sets' answers, by which `ideas.csv` is ordered.
    pub places: Vec<usize>,
    /// Empty if there are only vectors.
    pub texts: Vec<&'a str>,
    /// Empty if they were not sorted.
    pub ideas: &'a [Option<Idea>],
    /// The first of these is the one reported as an idea's author.
    pub speakers: Vec<Speakers<'a>>,
}

/// One way to say who gave each answer.
pub struct Speakers<'a> {
    /// Such as "agent" or "model".
    pub by: &'a str,
    pub names: Vec<String>,
    /// Whether a name may belong to one question alone, and then has no row in the summary.
    pub is_often_unique: bool,
}

/// Given the place of a set and those of some of its answers, it gives a unit vector for each.
type SetVectors<'a> = dyn Fn(usize, &[usize]) -> Result<Array2<f32>> + Sync + 'a;

pub struct Breakdown<'a> {
    pub sets: Vec<Answers<'a>>,
    pub vectors: &'a SetVectors<'a>,
    pub embedder: &'a str,
    /// Without a unit, means are over sets.
    pub labelling: &'a Labelling,
    /// Sets whose labels of these roles agree had their ideas sorted together.
    pub pool: &'a [Role],
    /// Whether answers are in the order in which they were paid for.
    pub is_ordered: bool,
    /// What a unit is called.
    pub noun: &'a str,
}

/// What a breakdown has for a report.
#[derive(Default)]
pub struct ForReport {
    pub tables: Vec<TextTable>,
    /// After the names of their files.
    pub figures: Vec<(String, Curves)>,
    /// The first saturation curve: numbers of answers, each with its Vendi Score.
    pub growth: Vec<(usize, f64)>,
}

type Observations<const N: usize> = [Option<f64>; N];

/// The means of `N` values, each over the units that have it.
struct Means<K, const N: usize> {
    key: K,
    units: usize,
    values: [Option<Estimate>; N],
}

impl Breakdown<'_> {
    /// Writes what the sets allow.
    pub fn write(&self, folder: &Path) -> Result<ForReport> {
        let mut written = ForReport::default();
        if self.sets.iter().any(|set| !set.ideas.is_empty()) {
            ideas::write(self, folder)?;
            overlap::write(self, folder, &mut written)?;
        }
        contributions::write(self, folder, &mut written)?;
        saturation::write(self, folder, &mut written)?;
        Ok(written)
    }

    fn labels(&self, set: usize, roles: &[Role]) -> Vec<&str> {
        self.labelling.pick(&self.sets[set].labels, roles)
    }

    fn system_of(&self, set: usize) -> &str {
        self.labelling.label(&self.sets[set].labels, Role::Level).unwrap_or_default()
    }

    /// The labels that tell a summary's rows apart: the facets', and then the level's.
    fn summary_labels(&self, set: usize) -> Vec<&str> {
        SUMMARY.iter().flat_map(|&role| self.labels(set, &[role])).collect()
    }

    fn summary_names(&self) -> Vec<&str> {
        SUMMARY.iter().flat_map(|&role| self.labelling.names(&[role])).collect()
    }

    /// The sets of each pool.
    fn pools(&self) -> Vec<Vec<usize>> {
        grouped((0..self.sets.len()).map(|set| (self.labels(set, self.pool), set))).into_values().collect()
    }

    /// Each row is a key, a set and its values. A unit's sets, such as its replicates, are averaged first.
    fn means<K: Eq + Hash, const N: usize>(
        &self,
        rows: impl Iterator<Item = (K, usize, Observations<N>)>,
    ) -> Vec<Means<K, N>> {
        let unit = |(index, set): (usize, &Answers)| {
            self.labelling.label(&set.labels, Role::Unit).map_or_else(|| index.to_string(), str::to_owned)
        };
        let units = self.sets.iter().enumerate().map(unit).collect_vec();
        let means = |(key, rows): (K, Vec<(usize, Observations<N>)>)| {
            let estimate = |index: usize| {
                let values = rows.iter().filter_map(|(set, values)| Some((units[*set].as_str(), values[index]?)));
                Some(Level::of_values("", values).mean())
                    .filter(|mean| !mean.units.is_empty())
                    .map(|mean| mean.estimate())
            };
            Means {
                key,
                units: rows.iter().map(|(set, _)| &units[*set]).unique().count(),
                values: std::array::from_fn(estimate),
            }
        };
        grouped(rows.map(|(key, set, values)| (key, (set, values)))).into_iter().map(means).collect()
    }
}

/// Starts a table with the labels of these `names`, which `labels` gives for each row.
fn table<'r, R>(rows: &'r [R], names: &[&str], labels: impl Fn(&'r R) -> Vec<&'r str>) -> Frame<'r, R> {
    Frame::of(rows).each(names.iter().enumerate(), |frame, (index, name)| frame.label(name, |row| labels(row)[index]))
}

/// The same labels, as the first cells of a row for people.
fn label_cells(names: &[&str], labels: &[&str]) -> Vec<(String, String)> {
    names.iter().zip(labels).map(|(&name, &label)| (name.to_owned(), label.to_owned())).collect()
}

/// In the order in which the keys first come.
fn grouped<K: Eq + Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> IndexMap<K, Vec<V>> {
    let mut groups: IndexMap<K, Vec<V>> = IndexMap::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups
}

fn value(estimate: Option<Estimate>) -> Option<f64> {
    estimate.map(|estimate| estimate.value)
}

/// How many random subsets stand for all those of a set of `size`. Large sets vary less, and cost more.
fn draws(size: usize) -> usize {
    if size <= 32 { 200 } else { 20 }
}
