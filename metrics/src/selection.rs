//! Chooses a varied subset.

use ndarray::{Array1, ArrayView2};

use crate::input::{push_unit_vector, to_matrix};
use crate::{Error, Real, Rows};

/// A swap must gain this much, so that rounding cannot undo it.
const LEAST_GAIN: f64 = 1e-9;
/// Later passes gain next to nothing.
const MOST_PASSES: usize = 10;

/// The rows of `count` vectors that are as varied as can be found, in ascending order. With fewer, it is all of them.
///
/// The first `held` vectors are in the set already. They count towards its variety, but are never returned.
///
/// It raises the Vendi Score of order 2, which is n² / Σ cos²ᵢⱼ. It adds the best vector one at a time, and then swaps
/// any for a better one. That takes time in proportion to `count` times the size of `vectors`, and may miss the very
/// best subset. Among equals, it takes the first.
///
/// ```
/// let vectors = [[1.0, 0.0, 0.0], [1.0, 0.1, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// assert_eq!(vendi::most_varied(&vectors, 3, 0)?, [0, 2, 3]);
/// assert_eq!(vendi::most_varied(&vectors, 2, 1)?, [2, 3]);
/// # Ok::<(), vendi::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`Sample::from_vectors`](crate::Sample::from_vectors).
pub fn most_varied<T: Real>(vectors: &(impl Rows<T> + ?Sized), count: usize, held: usize) -> Result<Vec<usize>, Error> {
    let vectors = to_matrix(vectors, push_unit_vector)?;
    let rows = vectors.nrows();
    let mut subset = Subset { vectors: vectors.view(), overlap: Array1::zeros(rows), is_in: vec![false; rows] };
    (0..held.min(rows)).for_each(|row| subset.set(row, true));

    let mut chosen = Vec::new();
    while let Some(row) = subset.least_overlapping().filter(|_| chosen.len() < count) {
        subset.set(row, true);
        chosen.push(row);
    }
    for _ in 0..MOST_PASSES {
        let before = chosen.clone();
        for row in &mut chosen {
            subset.set(*row, false);
            let is_better = |other: &usize| subset.overlap[*other] < subset.overlap[*row] - LEAST_GAIN;
            *row = subset.least_overlapping().filter(is_better).unwrap_or(*row);
            subset.set(*row, true);
        }
        if chosen == before {
            break;
        }
    }
    chosen.sort_unstable();
    Ok(chosen)
}

struct Subset<'a> {
    vectors: ArrayView2<'a, f64>,
    /// For each vector, the sum of its squared cosines with those in the subset.
    overlap: Array1<f64>,
    is_in: Vec<bool>,
}

impl Subset<'_> {
    fn set(&mut self, row: usize, is_in: bool) {
        let squares = self.vectors.dot(&self.vectors.row(row)).mapv_into(|cosine| cosine * cosine);
        self.overlap.scaled_add(if is_in { 1.0 } else { -1.0 }, &squares);
        self.is_in[row] = is_in;
    }

    /// Among the vectors outside it.
    fn least_overlapping(&self) -> Option<usize> {
        let outside = (0..self.is_in.len()).filter(|&row| !self.is_in[row]);
        outside.min_by(|&a, &b| self.overlap[a].total_cmp(&self.overlap[b]))
    }
}
