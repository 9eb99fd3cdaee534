//! How far the study has got, what has failed, and what to do about it.

use std::collections::BTreeMap;

use super::episode::{Ending, Episode};
use crate::run::{Counts, Status};
use crate::text::count;

pub fn of(episodes: &[Episode]) -> Status {
    let mut by_model: BTreeMap<String, Counts> = BTreeMap::new();
    for episode in episodes {
        let counts = by_model.entry(episode.id.model.clone()).or_default();
        match episode.cut_short {
            None => counts.complete += 1,
            Some(Ending::Failed(_) | Ending::NotSupplied) => counts.failed += 1,
            Some(Ending::Unanswered) => counts.unfinished += 1,
        }
    }
    let mut errors = Vec::new();
    let failures = failures(episodes).join("\n");
    if !failures.is_empty() {
        errors.push(format!(
            "some episodes failed, and only their whole rounds are kept; --retry-failed asks again:\n{failures}"
        ));
    }
    errors.extend(not_supplied(episodes));
    Status {
        summary: count(episodes.iter().flat_map(Episode::answers).count(), "answer"),
        noun: "episode",
        grouping: "model",
        counts: by_model.into_iter().collect(),
        errors,
    }
}

/// A line for each model and kind of failure that ended episodes, with one example.
fn failures(episodes: &[Episode]) -> Vec<String> {
    let mut groups = BTreeMap::new();
    for episode in episodes {
        if let Some(Ending::Failed(failure)) = &episode.cut_short {
            groups.entry((&episode.id.model, failure.kind)).or_insert((0, &episode.id, failure)).0 += 1;
        }
    }
    let lines = groups.into_iter().map(|((model, kind), (episodes, id, failure))| {
        format!(
            "  {model}: {} {kind}, such as {} ({}, k = {}): {failure}",
            count(episodes, "episode"),
            id.question_id,
            id.condition,
            id.k
        )
    });
    lines.collect()
}

/// The episodes that a condition's file of answers leaves incomplete.
fn not_supplied(episodes: &[Episode]) -> Option<String> {
    let lacking = || episodes.iter().filter(|episode| episode.cut_short == Some(Ending::NotSupplied));
    let Episode { id, rounds, .. } = lacking().next()?;
    Some(format!(
        "the supplied answers leave {} incomplete: `{}` lacks round {} of question `{}` (model `{}`, k = {}, replicate \
         {})",
        count(lacking().count(), "episode"),
        id.condition,
        rounds.len() + 1,
        id.question_id,
        id.model,
        id.k,
        id.replicate
    ))
}
