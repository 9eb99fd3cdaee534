#![doc = include_str!("../README.md")]

mod accumulator;
mod cells;
mod clusters;
mod direction;
mod duplicates;
mod eigen;
mod error;
mod gram;
mod input;
mod partition;
mod sample;
mod selection;
mod single;
mod spectrum;
mod subsets;

pub use accumulator::Accumulator;
pub use clusters::clusters;
pub use direction::remove_direction;
pub use duplicates::{DuplicateSearch, Duplicates, Original};
pub use error::Error;
pub use input::{Real, Rows};
pub use partition::partition;
pub use sample::Sample;
pub use selection::VariedSubset;
pub use spectrum::Spectrum;
pub use subsets::Gain;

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
    Ok(spectrum(vectors)?.score())
}

/// The spectrum of `vectors` with equal weights, which gives a score of any order. It takes less memory than a
/// [`Sample`] does when there are many.
///
/// # Errors
///
/// Those of [`Sample::from_vectors`].
pub fn spectrum<T: Real>(vectors: &(impl Rows<T> + ?Sized)) -> Result<Spectrum, Error> {
    let dimensions = vectors.each_row().next().map_or(0, |first| first.len());
    if vectors.each_row().count() <= dimensions {
        return Sample::from_vectors(vectors)?.spectrum();
    }
    let singles: Option<Vec<_>> = vectors.each_row().map(|row| T::as_singles(row.to_slice()?)).collect();
    if let Some(spectrum) = singles.and_then(|singles| single::spectrum(&singles)) {
        return Ok(spectrum);
    }
    // With no weights to wait for, many vectors need not be copied.
    let mut accumulator = Accumulator::new();
    accumulator.add(vectors)?;
    accumulator.spectrum()
}
