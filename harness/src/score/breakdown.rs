//! Writes the sets' ideas, contributions and saturation.

use std::path::Path;

use itertools::{Itertools, izip};

use super::scores::SetScores;
use super::sets::{Items, TextSet};
use super::vectors::ItemVectors;
use crate::analysis::breakdown::{Answers, Breakdown, ForReport, Speakers};
use crate::analysis::sets::Role;
use crate::error::{Error, Result};

/// A set is scored again for each of its speakers.
const MAX_SPEAKERS: usize = 256;
/// Their vectors are held in f64 for that, which takes 0.3 GB.
const MAX_SPOKEN_TEXTS: usize = 50_000;

pub fn check_speakers(items: &Items, column: Option<&str>) -> Result<()> {
    let Some(column) = column else { return Ok(()) };
    let speakers = |set: &TextSet| set.members.iter().map(|&member| &items.speakers[member]).unique().count();
    let problem = match items.sets.iter().map(speakers).max().unwrap_or(0) {
        ..=1 => {
            format!("every set has only one `{column}`, so none adds to another; leave it out of --group and --compare")
        }
        most if most > MAX_SPEAKERS => {
            format!("a set has {most} values of `{column}`, and the limit is {MAX_SPEAKERS}")
        }
        _ if items.sets.iter().any(|set| set.members.len() > MAX_SPOKEN_TEXTS) => {
            format!("with --speaker, a set may have at most {MAX_SPOKEN_TEXTS} texts; split it with --group")
        }
        _ => return Ok(()),
    };
    Err(Error::Input(problem))
}

/// `speaker` is the speakers' column. Sets had their ideas sorted together if their labels of the roles `pool` agree.
pub fn write(
    vectors: ItemVectors,
    scores: &SetScores,
    speaker: Option<&str>,
    pool: &[Role],
    noun: &str,
    draft: &Path,
) -> Result<ForReport> {
    let Items { sets, speakers, labelling, .. } = vectors.items;
    let members = sets.iter().map(|set| set.sample(scores.idea_sample)).collect_vec();
    let answers = izip!(sets, &members, &scores.ideas).map(|(TextSet { labels, .. }, members, ideas)| {
        let names = || members.iter().map(|&member| speakers[member].clone()).collect();
        let speakers = speaker.iter().map(|by| Speakers { by, names: names(), is_often_unique: false });
        let texts = vectors.dataset.texts(members);
        Answers { labels: labels.clone(), places: members.clone(), texts, ideas, speakers: speakers.collect() }
    });
    let breakdown = Breakdown {
        sets: answers.collect(),
        vectors: &|set, answers| {
            vectors.dataset.vectors(&answers.iter().map(|&answer| members[set][answer]).collect_vec())
        },
        embedder: scores.embedder,
        labelling,
        pool,
        is_ordered: false,
        noun,
    };
    breakdown.write(draft)
}
