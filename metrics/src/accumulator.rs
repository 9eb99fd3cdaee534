//! The score of more vectors than fit in memory.

use ndarray::{Array2, ArrayView2};

use crate::gram::{BATCH, add_to_lower};
use crate::input::{Noise, push_unit_vector};
use crate::{Error, Real, Rows, Spectrum};

/// Takes any number of vectors, a few at a time, in memory that depends only on their d dimensions.
///
/// It keeps XᵀX, which is d × d and has the same non-zero eigenvalues as the similarity matrix.
///
/// ```
/// let mut accumulator = vendi::Accumulator::new();
/// for _ in 0..1000 {
///     accumulator.add(&[[1.0, 0.0], [0.0, 1.0]])?;
/// }
/// assert!((accumulator.spectrum()?.score() - 2.0).abs() < 1e-12);
/// # Ok::<(), vendi::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Accumulator {
    /// The lower triangle of XᵀX.
    scatter: Array2<f64>,
    /// Unit vectors, end to end, that are not in `scatter` yet.
    pending: Vec<f64>,
    count: usize,
    dimensions: usize,
    /// That of the coarsest type added.
    noise: f64,
}

impl Accumulator {
    /// An accumulator with no vectors. The first one sets the number of dimensions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds vectors, one per row. They need not have unit length.
    ///
    /// # Errors
    ///
    /// [`Error::Ragged`], [`Error::NotFinite`] or [`Error::ZeroVector`], whose `row` counts all vectors ever
    /// added. The vectors before that row have been added, and the rest have not.
    pub fn add<T: Real>(&mut self, vectors: &(impl Rows<T> + ?Sized)) -> Result<(), Error> {
        let mut vectors = vectors.each_row();
        let mut full = Vec::new();
        loop {
            // The pool multiplies one batch while this thread checks and scales the next.
            let Self { scatter, pending, count, dimensions, noise } = self;
            let is_full = rayon::in_place_scope(|scope| {
                if !full.is_empty() {
                    scope.spawn(|_| add_scatter(scatter, &full, full.len() / BATCH));
                }
                for vector in vectors.by_ref() {
                    push_unit_vector(pending, vector, *count, (*count > 0).then_some(*dimensions))?;
                    *dimensions = vector.len();
                    *count += 1;
                    *noise = noise.max(Noise::of::<T>().in_vectors());
                    if count.is_multiple_of(BATCH) {
                        return Ok(true);
                    }
                }
                Ok(false)
            })?;
            if !is_full {
                return Ok(());
            }
            std::mem::swap(&mut full, &mut self.pending);
            self.pending.clear();
        }
    }

    /// The spectrum of the vectors so far, under cosine similarity and with equal weights.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`], if none has been added.
    pub fn spectrum(&self) -> Result<Spectrum, Error> {
        if self.count == 0 {
            return Err(Error::Empty);
        }
        let mut scatter = self.scatter.clone();
        add_scatter(&mut scatter, &self.pending, self.dimensions);
        Spectrum::of(&(scatter / self.count as f64), self.noise, f64::INFINITY)
    }
}

/// Adds XᵀX, where `vectors` has the rows of X end to end.
fn add_scatter(scatter: &mut Array2<f64>, vectors: &[f64], dimensions: usize) {
    if scatter.is_empty() {
        *scatter = Array2::zeros((dimensions, dimensions));
    }
    if let Ok(x) = ArrayView2::from_shape((vectors.len() / dimensions, dimensions), vectors) {
        add_to_lower(scatter, x.t());
    }
}
