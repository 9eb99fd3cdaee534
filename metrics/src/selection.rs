//! Chooses a varied subset.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use crate::gram::{add_to_lower, gram};
use crate::input::{push_unit_vector, to_matrix};
use crate::{Error, Real, Rows};

/// A swap must gain this much, so that rounding cannot undo it.
const LEAST_GAIN: f64 = 1e-9;
/// Later passes gain next to nothing.
const MOST_PASSES: usize = 10;

/// A set that grows by the vectors that make it the most varied.
///
/// It raises the Vendi Score of order 2, which is n² / Σ cos²ᵢⱼ. Its memory does not grow with the set. So to pick from
/// very many vectors, offer them in random batches of a few thousand, and pick a share of each.
///
/// ```
/// let vectors = [[1.0, 0.0, 0.0], [1.0, 0.1, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// assert_eq!(vendi::VariedSubset::new().pick(&vectors, 3)?, [0, 2, 3]);
///
/// let mut subset = vendi::VariedSubset::new();
/// subset.add(&[[1.0, 0.0, 0.0]], 1.0)?;
/// assert_eq!(subset.pick(&vectors, 2)?, [2, 3]);
/// # Ok::<(), vendi::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct VariedSubset {
    /// The lower triangle of XᵀX, where each row of X is a member times the root of its weight.
    scatter: Array2<f64>,
    /// The rows of X that are not in `scatter` yet. Most sets are picked from once, and never need it.
    latest: Array2<f64>,
}

impl VariedSubset {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts all `vectors` into the set, so that later picks differ from them. Each counts as `weight` members.
    ///
    /// # Errors
    ///
    /// As for [`pick_weighted`](Self::pick_weighted).
    pub fn add<T: Real>(&mut self, vectors: &(impl Rows<T> + ?Sized), weight: f64) -> Result<(), Error> {
        let vectors = to_matrix(vectors, push_unit_vector)?;
        let weights = vec![weight; vectors.nrows()];
        self.latest = self.prepare(vectors, &weights)?;
        Ok(())
    }

    /// Puts `count` of `vectors` into the set, or all if there are fewer, and gives their rows in ascending order.
    ///
    /// It adds the best vector one at a time, and then swaps any for a better one, so it may miss the very best subset.
    /// Among equals, it takes the first. For n vectors it takes 16n² bytes.
    ///
    /// # Errors
    ///
    /// Those of [`Sample::from_vectors`](crate::Sample::from_vectors), and [`Error::Ragged`] if earlier vectors had
    /// another length.
    pub fn pick<T: Real>(&mut self, vectors: &(impl Rows<T> + ?Sized), count: usize) -> Result<Vec<usize>, Error> {
        self.pick_weighted(vectors, count, &vec![1.0; vectors.each_row().count()])
    }

    /// The same, where each vector counts as its weight in members. A lighter one crowds the set less, and so is
    /// preferred.
    ///
    /// # Errors
    ///
    /// Also [`Error::WeightCount`] and [`Error::InvalidWeight`].
    pub fn pick_weighted<T: Real>(
        &mut self,
        vectors: &(impl Rows<T> + ?Sized),
        count: usize,
        weights: &[f64],
    ) -> Result<Vec<usize>, Error> {
        let vectors = self.prepare(to_matrix(vectors, push_unit_vector)?, weights)?;
        Ok(self.pick_prepared(&vectors, count, weights))
    }

    /// Checks and weighs unit `vectors`, and brings `scatter` up to date.
    fn prepare(&mut self, vectors: Array2<f64>, weights: &[f64]) -> Result<Array2<f64>, Error> {
        let (found, expected) = (vectors.ncols(), self.latest.ncols().max(self.scatter.ncols()));
        if ![0, found].contains(&expected) {
            return Err(Error::Ragged { row: 0, expected, found });
        } else if weights.len() != vectors.nrows() {
            return Err(Error::WeightCount { expected: vectors.nrows(), found: weights.len() });
        } else if let Some(index) = weights.iter().position(|weight| !weight.is_finite() || *weight < 0.0) {
            return Err(Error::InvalidWeight { index, value: weights[index] });
        }
        let latest = std::mem::take(&mut self.latest);
        if !latest.is_empty() {
            if self.scatter.is_empty() {
                self.scatter = Array2::zeros((found, found));
            }
            add_to_lower(&mut self.scatter, latest.t());
        }
        Ok(vectors * ArrayView1::from(weights).sqrt().insert_axis(Axis(1)))
    }

    fn pick_prepared(&mut self, vectors: &Array2<f64>, count: usize, weights: &[f64]) -> Vec<usize> {
        // A vector overlaps itself too, and each other pair counts twice.
        let mut overlap = ArrayView1::from(weights).pow2() / 2.0;
        if !self.scatter.is_empty() {
            let scatter = Array2::from_shape_fn(self.scatter.dim(), |(i, j)| self.scatter[[i.max(j), i.min(j)]]);
            overlap += &(vectors.dot(&scatter) * vectors).sum_axis(Axis(1));
        }
        let squares = gram(vectors.view()).mapv_into(|product| product * product);
        let chosen = Batch { squares, overlap, is_in: vec![false; vectors.nrows()] }.choose(count);
        self.latest = vectors.select(Axis(0), &chosen);
        chosen
    }
}

struct Batch {
    /// The squared product of each two vectors.
    squares: Array2<f64>,
    /// For each vector, the sum of those with the set's members.
    overlap: Array1<f64>,
    is_in: Vec<bool>,
}

impl Batch {
    fn choose(mut self, count: usize) -> Vec<usize> {
        let mut chosen = Vec::new();
        while let Some(row) = self.least_overlapping().filter(|_| chosen.len() < count) {
            self.set(row, true);
            chosen.push(row);
        }
        for _ in 0..MOST_PASSES {
            let before = chosen.clone();
            for row in &mut chosen {
                self.set(*row, false);
                let is_better = |other: &usize| self.overlap[*other] < self.overlap[*row] - LEAST_GAIN;
                *row = self.least_overlapping().filter(is_better).unwrap_or(*row);
                self.set(*row, true);
            }
            if chosen == before {
                break;
            }
        }
        chosen.sort_unstable();
        chosen
    }

    fn set(&mut self, row: usize, is_in: bool) {
        self.overlap.scaled_add(if is_in { 1.0 } else { -1.0 }, &self.squares.row(row));
        self.is_in[row] = is_in;
    }

    /// Among the vectors outside the set.
    fn least_overlapping(&self) -> Option<usize> {
        let outside = self.overlap.iter().enumerate().filter(|&(row, _)| !self.is_in[row]);
        outside.min_by(|a, b| a.1.total_cmp(b.1)).map(|(row, _)| row)
    }
}
