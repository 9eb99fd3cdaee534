//! Writes the sets' scores into a folder, with their ideas, contributions and saturation.

use std::path::Path;

use itertools::Itertools;

use super::Arguments;
use super::folder::{SCORES, figure};
use super::scores::{Scores, Vectors};
use super::sets::{Group, Items};
use crate::analysis::breakdown::{Answers, Breakdown, FIGURES, Speakers};
use crate::analysis::figures::write_one;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::remove;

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
    events: &Events,
) -> Result<()> {
    let Items { groups, speakers, columns, .. } = vectors.items;
    let sets = groups.iter().zip(&scores.ideas).map(|(Group { labels, members, .. }, ideas)| {
        let names = || members.iter().map(|&member| speakers[member].clone()).collect();
        let speakers = arguments.speaker.iter().map(|by| Speakers { by, names: names(), is_often_unique: false });
        let texts = vectors.texts(members);
        Answers { labels: labels.clone(), places: members.clone(), texts, ideas, speakers: speakers.collect() }
    });
    let is_comparison = arguments.compare.is_some();
    let breakdown = Breakdown {
        sets: sets.collect(),
        vectors: &|set| vectors.of(&groups[set].members),
        embedder: scores.embedder,
        columns: columns.clone(),
        facets: Vec::new(),
        system: is_comparison.then_some(0),
        unit: is_comparison.then_some(1),
        pool,
        is_ordered: false,
        noun: if is_comparison { "pair" } else { "set" },
    };
    let mut written = breakdown.write(folder)?;
    for name in FIGURES {
        match written.figures.iter().find(|(drawn, _)| drawn == name) {
            Some((_, curves)) => written.paths.extend(write_one(folder, name, curves)?.map(|it| it.paths[0].clone())),
            None => figure(folder, name).iter().try_for_each(|path| remove(path))?,
        }
    }
    scores.as_csv().write(&folder.join(SCORES))?;
    for path in [folder.join(SCORES)].iter().chain(&written.paths) {
        events.note(format!("Written: {}", path.display()));
    }
    Ok(())
}
