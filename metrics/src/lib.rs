#![doc = include_str!("../README.md")]

mod error;
mod input;
mod sample;
mod spectrum;

pub use error::Error;
pub use input::{Real, Rows};
pub use sample::Sample;
pub use spectrum::Spectrum;

/// The Vendi Score of `vectors`, one per row, under cosine similarity.
///
/// This is order 1 with equal weights; [`Sample`] offers the rest.
///
/// ```
/// let three_directions = [[1.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 3.0]];
/// assert!((vendi::score(&three_directions)? - 3.0).abs() < 1e-12);
/// # Ok::<(), vendi::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`Sample::from_vectors`].
pub fn score<T: Real>(vectors: &(impl Rows<T> + ?Sized)) -> Result<f64, Error> {
    Ok(Sample::from_vectors(vectors)?.spectrum()?.score())
}
