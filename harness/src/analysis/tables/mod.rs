//! The CSV files of a run.

mod csv;

use std::collections::HashSet;
use std::path::Path;

pub use csv::Csv;
use divlab_llm::Kind;

use super::contrasts::{Comparison, Contrast};
use super::scores::{Scope, Scores};
use super::stats::Estimate;
use super::summary::Point;
use super::verdict::Verdict;
use crate::episode::condition_rank;
use crate::error::{Error, Result};
use crate::generate::Ledger;
use crate::input::{Reading, Row, Table};
use crate::measure::Measure;

const MAX_SUMMARY_MIB: u64 = 256;

pub fn write_scores(path: &Path, scores: &Scores) -> Result<()> {
    Csv::of(&scores.rows)
        .text("model", |row| &row.episode.model)
        .text("condition", |row| &row.episode.condition)
        .whole("k", |row| row.episode.k as u64)
        .text("question_id", |row| &row.episode.question_id)
        .text("category", |row| &row.episode.category)
        .whole("replicate", |row| row.episode.replicate as u64)
        .whole("round", |row| row.round as u64)
        .text("scope", |row| row.scope)
        .text("embedder", |row| scores.embedders[row.embedder])
        .whole("n", |row| row.n as u64)
        .real("vendi", |row| Some(row.vendi))
        .whole("repeats", |row| row.repeats as u64)
        .each(scores.measures.iter().enumerate(), |csv, (index, measure)| {
            csv.real(&measure.to_string(), |row| row.values[index])
        })
        .write(path)
}

pub fn write_summary(path: &Path, points: &[Point], measures: &[Measure]) -> Result<()> {
    Csv::of(points)
        .text("model", |row| &row.model)
        .text("condition", |row| &row.condition)
        .whole("k", |row| row.k as u64)
        .whole("round", |row| row.round as u64)
        .text("scope", |row| row.scope)
        .text("embedder", |row| &row.embedder)
        .whole("questions", |row| row.questions as u64)
        .estimate("mean", "", |row| Some(row.vendi))
        .whole("n", |row| row.n as u64)
        .real("repeat_share", |row| Some(row.repeat_share))
        .each(measures, |csv, &measure| csv.real(&measure.to_string(), |row| row.mean(measure)))
        .write(path)
}

/// What sets apart the rows of a further table of contrasts.
#[derive(Clone, Copy)]
pub enum By {
    Category,
    Measure,
}

pub fn write_contrasts(path: &Path, contrasts: &[Contrast], by: Option<By>) -> Result<()> {
    Csv::of(contrasts)
        .text("model", |row| row.model)
        .whole("k", |row| row.k as u64)
        .whole("round", |row| row.round as u64)
        .text("scope", |row| row.scope)
        .text("embedder", |row| row.embedder)
        .each(by, |csv, by| match by {
            By::Category => csv.text("category", |row| row.category.unwrap_or_default()),
            By::Measure => {
                csv.text("measure", |row| row.measure.map(|measure| measure.to_string()).unwrap_or_default())
            }
        })
        .comparison("questions", |row| &row.comparison)
        .write(path)
}

pub fn write_verdicts(path: &Path, verdicts: &[Verdict]) -> Result<()> {
    let rounds = |rounds: &[usize]| rounds.iter().map(usize::to_string).collect::<Vec<_>>().join(" ");
    Csv::of(verdicts)
        .text("model", |row| row.model)
        .whole("k", |row| row.k as u64)
        .text("scope", |row| row.scope)
        .text("embedder", |row| row.embedder)
        .text("verdict", |row| row.outcome)
        .text("single_over_sequential", |row| rounds(&row.gaps[0].holds))
        .text("sequential_over_parallel", |row| rounds(&row.gaps[1].holds))
        .text("sequential_over_single", |row| rounds(&row.gaps[0].reversed))
        .text("parallel_over_sequential", |row| rounds(&row.gaps[1].reversed))
        .real("loss", |row| Some(row.loss))
        .text("qualified", Verdict::is_qualified)
        .write(path)
}

pub fn write_usage(path: &Path, ledger: &Ledger) -> Result<()> {
    let mut rows: Vec<_> = ledger.groups.iter().collect();
    rows.sort_by_key(|(group, _)| (&group.model, condition_rank(&group.condition), group.k));
    Csv::of(&rows)
        .text("model", |(group, _)| &group.model)
        .text("condition", |(group, _)| &group.condition)
        .maybe_whole("k", |(group, _)| Some(group.k as u64).filter(|&k| k > 0))
        .whole("calls", |(_, tally)| tally.calls)
        .whole("reasks", |(_, tally)| tally.reasks)
        .whole("retries", |(_, tally)| tally.retries)
        .whole("input_tokens", |(_, tally)| tally.usage.input)
        .whole("cached_tokens", |(_, tally)| tally.usage.cached)
        .whole("output_tokens", |(_, tally)| tally.usage.output)
        .whole("estimated_calls", |(_, tally)| tally.estimated_calls)
        .real("cost", |(_, tally)| tally.cost())
        .each(Kind::ALL, |csv, kind| {
            csv.whole(&format!("failed_{kind}"), |(_, tally)| tally.failures.get(&kind).copied().unwrap_or(0))
        })
        .text("agent_model", |(group, _)| &group.agent_model)
        .write(path)
}

impl<'a, R> Csv<'a, R> {
    /// The column `name`, and `ci_low` and `ci_high` after `prefix`.
    pub fn estimate(self, name: &str, prefix: &str, cell: impl Fn(&'a R) -> Option<Estimate>) -> Self {
        self.real(name, |row| Some(cell(row)?.value))
            .real(&format!("{prefix}ci_low"), |row| Some(cell(row)?.interval?.0))
            .real(&format!("{prefix}ci_high"), |row| Some(cell(row)?.interval?.1))
    }

    /// `pairs` is the name for what is paired.
    pub fn comparison(self, pairs: &str, of: impl Fn(&'a R) -> &'a Comparison<'a>) -> Self {
        self.text("a", |row| of(row).a)
            .text("b", |row| of(row).b)
            .whole(pairs, |row| of(row).test.pairs as u64)
            .estimate("difference", "", |row| Some(of(row).test.difference))
            .probability("p", |row| of(row).test.p)
            .probability("p_holm", |row| of(row).p_holm)
            .probability("p_wilcoxon", |row| of(row).test.p_wilcoxon)
            .real("effect_size", |row| of(row).test.effect_size())
            .real("length_difference", |row| of(row).length_difference)
            .estimate("adjusted_difference", "adjusted_", |row| of(row).adjusted)
            .maybe_whole(&format!("{pairs}_needed"), |row| of(row).pairs_needed)
    }
}

/// As much of each point as the figures need.
pub fn read_summary(path: &Path) -> Result<Vec<Point>> {
    let read = || {
        let table = Table::read(path, MAX_SUMMARY_MIB, &Reading::default(), &["model", "mean"])?;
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
    let text = |name| row.text(table.column(name)?).map(csv::unguard);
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
