//! The mean of 1 − cosine over all pairs.

use ndarray::{Array1, ArrayView2};

use super::definition::{Definition, Rule};

pub const DEFINITION: Definition = Definition {
    ignores_size: true,
    ..Definition::new("mean_distance", Rule::OfSet(|set, _| Ok(mean_distance(set.vectors))))
};

/// The cosines sum to the squared length of the vectors' sum.
pub fn mean_distance(vectors: ArrayView2<f32>) -> Option<f64> {
    let n = Some(vectors.nrows() as f64).filter(|&n| n > 1.0)?;
    let sum = vectors.outer_iter().fold(Array1::<f64>::zeros(vectors.ncols()), |sum, row| sum + row.mapv(f64::from));
    Some((1.0 - (sum.dot(&sum) - n) / (n * (n - 1.0))).max(0.0))
}
