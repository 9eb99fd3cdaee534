//! What the scores of a sample's subsets tell: how the score grows, and who adds to it.

use std::collections::HashMap;
use std::hash::Hash;

use itertools::Itertools;
use rayon::prelude::*;

use crate::{Error, Sample};

/// What one source's items add to a score.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Gain<'a, S> {
    /// Who gave the items.
    pub source: &'a S,
    /// How many it gave.
    pub items: usize,
    /// The score of all items, less the score without this source's.
    pub gain: f64,
    /// The mean gain of as many items drawn at random from the whole sample.
    pub random_gain: f64,
}

impl Sample {
    /// For each of `sizes`, the mean score of subsets of that size: of all of them, or of `draws` that are drawn with a
    /// fixed seed. Where this curve flattens, more items add little.
    ///
    /// ```
    /// let sample = vendi::Sample::from_vectors(&[[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])?;
    /// let curve = sample.curve(&[1, 2, 4], 200)?;
    /// assert!(curve[0] == 1.0 && (curve[1] - 5.0 / 3.0).abs() < 1e-12 && (curve[2] - 2.0).abs() < 1e-12);
    /// # Ok::<(), vendi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::BadRange`] for a size of 0 or above the sample's, or those of [`spectrum`](Self::spectrum).
    pub fn curve(&self, sizes: &[usize], draws: usize) -> Result<Vec<f64>, Error> {
        let score = self.subset_scorer(false);
        sizes.iter().map(|&size| self.mean_score(size, draws, &score)).collect()
    }

    /// Each source's gain, in the order of their first items. `sources` names one for each item.
    ///
    /// A score grows with the number of items, so nearly any source gains something. One that adds variety gains more
    /// than its [`random_gain`](Gain::random_gain), which rests on `draws` subsets, as in [`curve`](Self::curve).
    ///
    /// ```
    /// let sample = vendi::Sample::from_vectors(&[[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])?;
    /// let gains = sample.gains(&["first", "echo", "original"], 200)?;
    /// assert!(gains[1].gain < 0.0 && gains[2].gain > gains[2].random_gain);
    /// # Ok::<(), vendi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::SourceCount`], or those of [`spectrum`](Self::spectrum).
    pub fn gains<'a, S: Eq + Hash>(&self, sources: &'a [S], draws: usize) -> Result<Vec<Gain<'a, S>>, Error> {
        if sources.len() != self.len() {
            return Err(Error::SourceCount { expected: self.len(), found: sources.len() });
        }
        let (items, score) = (self.len(), self.subset_scorer(true));
        let whole = score(&Vec::from_iter(0..items))?;
        let mut numbers = HashMap::new();
        let number_of = |source| {
            let next = numbers.len();
            *numbers.entry(source).or_insert(next)
        };
        let givers = sources.iter().map(number_of).collect_vec();
        // No items at all score 0.
        let without = |giver: usize| {
            let others = givers.iter().positions(|&other| other != giver).collect_vec();
            Ok((others.len(), if others.is_empty() { 0.0 } else { score(&others)? }))
        };
        let withouts: Vec<_> = (0..numbers.len()).into_par_iter().map(without).collect::<Result<_, Error>>()?;
        let mut at_random = HashMap::from([(0, 0.0)]);
        for size in withouts.iter().map(|&(size, _)| size).filter(|&size| size > 0).unique() {
            at_random.insert(size, self.mean_score(size, draws, &score)?);
        }
        let gain = |(source, (size, without))| Gain {
            source,
            items: items - size,
            gain: whole - without,
            random_gain: whole - at_random[&size],
        };
        Ok(sources.iter().unique().zip(withouts).map(gain).collect())
    }

    fn mean_score(
        &self,
        size: usize,
        draws: usize,
        score: &(impl Fn(&[usize]) -> Result<f64, Error> + Sync),
    ) -> Result<f64, Error> {
        if size == 0 || size > self.len() {
            return Err(Error::BadRange { start: 0, end: size, items: self.len() });
        }
        let subsets = subsets(self.len(), size, draws.max(1));
        let scores = subsets.par_iter().map(|subset| score(subset)).collect::<Result<Vec<_>, _>>()?;
        Ok(scores.iter().sum::<f64>() / scores.len() as f64)
    }
}

fn subsets(n: usize, size: usize, draws: usize) -> Vec<Vec<usize>> {
    let all = (0..n).combinations(size);
    if all.size_hint().1.is_some_and(|count| count <= draws) {
        return all.collect();
    }
    let mut random = fastrand::Rng::with_seed(1);
    (0..draws).map(|_| random.choose_multiple(0..n, size)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subsets_are_all_there_are_or_a_fair_draw() {
        assert_eq!(subsets(4, 3, 200), [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]);
        let drawn = subsets(20, 10, 200);
        for item in 0..20 {
            assert!((70..130).contains(&drawn.iter().filter(|subset| subset.contains(&item)).count()));
        }
    }
}
