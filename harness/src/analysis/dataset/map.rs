//! Lays vectors out on a plane so that neighbours stay together, by t-SNE (van der Maaten and Hinton, 2008).
//!
//! It starts from the principal components, and so gives the same map every time.

use ndarray::{Array2, ArrayViewMut1};
use rayon::prelude::*;

use crate::analysis::report::explorer::principal_plane;

/// Each step takes time in proportion to the square of this.
pub const MOST_POINTS: usize = 800;
/// How many neighbours count for a point, in effect.
const PERPLEXITY: f32 = 30.0;
/// Each stage's steps, how much it overstates attraction, and its momentum.
const STAGES: [(usize, f32, f32); 2] = [(80, 12.0, 0.5), (220, 1.0, 0.8)];

type Point = [f32; 2];

pub fn layout(vectors: &Array2<f32>) -> Vec<Point> {
    let mut affinities = vectors.dot(&vectors.t());
    let ([x, y], _) = principal_plane(&affinities);
    let n = vectors.nrows() as f32;
    for (own, row) in affinities.outer_iter_mut().enumerate() {
        to_neighbour_chances(row, own, PERPLEXITY.min(n / 4.0));
    }
    let affinities = (&affinities + &affinities.t()).as_standard_layout().into_owned() / (2.0 * n);

    let mut points: Vec<Point> = x.iter().zip(&y).map(|(x, y)| [x / 100.0, y / 100.0]).collect();
    let mut speeds = vec![[0.0; 2]; points.len()];
    for (steps, exaggeration, momentum) in STAGES {
        for _ in 0..steps {
            let forces: Vec<_> =
                (0..points.len()).into_par_iter().map(|own| forces(&points, own, &affinities)).collect();
            // Each point has counted itself.
            let total = forces.iter().map(|(.., closeness)| closeness - 1.0).sum::<f32>();
            for ((point, speed), (pull, push, _)) in points.iter_mut().zip(&mut speeds).zip(forces) {
                for axis in 0..2 {
                    speed[axis] = momentum * speed[axis] + n * (pull[axis] - push[axis] / total / exaggeration);
                    point[axis] += speed[axis];
                }
            }
        }
    }
    points
}

/// Turns a point's `cosines` into the chances that it picks each other point as its neighbour.
fn to_neighbour_chances(mut cosines: ArrayViewMut1<f32>, own: usize, perplexity: f32) {
    cosines[own] = -2.0;
    let nearest = cosines.fold(f32::MIN, |nearest, &cosine| nearest.max(cosine));
    let chances = |log_sharpness: f32| {
        let weights = cosines.mapv(|cosine| ((cosine - nearest) * log_sharpness.exp()).exp());
        &weights / weights.sum()
    };
    let (mut low, mut high) = (0.0_f32, 10.0);
    for _ in 0..10 {
        let middle = low.midpoint(high);
        let entropy = -chances(middle).fold(0.0, |sum, &chance| sum + chance * chance.max(f32::MIN_POSITIVE).ln());
        *(if entropy > perplexity.ln() { &mut low } else { &mut high }) = middle;
    }
    let chances = chances(low);
    cosines.assign(&chances);
}

/// The pull of its neighbours on the point `own`, that of all points, and the sum of its closeness to those.
fn forces(points: &[Point], own: usize, affinities: &Array2<f32>) -> (Point, Point, f32) {
    let ([x, y], mut pull, mut push, mut total) = (points[own], [0.0; 2], [0.0; 2], 0.0);
    for (other, affinity) in points.iter().zip(affinities.row(own).to_slice().unwrap_or_default()) {
        let (right, up) = (other[0] - x, other[1] - y);
        let closeness = 1.0 / (1.0 + right * right + up * up);
        pull = [pull[0] + affinity * closeness * right, pull[1] + affinity * closeness * up];
        push = [push[0] + closeness * closeness * right, push[1] + closeness * closeness * up];
        total += closeness;
    }
    (pull, push, total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_point_lies_nearest_to_one_of_its_own_group() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut vectors =
            Array2::from_shape_fn((90, 16), |(row, axis)| f32::from(row % 6 == axis) + 0.3 * random.f32());
        crate::embedding::to_unit_length(&mut vectors);
        let points = layout(&vectors);
        for (own, [x, y]) in points.iter().enumerate() {
            let distance = |other: &usize| (points[*other][0] - x).hypot(points[*other][1] - y);
            let nearest = (0..90).filter(|&other| other != own).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            assert_eq!(nearest.unwrap() % 6, own % 6);
        }
    }
}
