//! A checked set of items, and the matrix whose eigenvalues score it.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis};

use crate::gram::{BATCH, add_to_lower, gram};
use crate::input::{Noise, push_row, push_unit_vector, to_matrix};
use crate::{Error, Real, Rows, Spectrum};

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
    noise: Noise,
}

#[derive(Debug, Clone)]
enum Items {
    /// More vectors than dimensions.
    UnitVectors(Array2<f64>),
    /// XXᵀ, for fewer.
    Cosines(Array2<f64>),
    Similarity(Array2<f64>),
}

impl Items {
    fn of_unit_vectors(x: Array2<f64>) -> Self {
        if x.nrows() <= x.ncols() { Self::Cosines(gram(x.view())) } else { Self::UnitVectors(x) }
    }
}

impl Sample {
    /// Vectors, one per row, compared by cosine similarity. They need not have unit length.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`], [`Error::Ragged`], [`Error::NotFinite`] or [`Error::ZeroVector`].
    pub fn from_vectors<T: Real>(vectors: &(impl Rows<T> + ?Sized)) -> Result<Self, Error> {
        Ok(Self::equally_weighted::<T>(Items::of_unit_vectors(to_matrix(vectors, push_unit_vector)?)))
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
        let k = to_matrix(matrix, push_row)?;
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

    /// The items in `range`, with their weights. Their similarities are not computed again, so scoring many
    /// parts of one set is cheap.
    ///
    /// ```
    /// let all = vendi::Sample::from_vectors(&[[1.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])?;
    /// assert_eq!(all.part(0..2)?.spectrum()?.score(), 1.0);
    /// # Ok::<(), vendi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::BadRange`], or [`Error::ZeroWeights`] if those items all weigh nothing.
    pub fn part(&self, range: Range<usize>) -> Result<Self, Error> {
        let (Range { start, end }, items) = (range, self.weights.len());
        if start >= end || end > items {
            return Err(Error::BadRange { start, end, items });
        }
        self.select(&(start..end).collect::<Vec<_>>())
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
        let weigh = |k: &Array2<f64>| k * &root_weights * root_weights.t();
        let (matrix, noise) = match &self.items {
            Items::UnitVectors(x) => (self.scatter(x, &Vec::from_iter(0..x.nrows())), self.noise.in_vectors()),
            Items::Cosines(k) => (weigh(k), self.noise.in_vectors()),
            Items::Similarity(k) => (weigh(k), self.noise.in_entries(self.weights.view())),
        };
        Spectrum::of(&matrix, noise, self.noise.tolerance)
    }

    pub(crate) fn len(&self) -> usize {
        self.weights.len()
    }

    /// The lower triangle of Σ pᵢxᵢxᵢᵀ over `rows` of `x`, of which only a few are copied at a time.
    fn scatter(&self, x: &Array2<f64>, rows: &[usize]) -> Array2<f64> {
        let mut scatter = Array2::zeros((x.ncols(), x.ncols()));
        for rows in rows.chunks(BATCH) {
            let weighted = x.select(Axis(0), rows) * self.weights.select(Axis(0), rows).sqrt().insert_axis(Axis(1));
            add_to_lower(&mut scatter, weighted.t());
        }
        scatter
    }

    /// A function that scores the items at some distinct places. With `are_large`, it is made ready for subsets that
    /// leave out only a few items, so that those cost no more than the few.
    pub(crate) fn subset_scorer(&self, are_large: bool) -> impl Fn(&[usize]) -> Result<f64, Error> + Sync {
        let vectors = if let Items::UnitVectors(x) = &self.items { Some(x) } else { None };
        let whole = vectors.filter(|_| are_large).map(|x| self.scatter(x, &Vec::from_iter(0..x.nrows())));
        move |chosen| {
            let weight: f64 = chosen.iter().map(|&item| self.weights[item]).sum();
            let Some(x) = vectors.filter(|x| chosen.len() > x.ncols() && weight > 0.0) else {
                return Ok(self.select(chosen)?.spectrum()?.score());
            };
            let scatter = match &whole {
                // Were most of the weight taken away, the whole's round-off could outweigh the rest.
                Some(whole) if weight > 0.5 => whole - self.scatter(x, &others(chosen, self.len())),
                _ => self.scatter(x, chosen),
            };
            Ok(Spectrum::of(&(scatter / weight), self.noise.in_vectors(), self.noise.tolerance)?.score())
        }
    }

    /// `chosen` are places within the sample.
    fn select(&self, chosen: &[usize]) -> Result<Self, Error> {
        let among = |k: &Array2<f64>| Array2::from_shape_fn([chosen.len(); 2], |(i, j)| k[[chosen[i], chosen[j]]]);
        let items = match &self.items {
            Items::UnitVectors(x) => Items::of_unit_vectors(x.select(Axis(0), chosen)),
            Items::Cosines(k) => Items::Cosines(among(k)),
            Items::Similarity(k) => Items::Similarity(among(k)),
        };
        let weights = self.weights.select(Axis(0), chosen);
        Self { items, weights: weights.clone(), noise: self.noise }.weighted(&weights)
    }

    fn equally_weighted<T: Real>(items: Items) -> Self {
        let (Items::UnitVectors(rows) | Items::Cosines(rows) | Items::Similarity(rows)) = &items;
        let n = rows.nrows();
        Self { items, weights: Array1::from_elem(n, 1.0 / n as f64), noise: Noise::of::<T>() }
    }
}

/// The places below `count` that are not `chosen`.
fn others(chosen: &[usize], count: usize) -> Vec<usize> {
    let mut is_chosen = vec![false; count];
    chosen.iter().for_each(|&place| is_chosen[place] = true);
    (0..count).filter(|&place| !is_chosen[place]).collect()
}
