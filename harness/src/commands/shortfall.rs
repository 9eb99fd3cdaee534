//! What a run still lacks, why, and what to do about it.

use std::collections::BTreeMap;

use divlab_llm::Halt;

use crate::episode::{Ending, Episode};
use crate::error::{Error, Result};
use crate::terminal::count;

/// Succeeds only if every episode is complete.
pub fn check(episodes: &[Episode], troubles: Vec<String>, halt: Option<&Halt>, offline: bool) -> Result<()> {
    let unfinished = episodes.iter().filter(|episode| episode.cut_short == Some(Ending::Unanswered)).count();
    let mut lines = troubles;
    lines.extend(halt.map(describe_halt));
    if offline && unfinished > 0 {
        lines.push("the journal does not hold the whole run".to_owned());
    }
    if unfinished > 0 {
        let resume =
            if offline { "Run without --offline to finish them." } else { "Run the same command again to resume." };
        lines.push(format!("Unfinished: {unfinished} of {}. {resume}", count(episodes.len(), "episode")));
    }
    if let failures @ [_, ..] = failures(episodes).as_slice() {
        lines.push(format!(
            "some episodes failed, and only their whole rounds are kept; --retry-failed asks again:\n{}",
            failures.join("\n")
        ));
    }
    lines.extend(not_supplied(episodes));
    if lines.is_empty() { Ok(()) } else { Err(Error::Failure(lines.join("\n"))) }
}

/// A line for each model and kind of failure that ended episodes, with one example.
pub fn failures(episodes: &[Episode]) -> Vec<String> {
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
pub fn not_supplied(episodes: &[Episode]) -> Option<String> {
    let lacking = || episodes.iter().filter(|episode| episode.cut_short == Some(Ending::NotSupplied));
    let Episode { id, rounds, .. } = lacking().next()?;
    Some(format!(
        "the supplied answers leave {} incomplete: `{}` lacks round {} of question `{}` (model `{}`, k = {}, replicate {})",
        count(lacking().count(), "episode"),
        id.condition,
        rounds.len() + 1,
        id.question_id,
        id.model,
        id.k,
        id.replicate
    ))
}

pub fn describe_halt(halt: &Halt) -> String {
    match halt {
        Halt::Interrupted => "interrupted".to_owned(),
        Halt::Budget(limit) => format!("the next call could pass `{limit}`; raise it in the config to go on"),
        Halt::Journal(reason) => format!("{reason}. Every earlier reply is safe; make room on the disk"),
    }
}
