//! What a run still lacks, why, and what to do about it.

use std::collections::BTreeMap;

use divlab_llm::{AskError, Halt};

use crate::episode::Episode;
use crate::error::{Error, Result};
use crate::generate::Generated;
use crate::terminal::count;

/// Succeeds only if every episode is complete.
pub fn check(generated: &Generated, halt: Option<&Halt>, offline: bool) -> Result<()> {
    let Generated { episodes, troubles } = generated;
    let unfinished = episodes.iter().filter(|episode| episode.cut_short == Some(AskError::Unanswered)).count();
    let mut lines = troubles.clone();
    match halt {
        Some(Halt::Interrupted) => lines.push("interrupted".to_owned()),
        Some(Halt::Budget(limit)) => {
            lines.push(format!("the next call could pass `{limit}`; raise it in the config to go on"))
        }
        Some(Halt::Journal(reason)) => {
            lines.push(format!("{reason}. Every earlier reply is safe; make room on the disk"))
        }
        None if offline && unfinished > 0 => lines.push("the journal does not hold the whole run".to_owned()),
        None => {}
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
    if lines.is_empty() { Ok(()) } else { Err(Error::Failure(lines.join("\n"))) }
}

/// A line for each model and kind of failure that ended episodes, with one example.
pub fn failures(episodes: &[Episode]) -> Vec<String> {
    let mut groups = BTreeMap::new();
    for episode in episodes {
        if let Some(AskError::Failed(failure)) = &episode.cut_short {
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
