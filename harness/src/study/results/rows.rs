//! `answers.jsonl`, `perspectives.jsonl` and `ratings.jsonl`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use crate::error::Result;
use crate::files::write_json_lines;
use crate::study::episode::{Episode, EpisodeId};
use crate::study::rating::{Item, Rating, Ratings};

pub fn write_answers(path: &Path, episodes: &[Episode]) -> Result<()> {
    #[derive(Serialize)]
    struct AnswerRow<'a> {
        #[serde(flatten)]
        episode: &'a EpisodeId,
        round: usize,
        agent: usize,
        perspective: &'a str,
        text: &'a str,
        agent_model: &'a str,
    }
    let rows = episodes.iter().flat_map(|episode| {
        let answers = episode.answers().zip(episode.agents.iter().cycle()).enumerate();
        answers.map(|(index, (text, agent))| AnswerRow {
            episode: &episode.id,
            round: index / episode.id.k + 1,
            agent: index % episode.id.k + 1,
            perspective: &agent.perspective,
            text,
            agent_model: &agent.model,
        })
    });
    write_json_lines(path, rows)
}

pub fn write_perspectives(path: &Path, episodes: &[Episode]) -> Result<()> {
    #[derive(Serialize)]
    struct PerspectiveRow<'a> {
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
    let rows = lists.into_iter().flat_map(|((model, k, question_id, replicate), perspectives)| {
        let numbered = (1..).zip(perspectives.iter());
        numbered.map(move |(agent, perspective)| PerspectiveRow {
            model,
            k,
            question_id,
            replicate,
            agent,
            perspective,
        })
    });
    write_json_lines(path, rows)
}

/// Writes those of `items` that are rated.
pub fn write_ratings(path: &Path, judge: &str, items: &[Item], ratings: &Ratings) -> Result<()> {
    #[derive(Serialize)]
    struct RatingRow<'a> {
        item: String,
        question_id: &'a str,
        text: &'a str,
        judge: &'a str,
        #[serde(flatten)]
        rating: Rating,
    }
    let rows = items.iter().filter_map(|item| {
        let rating = *ratings.get(&item.id())?;
        Some(RatingRow { item: item.id(), question_id: item.question_id, text: item.answer, judge, rating })
    });
    write_json_lines(path, rows)
}
