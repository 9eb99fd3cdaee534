//! The points of the main figures: a mean score for each condition and round. They are the rows of `summary.csv`.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use super::stats::Estimate;
use super::unguard;
use crate::config::Measure;
use crate::error::{Error, Result};
use crate::input::{Row, Table};

pub const SUMMARY: &str = "summary.csv";
const MAX_SUMMARY_MIB: u64 = 256;

/// Which answers a round's score covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// Those of this round and all before it.
    Cumulative,
    /// Those of this round alone.
    Round,
}

impl Scope {
    pub const ALL: [Self; 2] = [Self::Cumulative, Self::Round];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cumulative => "cumulative",
            Self::Round => "round",
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Point {
    pub model: String,
    pub condition: String,
    pub k: usize,
    pub round: usize,
    pub scope: Scope,
    pub embedder: String,
    pub questions: usize,
    /// The mean over questions.
    pub vendi: Estimate,
    /// Answers in each scored set.
    pub n: usize,
    /// The share of those that repeat an earlier answer of their episode.
    pub repeat_share: f64,
    /// The means of other measures, each over the questions that have it.
    pub means: Vec<(Measure, f64)>,
}

impl Point {
    pub fn mean(&self, measure: Measure) -> Option<f64> {
        self.means.iter().find(|(known, _)| *known == measure).map(|&(_, mean)| mean)
    }
}

const READ_COLUMNS: [&str; 11] =
    ["model", "condition", "k", "round", "scope", "embedder", "questions", "mean", "ci_low", "ci_high", "tokens"];

/// Reads as much of each point as the figures need.
pub fn read_summary(path: &Path) -> Result<Vec<Point>> {
    let read = || {
        let table = Table::read_own(path, MAX_SUMMARY_MIB, &READ_COLUMNS)?;
        let mut places = HashSet::new();
        let point = |row| {
            let point = read_point(&table, row)?;
            let Point { model, condition, k, round, scope, embedder, .. } = point.clone();
            let is_new = places.insert((model, condition, k, round, scope, embedder));
            if is_new { Ok(point) } else { Err(row.fault("an earlier row is for the same point")) }
        };
        table.rows().map(point).collect::<Result<_>>()
    };
    read().map_err(|error| {
        Error::Input(format!("{error}. Running the experiment again with --offline rewrites the file"))
    })
}

fn read_point(table: &Table, row: Row) -> Result<Point> {
    let text = |name| row.text(table.column(name)?).map(unguard);
    let count = |name| row.count(table.column(name)?).map(Option::unwrap_or_default);
    let real = |name| {
        let text = text(name)?;
        let value = text.parse().ok().filter(|value: &f64| value.abs() < 1e15);
        value.ok_or_else(|| row.fault(format!("`{name}` is `{text}`, which is no usable number")))
    };
    let is_given = |name| Ok::<_, Error>(row.optional(table.find(&[name])?)?.is_some());
    let scope = text("scope")?;
    let has_interval = row.optional(table.column("ci_low")?)?.is_some() || is_given("ci_high")?;
    Ok(Point {
        model: text("model")?,
        condition: text("condition")?,
        k: count("k")?,
        round: count("round")?,
        scope: (Scope::ALL.into_iter().find(|known| known.to_string() == scope))
            .ok_or_else(|| row.fault(format!("unknown scope `{scope}`")))?,
        embedder: text("embedder")?,
        questions: count("questions")?,
        vendi: Estimate {
            value: real("mean")?,
            interval: if has_interval { Some((real("ci_low")?, real("ci_high")?)) } else { None },
        },
        n: 0,
        repeat_share: 0.0,
        means: if is_given("tokens")? { vec![(Measure::Tokens, real("tokens")?)] } else { Vec::new() },
    })
}
