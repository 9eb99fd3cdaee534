//! The eigenvalues of a symmetric matrix, without its eigenvectors.

use multiversion::multiversion;
use nalgebra::DMatrix;
use ndarray::Array2;

/// nalgebra's solver has no wide vector instructions, and above this size it would take most of a score's time.
const LARGEST_FOR_NALGEBRA: usize = 32;

const LANES: usize = 8;

/// `matrix` has a trace of 1, and only its lower triangle is read.
pub(crate) fn eigenvalues(matrix: &Array2<f64>) -> Vec<f64> {
    if matrix.nrows() <= LARGEST_FOR_NALGEBRA { by_nalgebra(matrix) } else { by_householder(matrix) }
}

fn by_nalgebra(matrix: &Array2<f64>) -> Vec<f64> {
    // Its test for convergence is relative to the diagonal, so on a matrix of low rank it would chase zeros
    // into underflow. Adding the identity moves every eigenvalue away from zero.
    let n = matrix.nrows();
    let shifted = DMatrix::from_fn(n, n, |i, j| matrix[[i.max(j), i.min(j)]] + f64::from(i == j));
    shifted.symmetric_eigenvalues().iter().map(|eigenvalue| eigenvalue - 1.0).collect()
}

fn by_householder(matrix: &Array2<f64>) -> Vec<f64> {
    let rows = matrix.outer_iter().enumerate().map(|(i, row)| row.iter().take(i + 1).copied().collect());
    let (mut diagonal, mut off_diagonal) = tridiagonalise(rows.collect());
    diagonalise(&mut diagonal, &mut off_diagonal);
    diagonal
}

/// Householder reflections, from the last row up (Golub and Van Loan, section 8.3.1). Gives the diagonal,
/// and the entry between each of its places and the next.
///
/// Each reflection needs A·v, and then changes A to A − v·wᵀ − w·vᵀ. One pass over A does the change of one
/// reflection and the product of the next, which halves the traffic to memory.
fn tridiagonalise(mut rows: Vec<Vec<f64>>) -> (Vec<f64>, Vec<f64>) {
    let n = rows.len();
    let (mut diagonal, mut off_diagonal) = (vec![0.0; n], vec![0.0; n]);
    let (mut v, mut w) = (vec![0.0; n], vec![0.0; n]);
    while let Some(mut next) = rows.pop() {
        let i = rows.len();
        next.iter_mut().zip(v.iter().zip(&w)).for_each(|(a, (v_j, w_j))| *a -= v[i] * w_j + w[i] * v_j);
        diagonal[i] = next[i];
        next.truncate(i);

        // The reflection I − next·nextᵀ/half takes the row onto its last entry.
        let length = next.iter().map(|a| a * a).sum::<f64>().sqrt();
        let Some(last) = next.last_mut() else { break };
        off_diagonal[i - 1] = -length.copysign(*last);
        let half = length * (length + last.abs());
        *last -= off_diagonal[i - 1];
        // A row of round-off needs no reflection, and dividing by its length could overflow.
        let inverse_half = if length > f64::EPSILON.powi(2) { 1.0 / half } else { 0.0 };

        let mut product = change_and_multiply(&mut rows, &v, &w, &next);
        let along = product.iter().zip(&next).map(|(p, v)| p * v).sum::<f64>() * inverse_half / 2.0;
        product.iter_mut().zip(&next).for_each(|(p, v)| *p = (*p - along * v) * inverse_half);
        (v, w) = (next, product);
    }
    (diagonal, off_diagonal)
}

/// Changes A to A − v·wᵀ − w·vᵀ, and gives the new A·x.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn change_and_multiply(rows: &mut [Vec<f64>], v: &[f64], w: &[f64], x: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; rows.len()];
    for (i, row) in rows.iter_mut().enumerate() {
        let (v_i, w_i, x_i) = (v[i], w[i], x[i]);
        let mut sums = [0.0; LANES];
        let vectors = (row[..i].as_chunks_mut::<LANES>().0.iter_mut().zip(product.as_chunks_mut::<LANES>().0))
            .zip(v.as_chunks::<LANES>().0.iter().zip(w.as_chunks::<LANES>().0).zip(x.as_chunks::<LANES>().0));
        for ((row, product), ((&v, &w), &x)) in vectors {
            let (mut a, mut p) = (*row, *product);
            for lane in 0..LANES {
                a[lane] -= v_i * w[lane] + w_i * v[lane];
                sums[lane] += a[lane] * x[lane];
                p[lane] += a[lane] * x_i;
            }
            (*row, *product) = (a, p);
        }
        let mut sum: f64 = sums.iter().sum();
        for j in i - i % LANES..=i {
            row[j] -= v_i * w[j] + w_i * v[j];
            sum += row[j] * x[j];
            product[j] += row[j] * x_i;
        }
        product[i] = sum;
    }
    product
}

/// Implicit QL steps with Wilkinson's shift, until `diagonal` holds the eigenvalues.
fn diagonalise(diagonal: &mut [f64], off_diagonal: &mut [f64]) {
    // Convergence is cubic, so this bound is never met; it only makes the loop plainly finite.
    const MOST_STEPS: usize = 200;
    let (n, d, e) = (diagonal.len(), diagonal, off_diagonal);
    for top in 0..n {
        for _ in 0..MOST_STEPS {
            // With a trace of 1, an absolute test is a relative one.
            let end = (top..n - 1).find(|&i| e[i].abs() <= f64::EPSILON / 16.0).unwrap_or(n - 1);
            if end == top {
                break;
            }
            let gap = (d[top + 1] - d[top]) / (2.0 * e[top]);
            let mut chased = d[end] - d[top] + e[top] / (gap + gap.hypot(1.0).copysign(gap));
            let (mut sin, mut cos, mut moved) = (1.0, 1.0, 0.0);
            for i in (top..end).rev() {
                let (bulge, kept) = (sin * e[i], cos * e[i]);
                let length = (bulge * bulge + chased * chased).sqrt();
                e[i + 1] = length;
                (sin, cos) = if length > 0.0 { (bulge / length, chased / length) } else { (0.0, 1.0) };
                let below = d[i + 1] - moved;
                let turned = (d[i] - below) * sin + 2.0 * cos * kept;
                moved = sin * turned;
                d[i + 1] = below + moved;
                chased = cos * turned - kept;
            }
            d[top] -= moved;
            (e[top], e[end]) = (chased, 0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        /// Few columns of small whole numbers give low rank, repeated eigenvalues and rows of zeros.
        #[test]
        fn our_solver_equals_nalgebras(n in 1..70_usize, rank in 1..80_usize, values in prop::collection::vec(-1..=1, 70 * 80)) {
            let x = Array2::from_shape_fn((n, rank), |(i, j)| if i + j == 0 { 1.0 } else { f64::from(values[i * 80 + j]) });
            let gram = x.dot(&x.t());
            let gram = &gram / gram.diag().sum();
            let [ours, theirs] = [by_householder(&gram), by_nalgebra(&gram)].map(|mut values| {
                values.sort_by(f64::total_cmp);
                values
            });
            prop_assert!(ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-13), "{ours:?} {theirs:?}");
        }
    }
}
