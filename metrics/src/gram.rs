//! A·Aᵀ. It is symmetric, so a general product would do twice the work.

use ndarray::{Array2, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

/// Columns of A whose products are summed at a time, so that a band of them stays in the nearest cache.
const DEPTH: usize = 128;

/// Columns of A that are packed at a time, and so pass between two meetings of the threads.
pub(crate) const BATCH: usize = 4 * DEPTH;

const ROWS_WORTH_SHARING: usize = 170;

/// One column of a band, which is some rows of A that are multiplied together. It fills three cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Column<T, const BAND: usize>([T; BAND]);

/// A·Aᵀ, whole.
pub(crate) fn gram(a: ArrayView2<f64>) -> Array2<f64> {
    let mut lower = Array2::zeros((a.nrows(), a.nrows()));
    add_to_lower(&mut lower, a);
    Array2::from_shape_fn(lower.dim(), |(i, j)| lower[[i.max(j), i.min(j)]])
}

/// Adds A·Aᵀ to the lower triangle of `sums`, on every core. What lies above the diagonal means nothing.
pub(crate) fn add_to_lower(sums: &mut Array2<f64>, a: ArrayView2<f64>) {
    add_in::<f64, 24>(Arch::new(), sums, a);
}

/// The same at twice the speed. Each [`DEPTH`] products are summed in f32, and only those sums in f64.
pub(crate) fn add_singles_to_lower(sums: &mut Array2<f64>, a: ArrayView2<f32>) {
    add_in::<f32, 48>(Arch::new(), sums, a);
}

fn add_in<T: Factor, const BAND: usize>(arch: Arch, sums: &mut Array2<f64>, a: ArrayView2<T>) {
    let is_shared = a.nrows() >= ROWS_WORTH_SHARING;
    let mut bands = vec![Vec::new(); a.nrows().div_ceil(BAND)];
    for a in a.axis_chunks_iter(Axis(1), if is_shared { BATCH } else { DEPTH }) {
        each(is_shared, a.axis_chunks_iter(Axis(0), BAND).zip(&mut bands), |(band, columns)| pack(band, columns));
        // The widest bands first, so that the threads finish together.
        each(is_shared, sums.axis_chunks_iter_mut(Axis(0), BAND).enumerate().rev(), |(index, sums)| {
            arch.dispatch(Band::<T, BAND> { sums, bands: &bands[..=index] });
        });
    }
}

/// Hands the bands out in order, to rayon's threads if there are enough to repay waking those.
fn each<T: Send>(is_shared: bool, bands: impl Iterator<Item = T> + Send, work: impl Fn(T) + Send + Sync) {
    if is_shared { bands.par_bridge().for_each(work) } else { bands.for_each(work) }
}

/// Column by column, with zeros below the last row.
fn pack<T: Factor, const BAND: usize>(band: ArrayView2<T>, columns: &mut Vec<Column<T, BAND>>) {
    let zeros = Column([T::default(); BAND]);
    // Slices are far quicker to walk than views, and one of the two layouts nearly always gives them.
    if let Some(rows) = band.outer_iter().map(|row| row.to_slice()).collect::<Option<Vec<_>>>() {
        columns.resize(band.ncols(), zeros);
        // A cache line of each row at a time, since the rows may lie so far apart that they push each other out.
        for (line, columns) in columns.chunks_mut(8).enumerate() {
            for (index, row) in rows.iter().enumerate().take(BAND) {
                columns.iter_mut().zip(&row[8 * line..]).for_each(|(column, &value)| column.0[index] = value);
            }
        }
        return;
    }
    columns.clear();
    columns.extend(band.axis_iter(Axis(1)).map(
        |values| match values.as_slice().and_then(|values| values.as_array()) {
            Some(&whole) => Column(whole),
            None => {
                let mut column = zeros;
                ArrayViewMut1::from(&mut column.0[..values.len()]).assign(&values);
                column
            }
        },
    ));
}

/// Adds the products of the last of `bands` with every one of them.
struct Band<'a, 'sums, T, const BAND: usize> {
    sums: ArrayViewMut2<'sums, f64>,
    bands: &'a [Vec<Column<T, BAND>>],
}

impl<T: Factor, const BAND: usize> WithSimd for Band<'_, '_, T, BAND> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // The sums leave enough registers for what is multiplied.
        if S::REGISTER_COUNT >= 32 { self.add::<S, 8, 3>(simd) } else { self.add::<S, 6, 2>(simd) }
    }
}

impl<T: Factor, const BAND: usize> Band<'_, '_, T, BAND> {
    #[inline(always)]
    fn add<S: Simd, const ROWS: usize, const VECTORS: usize>(mut self, simd: S) {
        let ((rows, width), vectors) = (self.sums.dim(), T::vectors::<S>(&[T::default(); BAND]).len());
        let (sums, Some(own)) = (self.sums.as_slice_mut().unwrap_or_default(), self.bands.last()) else { return };
        let (lanes, mut products) = (BAND / vectors, Column([T::default(); BAND]));
        for (index, other) in self.bands.iter().enumerate() {
            // The rows of `sums` lie so far apart that they would push each other out of the nearest cache.
            let mut block = [[0.0; BAND]; BAND];
            for (own, other) in own.chunks(DEPTH).zip(other.chunks(DEPTH)) {
                for left in (0..vectors).step_by(VECTORS) {
                    let above_diagonal = if index + 1 == self.bands.len() { left * lanes / ROWS } else { 0 };
                    let parts = block.as_chunks_mut::<ROWS>().0.iter_mut().enumerate();
                    for (part, block) in parts.take(rows.div_ceil(ROWS)).skip(above_diagonal) {
                        for (sums, held) in
                            block.iter_mut().zip(Self::tile::<S, ROWS, VECTORS>(simd, own, other, part, left))
                        {
                            T::vectors_mut::<S>(&mut products.0)[..VECTORS].copy_from_slice(&held);
                            let sums = &mut sums[left * lanes..][..VECTORS * lanes];
                            sums.iter_mut().zip(&products.0).for_each(|(sum, &product)| *sum += product.into());
                        }
                    }
                }
            }
            for (sums, block) in sums.chunks_mut(width).zip(&block) {
                sums[index * BAND..].iter_mut().zip(block).for_each(|(sum, part)| *sum += part);
            }
        }
    }

    /// The products of one `part` of `own`'s rows with some of `other`'s, from the vector `left` on.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        simd: S,
        own: &[Column<T, BAND>],
        other: &[Column<T, BAND>],
        part: usize,
        left: usize,
    ) -> [[T::Vector<S>; VECTORS]; ROWS] {
        let mut held = [[T::default().splat(simd); VECTORS]; ROWS];
        for (own, other) in own.iter().zip(other) {
            let (a, b) = (&own.0.as_chunks::<ROWS>().0[part], &T::vectors::<S>(&other.0)[left..left + VECTORS]);
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    held[row][vector] = T::mul_add(simd, a[row].splat(simd), b[vector], held[row][vector]);
                }
            }
        }
        held
    }
}

/// f32 or f64, which pulp gives separate methods.
trait Factor: Copy + Default + Into<f64> + Send + Sync {
    type Vector<S: Simd>: Copy;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn mul_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
    fn vectors<S: Simd>(values: &[Self]) -> &[Self::Vector<S>];
    fn vectors_mut<S: Simd>(values: &mut [Self]) -> &mut [Self::Vector<S>];
}

macro_rules! factor {
    ($number:ty, $vector:ident, $splat:ident, $mul_add:ident, $vectors:ident, $vectors_mut:ident) => {
        impl Factor for $number {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$mul_add(a, b, c)
            }

            #[inline(always)]
            fn vectors<S: Simd>(values: &[Self]) -> &[S::$vector] {
                S::$vectors(values).0
            }

            #[inline(always)]
            fn vectors_mut<S: Simd>(values: &mut [Self]) -> &mut [S::$vector] {
                S::$vectors_mut(values).0
            }
        }
    };
}

factor!(f32, f32s, splat_f32s, mul_add_e_f32s, as_simd_f32s, as_mut_simd_f32s);
factor!(f64, f64s, splat_f64s, mul_add_e_f64s, as_simd_f64s, as_mut_simd_f64s);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_general_product_in_either_layout_and_each_instruction_set() {
        let all = [Some(Arch::Scalar), Some(Arch::new())].into_iter();
        #[cfg(target_arch = "x86_64")]
        let all = all.chain([pulp::x86::V3::try_new().map(Arch::V3)]);
        for arch in all.flatten() {
            for (rows, columns) in [(1, 1), (1, 5), (7, 1), (24, DEPTH), (25, DEPTH + 9), (400, 30), (200, BATCH + 1)] {
                let a = Array2::from_shape_fn((rows, columns), |(i, j)| ((i * 31 + j * 17) % 13) as f64 - 6.0);
                let (by_columns, expected) = (a.t().as_standard_layout().into_owned(), a.dot(&a.t()));
                for a in [a.view(), by_columns.t()] {
                    let [mut sums, mut of_singles] = [(); 2].map(|()| Array2::zeros((rows, rows)));
                    add_in::<f64, 24>(arch, &mut sums, a);
                    add_in::<f32, 48>(arch, &mut of_singles, a.mapv(|value| value as f32).view());
                    for sums in [sums, of_singles] {
                        assert!(expected.indexed_iter().all(|((i, j), &value)| j > i || sums[[i, j]] == value));
                    }
                }
            }
        }
    }
}
