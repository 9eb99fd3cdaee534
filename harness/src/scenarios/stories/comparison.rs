//! Conditions, compared on what was observed of each story: `measures.csv` and `contrasts.csv`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use super::measures::Observation;
use crate::analysis::contrast::{Contrast, FEW_UNITS};
use crate::analysis::figures::forest::{Forest, ForestPanel, ForestRow};
use crate::analysis::levels::{Level, Mean};
use crate::analysis::present::{self, Detail, Difference};
use crate::analysis::stats::{Estimate, mean};
use crate::analysis::{Frame, TextTable, cells};
use crate::error::Result;
use crate::text::{count, number};

/// The results by one embedder.
pub struct ByEmbedder<'a> {
    embedder: &'a str,
    observations: &'a [Observation],
    /// For each measure, the conditions with each story's mean. A story's steps are not independent, so it counts once.
    means: BTreeMap<&'a str, Vec<Mean<'a>>>,
    /// Each with its measure. Together they are one family.
    contrasts: Vec<(&'a str, Contrast<'a>)>,
}

impl<'a> ByEmbedder<'a> {
    pub fn of(embedder: &'a str, observations: &'a [Observation]) -> Self {
        let mut values: BTreeMap<&str, BTreeMap<&str, Vec<_>>> = BTreeMap::new();
        for Observation { measure, condition, story, value, .. } in observations {
            values.entry(measure).or_default().entry(condition).or_default().push((story.as_str(), *value));
        }
        let (mut means, mut contrasts) = (BTreeMap::new(), Vec::new());
        for (measure, conditions) in values {
            let levels = conditions.into_iter().map(|(name, values)| Level::of_values(name, values)).collect_vec();
            means.insert(measure, Level::means(&levels, true));
            contrasts.extend(Contrast::all_paired(&levels, None).into_iter().map(|contrast| (measure, contrast)));
        }
        Contrast::adjust_family(contrasts.iter_mut().map(|(_, contrast)| contrast));
        Self { embedder, observations, means, contrasts }
    }

    pub fn fewest_pairs(&self) -> Option<usize> {
        self.contrasts.iter().map(|(_, contrast)| contrast.test.pairs).min()
    }

    /// Which conditions clearly differ.
    pub fn opening(&self) -> String {
        let Some(pairs) = self.fewest_pairs() else {
            return "No two conditions have finished the same story, so nothing is compared. The measures below only \
                describe the stories."
                .to_owned();
        };
        let clause = |(measure, contrast): &(&str, Contrast)| {
            let Contrast { a, b, means: [high, low], .. } =
                if contrast.is_clearly_higher()? { contrast.clone() } else { contrast.reversed() };
            Some(format!(
                "`{a}` is higher than `{b}` in {measure}, at {} against {}",
                number(Some(high), 3),
                number(Some(low), 3)
            ))
        };
        let (clear, size) = (self.contrasts.iter().filter_map(clause).join("; "), count(pairs, "pair"));
        match &*clear {
            _ if pairs < FEW_UNITS => {
                format!(
                    "This run is too small for a conclusion: it has {size} of stories, and needs at least {FEW_UNITS}."
                )
            }
            "" => format!(
                "Over {size} of stories, no measure shows a clear difference, which does not make the conditions equal."
            ),
            _ => format!("Over {size} of stories, {clear}. No other difference is clear."),
        }
    }

    pub fn write(all: &[Self], measures: &Path, contrasts: &Path) -> Result<()> {
        let rows: Vec<_> =
            all.iter().flat_map(|own| own.observations.iter().map(move |it| (&own.embedder, it))).collect();
        Frame::of(&rows)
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
        Frame::of(&rows)
            .text("embedder", |(embedder, ..)| embedder)
            .text("measure", |(_, measure, _)| measure)
            .test("pairs", |(.., contrast)| contrast)
            .write(contrasts)
    }

    pub fn means(&self) -> TextTable {
        let means = self.means.iter().flat_map(|(measure, means)| means.iter().map(move |mean| (measure, mean)));
        let rows = means.map(|(measure, mean)| {
            cells![
                "measure" => measure,
                "condition" => mean.level,
                "n" => mean.units.len(),
                "mean" => number(Some(mean.estimate().value), 3),
                "95% interval" => interval(mean.estimate()),
            ]
        });
        TextTable::new(&format!("Means, by {}", self.embedder), "", 2, rows)
    }

    pub fn contrasts(&self) -> TextTable {
        let shows_means = self.contrasts.iter().any(|(measure, contrast)| contrast.has_own_units(&self.means[measure]));
        let rows = self.contrasts.iter().map(|(measure, contrast)| Difference {
            labels: cells!["measure" => measure],
            contrast,
            decimals: 3,
            shows_means,
        });
        let note = "Paired t-tests, with 95% intervals. This table is one family for Holm's adjustment.";
        present::differences((&format!("Contrasts, by {}", self.embedder), note), &[Detail::Units("pair")], rows)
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
        let panel = |(measure, means): (&&str, &Vec<Mean>)| {
            let rows = means.iter().map(|mean| ForestRow::mean_of(mean.level.to_owned(), mean.values())).collect();
            ForestPanel::of_means(measure.to_string(), rows)
        };
        let panels = self.means.iter().filter(|(_, means)| means.len() > 1).map(panel).collect_vec();
        let caption = format!("Means with 95% intervals, and a dot for each story, by {}.", self.embedder);
        (!panels.is_empty()).then_some(Forest::new(panels, caption))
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
