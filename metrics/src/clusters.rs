//! Groups of vectors that lie close together.

use std::collections::HashMap;

use kodama::{Method, linkage};
use ndarray::{Array2, s};

use crate::input::{push_unit_vector, to_matrix};
use crate::{Error, Real, Rows};

/// How many rows of cosines are computed at a time.
const BLOCK: usize = 256;

/// Each vector's cluster, numbered from 0 in the order of their first vectors.
///
/// Two clusters are joined while the mean cosine distance between their vectors is at most `distance` (average
/// linkage). For n vectors it takes 2n² bytes, and time in proportion.
///
/// ```
/// assert_eq!(vendi::clusters(&[[1.0, 0.0], [0.0, 1.0], [1.0, 0.1]], 0.5)?, [0, 1, 0]);
/// # Ok::<(), vendi::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`Sample::from_vectors`](crate::Sample::from_vectors).
pub fn clusters<T: Real>(vectors: &(impl Rows<T> + ?Sized), distance: f64) -> Result<Vec<usize>, Error> {
    Ok(of_unit_vectors(to_matrix(vectors, push_unit_vector)?, distance))
}

fn of_unit_vectors(vectors: Array2<f64>, distance: f64) -> Vec<usize> {
    let n = vectors.nrows();
    let single = vectors.mapv(|value| value as f32);
    drop(vectors);
    let mut distances = Vec::with_capacity(n * (n - 1) / 2);
    for start in (0..n).step_by(BLOCK) {
        let cosines = single.slice(s![start..n.min(start + BLOCK), ..]).dot(&single.slice(s![start.., ..]).t());
        for (index, row) in cosines.outer_iter().enumerate() {
            distances.extend(row.slice(s![index + 1..]).iter().map(|cosine| (1.0 - cosine).max(0.0)));
        }
    }
    let tree = linkage(&mut distances, n, Method::Average);
    let joins = tree.steps().partition_point(|step| f64::from(step.dissimilarity) <= distance);

    // Step i makes the cluster n + i, so going backwards hands each root down to its vectors.
    let mut roots: Vec<usize> = (0..n + joins).collect();
    for (index, step) in tree.steps()[..joins].iter().enumerate().rev() {
        roots[step.cluster1] = roots[n + index];
        roots[step.cluster2] = roots[n + index];
    }
    let mut numbers = HashMap::new();
    let number = |root| {
        let next = numbers.len();
        *numbers.entry(root).or_insert(next)
    };
    roots[..n].iter().map(number).collect()
}
