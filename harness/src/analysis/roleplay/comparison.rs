//! Conditions, compared on what was observed of each story: `measures.csv` and `contrasts.csv`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::mean;
use crate::analysis::figures::forest::{Forest, Panel, Row};
use crate::analysis::overview::number;
use crate::analysis::stats::{Estimate, Paired, holm};
use crate::analysis::tables::Csv;
use crate::analysis::{TextTable, cells};
use crate::error::Result;

pub struct Observation {
    pub measure: &'static str,
    pub condition: String,
    pub story: String,
    /// The turn or the day.
    pub step: Option<usize>,
    pub value: f64,
}

impl Observation {
    pub fn of(
        measure: &'static str,
        condition: impl ToString,
        story: String,
        step: Option<usize>,
        value: Option<f64>,
    ) -> Option<Self> {
        Some(Self { measure, condition: condition.to_string(), story, step, value: value? })
    }
}

/// One embedder's.
pub struct Comparison {
    embedder: String,
    observations: Vec<Observation>,
    /// By measure and condition, each story's mean. Its steps are not independent, so a story counts once.
    by_story: BTreeMap<(&'static str, String), BTreeMap<String, f64>>,
    contrasts: Vec<Contrast>,
}

struct Contrast {
    measure: &'static str,
    conditions: [String; 2],
    paired: Paired,
    p_holm: Option<f64>,
}

impl Comparison {
    pub fn of(embedder: &str, observations: Vec<Observation>) -> Self {
        let mut values: BTreeMap<_, BTreeMap<String, Vec<f64>>> = BTreeMap::new();
        for it in &observations {
            values
                .entry((it.measure, it.condition.clone()))
                .or_default()
                .entry(it.story.clone())
                .or_default()
                .push(it.value);
        }
        let means = |stories: BTreeMap<String, Vec<f64>>| {
            stories.into_iter().filter_map(|(story, values)| Some((story, mean(&values)?))).collect()
        };
        let by_story: BTreeMap<_, BTreeMap<String, f64>> =
            values.into_iter().map(|(key, stories)| (key, means(stories))).collect();

        let mut contrasts = Vec::new();
        for (index, ((measure, a), first)) in by_story.iter().enumerate() {
            for ((_, b), second) in by_story.iter().skip(index + 1).filter(|((other, _), _)| other == measure) {
                let differences: Vec<f64> =
                    first.iter().filter_map(|(story, value)| Some(value - second.get(story)?)).collect();
                contrasts.extend(Paired::of(&differences).map(|paired| Contrast {
                    measure,
                    conditions: [a.clone(), b.clone()],
                    paired,
                    p_holm: None,
                }));
            }
        }
        // Two counts that happen to be equal are no proof, though their t is infinite.
        contrasts
            .iter_mut()
            .filter(|it| it.paired.spread.is_none())
            .for_each(|it| (it.paired.p, it.paired.difference.interval) = (None, None));
        let adjusted = holm(&contrasts.iter().map(|contrast| contrast.paired.p).collect::<Vec<_>>());
        contrasts.iter_mut().zip(adjusted).for_each(|(contrast, p)| contrast.p_holm = p);
        Self { embedder: embedder.to_owned(), observations, by_story, contrasts }
    }

    pub fn fewest_pairs(&self) -> Option<usize> {
        self.contrasts.iter().map(|contrast| contrast.paired.pairs).min()
    }

    pub fn write(all: &[Self], measures: &Path, contrasts: &Path) -> Result<()> {
        let rows: Vec<_> =
            all.iter().flat_map(|own| own.observations.iter().map(move |it| (&own.embedder, it))).collect();
        Csv::of(&rows)
            .text("embedder", |(embedder, _)| embedder)
            .text("story", |(_, it)| &it.story)
            .text("condition", |(_, it)| &it.condition)
            .text("measure", |(_, it)| it.measure)
            .maybe_whole("step", |(_, it)| it.step.map(|step| step as u64))
            .real("value", |(_, it)| Some(it.value))
            .write(measures)?;
        let rows: Vec<_> = all.iter().flat_map(|own| own.contrasts.iter().map(move |it| (&own.embedder, it))).collect();
        Csv::of(&rows)
            .text("embedder", |(embedder, _)| embedder)
            .text("measure", |(_, it)| it.measure)
            .text("a", |(_, it)| &it.conditions[0])
            .text("b", |(_, it)| &it.conditions[1])
            .whole("pairs", |(_, it)| it.paired.pairs as u64)
            .real("difference", |(_, it)| Some(it.paired.difference.value))
            .real("ci_low", |(_, it)| Some(it.paired.difference.interval?.0))
            .real("ci_high", |(_, it)| Some(it.paired.difference.interval?.1))
            .probability("p", |(_, it)| it.paired.p)
            .probability("p_holm", |(_, it)| it.p_holm)
            .probability("p_wilcoxon", |(_, it)| it.paired.p_wilcoxon)
            .write(contrasts)
    }

    pub fn means(&self) -> TextTable {
        let rows = self.by_story.iter().map(|((measure, condition), stories)| {
            let estimate = Estimate::of_mean(&stories.values().copied().collect::<Vec<_>>());
            cells!["measure" => measure, "condition" => condition, "n" => stories.len(), "mean" => number(Some(estimate.value), 3), "95% interval" => interval(estimate)]
        });
        TextTable::new(&format!("Means, by {}", self.embedder), "", 2, rows)
    }

    pub fn contrasts(&self) -> TextTable {
        let rows = self.contrasts.iter().map(|Contrast { measure, conditions: [a, b], paired, p_holm }| {
            cells![
                "measure" => measure, "contrast" => format!("{a} − {b}"), "pairs" => paired.pairs,
                "difference" => number(Some(paired.difference.value), 3), "95% interval" => interval(paired.difference),
                "p (Holm)" => if p_holm.is_some_and(|p| p < 0.001) { "<0.001".to_owned() } else { number(*p_holm, 3) },
            ]
        });
        TextTable::new(
            &format!("Contrasts, by {}", self.embedder),
            "Paired t-tests. This table is one family for Holm's adjustment.",
            2,
            rows,
        )
    }

    pub fn over_time(&self) -> TextTable {
        let mut values: BTreeMap<_, BTreeMap<&str, Vec<f64>>> = BTreeMap::new();
        for (it, step) in self.observations.iter().filter_map(|it| Some((it, it.step?))) {
            values.entry((it.measure, step)).or_default().entry(&it.condition).or_default().push(it.value);
        }
        let conditions: BTreeSet<&str> = values.values().flat_map(|own| own.keys().copied()).collect();
        let rows = values.iter().map(|((measure, step), own)| {
            let means = conditions.iter().map(|&condition| {
                (condition.to_owned(), number(own.get(condition).and_then(|values| mean(values)), 3))
            });
            cells!["measure" => measure, "turn or day" => step].into_iter().chain(means).collect()
        });
        TextTable::new(&format!("Over time, by {}", self.embedder), "Means over the stories that got so far.", 1, rows)
    }

    pub fn figure(&self) -> Option<Forest> {
        let mut panels: BTreeMap<&str, Vec<Row>> = BTreeMap::new();
        for ((measure, condition), stories) in &self.by_story {
            panels
                .entry(measure)
                .or_default()
                .push(Row::mean_of(condition.clone(), stories.values().copied().collect()));
        }
        let panels = panels.into_iter().filter(|(_, rows)| rows.len() > 1);
        let panels: Vec<_> =
            panels.map(|(measure, rows)| Panel { axis: measure.to_owned(), is_differences: false, rows }).collect();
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
