//! The spectrum of many f32 vectors, from products in f32 where that is exact enough.

use ndarray::{Array2, ArrayView1};
use rayon::prelude::*;

use crate::Spectrum;
use crate::gram::{BATCH, add_singles_to_lower};
use crate::input::Noise;

/// With fewer vectors or dimensions, the product is too small a part of the work.
const FEWEST_VECTORS: usize = 2048;
const FEWEST_DIMENSIONS: usize = 128;

/// Round-off moves an eigenvalue by up to about 3e-8 where the same vectors recur, and by far less elsewhere.
const LEAST_SURE_EIGENVALUE: f64 = 2e-7;

/// An embedder's norms leave a few directions empty. So few cannot move a score.
const MOST_UNSURE_EIGENVALUES: usize = 8;

/// `None` leaves the vectors to f64: if they are too few or faulty, or lie so close to fewer dimensions that round-off
/// could pass for variety.
pub(crate) fn spectrum(vectors: &[&[f32]]) -> Option<Spectrum> {
    let dimensions = vectors.first()?.len();
    if vectors.len() < FEWEST_VECTORS || dimensions < FEWEST_DIMENSIONS {
        return None;
    }
    // From inside the pool, handing out each batch's work wakes no sleeping thread.
    rayon::scope(|_| {
        let mut scatter = Array2::zeros((dimensions, dimensions));
        let mut units = vec![0.0; BATCH * dimensions];
        for batch in vectors.chunks(BATCH) {
            let units = &mut units[..batch.len() * dimensions];
            units.par_chunks_mut(dimensions).zip(batch).try_for_each(|(unit, vector)| write_unit(unit, vector))?;
            let units = ArrayView1::from(&*units).into_shape_with_order((batch.len(), dimensions)).ok()?;
            add_singles_to_lower(&mut scatter, units.t());
        }
        scatter /= scatter.diag().sum();
        let spectrum = Spectrum::of(&scatter, Noise::of::<f32>().in_vectors(), f64::INFINITY).ok()?;
        let sure = spectrum.eigenvalues().partition_point(|&value| value >= LEAST_SURE_EIGENVALUE);
        (dimensions - sure <= MOST_UNSURE_EIGENVALUES).then_some(spectrum)
    })
}

fn write_unit(unit: &mut [f32], vector: &[f32]) -> Option<()> {
    let square = ArrayView1::from(vector).dot(&ArrayView1::from(vector));
    let factor = square.sqrt().recip();
    unit.iter_mut().zip(vector).for_each(|(unit, value)| *unit = value * factor);
    (vector.len() == unit.len() && (1e-20..1e20).contains(&square)).then_some(())
}
