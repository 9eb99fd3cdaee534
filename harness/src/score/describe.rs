//! Describes texts that are not compared: what repeats, which sets are the least varied, and whether more would help.

use std::path::Path;

use indicatif::HumanCount;
use itertools::{Itertools, chain, izip};
use rayon::prelude::*;

use super::scores::SetScores;
use super::sets::{Items, TextSet};
use super::vectors::ItemVectors;
use crate::analysis::dataset::duplicates::{Likeness, SHORT_BYTES};
use crate::analysis::dataset::profile::Profile;
use crate::analysis::measures::Measure;
use crate::analysis::measures::mean_distance::mean_distance;
use crate::analysis::report::Section;
use crate::analysis::sets::Role;
use crate::analysis::{Frame, TextTable, cells};
use crate::error::Result;
use crate::events::Events;
use crate::stop::StopSwitch;
use crate::text::{count, excerpt, number, percent, share_of};

const DUPLICATES: &str = "duplicates.csv";
/// A set's mean distance is that of a sample of this many texts.
const MOST_FOR_DISTANCE: usize = 5000;
/// If twice the texts raise the score by less than this share, the themes are covered.
const SLIGHT_GROWTH: f64 = 0.1;
const EXCERPT_CHARS: usize = 160;

#[derive(Default)]
pub struct Described {
    pub opening: Vec<String>,
    pub sections: Vec<Section>,
}

/// `growth` is the saturation curve. Vectors with no texts have nothing to show.
pub fn write(
    ItemVectors { items, dataset }: ItemVectors,
    scores: &SetScores,
    growth: &[(usize, f64)],
    draft: &Path,
    (stop, events): (&StopSwitch, &Events),
) -> Result<Described> {
    if items.texts.is_empty() {
        return Ok(Described::default());
    }
    let likeness = Likeness::of(dataset, &items.contexts, None)?;
    // Where most sets have one text, as with a chat on each row, what repeats lies between them.
    let all = Vec::from_iter(0..items.texts.len());
    let has_sets = 2 * items.sets.len() <= all.len();
    let sets = if has_sets { items.sets.iter().map(|set| &set.members[..]).collect_vec() } else { vec![&all[..]] };
    let repeats = likeness.search(&sets, SHORT_BYTES, &|_, _| true, stop, events)?;
    let profile = Profile { dataset, likeness: &likeness, repeats: &repeats };
    let groups = profile.duplicate_groups();
    write_duplicates(items, &profile, &groups, &draft.join(DUPLICATES))?;

    let within = if sets.len() > 1 { " Texts are compared only within their set." } else { "" };
    let repeated = groups.iter().map(Vec::len).sum::<usize>();
    Ok(Described {
        opening: chain([profile.repetition(&groups) + within], outlook(growth, repeated, items)).collect(),
        sections: chain(
            least_varied(items, scores, &profile)?.filter(|_| has_sets),
            profile.sections(&groups, DUPLICATES)?,
        )
        .collect(),
    })
}

fn write_duplicates(items: &Items, profile: &Profile, groups: &[Vec<usize>], path: &Path) -> Result<()> {
    let mut sets = vec![0; items.texts.len()];
    items.sets.iter().enumerate().for_each(|(place, set)| set.members.iter().for_each(|&member| sets[member] = place));
    let rows = groups.iter().zip(1..).flat_map(|(rows, group)| rows.iter().map(move |&row| (group, row))).collect_vec();
    let names = items.labelling.names(&Role::ALL);
    Frame::of(&rows)
        .each(names.iter().enumerate(), |table, (place, name)| {
            table.label(name, |&(_, row)| &items.sets[sets[row]].labels[place])
        })
        .integer("duplicate_group", |&(group, _)| group)
        .integer("record", |&(_, row)| items.records[row] as u64)
        .float("cosine", |&(_, row)| profile.repeats.originals[row].map(|original| original.cosine.into()))
        .text("text", |&(_, row)| items.texts[row])
        .write(path)
}

/// Whether more texts would add anything. A text that is `repeated`, or repeats another, would have been no news had it
/// come last, so their share is the chance of that for one more (Good, 1953).
fn outlook(growth: &[(usize, f64)], repeated: usize, items: &Items) -> Option<String> {
    let &(size, score) = growth.last()?;
    let &(fewer, lower) = growth.iter().rfind(|&&(fewer, _)| fewer > 1 && 2 * fewer <= size)?;
    let rise = score / lower - 1.0;
    let verdict = match rise < SLIGHT_GROWTH * (size as f64 / fewer as f64).log2() {
        true => {
            "More texts from the same source would add little to the score, and mostly fill in the themes that are here."
        }
        false => "More texts from the same source would still add variety.",
    };
    Some(format!(
        "{verdict} From {} random texts{} to {}, the score rises by {}. Going by these texts, {} of further ones would \
         nearly repeat one that is here.",
        HumanCount(fewer as u64),
        if items.sets.len() > 1 { " of a set" } else { "" },
        HumanCount(size as u64),
        if rise < 0.01 { "under 1%".to_owned() } else { percent(Some(rise)) },
        share_of(repeated, items.texts.len()),
    ))
}

/// A score grows with the size of its set, so sets of unequal size are ordered by their mean distance.
fn least_varied(items: &Items, scores: &SetScores, profile: &Profile) -> Result<Option<Section>> {
    if items.sets.len() < 2 {
        return Ok(None);
    }
    let distance =
        |set: &TextSet| Ok(mean_distance(profile.dataset.vectors(&set.sample(Some(MOST_FOR_DISTANCE)))?.view()));
    let distances = items.sets.par_iter().map(distance).collect::<Result<Vec<_>>>()?;
    let vendi = scores.values.iter().map(|values| values.get(Measure::Vendi));
    let are_equal = items.unequal_sizes().is_none();
    let variety = |&(_, vendi, distance): &(_, Option<f64>, Option<f64>)| {
        if are_equal { vendi } else { distance }.unwrap_or(f64::MAX)
    };
    let sets = izip!(&items.sets, vendi, distances).sorted_by(|a, b| variety(a).total_cmp(&variety(b)));

    let names = items.labelling.names(&Role::ALL);
    let row = |(set, vendi, distance): (&TextSet, _, _)| {
        let originals = set.members.iter().filter_map(|&row| Some(profile.repeats.originals[row]?.row)).counts();
        let commonest = originals.iter().max_by_key(|&(&row, repeats)| (repeats, std::cmp::Reverse(row)));
        let labels =
            names.iter().zip(&set.labels).map(|(&name, label)| (name.to_owned(), excerpt(label, EXCERPT_CHARS)));
        let own = cells![
            "most repeated" => commonest.map(|(&row, _)| excerpt(items.texts[row], EXCERPT_CHARS)).unwrap_or_default(),
            "texts" => HumanCount(set.members.len() as u64),
            "Vendi Score" => number(vendi, 2),
            "mean distance" => number(distance, 3),
            "near-duplicates" => share_of(originals.values().sum(), set.members.len()),
        ];
        labels.chain(own).collect()
    };
    let note = match are_equal {
        true => "The sets are in the order of their Vendi Scores.",
        false => {
            "A score grows with the size of its set, so these are in the order of the mean cosine distance between two texts."
        }
    };
    let title = format!("{}, the least varied first", count(items.sets.len(), "set"));
    Ok(Some(Section {
        tables: vec![TextTable::new(&title, note, names.len() + 1, sets.map(row))],
        ..Section::titled("Sets")
    }))
}
