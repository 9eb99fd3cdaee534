//! `divlab score --compare`: the levels of one column, compared pair by pair.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use statrs::statistics::Statistics;

use super::Arguments;
use super::folder::{CONTRASTS, CONTRASTS_BY_MEASURE, FIGURE};
use super::scores::{Scored, Scores};
use super::sets::Items;
use crate::analysis::Csv;
use crate::analysis::compare::{Compared, Comparison, Level, Observed, condition_rank};
use crate::analysis::figures::forest::{Forest, ForestRow, Panel};
use crate::analysis::figures::write_forest;
use crate::config::Measure;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::remove;
use crate::text::count;

const MAX_LEVELS: usize = 12;

/// A level's name and, for each pair, the sets that it has there.
type LevelSets<'a> = (&'a str, BTreeMap<&'a str, Vec<usize>>);

pub struct Layout<'a> {
    levels: Vec<LevelSets<'a>>,
    /// Whether the sets of each pair are equally large, so that every measure can be compared.
    is_balanced: bool,
}

impl<'a> Layout<'a> {
    /// Finds all that speaks against the comparison before any text is embedded.
    pub fn check(arguments: &Arguments, items: &'a Items<'a>, is_rarefied: bool, events: &Events) -> Result<Self> {
        let (compared, paired_by) = (&items.columns[0], &items.columns[1]);
        let refuse = |problem: String| match &arguments.files[..] {
            [file] => Err(Error::in_file(file, problem)),
            _ => Err(Error::Input(problem)),
        };
        let mut levels: Vec<LevelSets> = Vec::new();
        for (index, group) in items.groups.iter().enumerate() {
            let place = levels.iter().position(|(name, _)| *name == group.labels[0]).unwrap_or(levels.len());
            if place == MAX_LEVELS {
                return refuse(format!(
                    "`{compared}` has over {MAX_LEVELS} values to compare; are --compare and --pair swapped?"
                ));
            } else if place == levels.len() {
                levels.push((&group.labels[0], BTreeMap::new()));
            }
            levels[place].1.entry(&group.labels[1]).or_default().push(index);
        }
        levels.sort_by_key(|(name, _)| condition_rank(name).0);
        if levels.len() < 2 {
            return refuse(format!("`{compared}` has only one value, so there is nothing to compare"));
        }

        let mut is_balanced = true;
        for ((a, of_a), (b, of_b)) in levels.iter().tuple_combinations() {
            let sizes = |sets: &[usize]| {
                let mut sizes: Vec<usize> = sets.iter().map(|&set| items.groups[set].members.len()).collect();
                sizes.sort_unstable();
                // Replicates may differ in number.
                if sizes.first() == sizes.last() { sizes[..1].to_vec() } else { sizes }
            };
            let shared: Vec<_> =
                of_a.iter().filter_map(|(pair, sets)| Some((pair, sizes(sets), sizes(of_b.get(pair)?)))).collect();
            if shared.is_empty() {
                return refuse(format!("`{a}` and `{b}` have no `{paired_by}` in common, so they cannot be paired"));
            }
            if let Some((pair, in_a, in_b)) = shared.iter().find(|(_, in_a, in_b)| in_a != in_b) {
                is_balanced = false;
                if !is_rarefied {
                    return refuse(format!(
                        "the sets are of unequal size, and a score grows with size: for `{pair}`, `{a}` has {in_a:?} \
                         texts and `{b}` has {in_b:?}. Add --rarefy to compare them at one size"
                    ));
                }
            }
            if let unpaired @ 1.. = of_a.len() + of_b.len() - 2 * shared.len() {
                events.warn(format!(
                    "{} of `{paired_by}` left out of `{a}` against `{b}`, since only one has them",
                    count(unpaired, "value")
                ));
            }
        }
        Ok(Self { levels, is_balanced })
    }

    pub fn compare(&self, scores: &Scores, folder: &Path, events: &Events) -> Result<String> {
        let rarefied = scores.measures.iter().position(|measure| matches!(measure, Measure::Rarefied(_)));
        let headline = rarefied.map_or(Compared::Vendi, Compared::Measure);
        let main = self.comparisons(scores, headline);
        let others = (0..scores.measures.len())
            .filter(|&index| Some(index) != rarefied && (self.is_balanced || ignores_size(scores.measures[index])));
        let others: Vec<_> = others.flat_map(|index| self.comparisons(scores, Compared::Measure(index))).collect();
        let adjusted = others.iter().filter(|(by, _)| by.among(&scores.measures) == Some(Measure::Adjusted));
        for how in main.iter().zip(adjusted).filter_map(|((_, own), (_, adjusted))| own.disagreement(adjusted)) {
            events.warn(format!("{how}, so wording may be what scores"));
        }
        let table = |rows| {
            let name =
                |compared: Compared| compared.among(&scores.measures).map_or("vendi".to_owned(), |it| it.to_string());
            Csv::<(_, Comparison)>::of(rows)
                .comparison("pairs", |row| &row.1)
                .text("measure", |row| name(row.0))
                .text("embedder", |_| scores.embedder)
        };

        let axis = match headline.among(&scores.measures) {
            Some(Measure::Rarefied(size)) => format!("Vendi Score, rarefied to {size}"),
            _ => "Vendi Score".to_owned(),
        };
        let levels = self.levels(scores, headline);
        let differences = levels.iter().tuple_combinations().map(|(a, b)| {
            ForestRow::mean_of(format!("{} − {}", a.name, b.name), a.gaps_to(b).iter().map(|gap| gap.value).collect())
        });
        let levels = levels.iter().map(|level| ForestRow::mean_of(level.name.to_owned(), level.values()));
        let forest = Forest {
            panels: vec![
                Panel { axis, is_differences: false, rows: levels.collect() },
                Panel { axis: "Paired difference".to_owned(), is_differences: true, rows: differences.collect() },
            ],
            caption: format!("Means with 95% t intervals. A dot is one {}; at most 300 are drawn.", scores.columns[1]),
        };
        let [figure, _] = write_forest(folder, FIGURE, &forest, events)?.paths;
        let [main_path, others_path] = [CONTRASTS, CONTRASTS_BY_MEASURE].map(|name| folder.join(name));
        table(&main).write(&main_path)?;
        if others.is_empty() { remove(&others_path) } else { table(&others).write(&others_path) }?;
        for path in [main_path, figure] {
            events.note(format!("Written: {}", path.display()));
        }
        table(&main).into_text()
    }

    /// Compares every two levels, as one family of tests.
    fn comparisons(&self, scores: &Scores, compared: Compared) -> Vec<(Compared, Comparison<'a>)> {
        let mut family = Comparison::of_levels(&self.levels(scores, compared));
        Comparison::adjust_family(&mut family);
        family.into_iter().map(|comparison| (compared, comparison)).collect()
    }

    fn levels(&self, scores: &Scores, compared: Compared) -> Vec<Level<'a>> {
        let observe = |(&pair, sets): (&&'a str, &Vec<usize>)| {
            let length = compared.length(&scores.measures).and_then(|length| mean(scores, sets, length));
            Some((pair, Observed { value: mean(scores, sets, compared)?, length }))
        };
        let level =
            |(name, pairs): &LevelSets<'a>| Level { name, observations: pairs.iter().filter_map(observe).collect() };
        self.levels.iter().map(level).collect()
    }
}

fn ignores_size(measure: Measure) -> bool {
    matches!(measure, Measure::MeanDistance | Measure::Words)
}

/// A level's one value for a pair.
fn mean(scores: &Scores, sets: &[usize], compared: Compared) -> Option<f64> {
    let value = |Scored { vendi, values, .. }: &Scored| compared.value(*vendi, values);
    Some(sets.iter().map(|&set| value(&scores.rows[set])).collect::<Option<Vec<_>>>()?.mean())
}
