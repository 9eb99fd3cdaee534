//! The eigenvalues of a symmetric matrix, without its eigenvectors.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::{Deref, DerefMut};

use nalgebra::DMatrix;
use ndarray::Array2;
use pulp::{Arch, Simd, WithSimd};

/// nalgebra's solver has no wide vector instructions, and above this size it would take most of a score's time.
const LARGEST_FOR_NALGEBRA: usize = 32;

const ROWS_WORTH_SHARING: usize = 256;

/// `matrix` has a trace of 1, and only its lower triangle is read.
pub(crate) fn eigenvalues(matrix: &Array2<f64>) -> Vec<f64> {
    match matrix.nrows() {
        ..=LARGEST_FOR_NALGEBRA => by_nalgebra(matrix),
        size if size < ROWS_WORTH_SHARING => by_householder(matrix),
        // From inside the pool, handing out each reflection's work wakes no sleeping thread.
        _ => rayon::scope(|_| by_householder(matrix)),
    }
}

fn by_nalgebra(matrix: &Array2<f64>) -> Vec<f64> {
    // Its test for convergence is relative to the diagonal, so on a matrix of low rank it would chase zeros
    // into underflow. Adding the identity moves every eigenvalue away from zero.
    let n = matrix.nrows();
    let shifted = DMatrix::from_fn(n, n, |i, j| matrix[[i.max(j), i.min(j)]] + f64::from(i == j));
    shifted.symmetric_eigenvalues().iter().map(|eigenvalue| eigenvalue - 1.0).collect()
}

fn by_householder(matrix: &Array2<f64>) -> Vec<f64> {
    let rows = matrix.outer_iter().enumerate().map(|(i, row)| Aligned::new(row.iter().take(i + 1).copied()));
    let (mut diagonal, off_diagonal) = tridiagonalise(rows.collect());
    diagonalise(&mut diagonal, &off_diagonal);
    diagonal
}

/// Householder reflections, from the last row up (Golub and Van Loan, section 8.3.1). Gives the diagonal,
/// and the entry between each of its places and the next.
///
/// Each reflection needs A·v, and then changes A to A − v·wᵀ − w·vᵀ. One pass over A does the change of one
/// reflection and the product of the next, which halves the traffic to memory.
fn tridiagonalise(mut rows: Vec<Aligned>) -> (Vec<f64>, Vec<f64>) {
    let n = rows.len();
    let (mut diagonal, mut off_diagonal) = (vec![0.0; n], vec![0.0; n]);
    let (mut v, mut w) = (Aligned::zeros(n), Aligned::zeros(n));
    while let Some(mut next) = rows.pop() {
        let i = rows.len();
        next.iter_mut().zip(v.iter().zip(&*w)).for_each(|(a, (v_j, w_j))| *a -= v[i] * w_j + w[i] * v_j);
        diagonal[i] = next[i];
        next.values.pop();

        // The reflection I − next·nextᵀ/half takes the row onto its last entry.
        let length = next.iter().map(|a| a * a).sum::<f64>().sqrt();
        let Some(last) = next.last_mut() else { break };
        off_diagonal[i - 1] = -length.copysign(*last);
        let half = length * (length + last.abs());
        *last -= off_diagonal[i - 1];
        // A row of round-off needs no reflection, and dividing by its length could overflow.
        let inverse_half = if length > f64::EPSILON.powi(2) { 1.0 / half } else { 0.0 };

        let mut product = change_and_multiply(&mut rows, [&v, &w, &next]);
        let along = product.iter().zip(&*next).map(|(p, v)| p * v).sum::<f64>() * inverse_half / 2.0;
        product.iter_mut().zip(&*next).for_each(|(p, v)| *p = (*p - along * v) * inverse_half);
        (v, w) = (next, product);
    }
    (diagonal, off_diagonal)
}

/// Changes A to A − v·wᵀ − w·vᵀ, and gives the new A·x.
fn change_and_multiply(rows: &mut [Aligned], vectors: [&[f64]; 3]) -> Aligned {
    let part = |rows| Arch::new().dispatch(ChangeAndMultiply { rows, vectors });
    if rows.len() < ROWS_WORTH_SHARING {
        return part(rows);
    }
    // The two parts of the triangle are equally large, and each stays in its own core's cache.
    let (upper, lower) = rows.split_at_mut((rows.len() as f64 * FRAC_1_SQRT_2) as usize);
    let (mut product, of_upper) = rayon::join(|| part(lower), || part(upper));
    product.iter_mut().zip(&*of_upper).for_each(|(sum, part)| *sum += part);
    product
}

/// That work for some neighbouring rows of the lower triangle, with `vectors` being v, w and x.
struct ChangeAndMultiply<'a> {
    rows: &'a mut [Aligned],
    vectors: [&'a [f64]; 3],
}

impl WithSimd for ChangeAndMultiply<'_> {
    type Output = Aligned;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Aligned {
        let mut product = Aligned::zeros(self.rows.last().map_or(0, |row| row.len()));
        let (pairs, rest) = self.rows.as_chunks_mut::<2>();
        for pair in pairs {
            change_rows(simd, pair, self.vectors, &mut product);
        }
        for row in rest {
            change_rows(simd, std::array::from_mut(row), self.vectors, &mut product);
        }
        product
    }
}

/// The rows share each load of the vectors.
#[inline(always)]
fn change_rows<S: Simd, const ROWS: usize>(
    simd: S,
    rows: &mut [Aligned; ROWS],
    [v, w, x]: [&[f64]; 3],
    product: &mut [f64],
) {
    let first = rows[0].len() - 1;
    let whole = first - first % S::F64_LANES;
    let [vs, ws, xs] = [v, w, x].map(|vector| S::as_simd_f64s(&vector[..whole]).0);
    let products = S::as_mut_simd_f64s(&mut product[..whole]).0;
    let mut own = [[simd.splat_f64s(0.0); 4]; ROWS];
    for (i, [v_i, w_i, x_i, _]) in (first..).zip(&mut own) {
        (*v_i, *w_i, *x_i) = (simd.splat_f64s(-v[i]), simd.splat_f64s(-w[i]), simd.splat_f64s(x[i]));
    }
    let mut entries = rows.each_mut().map(|row| S::as_mut_simd_f64s(&mut row[..whole]).0);
    for j in 0..products.len() {
        let (v, w, x, mut product) = (vs[j], ws[j], xs[j], products[j]);
        for (entries, [v_i, w_i, x_i, sums]) in entries.iter_mut().zip(&mut own) {
            let a = simd.mul_add_e_f64s(*v_i, w, simd.mul_add_e_f64s(*w_i, v, entries[j]));
            *sums = simd.mul_add_e_f64s(a, x, *sums);
            product = simd.mul_add_e_f64s(a, *x_i, product);
            entries[j] = a;
        }
        products[j] = product;
    }
    for ((i, row), [.., sums]) in (first..).zip(rows).zip(own) {
        let (row, mut sum) = (&mut **row, simd.reduce_sum_f64s(sums));
        for j in whole..=i {
            row[j] -= v[i] * w[j] + w[i] * v[j];
            sum += row[j] * x[j];
            product[j] += row[j] * x[i];
        }
        product[i] = sum;
    }
}

/// Values that begin on a cache line, so that no vector of them straddles two.
struct Aligned {
    values: Vec<f64>,
    start: usize,
}

impl Aligned {
    fn new(items: impl ExactSizeIterator<Item = f64>) -> Self {
        const PER_LINE: usize = 8;
        let mut values = Vec::<f64>::with_capacity(items.len() + PER_LINE);
        let start = values.as_ptr().align_offset(PER_LINE * size_of::<f64>()).min(PER_LINE);
        values.extend(std::iter::repeat_n(0.0, start).chain(items));
        Self { values, start }
    }

    fn zeros(length: usize) -> Self {
        Self::new(std::iter::repeat_n(0.0, length))
    }
}

impl Deref for Aligned {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.values[self.start..]
    }
}

/// Implicit QL steps with Wilkinson's shift, until `diagonal` holds the eigenvalues. This is Pal, Walker and
/// Kahan's form (Parlett, section 8.15), which works on squares and so needs no root in its inner loop.
fn diagonalise(diagonal: &mut [f64], off_diagonal: &[f64]) {
    // Convergence is cubic, so this bound is never met; it only makes the loop plainly finite.
    const MOST_STEPS: usize = 200;
    let (n, d) = (diagonal.len(), diagonal);
    let mut squares: Vec<f64> = off_diagonal.iter().map(|entry| entry * entry).collect();
    for top in 0..n {
        for _ in 0..MOST_STEPS {
            // With a trace of 1, an absolute test is a relative one.
            let end = (top..n - 1).find(|&i| squares[i] <= (f64::EPSILON / 16.0).powi(2)).unwrap_or(n - 1);
            if end == top {
                break;
            }
            let entry = squares[top].sqrt();
            let gap = (d[top + 1] - d[top]) / (2.0 * entry);
            let shift = d[top] - entry / (gap + gap.hypot(1.0).copysign(gap));
            let (mut cos2, mut sin2, mut gamma) = (1.0, 0.0, d[end] - shift);
            let mut pivot2 = gamma * gamma;
            for i in (top..end).rev() {
                let (length2, last_cos2, last_gamma) = (pivot2 + squares[i], cos2, gamma);
                squares[i + 1] = sin2 * length2;
                (cos2, sin2) = (pivot2 / length2, squares[i] / length2);
                gamma = cos2 * (d[i] - shift) - sin2 * last_gamma;
                d[i + 1] = last_gamma + (d[i] - gamma);
                pivot2 = if cos2 > 1e-200 { gamma * gamma * (length2 / pivot2) } else { last_cos2 * squares[i] };
            }
            (squares[top], d[top]) = (sin2 * pivot2, shift + gamma);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_matrix_that_threads_share_gives_nalgebras_eigenvalues() {
        let mut random = fastrand::Rng::with_seed(1);
        let x = Array2::from_shape_simple_fn((ROWS_WORTH_SHARING + 21, 20), || random.f64() - 0.3);
        assert_equals_nalgebras(&x);
    }

    fn assert_equals_nalgebras(x: &Array2<f64>) {
        let gram = x.dot(&x.t());
        let gram = &gram / gram.diag().sum();
        let [ours, theirs] = [by_householder(&gram), by_nalgebra(&gram)].map(|mut values| {
            values.sort_by(f64::total_cmp);
            values
        });
        assert!(ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-13), "{ours:?} {theirs:?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        /// Few columns of small whole numbers give low rank, repeated eigenvalues and rows of zeros.
        #[test]
        fn our_solver_equals_nalgebras(n in 1..70_usize, rank in 1..80_usize, values in prop::collection::vec(-1..=1, 70 * 80)) {
            let x = Array2::from_shape_fn((n, rank), |(i, j)| if i + j == 0 { 1.0 } else { f64::from(values[i * 80 + j]) });
            assert_equals_nalgebras(&x);
        }
    }
}
