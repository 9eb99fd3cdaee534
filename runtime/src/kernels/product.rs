//! x·Wᵀ + b in f32, with W packed once.
//!
//! W is cut into strips of 32 outputs. A strip stays in the L2 cache while every tile of rows passes over
//! it, and a tile's sums stay in registers from the first input to the last.

use ndarray::{ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::rows::gelu;
use super::simd::{Isa, Kernel, LANES, Line, Simd};

/// Outputs in a strip.
pub(super) const STRIP: usize = 2 * LANES;

/// Rows in a tile: with two vectors each, 24 of AVX-512's 32 registers.
const TILE: usize = 12;

/// Lines of the next strip that are fetched for each [`LANES`] inputs of a tile.
const PREFETCHED: usize = 4;

/// [`LANES`] inputs of each of a tile's rows.
type Slab = [Line; TILE];

/// The same inputs' weights, for each of a strip's outputs.
type WeightSlab = [[Line; 2]; LANES];

pub(crate) struct Weights {
    inputs: usize,
    outputs: usize,
    /// Strip after strip.
    strips: Vec<WeightSlab>,
}

/// What follows a product while its sums are still at hand.
#[derive(Clone, Copy)]
pub(crate) struct Finish<'a> {
    /// One for each output.
    pub bias: &'a [f32],
    pub gelu: bool,
}

/// One strip's columns of the result.
pub(super) struct StripOut<'a> {
    columns: ArrayViewMut2<'a, f32>,
    pub bias: [[f32; LANES]; 2],
    gelu: bool,
}

impl Weights {
    /// `weights` has a row of `inputs` for each output.
    pub fn pack(weights: &[f32], inputs: usize) -> Self {
        let outputs = weights.len() / inputs;
        let mut strips = Vec::with_capacity(outputs.div_ceil(STRIP) * inputs.div_ceil(LANES));
        for rows in weights.chunks(STRIP * inputs) {
            for start in (0..inputs).step_by(LANES) {
                let slab = strips.push_mut(WeightSlab::default());
                for (output, row) in rows.chunks_exact(inputs).enumerate() {
                    slab.iter_mut()
                        .zip(&row[start..])
                        .for_each(|(lines, &weight)| lines[output / LANES].0[output % LANES] = weight);
                }
            }
        }
        Self { inputs, outputs, strips }
    }

    pub fn apply(&self, isa: Isa, x: &[f32], finish: Finish) -> Vec<f32> {
        let (inputs, slabs) = (self.inputs, self.inputs.div_ceil(LANES));
        // Rows that lie a multiple of 4 KB apart would evict each other, so each tile becomes one stream.
        let mut tiles = Vec::new();
        let slab = |index: usize| {
            let (rows, start) = (&x[index / slabs * TILE * inputs..], index % slabs * LANES);
            let mut slab = Slab::default();
            for (line, row) in slab.iter_mut().zip(rows.chunks(inputs)) {
                match row[start..].first_chunk() {
                    Some(values) => line.0 = *values,
                    None => line.0[..inputs - start].copy_from_slice(&row[start..]),
                }
            }
            slab
        };
        (0..x.len().div_ceil(TILE * inputs) * slabs)
            .into_par_iter()
            .with_min_len(256)
            .map(slab)
            .collect_into_vec(&mut tiles);
        by_strips(x.len() / inputs, self.outputs, finish, |index, out| {
            isa.run(Strip { tiles: &tiles, weights: &self.strips[index * slabs..][..slabs], out });
        })
    }
}

/// A result of `rows` by `outputs`, whose strips `fill` computes on every core.
pub(super) fn by_strips(
    rows: usize,
    outputs: usize,
    finish: Finish,
    fill: impl Fn(usize, StripOut) + Sync,
) -> Vec<f32> {
    let mut result = ndarray::Array2::zeros((rows, outputs));
    let strips: Vec<_> = result.axis_chunks_iter_mut(Axis(1), STRIP).zip(finish.bias.chunks(STRIP)).collect();
    strips.into_par_iter().enumerate().for_each(|(index, (columns, own_bias))| {
        let mut bias = [[0.0; LANES]; 2];
        bias.as_flattened_mut()[..own_bias.len()].copy_from_slice(own_bias);
        fill(index, StripOut { columns, bias, gelu: finish.gelu });
    });
    result.into_raw_vec_and_offset().0
}

impl StripOut<'_> {
    pub fn rows(&self) -> usize {
        self.columns.nrows()
    }

    /// Rows past the end are padding, and are dropped.
    #[inline(always)]
    pub fn write<S: Simd>(&mut self, simd: S, first_row: usize, sums: &mut [[[f32; LANES]; 2]]) {
        if self.gelu {
            for sum in sums.as_flattened_mut().as_flattened_mut() {
                *sum = gelu(simd, *sum);
            }
        }
        for (row, sums) in (first_row..self.rows()).zip(sums) {
            match self.columns.row_mut(row).into_slice() {
                Some(row) if row.len() == STRIP => row.copy_from_slice(sums.as_flattened()),
                Some(row) => row.copy_from_slice(&sums.as_flattened()[..row.len()]),
                None => unreachable!("the rows of a new array are contiguous"),
            }
        }
    }
}

struct Strip<'a, 'out> {
    tiles: &'a [Slab],
    weights: &'a [WeightSlab],
    out: StripOut<'out>,
}

impl Kernel for Strip<'_, '_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        // The next strip comes from main memory a little at a time, while this one is worked on.
        let mut ahead = self.weights.as_ptr_range().end.cast::<Line>();
        let end = ahead.wrapping_add(size_of_val(self.weights) / size_of::<Line>());
        for (index, tile) in self.tiles.chunks(self.weights.len()).enumerate() {
            let rows = TILE.min(self.out.rows() - index * TILE);
            let mut sums = [self.out.bias; TILE];
            if S::IS_WIDE && rows > TILE / 2 {
                add_tile::<S, TILE, 2>(simd, tile, self.weights, (0, 0), &mut sums, ahead);
            } else if S::IS_WIDE {
                add_tile::<S, { TILE / 2 }, 2>(simd, tile, self.weights, (0, 0), &mut sums, ahead);
            } else {
                for half in 0..2 {
                    add_tile::<S, { TILE / 2 }, 1>(simd, tile, self.weights, (0, half), &mut sums, ahead);
                    if rows > TILE / 2 {
                        add_tile::<S, { TILE / 2 }, 1>(simd, tile, self.weights, (TILE / 2, half), &mut sums, ahead);
                    }
                }
            }
            ahead = ahead.wrapping_add(tile.len() * PREFETCHED).min(end);
            self.out.write(simd, index * TILE, &mut sums);
        }
    }
}

/// Adds to `ROWS` by `VECTORS` of `sums`, from the row and vector `corner` on.
#[inline(always)]
fn add_tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: &[Slab],
    weights: &[WeightSlab],
    corner: (usize, usize),
    sums: &mut [[[f32; LANES]; 2]; TILE],
    ahead: *const Line,
) {
    let (top, left) = (corner.0.min(TILE - ROWS), corner.1.min(2 - VECTORS));
    let mut held = [[simd.splat(0.0); VECTORS]; ROWS];
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            held[row][vector] = simd.load(&sums[top + row][left + vector]);
        }
    }
    for (index, (x, weights)) in tile.iter().zip(weights).enumerate() {
        for line in 0..PREFETCHED {
            simd.prefetch(ahead.wrapping_add(index * PREFETCHED + line));
        }
        for (input, weights) in weights.iter().enumerate() {
            for row in 0..ROWS {
                let x = simd.splat(x[top + row].0[input]);
                for vector in 0..VECTORS {
                    held[row][vector] = simd.mul_add(x, simd.load(&weights[left + vector].0), held[row][vector]);
                }
            }
        }
    }
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            sums[top + row][left + vector] = simd.store(held[row][vector]);
        }
    }
}
