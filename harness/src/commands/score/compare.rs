//! `divlab score --compare`: the levels of one column, compared pair by pair.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use statrs::statistics::Statistics;

use super::sets::Items;
use super::{Arguments, Scored, Scores, print};
use crate::analysis::contrasts::{Comparison, Gap, as_written};
use crate::analysis::figures::forest::{Forest, Panel, Row};
use crate::analysis::figures::write_forest;
use crate::analysis::tables::Csv;
use crate::episode::condition_rank;
use crate::error::{Error, Result};
use crate::folder::{CONTRASTS, CONTRASTS_BY_MEASURE, remove};
use crate::measure::Measure;
use crate::terminal::{self, count};

const MAX_LEVELS: usize = 12;
const SCORES: &str = "scores.csv";
const FIGURE: &str = "comparison";

/// For each pair, the sets that a level has in it.
type Level<'a> = (&'a str, BTreeMap<&'a str, Vec<usize>>);

pub struct Layout<'a> {
    levels: Vec<Level<'a>>,
    /// Whether the sets of each pair are equally large, so that every measure can be compared.
    is_balanced: bool,
    folder: PathBuf,
}

impl<'a> Layout<'a> {
    /// Finds all that speaks against the comparison before any text is embedded.
    pub fn check(arguments: &Arguments, items: &'a Items, is_rarefied: bool) -> Result<Self> {
        let (compared, paired_by) = (&items.columns[0], &items.columns[1]);
        let refuse = |problem: String| Err(Error::in_file(&arguments.file, problem));
        let mut levels: Vec<Level> = Vec::new();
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
        for ((a, of_a), (b, of_b)) in each_two(&levels) {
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
                        "the sets are of unequal size, and a score grows with size: for `{pair}`, `{a}` has {in_a:?} texts and `{b}` has \
                         {in_b:?}. Add --rarefy to compare them at one size"
                    ));
                }
            }
            if let unpaired @ 1.. = of_a.len() + of_b.len() - 2 * shared.len() {
                terminal::warn(format!(
                    "{} of `{paired_by}` left out of `{a}` against `{b}`, since only one has them",
                    count(unpaired, "value")
                ));
            }
        }
        Ok(Self { levels, is_balanced, folder: choose_folder(arguments, compared)? })
    }

    pub fn compare(&self, scores: &Scores) -> Result<()> {
        let rarefied = scores.measures.iter().position(|measure| matches!(measure, Measure::Rarefied(_)));
        let main = self.comparisons(scores, rarefied);
        let others = (0..scores.measures.len())
            .filter(|&index| Some(index) != rarefied && (self.is_balanced || ignores_size(scores.measures[index])));
        let others: Vec<_> = others.flat_map(|index| self.comparisons(scores, Some(index))).collect();
        let table = |rows| {
            let name =
                |measure: Option<usize>| measure.map_or("vendi".to_owned(), |index| scores.measures[index].to_string());
            Csv::<(_, Comparison)>::of(rows)
                .comparison("pairs", |row| &row.1)
                .text("measure", |row| name(row.0))
                .text("embedder", |_| scores.embedder)
        };

        let value = |sets: &Vec<usize>| mean(scores, sets, rarefied);
        let gaps = |a, b| gaps_between(scores, a, b, rarefied).iter().map(|gap| gap.value).collect();
        let axis = match rarefied.map(|index| scores.measures[index]) {
            Some(Measure::Rarefied(size)) => format!("Vendi Score, rarefied to {size}"),
            _ => "Vendi Score".to_owned(),
        };
        let levels = self
            .levels
            .iter()
            .map(|(name, pairs)| Row::mean_of(name.to_string(), pairs.values().filter_map(value).collect()));
        let differences = each_two(&self.levels).map(|(a, b)| Row::mean_of(format!("{} − {}", a.0, b.0), gaps(a, b)));
        let forest = Forest {
            panels: vec![
                Panel { axis, is_differences: false, rows: levels.collect() },
                Panel { axis: "Paired difference".to_owned(), is_differences: true, rows: differences.collect() },
            ],
            caption: format!("Means with 95% t intervals. A dot is one {}; at most 300 are drawn.", scores.columns[1]),
        };
        let [figure, _] = write_forest(&self.folder, FIGURE, &forest)?.paths;
        let [scores_path, main_path, others_path] =
            [SCORES, CONTRASTS, CONTRASTS_BY_MEASURE].map(|name| self.folder.join(name));
        scores.as_csv().write(&scores_path)?;
        table(&main).write(&main_path)?;
        if others.is_empty() { remove(&others_path) } else { table(&others).write(&others_path) }?;
        print(table(&main))?;
        [scores_path, main_path, figure].iter().for_each(|path| terminal::note(format!("Written: {}", path.display())));
        Ok(())
    }

    /// One family: every two levels, in the measure at that place or else in the Vendi Score.
    fn comparisons(&self, scores: &Scores, measure: Option<usize>) -> Vec<(Option<usize>, Comparison<'a>)> {
        let compare =
            |(a, b): (&Level<'a>, &Level<'a>)| Comparison::of(a.0, b.0, &gaps_between(scores, a, b, measure), None);
        let mut family: Vec<_> = each_two(&self.levels).filter_map(compare).collect();
        Comparison::adjust_family(family.iter_mut().collect());
        family.into_iter().map(|comparison| (measure, comparison)).collect()
    }
}

fn gaps_between(scores: &Scores, a: &Level, b: &Level, measure: Option<usize>) -> Vec<Gap> {
    let length =
        scores.measures.iter().position(|&known| known == Measure::Words).filter(|&length| Some(length) != measure);
    let gap = |(pair, sets): (&&str, &Vec<usize>)| {
        let gap = |measure| Some(mean(scores, sets, measure)? - mean(scores, b.1.get(pair)?, measure)?);
        Some(Gap { value: gap(measure)?, length: length.and_then(|length| gap(Some(length))) })
    };
    a.1.iter().filter_map(gap).collect()
}

fn ignores_size(measure: Measure) -> bool {
    matches!(measure, Measure::MeanDistance | Measure::Words)
}

fn each_two<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    items.iter().enumerate().flat_map(|(index, a)| items[index + 1..].iter().map(move |b| (a, b)))
}

/// A level's one value for a pair.
fn mean(scores: &Scores, sets: &[usize], measure: Option<usize>) -> Option<f64> {
    let value =
        |Scored { vendi, values, .. }: &Scored| measure.map_or(Some(*vendi), |index| values[index]).map(as_written);
    Some(sets.iter().map(|&set| value(&scores.rows[set])).collect::<Option<Vec<_>>>()?.mean())
}

/// Refuses a folder in which the comparison would replace files that no comparison wrote.
fn choose_folder(arguments: &Arguments, compared: &str) -> Result<PathBuf> {
    let stem =
        arguments.file.file_stem().filter(|stem| *stem != "-").map_or("input".into(), |stem| stem.to_string_lossy());
    let name = format!("{stem}-by-{compared}").replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let folder = arguments.out.clone().unwrap_or_else(|| Path::new("results").join(name));
    let is_ours = folder.join(FIGURE).with_extension("svg").exists() && folder.join(CONTRASTS).exists();
    let is_input = |path: &PathBuf| {
        path.canonicalize().is_ok_and(|path| arguments.file.canonicalize().is_ok_and(|file| file == path))
    };
    let files = [SCORES, CONTRASTS, CONTRASTS_BY_MEASURE, "comparison.svg", "comparison.png", "journal"]
        .map(|name| folder.join(name));
    match files
        .iter()
        .chain(folder.is_file().then_some(&folder))
        .find(|path| path.exists() && !is_ours || is_input(path))
    {
        Some(path) => Err(Error::in_file(
            path,
            "this stands in the way of the comparison's files; name another folder with --out",
        )),
        None => Ok(folder),
    }
}
