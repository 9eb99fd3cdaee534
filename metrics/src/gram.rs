//! A·Aᵀ. It is symmetric, so a general product would do twice the work.

use ndarray::{Array2, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis, s};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

/// Rows of A that are multiplied together: three AVX-512 vectors.
const BAND: usize = 24;

/// Columns of A taken at a time, so that a band stays in the nearest cache.
pub(crate) const DEPTH: usize = 128;

const BANDS_WORTH_SHARING: usize = 8;

/// One column of one band.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Column([f64; BAND]);

/// A·Aᵀ, whole.
pub(crate) fn gram(a: ArrayView2<f64>) -> Array2<f64> {
    let mut lower = Array2::zeros((a.nrows(), a.nrows()));
    add_to_lower(&mut lower, a);
    Array2::from_shape_fn(lower.dim(), |(i, j)| lower[[i.max(j), i.min(j)]])
}

/// Adds A·Aᵀ to the lower triangle of `sums`, on every core. What lies above the diagonal means nothing.
pub(crate) fn add_to_lower(sums: &mut Array2<f64>, a: ArrayView2<f64>) {
    add_with(Arch::new(), sums, a);
}

fn add_with(arch: Arch, sums: &mut Array2<f64>, a: ArrayView2<f64>) {
    let mut packed = Vec::new();
    for a in a.axis_chunks_iter(Axis(1), DEPTH) {
        let depth = a.ncols();
        packed.resize(a.nrows().div_ceil(BAND) * depth, Column::default());
        each(a.axis_chunks_iter(Axis(0), BAND).zip(packed.chunks_mut(depth)), |(band, columns)| pack(band, columns));
        // The widest bands first, so that the threads finish together.
        each(sums.axis_chunks_iter_mut(Axis(0), BAND).enumerate().rev(), |(index, sums)| {
            arch.dispatch(Band { sums, packed: &packed[..(index + 1) * depth], depth });
        });
    }
}

/// Hands the bands out in order, to rayon's threads if there are enough to repay waking those.
fn each<T: Send>(bands: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Send + Sync) {
    if bands.len() < BANDS_WORTH_SHARING { bands.for_each(work) } else { bands.par_bridge().for_each(work) }
}

/// Column by column, with zeros below the last row.
fn pack(band: ArrayView2<f64>, columns: &mut [Column]) {
    if band.nrows() < BAND {
        columns.fill(Column::default());
    }
    // Slices are far quicker to walk than views, and one of the two layouts nearly always gives them.
    if let Some(rows) = band.outer_iter().map(|row| row.to_slice()).collect::<Option<Vec<_>>>() {
        for (index, column) in columns.iter_mut().enumerate() {
            column.0.iter_mut().zip(&rows).for_each(|(value, row)| *value = row[index]);
        }
        return;
    }
    for (column, values) in columns.iter_mut().zip(band.columns()) {
        match values.as_slice().and_then(|values| values.as_array()) {
            Some(&whole) => column.0 = whole,
            None => ArrayViewMut1::from(&mut column.0[..values.len()]).assign(&values),
        }
    }
}

/// Adds the products of the last band in `packed` with every band in it.
struct Band<'a, 'sums> {
    sums: ArrayViewMut2<'sums, f64>,
    packed: &'a [Column],
    depth: usize,
}

impl WithSimd for Band<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // The sums take three quarters of the registers, and leave enough for what is multiplied.
        if S::REGISTER_COUNT >= 32 { self.add::<S, 8, 3>(simd) } else { self.add::<S, 6, 2>(simd) }
    }
}

impl Band<'_, '_> {
    #[inline(always)]
    fn add<S: Simd, const ROWS: usize, const VECTORS: usize>(mut self, simd: S) {
        let own = &self.packed[self.packed.len() - self.depth..];
        for (index, other) in self.packed.chunks(self.depth).enumerate() {
            let end = self.sums.ncols().min((index + 1) * BAND);
            let mut sums = self.sums.slice_mut(s![.., index * BAND..end]);
            for (part, mut sums) in sums.axis_chunks_iter_mut(Axis(0), ROWS).enumerate() {
                let mut tile = [Column::default(); ROWS];
                for left in (0..BAND / S::F64_LANES).step_by(VECTORS) {
                    let mut held = [[simd.splat_f64s(0.0); VECTORS]; ROWS];
                    for (own, other) in own.iter().zip(other) {
                        let (a, b) =
                            (&own.0.as_chunks::<ROWS>().0[part], &S::as_simd_f64s(&other.0).0[left..left + VECTORS]);
                        for row in 0..ROWS {
                            for vector in 0..VECTORS {
                                held[row][vector] =
                                    simd.mul_add_e_f64s(simd.splat_f64s(a[row]), b[vector], held[row][vector]);
                            }
                        }
                    }
                    for (products, held) in tile.iter_mut().zip(held) {
                        S::as_mut_simd_f64s(&mut products.0).0[left..left + VECTORS].copy_from_slice(&held);
                    }
                }
                for (mut sums, products) in sums.outer_iter_mut().zip(&tile) {
                    for (sum, product) in sums.as_slice_mut().unwrap_or_default().iter_mut().zip(&products.0) {
                        *sum += product;
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_general_product_in_either_layout_and_each_instruction_set() {
        let all = [Some(Arch::Scalar), Some(Arch::new())].into_iter();
        #[cfg(target_arch = "x86_64")]
        let all = all.chain([pulp::x86::V3::try_new().map(Arch::V3)]);
        for arch in all.flatten() {
            for (rows, columns) in [(1, 1), (1, 5), (7, 1), (24, DEPTH), (25, DEPTH + 9), (400, 30)] {
                let a = Array2::from_shape_fn((rows, columns), |(i, j)| ((i * 31 + j * 17) % 13) as f64 - 6.0);
                let (by_columns, expected) = (a.t().as_standard_layout().into_owned(), a.dot(&a.t()));
                for a in [a.view(), by_columns.t()] {
                    let mut sums = Array2::zeros((rows, rows));
                    add_with(arch, &mut sums, a);
                    assert!(expected.indexed_iter().all(|((i, j), &value)| j > i || sums[[i, j]] == value));
                }
            }
        }
    }
}
