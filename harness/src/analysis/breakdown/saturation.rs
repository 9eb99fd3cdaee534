//! The score and the ideas against the number of answers.

use std::path::Path;

use itertools::Itertools;
use ndarray::Array2;
use rayon::prelude::*;
use vendi::{Accumulator, Sample};

use super::table;
use super::{Breakdown, ForReport, Means, draws, grouped};
use crate::analysis::figures::curves::{Along, Curves, Mark};
use crate::analysis::measures::ideas::{Idea, numbers};
use crate::analysis::sets::Role;
use crate::error::{Error, Result};

const FILE: &str = "saturation.csv";

/// Each point up to this many answers takes many decompositions. Larger subsets vary so little that one will do.
const MAX_ANSWERS: usize = 512;
/// How many vectors are held at a time.
const STEP: usize = 16_384;

/// A summary's labels, and a number of answers.
type CurvePoint<'a> = (Vec<&'a str>, usize);

pub fn write(breakdown: &Breakdown, folder: &Path, written: &mut ForReport) -> Result<()> {
    let columns = breakdown.summary_names();
    let size = |set: usize| breakdown.sets[set].places.len();
    // A curve rests on the same sets throughout, or it would bend where the small ones end.
    let mut wanted = Vec::new();
    for sets in grouped((0..breakdown.sets.len()).map(|set| (breakdown.summary_labels(set), set))).values() {
        let median = sets.iter().map(|&set| size(set)).sorted().nth((sets.len() - 1) / 2).unwrap_or(1);
        let median = if breakdown.is_ordered { median.min(MAX_ANSWERS) } else { median };
        wanted.extend(sets.iter().filter(|&&set| size(set) >= median).map(|&set| (set, median)));
    }
    let curves = wanted.par_iter().map(|&(set, end)| curve(breakdown, set, end)).collect::<Result<Vec<_>>>()?;
    let points = wanted.iter().zip(curves).flat_map(|(&(set, _), curve)| {
        let labels = breakdown.summary_labels(set);
        curve.into_iter().map(move |(n, values)| ((labels.clone(), n), set, values))
    });
    let means = breakdown.means(points);
    if means.is_empty() {
        return Ok(());
    }
    let csv = table(&means, &columns, |row| row.key.0.clone())
        .integer("n", |row| row.key.1 as u64)
        .integer(&format!("{}s", breakdown.noun), |row| row.units as u64)
        .estimate("vendi", "", |row| row.values[0])
        .estimate("ideas", "ideas_", |row| row.values[1]);
    csv.write(&folder.join(FILE))?;
    let first_curve = means.iter().filter(|row| row.key.0 == means[0].key.0);
    written.growth.extend(first_curve.filter_map(|row| Some((row.key.1, row.values[0]?.value))));

    let measures = ["saturation-vendi", "saturation-ideas"].into_iter().zip(["Vendi Score", "Ideas"]).enumerate();
    let figures = measures.map(|(index, (name, measure))| (name.to_owned(), figure(breakdown, &means, index, measure)));
    written.figures.extend(figures.filter(|(_, figure)| !figure.marks.is_empty()));
    Ok(())
}

/// The score and the ideas at each size up to `end`.
fn curve(breakdown: &Breakdown, set: usize, end: usize) -> Result<Vec<(usize, [Option<f64>; 2])>> {
    let doublings = (1..).map(|power| 1 << power).flat_map(|size| [size, size * 3 / 2]);
    let sizes = [1].into_iter().chain(doublings).take_while(|&size| size < end).chain([end]).collect_vec();
    let (n, ideas) = (breakdown.sets[set].places.len(), breakdown.sets[set].ideas);
    let vectors = |answers: &[usize]| (breakdown.vectors)(set, answers);
    let scores: Vec<f64> = if breakdown.is_ordered {
        let sample = Sample::from_vectors(&vectors(&Vec::from_iter(0..end))?).map_err(Error::failure)?;
        let score = |&size| Ok(sample.part(0..size)?.spectrum()?.score());
        sizes.iter().map(score).collect::<Result<_, vendi::Error>>().map_err(Error::failure)?
    } else {
        let (small, large) = sizes.split_at(sizes.partition_point(|&size| size <= MAX_ANSWERS));
        let drawn = vectors(&fastrand::Rng::with_seed(1).choose_multiple(0..n, 8 * MAX_ANSWERS))?;
        let of_small = Sample::from_vectors(&drawn).and_then(|sample| sample.curve(small, draws(n)));
        [of_small.map_err(Error::failure)?, growing_subset(n, large, vectors)?].concat()
    };
    let ideas_in = |size: usize| match ideas {
        [] => None,
        _ if breakdown.is_ordered => Some(numbers(&ideas[..size]).count() as f64),
        _ => Some(expected_ideas(ideas, size)),
    };
    Ok(sizes.iter().zip(scores).map(|(&size, score)| (size, [Some(score), ideas_in(size)])).collect())
}

/// The scores of one random subset of `n` answers, as it grows to each of `sizes`.
fn growing_subset(n: usize, sizes: &[usize], vectors: impl Fn(&[usize]) -> Result<Array2<f32>>) -> Result<Vec<f64>> {
    let mut order = Vec::from_iter(0..n);
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let (mut subset, mut size) = (Accumulator::new(), 0);
    let grow = |&end: &usize| {
        let added = &mut order[std::mem::replace(&mut size, end)..end];
        added.sort_unstable();
        added.chunks(STEP).try_for_each(|step| subset.add(&vectors(step)?).map_err(Error::failure))?;
        Ok(subset.spectrum().map_err(Error::failure)?.score())
    };
    sizes.iter().map(grow).collect()
}

/// The mean number of ideas over all subsets of `size` (Hurlbert, 1971).
fn expected_ideas(ideas: &[Option<Idea>], size: usize) -> f64 {
    let n = ideas.len();
    let missed =
        |texts: usize| (0..size).map(move |drawn| (n - texts).saturating_sub(drawn) as f64 / (n - drawn) as f64);
    let counts = ideas.iter().flatten().counts_by(|idea| idea.number).into_values().sorted().dedup_with_count();
    counts.map(|(ideas, texts)| ideas as f64 * (1.0 - missed(texts).product::<f64>())).sum()
}

fn figure(breakdown: &Breakdown, means: &[Means<CurvePoint, 2>], index: usize, measure: &str) -> Curves {
    let mark = |Means { key: (labels, n), units, values }: &Means<CurvePoint, 2>| {
        let (facets, system) = labels.split_at(breakdown.labelling.names(&[Role::Facet]).len());
        Some(Mark {
            model: facets.first().copied().unwrap_or_default().to_owned(),
            k: facets.get(1).and_then(|k| k.parse().ok()),
            series: system.first().copied().unwrap_or("all").to_owned(),
            x: *n as f64,
            y: values[index]?,
            units: *units,
        })
    };
    let taken = if breakdown.is_ordered { "Each episode's first answers." } else { "Random subsets of each set." };
    Curves {
        title: format!("{measure} against the number of answers"),
        marks: means.iter().filter_map(mark).collect(),
        along: Along::Answers,
        measure: measure.to_owned(),
        covered: taken.to_owned(),
        embedder: breakdown.embedder.to_owned(),
        unit: breakdown.noun.to_owned(),
        all_series: Vec::new(),
        size: (None, None),
        has_frontier: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expected_ideas_are_the_mean_over_all_subsets() {
        let ideas = [Some(1), Some(1), Some(1), Some(2), None, Some(3), Some(3)];
        let ideas = ideas.map(|number| Some(Idea { number: number?, typicality: 1.0 }));
        for size in 1..=ideas.len() {
            let counts = ideas.into_iter().combinations(size).map(|subset| numbers(&subset).count() as f64);
            assert!((expected_ideas(&ideas, size) - crate::analysis::stats::mean(counts).unwrap()).abs() < 1e-12);
        }
    }
}
