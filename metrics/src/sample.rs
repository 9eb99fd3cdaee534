//! A checked set of items, and the matrix whose eigenvalues score it.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Axis};

use crate::input::to_matrix;
use crate::{Error, Real, Rows, Spectrum};

/// How far, in units of its type's epsilon, a unit vector may lie from its true position. Two
/// embeddings of one text, computed in different batches, differ by a tenth of this.
const VECTOR_NOISE: f64 = 256.0;

/// The same for one entry of a similarity matrix.
const ENTRY_NOISE: f64 = 16.0;

/// Items to be scored, with their similarities and weights.
///
/// ```
/// use vendi::Sample;
///
/// let spectrum = Sample::from_vectors(&[[1.0, 0.0], [0.0, 1.0]])?
///     .weighted(&[3.0, 1.0])?
///     .spectrum()?;
/// assert!((spectrum.score_of_order(2.0)? - 1.6).abs() < 1e-12);
/// # Ok::<(), vendi::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Sample {
    items: Items,
    /// Sums to 1.
    weights: Array1<f64>,
    epsilon: f64,
    tolerance: f64,
}

#[derive(Debug, Clone)]
enum Items {
    UnitVectors(Array2<f64>),
    Similarity(Array2<f64>),
}

impl Sample {
    /// Vectors, one per row, compared by cosine similarity. They need not have unit length.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`], [`Error::Ragged`], [`Error::NotFinite`] or [`Error::ZeroVector`].
    pub fn from_vectors<T: Real>(vectors: &(impl Rows<T> + ?Sized)) -> Result<Self, Error> {
        let mut vectors = to_matrix(vectors)?;
        for (row, mut vector) in vectors.outer_iter_mut().enumerate() {
            // Scale first, or the squares of very large or small values leave f64's range.
            let largest = vector.fold(0.0, |largest, value| value.abs().max(largest));
            if largest == 0.0 {
                return Err(Error::ZeroVector { row });
            }
            vector /= largest;
            let length = vector.dot(&vector).sqrt();
            vector /= length;
        }
        Ok(Self::equally_weighted::<T>(Items::UnitVectors(vectors)))
    }

    /// A similarity matrix: symmetric, positive semi-definite, with 1 on the diagonal.
    ///
    /// Entries may be off by 1e-5 in `f32` and by 1e-10 in `f64`.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`], [`Error::Ragged`], [`Error::NotFinite`], [`Error::NotSquare`],
    /// [`Error::DiagonalNotOne`] or [`Error::Asymmetric`]. An indefinite matrix shows only in its
    /// [`spectrum`](Self::spectrum).
    pub fn from_similarity<T: Real>(matrix: &(impl Rows<T> + ?Sized)) -> Result<Self, Error> {
        let k = to_matrix(matrix)?;
        let (rows, columns) = k.dim();
        if rows != columns {
            return Err(Error::NotSquare { rows, columns });
        }
        for ((row, column), &value) in k.indexed_iter() {
            if row == column && (value - 1.0).abs() > T::TOLERANCE {
                return Err(Error::DiagonalNotOne { row, value });
            }
            let difference = (value - k[[column, row]]).abs();
            if difference > T::TOLERANCE {
                return Err(Error::Asymmetric { row, column, difference });
            }
        }
        let exact =
            Array2::from_shape_fn(k.dim(), |(i, j)| k[[i, j]].midpoint(k[[j, i]]) / (k[[i, i]] * k[[j, j]]).sqrt());
        Ok(Self::equally_weighted::<T>(Items::Similarity(exact)))
    }

    /// Any items, compared by `similarity`. It is called on all n² ordered pairs, so that an
    /// asymmetric function is reported and not silently mirrored.
    ///
    /// # Errors
    ///
    /// Those of [`from_similarity`](Self::from_similarity).
    pub fn from_items<I, T: Real>(items: &[I], mut similarity: impl FnMut(&I, &I) -> T) -> Result<Self, Error> {
        let n = items.len();
        Self::from_similarity(&Array2::from_shape_fn((n, n), |(i, j)| similarity(&items[i], &items[j])))
    }

    /// Gives each item a weight. Weights are divided by their sum, so counts serve as well as
    /// probabilities: a weight of 2 is the same as listing the item twice.
    ///
    /// # Errors
    ///
    /// [`Error::WeightCount`], [`Error::InvalidWeight`] or [`Error::ZeroWeights`].
    pub fn weighted<'a, T: Real>(mut self, weights: impl IntoIterator<Item = &'a T>) -> Result<Self, Error> {
        let mut weights: Array1<f64> = weights.into_iter().map(|&weight| weight.into()).collect();
        if weights.len() != self.weights.len() {
            return Err(Error::WeightCount { expected: self.weights.len(), found: weights.len() });
        }
        if let Some(index) = weights.iter().position(|weight| !weight.is_finite() || *weight < 0.0) {
            return Err(Error::InvalidWeight { index, value: weights[index] });
        }
        let largest = weights.fold(0.0, |largest, weight| weight.max(largest));
        if largest == 0.0 {
            return Err(Error::ZeroWeights);
        }
        weights /= largest;
        self.weights = &weights / weights.sum();
        Ok(self)
    }

    /// The eigenvalues of √pᵢ Kᵢⱼ √pⱼ, which is K/n for equal weights p.
    ///
    /// For n vectors of d dimensions this decomposes the smaller of XXᵀ and XᵀX, which share their
    /// non-zero eigenvalues, so it takes O(nd·min(n, d)) time.
    ///
    /// # Errors
    ///
    /// [`Error::Indefinite`], if a similarity matrix has a negative eigenvalue that round-off
    /// cannot explain.
    pub fn spectrum(&self) -> Result<Spectrum, Error> {
        let root_weights = self.weights.sqrt().insert_axis(Axis(1));
        let (matrix, input_noise) = match &self.items {
            Items::UnitVectors(vectors) => {
                let x = vectors * &root_weights;
                let gram = if x.nrows() <= x.ncols() { x.dot(&x.t()) } else { x.t().dot(&x) };
                // An error of δ in the vectors adds eigenvalues of δ².
                (gram, (VECTOR_NOISE * self.epsilon).powi(2))
            }
            // Independent errors of δ in the entries add eigenvalues of about δ/√n.
            Items::Similarity(k) => (
                k * &root_weights * root_weights.t(),
                ENTRY_NOISE * self.epsilon * self.weights.dot(&self.weights).sqrt(),
            ),
        };
        // No entry of a semi-definite matrix exceeds its trace, and a huge one could overflow below.
        if let Some(entry) = matrix.iter().find(|entry| entry.abs() > 2.0) {
            return Err(Error::Indefinite { eigenvalue: 1.0 - entry.abs() });
        }

        let eigenvalues = eigenvalues(&matrix);
        let lowest = eigenvalues.iter().copied().fold(0.0, f64::min);
        if lowest < -self.tolerance {
            return Err(Error::Indefinite { eigenvalue: lowest });
        }
        let solver_noise = ENTRY_NOISE * f64::EPSILON * matrix.nrows() as f64;
        // Noise falls on both sides of zero, so a negative eigenvalue measures it directly.
        let noise = input_noise.max(solver_noise).max(-2.0 * lowest);
        Ok(Spectrum::above(noise, eigenvalues))
    }

    fn equally_weighted<T: Real>(items: Items) -> Self {
        let (Items::UnitVectors(rows) | Items::Similarity(rows)) = &items;
        let n = rows.nrows();
        Self { items, weights: Array1::from_elem(n, 1.0 / n as f64), epsilon: T::EPSILON, tolerance: T::TOLERANCE }
    }
}

/// The eigenvalues of a symmetric matrix whose trace is 1.
fn eigenvalues(matrix: &Array2<f64>) -> Vec<f64> {
    // The solver's test for convergence is relative to the diagonal, so on a matrix of low rank it
    // would chase zeros into underflow. Adding the identity moves every eigenvalue away from zero.
    let n = matrix.nrows();
    let shifted = DMatrix::from_fn(n, n, |i, j| matrix[[i, j]] + f64::from(i == j));
    shifted.symmetric_eigenvalues().iter().map(|eigenvalue| eigenvalue - 1.0).collect()
}
