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

/// Inputs between two prefetches.
const STRIDE: usize = 4;

pub(crate) struct Weights {
    inputs: usize,
    outputs: usize,
    /// [strip][input]
    strips: Vec<[Line; 2]>,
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
        let mut strips = Vec::with_capacity(outputs.div_ceil(STRIP) * inputs);
        for rows in weights.chunks(STRIP * inputs) {
            // Sixteen inputs at a time, so that each line of `rows` is read whole and only once.
            for start in (0..inputs).step_by(LANES) {
                let mut block = [[Line::default(); 2]; LANES];
                for (output, row) in rows.chunks_exact(inputs).enumerate() {
                    block
                        .iter_mut()
                        .zip(&row[start..])
                        .for_each(|(lines, &weight)| lines[output / LANES].0[output % LANES] = weight);
                }
                strips.extend(&block[..LANES.min(inputs - start)]);
            }
        }
        Self { inputs, outputs, strips }
    }

    /// The weights of one output.
    pub fn row(&self, output: usize) -> impl Iterator<Item = f32> {
        let strip = &self.strips[output / STRIP * self.inputs..][..self.inputs];
        strip.iter().map(move |lines| lines[output % STRIP / LANES].0[output % LANES])
    }

    pub fn apply(&self, isa: Isa, x: &[f32], finish: Finish) -> Vec<f32> {
        let inputs = self.inputs;
        let tiles: Vec<_> = x.par_chunks(TILE * inputs).map(|rows| transpose(rows, inputs)).collect();
        by_strips(x.len() / inputs, self.outputs, finish, |index, out| {
            isa.run(Strip { tiles: &tiles, weights: &self.strips[index * inputs..][..inputs], out });
        })
    }
}

/// Up to [`TILE`] rows, input by input, so that they are read as one stream.
fn transpose(rows: &[f32], inputs: usize) -> Vec<[f32; TILE]> {
    // A missing row repeats the last, and its results are dropped.
    let last = rows.len() / inputs - 1;
    let rows: [&[f32]; TILE] = std::array::from_fn(|row| &rows[row.min(last) * inputs..][..inputs]);
    let mut tile = Vec::with_capacity(inputs);
    for index in 0..inputs / LANES {
        let lines = rows.map(|row| row.as_chunks::<LANES>().0[index]);
        tile.extend((0..LANES).map(|lane| std::array::from_fn(|row| lines[row][lane])));
    }
    tile.extend((tile.len()..inputs).map(|input| rows.map(|row| row[input])));
    tile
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
    tiles: &'a [Vec<[f32; TILE]>],
    weights: &'a [[Line; 2]],
    out: StripOut<'out>,
}

impl Kernel for Strip<'_, '_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        // The next strip comes from main memory a little at a time, while this one is worked on.
        let mut ahead = self.weights.as_ptr_range().end.cast::<Line>();
        let end = ahead.wrapping_add(2 * self.weights.len());
        for (index, tile) in self.tiles.iter().enumerate() {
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
            ahead = ahead.wrapping_add(tile.len() / STRIDE).min(end);
            self.out.write(simd, index * TILE, &mut sums);
        }
    }
}

/// Adds to `ROWS` by `VECTORS` of `sums`, from the row and vector `corner` on.
#[inline(always)]
fn add_tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: &[[f32; TILE]],
    weights: &[[Line; 2]],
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
    for (input, (x, weights)) in tile.iter().zip(weights).enumerate() {
        simd.prefetch(ahead.wrapping_add(input / STRIDE));
        for row in 0..ROWS {
            let x = simd.splat(x[top + row]);
            for vector in 0..VECTORS {
                held[row][vector] = simd.mul_add(x, simd.load(&weights[left + vector].0), held[row][vector]);
            }
        }
    }
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            sums[top + row][left + vector] = simd.store(held[row][vector]);
        }
    }
}
