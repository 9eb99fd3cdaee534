//! What each speaker adds to its set.

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use vendi::Sample;

use super::{Answers, Breakdown, ForReport, Means, Speakers, draws, value};
use super::{label_cells, table};
use crate::analysis::contrast::FEW_UNITS;
use crate::analysis::sets::Role;
use crate::analysis::{Frame, TextTable, cells};
use crate::error::{Error, Result};
use crate::text::number;

const BY_SPEAKER: &str = "contributions.csv";
const BY_SET: &str = "contributions_by_set.csv";

/// One speaker in one set.
struct Contribution<'a> {
    set: usize,
    speakers: &'a Speakers<'a>,
    name: &'a str,
    texts: usize,
    gain: f64,
    random_gain: f64,
    /// The ideas that no other speaker of the set gave.
    own_ideas: Option<usize>,
}

/// One speaker in the summary.
#[derive(PartialEq, Eq, Hash)]
struct Contributor<'a> {
    labels: Vec<&'a str>,
    by: &'a str,
    name: &'a str,
    is_often_unique: bool,
}

pub fn write(breakdown: &Breakdown, folder: &Path, written: &mut ForReport) -> Result<()> {
    let by_set = (0..breakdown.sets.len()).into_par_iter().map(|set| of_set(breakdown, set));
    let rows = by_set.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect_vec();
    if rows.is_empty() {
        return Ok(());
    }
    let all_columns = breakdown.labelling.names(&Role::ALL);
    let csv = table(&rows, &all_columns, |row| breakdown.labels(row.set, &Role::ALL))
        .text("by", |row| row.speakers.by)
        .text("speaker", |row| row.name)
        .integer("texts", |row| row.texts as u64)
        .float("gain", |row| Some(row.gain))
        .float("random_gain", |row| Some(row.random_gain))
        .float("excess_gain", |row| Some(row.gain - row.random_gain))
        .optional_integer("own_ideas", |row| row.own_ideas.map(|ideas| ideas as u64));
    csv.write(&folder.join(BY_SET))?;

    let columns = breakdown.summary_names();
    let mut means = breakdown.means(rows.iter().map(|row| {
        let Contribution { set, speakers, name, texts, gain, random_gain, own_ideas } = *row;
        let own_ideas = own_ideas.map(|ideas| ideas as f64);
        let values = [Some(texts as f64), Some(gain), Some(random_gain), Some(gain - random_gain), own_ideas];
        let Speakers { by, is_often_unique, .. } = *speakers;
        (Contributor { labels: breakdown.summary_labels(set), by, name, is_often_unique }, set, values)
    }));
    means.retain(|row| row.units > 1 || !row.key.is_often_unique);
    let units = format!("{}s", breakdown.noun);
    summary(table(&means, &columns, |row| row.key.labels.clone()), &units).write(&folder.join(BY_SPEAKER))?;

    let row = |Means {
                   key: Contributor { labels, by, name, .. },
                   units: count,
                   values: [_, gain, random, excess, ideas],
               }: &Means<Contributor, 5>| {
        let mut row = label_cells(&columns, labels);
        row.extend(cells![
            "speaker" => format!("{by} {name}"),
            units => count,
            "gain" => number(value(*gain), 2),
            "at random" => number(value(*random), 2),
            "excess" => excess.map(|excess| excess.signed(2)).unwrap_or_default(),
            "own ideas" => number(value(*ideas), 1),
        ]);
        row
    };
    let note = "A speaker's gain is the Vendi Score less the score without its answers. Any answers gain something, so \
        the excess is the gain less that of as many answers drawn at random from the same set, with its 95% t interval. \
        Own ideas are those that no other speaker of the set gave.";
    let most = means.iter().map(|row| row.units).max().unwrap_or(0);
    let (sound, thin): (Vec<_>, Vec<_>) = means.iter().partition(|row| row.units >= FEW_UNITS || 2 * row.units >= most);
    let table = |title: &str, rows: Vec<_>| TextTable::new(title, note, columns.len() + 1, rows.into_iter().map(row));
    let thin = TextTable { is_folded: true, ..table(&format!("Speakers with too few {units} to judge"), thin) };
    written.tables.extend([table("Who adds what", sound), thin]);
    Ok(())
}

fn summary<'r>(csv: Frame<'r, Means<Contributor<'r>, 5>>, units: &str) -> Frame<'r, Means<Contributor<'r>, 5>> {
    csv.text("by", |row| row.key.by)
        .text("speaker", |row| row.key.name)
        .integer(units, |row| row.units as u64)
        .float("texts", |row| value(row.values[0]))
        .estimate("gain", "", |row| row.values[1])
        .float("random_gain", |row| value(row.values[2]))
        .estimate("excess_gain", "excess_", |row| row.values[3])
        .float("own_ideas", |row| value(row.values[4]))
}

fn of_set<'a>(breakdown: &'a Breakdown, set: usize) -> Result<Vec<Contribution<'a>>> {
    let Answers { speakers, ideas, places, .. } = &breakdown.sets[set];
    // A lone speaker's gain would be the whole score, and would distort its mean.
    let speakers = speakers.iter().filter(|speakers| !speakers.names.iter().all_equal()).collect_vec();
    if speakers.is_empty() {
        return Ok(Vec::new());
    }
    let all = Vec::from_iter(0..breakdown.sets[set].places.len());
    let sample = Sample::from_vectors(&(breakdown.vectors)(set, &all)?).map_err(Error::failure)?;
    let mut rows = Vec::new();
    for speakers in speakers {
        let givers = ideas.iter().zip(&speakers.names).filter_map(|(idea, name)| Some((idea.as_ref()?.number, name)));
        let givers = givers.unique().into_group_map();
        for gain in sample.gains(&speakers.names, draws(places.len())).map_err(Error::failure)? {
            let own_ideas =
                (!ideas.is_empty()).then(|| givers.values().filter(|names| **names == [gain.source]).count());
            let vendi::Gain { source: name, items: texts, gain, random_gain, .. } = gain;
            rows.push(Contribution { set, speakers, name, texts, gain, random_gain, own_ideas });
        }
    }
    Ok(rows)
}
