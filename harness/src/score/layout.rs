//! Which sets a comparison sets against each other.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Arguments;
use super::sets::Items;
use crate::analysis::compare::condition_rank;
use crate::error::{Error, Result, suggest};
use crate::text::count;

const MAX_LEVELS: usize = 12;

pub struct LevelSets<'a> {
    pub name: &'a str,
    /// Its sets in each pair. Without pairing, each set stands alone.
    pub pairs: BTreeMap<String, Vec<usize>>,
}

pub struct Layout<'a> {
    pub levels: Vec<LevelSets<'a>>,
    /// The places of the levels that are compared: the first minus the second.
    pub contrasts: Vec<(usize, usize)>,
    pub paired_by: Option<&'a str>,
    /// Whether the sets that meet are equally large, so that every measure can be compared.
    pub is_balanced: bool,
    pub warnings: Vec<String>,
}

impl<'a> Layout<'a> {
    /// Finds all that speaks against the comparison before any text is embedded.
    pub fn check(arguments: &Arguments, items: &'a Items<'a>, is_rarefied: bool) -> Result<Self> {
        let paired_by = arguments.pair.as_ref().map(|_| items.columns[1].as_str());
        let layout = Self::of(items, paired_by, arguments.gate.baseline.as_deref());
        layout.and_then(|layout| layout.with_sizes_checked(items, is_rarefied)).map_err(|problem| {
            match &arguments.files[..] {
                [file] => Error::in_file(file, problem),
                _ => Error::Input(problem),
            }
        })
    }

    fn of(items: &'a Items<'a>, paired_by: Option<&'a str>, baseline: Option<&str>) -> Result<Self, String> {
        let compared = &items.columns[0];
        let mut levels: Vec<LevelSets> = Vec::new();
        for (index, group) in items.groups.iter().enumerate() {
            let place = levels.iter().position(|level| level.name == group.labels[0]).unwrap_or(levels.len());
            if place == MAX_LEVELS {
                return Err(format!(
                    "`{compared}` has over {MAX_LEVELS} values to compare; are --compare and --pair swapped?"
                ));
            } else if place == levels.len() {
                levels.push(LevelSets { name: &group.labels[0], pairs: BTreeMap::new() });
            }
            let pair = paired_by.map_or_else(|| index.to_string(), |_| group.labels[1].clone());
            levels[place].pairs.entry(pair).or_default().push(index);
        }
        levels.sort_by_key(|level| condition_rank(level.name).0);
        if levels.len() < 2 {
            return Err(format!("`{compared}` has only one value, so there is nothing to compare"));
        }
        if let Some(LevelSets { name, .. }) = levels.iter().find(|level| paired_by.is_none() && level.pairs.len() < 2) {
            return Err(format!(
                "`{name}` has only one set, so there is nothing to test; name the question with --pair or, if the levels have \
                 different questions, with --group"
            ));
        }
        let contrasts = match baseline {
            None => (0..levels.len()).tuple_combinations().collect(),
            Some(baseline) => {
                let names = || levels.iter().map(|level| level.name);
                let unknown =
                    || format!("--baseline: `{compared}` is never `{baseline}`; {}", suggest(baseline, names()));
                let baseline = names().position(|name| name == baseline).ok_or_else(unknown)?;
                (0..levels.len()).filter(|&level| level != baseline).map(|level| (level, baseline)).collect()
            }
        };
        Ok(Self { levels, contrasts, paired_by, is_balanced: true, warnings: Vec::new() })
    }

    fn with_sizes_checked(mut self, items: &Items, is_rarefied: bool) -> Result<Self, String> {
        let unequal = |which: String| {
            format!(
                "the sets are of unequal size, and a score grows with size: {which}. Add --rarefy to compare them at one size"
            )
        };
        let Some(paired_by) = self.paired_by else {
            let sizes = items.unequal_sizes();
            if let Some((smallest, largest)) = sizes.filter(|_| !is_rarefied) {
                return Err(unequal(format!("they have from {smallest} to {largest} texts")));
            }
            // A row's number means nothing in another level.
            if items.columns[1..] != ["row"] && !items.groups.iter().map(|group| &group.labels[1..]).all_unique() {
                let columns = items.columns[1..].join("`, `");
                self.warnings
                    .push(format!("the levels share values of `{columns}`, so --pair would find smaller differences"));
            }
            return Ok(Self { is_balanced: sizes.is_none(), ..self });
        };

        let sizes = |sets: &[usize]| {
            let sizes = sets.iter().map(|&set| items.groups[set].members.len()).sorted().collect_vec();
            // Replicates may differ in number.
            if sizes.first() == sizes.last() { sizes[..1].to_vec() } else { sizes }
        };
        for &(a, b) in &self.contrasts {
            let [LevelSets { name: a, pairs: of_a }, LevelSets { name: b, pairs: of_b }] =
                [&self.levels[a], &self.levels[b]];
            let shared =
                of_a.iter().filter_map(|(pair, sets)| Some((pair, sizes(sets), sizes(of_b.get(pair)?)))).collect_vec();
            if shared.is_empty() {
                return Err(format!(
                    "`{a}` and `{b}` have no `{paired_by}` in common, so they cannot be paired; for Welch's test, use --group \
                     in place of --pair"
                ));
            }
            if let Some((pair, in_a, in_b)) = shared.iter().find(|(_, in_a, in_b)| in_a != in_b) {
                self.is_balanced = false;
                if !is_rarefied {
                    return Err(unequal(format!("for `{pair}`, `{a}` has {in_a:?} texts and `{b}` has {in_b:?}")));
                }
            }
            if let unpaired @ 1.. = of_a.len() + of_b.len() - 2 * shared.len() {
                let values = count(unpaired, "value");
                self.warnings.push(format!(
                    "{values} of `{paired_by}` left out of `{a}` against `{b}`, since only one has them"
                ));
            }
        }
        Ok(self)
    }
}
