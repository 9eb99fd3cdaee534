//! `answers.jsonl` and `perspectives.jsonl`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use crate::episode::{Episode, EpisodeId};
use crate::error::Result;
use crate::folder::replace;

/// Returns whether the file changed.
pub fn write_answers(path: &Path, episodes: &[Episode]) -> Result<bool> {
    #[derive(Serialize)]
    struct Row<'a> {
        #[serde(flatten)]
        episode: &'a EpisodeId,
        round: usize,
        agent: usize,
        perspective: &'a str,
        text: &'a str,
    }
    replace(path, |file| {
        for episode in episodes {
            for (round, answers) in (1..).zip(&episode.rounds) {
                for (agent, (perspective, text)) in (1..).zip(episode.perspectives.iter().zip(answers)) {
                    write_line(file, &Row { episode: &episode.id, round, agent, perspective, text })?;
                }
            }
        }
        Ok(())
    })
}

pub fn write_perspectives(path: &Path, episodes: &[Episode]) -> Result<bool> {
    #[derive(Serialize)]
    struct Row<'a> {
        model: &'a str,
        k: usize,
        question_id: &'a str,
        replicate: usize,
        agent: usize,
        perspective: &'a str,
    }
    // The conditions share one list.
    let lists: BTreeMap<_, _> = episodes
        .iter()
        .map(|Episode { id, perspectives, .. }| ((&id.model, id.k, &id.question_id, id.replicate), perspectives))
        .collect();
    replace(path, |file| {
        for ((model, k, question_id, replicate), perspectives) in lists {
            for (agent, perspective) in (1..).zip(perspectives.iter()) {
                write_line(file, &Row { model, k, question_id, replicate, agent, perspective })?;
            }
        }
        Ok(())
    })
}

fn write_line(file: &mut dyn Write, row: &impl Serialize) -> io::Result<()> {
    writeln!(file, "{}", serde_json::to_string(row)?)
}
