//! Some embedders give even unrelated texts much the same vector. These texts show what that shared part is.

use ndarray::{Array1, Array2, Axis};

/// They are model-written, and have nothing to do with each other.
pub const PROBES: [&str; 24] = [
    "Use it as a doorstop.",
    "The committee postponed its vote until spring.",
    "Photosynthesis turns light into sugar.",
    "My grandmother never learned to swim.",
    "a rusty bicycle bell",
    "Interest rates rose for the third month in a row.",
    "Simmer the lentils for twenty minutes.",
    "The goalkeeper dived to her left.",
    "Why do cats purr?",
    "Restart the router and try again.",
    "A violin has four strings.",
    "Volcanic ash closed the airport.",
    "Jealousy",
    "He apologised for losing the keys.",
    "Prime numbers never run out.",
    "Rome was sacked in the fifth century.",
    "Wear a wool scarf.",
    "The patient's fever broke overnight.",
    "Tenants deserve longer leases.",
    "Jupiter's storms last for centuries.",
    "Once upon a time, a dragon was afraid of the dark.",
    "Translate the poem into Portuguese.",
    "Tomatoes need full sun.",
    "Our store is closed on Sundays.",
];

/// Below this mean cosine of unrelated texts, there is nothing to take out. all-mpnet-base-v2 has 0.06, and e5 0.75.
pub const LEAST_SHARED: f32 = 0.15;

/// What to take from each vector, so that unrelated texts have a cosine of 0. `vectors` are those of the [`PROBES`].
pub fn shared_part(vectors: &Array2<f32>) -> Option<Array1<f32>> {
    let (mean, cosine) = (vectors.mean_axis(Axis(0))?, shared_cosine(vectors)?);
    Some(&mean * (cosine / mean.dot(&mean)))
}

/// The cosine of unrelated texts, unless that is near 0. `vectors` are those of the [`PROBES`].
pub fn shared_cosine(vectors: &Array2<f32>) -> Option<f32> {
    mean_cosine(vectors).filter(|&cosine| cosine >= LEAST_SHARED)
}

/// Over all pairs of unit `vectors`.
pub(super) fn mean_cosine(vectors: &Array2<f32>) -> Option<f32> {
    let (sum, count) = (vectors.sum_axis(Axis(0)), vectors.nrows() as f32);
    (count > 1.0).then(|| (sum.dot(&sum) - count) / (count * (count - 1.0)))
}
