//! Writes the sets' scores into a folder, with their ideas, contributions and saturation.

use std::path::Path;

use itertools::Itertools;

use super::Arguments;
use super::folder::SCORES;
use super::scores::{Scores, Vectors};
use super::sets::{Group, Items};
use crate::analysis::breakdown::{Answers, Breakdown, Speakers, Written};
use crate::error::{Error, Result};

/// A set is scored again for each of its speakers.
const MAX_SPEAKERS: usize = 256;
/// Their vectors are held twice in f64 for that, which takes 0.6 GB.
const MAX_SPOKEN_TEXTS: usize = 50_000;

pub fn check_speakers(items: &Items, column: Option<&str>) -> Result<()> {
    let Some(column) = column else { return Ok(()) };
    let speakers = |group: &Group| group.members.iter().map(|&member| &items.speakers[member]).unique().count();
    let problem = match items.groups.iter().map(speakers).max().unwrap_or(0) {
        ..=1 => {
            format!("every set has only one `{column}`, so none adds to another; leave it out of --group and --compare")
        }
        most if most > MAX_SPEAKERS => {
            format!("a set has {most} values of `{column}`, and the limit is {MAX_SPEAKERS}")
        }
        _ if items.groups.iter().any(|group| group.members.len() > MAX_SPOKEN_TEXTS) => {
            format!("with --speaker, a set may have at most {MAX_SPOKEN_TEXTS} texts; split it with --group")
        }
        _ => return Ok(()),
    };
    Err(Error::Input(problem))
}

/// Sets had their ideas sorted together if they agree in the columns `pool`.
pub fn write(
    arguments: &Arguments,
    vectors: Vectors,
    scores: &Scores,
    pool: Vec<usize>,
    folder: &Path,
) -> Result<Written> {
    let Items { groups, speakers, columns, .. } = vectors.items;
    let sets = groups.iter().zip(&scores.ideas).map(|(Group { labels, members, .. }, ideas)| {
        let names = || members.iter().map(|&member| speakers[member].clone()).collect();
        let speakers = arguments.speaker.iter().map(|by| Speakers { by, names: names(), is_often_unique: false });
        let texts = vectors.texts(members);
        Answers { labels: labels.clone(), places: members.clone(), texts, ideas, speakers: speakers.collect() }
    });
    let breakdown = Breakdown {
        sets: sets.collect(),
        vectors: &|set| vectors.of(&groups[set].members),
        embedder: scores.embedder,
        columns: columns.clone(),
        facets: Vec::new(),
        system: arguments.compare.as_ref().map(|_| 0),
        unit: arguments.pair.as_ref().map(|_| 1),
        pool,
        is_ordered: false,
        noun: if arguments.pair.is_some() { "pair" } else { "set" },
    };
    scores.as_csv().write(&folder.join(SCORES))?;
    breakdown.write(folder)
}
