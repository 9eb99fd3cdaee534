//! Splits vectors into a given number of cells, by spherical k-means.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;

use crate::Error;
use crate::input::to_unit_rows;

/// How many rows are multiplied at a time.
pub(crate) const BLOCK: usize = 256;
const STARTS: u64 = 4;
const MOST_STEPS: usize = 30;

/// Each vector's cell, from 0 to under `count`. A vector lies in the cell whose mean has the greatest cosine to it.
///
/// It is the best of a few seeded starts of k-means. Unlike [`clusters`](crate::clusters), it takes time only in
/// proportion to the number of vectors. Some cells may be empty.
///
/// ```
/// let cells = vendi::partition(ndarray::array![[1.0, 0.0], [0.0, 1.0], [1.0, 0.1]], 2)?;
/// assert!(cells[0] == cells[2] && cells[0] != cells[1]);
/// # Ok::<(), vendi::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`Sample::from_vectors`](crate::Sample::from_vectors).
pub fn partition(vectors: Array2<f32>, count: usize) -> Result<Vec<usize>, Error> {
    let vectors = to_unit_rows(vectors)?;
    let start = |seed| nearest_centres(vectors.view(), &centres(vectors.view(), count.max(1), MOST_STEPS, seed));
    let fit = |nearest: &Vec<(usize, f32)>| nearest.iter().map(|&(_, cosine)| f64::from(cosine)).sum::<f64>();
    let best = (0..STARTS).map(start).max_by(|a, b| fit(a).total_cmp(&fit(b)));
    Ok(best.into_iter().flatten().map(|(cell, _)| cell).collect())
}

/// At most `count` unit vectors around which the unit `vectors` gather.
pub(crate) fn centres(vectors: ArrayView2<f32>, count: usize, most_steps: usize, seed: u64) -> Array2<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut centres = vectors.select(Axis(0), &random.choose_multiple(0..vectors.nrows(), count));
    for _ in 0..most_steps {
        let mut sums = Array2::<f32>::zeros(centres.dim());
        for (vector, (cell, _)) in vectors.outer_iter().zip(nearest_centres(vectors, &centres)) {
            sums.row_mut(cell).scaled_add(1.0, &vector);
        }
        for mut sum in sums.outer_iter_mut() {
            match sum.dot(&sum).sqrt() {
                length if length.is_normal() => sum /= length,
                _ => sum.assign(&vectors.row(random.usize(..vectors.nrows()))),
            }
        }
        if std::mem::replace(&mut centres, sums) == centres {
            break;
        }
    }
    centres
}

/// What `read` makes of each vector's cosines to the `centres`.
pub(crate) fn map_cosines<T: Send>(
    vectors: ArrayView2<f32>,
    centres: &Array2<f32>,
    read: impl Fn(ArrayView1<f32>) -> T + Sync,
) -> Vec<T> {
    let blocks: Vec<_> = vectors.axis_chunks_iter(Axis(0), BLOCK).collect();
    let read_block = |block: ArrayView2<f32>| block.dot(&centres.t()).outer_iter().map(&read).collect::<Vec<_>>();
    blocks.into_par_iter().flat_map_iter(read_block).collect()
}

/// The place and the value of the first of the greatest `cosines`.
pub(crate) fn greatest(cosines: ArrayView1<f32>) -> (usize, f32) {
    cosines.iter().copied().enumerate().fold((0, f32::MIN), |best, next| if next.1 > best.1 { next } else { best })
}

fn nearest_centres(vectors: ArrayView2<f32>, centres: &Array2<f32>) -> Vec<(usize, f32)> {
    map_cosines(vectors, centres, greatest)
}
