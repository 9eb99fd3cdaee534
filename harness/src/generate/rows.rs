//! `answers.jsonl`, `perspectives.jsonl` and `ratings.jsonl`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use crate::episode::{Agent, Episode, EpisodeId};
use crate::error::Result;
use crate::folder::replace;
use crate::rating::{Item, Rating};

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
        agent_model: &'a str,
    }
    replace(path, |file| {
        for episode in episodes {
            let id = &episode.id;
            for (index, (text, Agent { perspective, model })) in
                episode.answers().zip(episode.agents.iter().cycle()).enumerate()
            {
                let (round, agent) = (index / id.k + 1, index % id.k + 1);
                write_line(file, &Row { episode: id, round, agent, perspective, text, agent_model: model })?;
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

pub fn write_ratings(path: &Path, judge: &str, ratings: &[(Item, Rating)]) -> Result<bool> {
    #[derive(Serialize)]
    struct Row<'a> {
        item: String,
        question_id: &'a str,
        text: &'a str,
        judge: &'a str,
        #[serde(flatten)]
        rating: Rating,
    }
    replace(path, |file| {
        ratings.iter().try_for_each(|&(item, rating)| {
            write_line(file, &Row { item: item.id(), question_id: item.question_id, text: item.answer, judge, rating })
        })
    })
}

fn write_line(file: &mut dyn Write, row: &impl Serialize) -> io::Result<()> {
    writeln!(file, "{}", serde_json::to_string(row)?)
}
