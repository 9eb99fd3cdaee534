//! How the sets are compared. All that speaks against that shows here, before any text is embedded.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::labels::ROW;
use super::noted::Noted;
use super::request::ScoreRequest;
use super::sets::Items;
use crate::analysis::comparison::Design;
use crate::analysis::measures::Measure;
use crate::analysis::sets::Role;
use crate::error::{Error, Result, suggest};

const MAX_LEVELS: usize = 12;
/// As many as a run can have conditions.
const MAX_LEVELS_OF_RUNS: usize = 35;

/// For each unit, the sizes of a level's sets.
type Sizes<'a> = BTreeMap<&'a str, Vec<usize>>;
type Named<'a> = (&'a str, &'a Sizes<'a>);

pub fn of<'a>(request: &'a ScoreRequest, items: &'a Items, measure: Measure) -> Design<'a> {
    let unit = items.labelling.name(Role::Unit);
    let paired_by = unit.filter(|_| request.input.columns.pair.is_some());
    Design {
        measure,
        baseline: request.lead.baseline.as_deref(),
        paired_by,
        level_noun: items.labelling.name(Role::Level).unwrap_or_default(),
        unit_noun: if paired_by.is_some() { "pair" } else { "set" },
    }
}

/// The roles by which sets may be pooled for their ideas, the best first. Levels share ideas only within a pool.
pub fn idea_pools(design: &Design, items: &Items) -> &'static [&'static [Role]] {
    const EACH_UNIT: &[Role] = &[Role::Unit];
    const ALL_SETS: &[Role] = &[];
    const EACH_SET: &[Role] = &Role::ALL;
    match design.paired_by {
        Some(_) => &[EACH_UNIT],
        None if levels_share_units(items) => &[EACH_UNIT, EACH_SET],
        None if items.labelling.name(Role::Level).is_some() => &[ALL_SETS, EACH_SET],
        None => &[EACH_SET],
    }
}

fn levels_share_units(items: &Items) -> bool {
    let units = items.sets.iter().map(|set| (items.label(set, Role::Unit), items.label(set, Role::Level))).unique();
    items.labelling.name(Role::Unit).is_some_and(|name| name != ROW) && !units.map(|(unit, _)| unit).all_unique()
}

pub fn check(design: &Design, request: &ScoreRequest, items: &Items, noted: &mut Noted) -> Result<()> {
    let fault = |problem: String| match &request.input.files[..] {
        [file] => Error::in_file(file, problem),
        _ => Error::Input(problem),
    };
    check_levels(design, &sizes(items), if request.input.are_runs { MAX_LEVELS_OF_RUNS } else { MAX_LEVELS })
        .map_err(fault)?;
    if request.input.are_runs {
        check_settings(items, noted).map_err(fault)?;
    }
    if let Some(which) = inequality(design, items).filter(|_| !design.measure.definition().ignores_size) {
        let advice = match request.lead.headline {
            Some(headline) => format!("Make them equal, or lead with vendi_rarefied in place of {headline}"),
            None => "Add --rarefy to compare them at one size".to_owned(),
        };
        return Err(fault(format!("the sets are of unequal size, and a score grows with size: {which}. {advice}")));
    }
    if let Some(unit) = items.labelling.name(Role::Unit).filter(|_| design.paired_by.is_none()) {
        if items.labelling.name(Role::Replicate).is_some() {
            noted.events.note(format!("A level's sets with one `{unit}` are averaged, and count as one."));
        }
        if levels_share_units(items) {
            noted.warn(format!("the levels share values of `{unit}`, so --pair would give a more exact test"));
        }
    }
    Ok(())
}

/// A question's episodes are averaged, which is fair only if every level has them under the same settings.
fn check_settings(items: &Items, noted: &mut Noted) -> Result<(), String> {
    for (place, (name, role)) in items.labelling.0.iter().enumerate() {
        if *role != Role::Replicate || !["model", "condition", "k"].contains(&name.as_str()) {
            continue;
        }
        let mut values: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        for set in &items.sets {
            let key = (items.label(set, Role::Unit), items.label(set, Role::Level));
            values.entry(key).or_default().insert(&set.labels[place]);
        }
        let Some(several) = values.values().find(|values| values.len() > 1) else { continue };
        let advice = format!("choose one, as with --where {name}={}", several.first().unwrap_or(&""));
        let differ = values.iter().tuple_windows().find(|((a, of_a), (b, of_b))| a.0 == b.0 && of_a != of_b);
        if let Some((((unit, a), of_a), ((_, b), of_b))) = differ {
            let [of_a, of_b] = [of_a, of_b].map(|values| values.iter().join(", "));
            return Err(format!("for `{unit}`, `{a}` has the {name} {of_a}, but `{b}` has {of_b}; {advice}"));
        }
        noted.warn(format!(
            "each question's scores are averaged over the {name} {}; to see them apart, {advice}",
            several.iter().join(", ")
        ));
    }
    Ok(())
}

/// Describes two sets that meet and differ in size. Without any, every measure can be compared.
pub fn inequality(design: &Design, items: &Items) -> Option<String> {
    if design.paired_by.is_none() {
        return items.unequal_sizes().map(|(least, most)| format!("they have from {least} to {most} texts"));
    }
    // Replicates may differ in number.
    let plain = |sizes: &Vec<usize>| {
        if sizes.iter().all_equal() { sizes[..1].to_vec() } else { sizes.iter().copied().sorted().collect() }
    };
    meeting(design, &sizes(items)).find_map(|((a, of_a), (b, of_b))| {
        let mut shared = of_a.iter().filter_map(|(unit, sizes)| Some((unit, plain(sizes), plain(of_b.get(unit)?))));
        let (unit, in_a, in_b) = shared.find(|(_, in_a, in_b)| in_a != in_b)?;
        Some(format!("for `{unit}`, `{a}` has {in_a:?} texts and `{b}` has {in_b:?}"))
    })
}

/// By level.
fn sizes<'a>(items: &'a Items) -> IndexMap<&'a str, Sizes<'a>> {
    let mut levels: IndexMap<&str, Sizes> = IndexMap::new();
    for set in &items.sets {
        let level = levels.entry(items.label(set, Role::Level)).or_default();
        level.entry(items.label(set, Role::Unit)).or_default().push(set.members.len());
    }
    levels
}

/// Each two levels that are compared.
fn meeting<'a>(design: &Design, levels: &'a IndexMap<&str, Sizes>) -> impl Iterator<Item = (Named<'a>, Named<'a>)> {
    let pairs = levels.iter().map(|(&name, sizes)| (name, sizes)).tuple_combinations();
    pairs.filter(|((a, _), (b, _))| design.baseline.is_none_or(|baseline| [a, b].contains(&&baseline)))
}

fn check_levels(design: &Design, levels: &IndexMap<&str, Sizes>, most_levels: usize) -> Result<(), String> {
    let compared = design.level_noun;
    if levels.len() > most_levels {
        return Err(format!(
            "`{compared}` has over {most_levels} values to compare; are --compare and --pair swapped?"
        ));
    }
    if levels.len() < 2 {
        return Err(format!("`{compared}` has only one value, so there is nothing to compare"));
    }
    if let Some((name, _)) = levels.iter().find(|(_, units)| design.paired_by.is_none() && units.len() < 2) {
        return Err(format!(
            "`{name}` has only one set, so there is nothing to test; name the question with --pair or, if the levels have \
             different questions, with --group"
        ));
    }
    let mut apart =
        meeting(design, levels).filter(|((_, of_a), (_, of_b))| of_a.keys().all(|unit| !of_b.contains_key(unit)));
    if let Some((column, ((a, _), (b, _)))) = design.paired_by.zip(apart.next()) {
        return Err(format!(
            "`{a}` and `{b}` have no `{column}` in common, so they cannot be paired; for Welch's test, use --group in \
             place of --pair"
        ));
    }
    match design.baseline.filter(|baseline| !levels.contains_key(baseline)) {
        Some(name) => {
            Err(format!("--baseline: `{compared}` is never `{name}`; {}", suggest(name, levels.keys().copied())))
        }
        None => Ok(()),
    }
}
