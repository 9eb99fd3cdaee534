//! The result of a product, which the cores fill strip by strip. Clearing it first would cost a pass over memory.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use ndarray::{Array2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::rows::gelu;
use super::simd::{LANES, Line, Simd};

/// Vectors in a strip, and rows in a tile. Together they fill 24 of AVX-512's 32 registers with the fewest loads.
pub(super) const VECTORS: usize = 4;
pub(super) const TILE: usize = 6;

/// Outputs in a strip.
pub(super) const STRIP: usize = VECTORS * LANES;

/// One tile of one strip.
pub(super) type Sums = [[Line; VECTORS]; TILE];

/// What follows a product while its sums are still at hand.
#[derive(Clone, Copy)]
pub(crate) struct Finish<'a> {
    /// One for each output.
    pub bias: &'a [f32],
    pub gelu: bool,
}

pub(super) struct Output<'a> {
    values: Array2<MaybeUninit<f32>>,
    finish: Finish<'a>,
    /// Whether a pass has written every value.
    has_sums: bool,
}

/// One strip's columns of the result, which are written from the top, a tile at a time.
pub(super) struct StripOut<'a> {
    columns: ArrayViewMut2<'a, MaybeUninit<f32>>,
    written_rows: usize,
    /// What the sums start from, unless an earlier pass has left some.
    bias: Option<[Line; VECTORS]>,
    gelu: bool,
}

impl<'a> Output<'a> {
    pub fn new(rows: usize, outputs: usize, finish: Finish<'a>) -> Self {
        assert_eq!(finish.bias.len(), outputs, "`Linear` has checked this");
        Self { values: Array2::uninit((rows, outputs)), finish, has_sums: false }
    }

    /// One pass, in which `fill` adds to every row of each strip, on every core.
    pub fn add(&mut self, is_last: bool, fill: impl Fn(usize, &mut StripOut) + Sync) {
        let Self { finish: Finish { bias, gelu }, has_sums, .. } = *self;
        let strips: Vec<_> = self.values.axis_chunks_iter_mut(Axis(1), STRIP).zip(bias.chunks(STRIP)).collect();
        strips.into_par_iter().enumerate().for_each(|(index, (columns, bias))| {
            let bias = (!has_sums).then(|| padded(bias));
            let mut out = StripOut { columns, written_rows: 0, bias, gelu: gelu && is_last };
            fill(index, &mut out);
            assert!(out.written_rows >= out.columns.nrows(), "a kernel writes every row");
        });
        self.has_sums = true;
    }

    pub fn into_values(self) -> Vec<f32> {
        assert!(self.has_sums, "a product has at least one pass");
        // SAFETY: a pass has written every row of every strip.
        unsafe { self.values.assume_init() }.into_raw_vec_and_offset().0
    }
}

impl StripOut<'_> {
    /// How many rows the next tile has.
    #[inline(always)]
    pub fn next_rows(&self) -> usize {
        TILE.min(self.columns.nrows().saturating_sub(self.written_rows))
    }

    /// Gives `sums` those of the next tile so far.
    #[inline(always)]
    pub fn read(&self, sums: &mut Sums) {
        for (row, sums) in (self.written_rows..self.columns.nrows()).zip(sums) {
            *sums = match &self.bias {
                Some(bias) => *bias,
                // SAFETY: the bias is `None` only after a pass that has written every value.
                None => padded(unsafe { self.columns.row(row).to_slice().unwrap_or_default().assume_init_ref() }),
            };
        }
    }

    /// Rows past the end are padding, and are dropped.
    #[inline(always)]
    pub fn write<S: Simd>(&mut self, simd: S, sums: &mut Sums) {
        for (row, sums) in (self.written_rows..self.columns.nrows()).zip(sums) {
            let sums: &mut [f32; STRIP] = bytemuck::cast_mut(sums);
            if self.gelu {
                for sum in &mut *sums {
                    *sum = gelu(simd, *sum);
                }
            }
            let row = self.columns.row_mut(row).into_slice().unwrap_or_default();
            assert!(!row.is_empty(), "the rows of a new array are contiguous");
            // A copy of a known length needs no call.
            match row.as_mut_array() {
                Some(row) => *row = sums.map(MaybeUninit::new),
                None => drop(row.write_copy_of_slice(&sums[..row.len()])),
            }
        }
        self.written_rows += TILE;
    }
}

#[inline(always)]
fn padded(values: &[f32]) -> [Line; VECTORS] {
    if let Some(&whole) = values.as_array::<STRIP>() {
        return bytemuck::cast(whole);
    }
    let mut lines = [Line::default(); VECTORS];
    bytemuck::cast_slice_mut(&mut lines)[..values.len()].copy_from_slice(values);
    lines
}
