//! The result in a few lines, and what stands against drawing a conclusion from it.

use std::collections::{BTreeMap, BTreeSet};

use super::panels::Panel;
use super::{Point, Scope};
use crate::episode::{Episode, condition_rank};
use crate::terminal::{count, table};

/// With fewer questions, an interval says more about the sample than about the conditions.
const FEW_QUESTIONS: usize = 20;

/// Above this share of repeats, scores rank how much each condition copies.
const MANY_REPEATS: f64 = 0.2;

/// Above this share of lost trials, those that remain may be unlike the rest.
const HEAVY_LOSS: f64 = 0.05;

/// For each model and k, the conditions' cumulative scores in the last round, by the first embedder.
pub struct Headline<'a>(BTreeMap<(&'a str, usize), Vec<&'a Point>>);

impl<'a> Headline<'a> {
    pub fn of(points: &'a [Point]) -> Self {
        let mut panels: BTreeMap<_, Vec<&Point>> = BTreeMap::new();
        for point in
            points.iter().filter(|point| point.scope == Scope::Cumulative && point.embedder == points[0].embedder)
        {
            panels.entry((point.model.as_str(), point.k)).or_default().push(point);
        }
        for points in panels.values_mut() {
            let last = points.iter().map(|point| point.round).max();
            points.retain(|point| Some(point.round) == last);
        }
        Self(panels)
    }

    pub fn table(&self) -> Option<String> {
        let conditions: BTreeSet<_> = self.0.values().flatten().map(|point| condition_rank(&point.condition)).collect();
        let names = ["model", "k", "questions", "round", "n"]
            .into_iter()
            .chain(conditions.iter().map(|(_, name)| *name))
            .chain(["repeats"]);
        let mut rows = vec![names.map(str::to_owned).collect::<Vec<_>>()];
        for ((model, k), points) in &self.0 {
            let labels = [
                model.to_string(),
                k.to_string(),
                points[0].questions.to_string(),
                points[0].round.to_string(),
                points[0].n.to_string(),
            ];
            let scores = points.iter().map(|point| match point.interval {
                Some((_, high)) => format!("{:.2} ± {:.2}", point.mean, high - point.mean),
                None => format!("{:.2}", point.mean),
            });
            let repeats: Vec<String> =
                points.iter().map(|point| format!("{:.0}%", 100.0 * point.repeat_share)).collect();
            rows.push(labels.into_iter().chain(scores).chain([repeats.join(" / ")]).collect());
        }
        let title = "Vendi Score: the effective number of distinct answers among an episode's n (mean ± 95% interval)";
        let legend = "repeats: the share of answers that copy an earlier one of their episode, for each condition";
        (!self.0.is_empty()).then(|| format!("{title}\n\n{}\n\n{legend}", table(&rows, 1)))
    }

    pub fn caveats(&self, episodes: &[Episode]) -> Vec<String> {
        let mut reasons = Vec::new();
        let models: BTreeSet<&str> = self.0.keys().map(|&(model, _)| model).collect();
        for model in &models {
            let points = || self.0.values().flatten().filter(|point| point.model == *model);
            let fewest = points().map(|point| point.questions).min().unwrap_or(0);
            let most_repeats = points().map(|point| point.repeat_share).fold(0.0, f64::max);
            let (mut faults, mut remedies) = (Vec::new(), Vec::new());
            if fewest < FEW_QUESTIONS {
                faults.push(format!("it rests on only {}", count(fewest, "question")));
                remedies.push(format!("at least {FEW_QUESTIONS} questions"));
            }
            if most_repeats > MANY_REPEATS {
                faults.push(format!("up to {:.0}% of its answers repeat an earlier one", 100.0 * most_repeats));
                remedies.push("a larger model".to_owned());
            }
            if !faults.is_empty() {
                reasons.push(format!(
                    "This run supports no conclusion about `{model}`: {}. It needs {}.",
                    faults.join(", and "),
                    remedies.join(" and ")
                ));
            }
        }
        if !reasons.is_empty() {
            reasons.push(
                "To start from, configs/local.toml needs no key, and configs/paper.toml is the paper's whole grid."
                    .to_owned(),
            );
        }
        reasons.extend(self.losses(episodes));
        reasons
    }

    fn losses(&self, episodes: &[Episode]) -> Option<String> {
        let heavy = Panel::all(episodes).into_iter().filter(|(_, panel)| panel.loss() > HEAVY_LOSS);
        let heavy: Vec<String> =
            heavy.map(|((model, k), panel)| format!("{:.0}% for `{model}` at k = {k}", 100.0 * panel.loss())).collect();
        (!heavy.is_empty() && !self.0.is_empty()).then(|| {
            format!("Many questions are left out, being incomplete in some condition ({}), so those that are scored may be unlike the rest.", heavy.join(", "))
        })
    }
}
