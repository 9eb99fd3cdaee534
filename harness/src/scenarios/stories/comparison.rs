//! Conditions, compared on what was observed of each story: `measures.csv` and `contrasts.csv`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use super::measures::Observation;
use crate::analysis::compare::{Comparison, Level, Observed};
use crate::analysis::figures::forest::{Forest, ForestRow, Panel};
use crate::analysis::stats::{Estimate, mean};
use crate::analysis::{Csv, TextTable, cells};
use crate::error::Result;
use crate::text::{number, p_value};

/// The results by one embedder.
pub struct ByEmbedder<'a> {
    embedder: &'a str,
    observations: &'a [Observation],
    /// For each measure, the conditions with each story's mean. A story's steps are not independent, so it counts once.
    levels: BTreeMap<&'a str, Vec<Level<'a>>>,
    /// Each with its measure. Together they are one family.
    contrasts: Vec<(&'a str, Comparison<'a>)>,
}

impl<'a> ByEmbedder<'a> {
    pub fn of(embedder: &'a str, observations: &'a [Observation]) -> Self {
        let mut values: BTreeMap<(&str, &str), BTreeMap<&str, Vec<f64>>> = BTreeMap::new();
        for Observation { measure, condition, story, value, .. } in observations {
            values.entry((measure, condition)).or_default().entry(story).or_default().push(*value);
        }
        let mut levels: BTreeMap<&str, Vec<Level>> = BTreeMap::new();
        for ((measure, name), stories) in values {
            let observe =
                |(story, values): (_, Vec<f64>)| Some((story, Observed { value: mean(values)?, length: None }));
            let observations = stories.into_iter().filter_map(observe).collect();
            levels.entry(measure).or_default().push(Level { name, observations });
        }
        let mut contrasts = Vec::new();
        for (&measure, levels) in &levels {
            contrasts.extend(Comparison::of_levels(levels).into_iter().map(|comparison| (measure, comparison)));
        }
        Comparison::adjust_family(contrasts.iter_mut().map(|(_, comparison)| comparison));
        Self { embedder, observations, levels, contrasts }
    }

    pub fn fewest_pairs(&self) -> Option<usize> {
        self.contrasts.iter().map(|(_, comparison)| comparison.test.pairs).min()
    }

    pub fn write(all: &[Self], measures: &Path, contrasts: &Path) -> Result<()> {
        let rows: Vec<_> =
            all.iter().flat_map(|own| own.observations.iter().map(move |it| (&own.embedder, it))).collect();
        Csv::of(&rows)
            .text("embedder", |(embedder, _)| embedder)
            .text("story", |(_, it)| &it.story)
            .text("condition", |(_, it)| &it.condition)
            .text("measure", |(_, it)| it.measure)
            .optional_integer("step", |(_, it)| it.step.map(|step| step as u64))
            .float("value", |(_, it)| Some(it.value))
            .write(measures)?;
        let rows = all
            .iter()
            .flat_map(|own| own.contrasts.iter().map(|(measure, it)| (own.embedder, measure, it)))
            .collect_vec();
        Csv::of(&rows)
            .text("embedder", |(embedder, ..)| embedder)
            .text("measure", |(_, measure, _)| measure)
            .test("pairs", |(.., comparison)| comparison)
            .write(contrasts)
    }

    pub fn means(&self) -> TextTable {
        let levels = self.levels.iter().flat_map(|(measure, levels)| levels.iter().map(move |level| (measure, level)));
        let rows = levels.map(|(measure, level)| {
            let estimate = Estimate::of_mean(&level.values());
            cells![
                "measure" => measure,
                "condition" => level.name,
                "n" => level.observations.len(),
                "mean" => number(Some(estimate.value), 3),
                "95% interval" => interval(estimate),
            ]
        });
        TextTable::new(&format!("Means, by {}", self.embedder), "", 2, rows)
    }

    pub fn contrasts(&self) -> TextTable {
        let rows = self.contrasts.iter().map(|(measure, Comparison { a, b, test, p_holm, .. })| {
            cells![
                "measure" => measure,
                "contrast" => format!("{a} − {b}"),
                "pairs" => test.pairs,
                "difference" => number(Some(test.difference.value), 3),
                "95% interval" => interval(test.difference),
                "p (Holm)" => p_value(*p_holm),
            ]
        });
        let note = "Paired t-tests. This table is one family for Holm's adjustment.";
        TextTable::new(&format!("Contrasts, by {}", self.embedder), note, 2, rows)
    }

    pub fn over_time(&self) -> TextTable {
        let mut values: BTreeMap<_, BTreeMap<&str, Vec<f64>>> = BTreeMap::new();
        for (it, step) in self.observations.iter().filter_map(|it| Some((it, it.step?))) {
            values.entry((it.measure, step)).or_default().entry(&it.condition).or_default().push(it.value);
        }
        let conditions: BTreeSet<&str> = values.values().flat_map(|own| own.keys().copied()).collect();
        let rows = values.iter().map(|((measure, step), own)| {
            let means = conditions.iter().map(|&condition| {
                (condition.to_owned(), number(own.get(condition).and_then(|values| mean(values.clone())), 3))
            });
            cells!["measure" => measure, "turn or day" => step].into_iter().chain(means).collect()
        });
        TextTable::new(&format!("Over time, by {}", self.embedder), "Means over the stories that got so far.", 1, rows)
    }

    pub fn figure(&self) -> Option<Forest> {
        let panel = |(measure, levels): (&&str, &Vec<Level>)| {
            let rows = levels.iter().map(|level| ForestRow::mean_of(level.name.to_owned(), level.values())).collect();
            Panel { axis: measure.to_string(), is_differences: false, rows }
        };
        let panels = self.levels.iter().filter(|(_, levels)| levels.len() > 1).map(panel).collect_vec();
        let caption = format!("Means with 95% intervals, and a dot for each story, by {}.", self.embedder);
        (!panels.is_empty()).then_some(Forest { panels, caption })
    }
}

/// A few stories that happen to be equal give an interval of no width, which would claim certainty.
fn interval(mut estimate: Estimate) -> String {
    estimate.interval.take_if(|(low, high)| *high - *low < 1e-5);
    estimate
        .interval
        .map(|(low, high)| format!("{} to {}", number(Some(low), 3), number(Some(high), 3)))
        .unwrap_or_default()
}
