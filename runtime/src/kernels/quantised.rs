//! x·Wᵀ + b in 8 bits, with weights and inputs alike in [`Block`]s.

use rayon::prelude::*;

use super::blocks::{BLOCK, Block, Operand, quantise};
use super::product::{Finish, STRIP, StripOut, by_strips};
use super::simd::{ByteKernel, ByteSimd, Isa, LANES, Line, Quads};

/// Rows in a tile. Each needs registers for whole-number sums and for float ones.
const TILE: usize = 6;

pub(crate) struct Weights {
    blocks_per_row: usize,
    outputs: usize,
    /// [strip][block]
    strips: Vec<WeightBlock>,
}

/// One block of each of a strip's outputs.
#[derive(Clone, Copy)]
struct WeightBlock {
    scales: [Line; 2],
    quads: [[Quads; 2]; BLOCK / 4],
}

impl Weights {
    /// `weights` has a row of `inputs` for each output, and `inputs` is a multiple of [`BLOCK`].
    pub fn pack(isa: Isa, weights: &[f32], inputs: usize) -> Self {
        let (blocks_per_row, outputs) = (inputs / BLOCK, weights.len() / inputs);
        let zero = WeightBlock { scales: [Line::default(); 2], quads: [[Quads([[128; 4]; LANES]); 2]; BLOCK / 4] };
        let mut strips = vec![zero; outputs.div_ceil(STRIP) * blocks_per_row];
        strips.par_chunks_mut(blocks_per_row).zip(weights.par_chunks(STRIP * inputs)).for_each(|(strip, rows)| {
            let mut blocks = vec![[Block::default(); STRIP]; blocks_per_row];
            quantise(isa, Operand::Weights, rows, &mut blocks);
            for (packed, blocks) in strip.iter_mut().zip(&blocks) {
                for (output, block) in blocks.iter().enumerate() {
                    let (vector, lane) = (output / LANES, output % LANES);
                    packed.scales[vector].0[lane] = block.scale;
                    for (quads, values) in packed.quads.iter_mut().zip(block.values) {
                        quads[vector].0[lane] = values.map(|value| value.cast_unsigned() ^ 128);
                    }
                }
            }
        });
        Self { blocks_per_row, outputs, strips }
    }

    /// The weights of one output.
    pub fn row(&self, output: usize) -> impl Iterator<Item = f32> {
        let (vector, lane) = (output % STRIP / LANES, output % LANES);
        self.strip(output / STRIP).iter().flat_map(move |block| {
            let bytes = block.quads.iter().flat_map(move |quads| quads[vector].0[lane]);
            bytes.map(move |byte| (f32::from(byte) - 128.0) * block.scales[vector].0[lane])
        })
    }

    pub fn apply(&self, isa: Isa, x: &[f32], finish: Finish) -> Vec<f32> {
        let (blocks, inputs) = (self.blocks_per_row, self.blocks_per_row * BLOCK);
        let mut tiles = vec![[Block::default(); TILE]; x.len().div_ceil(TILE * inputs) * blocks];
        tiles
            .par_chunks_mut(blocks)
            .zip(x.par_chunks(TILE * inputs))
            .for_each(|(blocks, rows)| quantise(isa, Operand::Inputs, rows, blocks));
        by_strips(x.len() / inputs, self.outputs, finish, |index, out| {
            isa.run_bytes(Strip { tiles: &tiles, weights: self.strip(index), out });
        })
    }

    fn strip(&self, index: usize) -> &[WeightBlock] {
        &self.strips[index * self.blocks_per_row..][..self.blocks_per_row]
    }
}

struct Strip<'a, 'out> {
    tiles: &'a [[Block; TILE]],
    weights: &'a [WeightBlock],
    out: StripOut<'out>,
}

impl ByteKernel for Strip<'_, '_> {
    #[inline(always)]
    fn run<S: ByteSimd>(mut self, simd: S) {
        let lines = size_of_val(self.weights) / size_of::<Line>();
        let next = self.weights.as_ptr_range().end.cast::<Line>();
        let tiles = self.tiles.len() / self.weights.len();
        // Each tile fetches its share of the next strip.
        let lines_per_block = (lines / self.weights.len()).div_ceil(tiles.max(1));
        for (index, tile) in self.tiles.chunks(self.weights.len()).enumerate() {
            let rows = TILE.min(self.out.rows() - index * TILE);
            let ahead = (next.wrapping_add(lines.min(index * lines_per_block * tile.len())), lines_per_block);
            let mut sums = [self.out.bias; TILE];
            if !S::IS_WIDE {
                for half in 0..2 {
                    let ahead = (ahead.0, if half == 0 { ahead.1 } else { 0 });
                    if rows > TILE / 2 {
                        add_tile::<S, TILE, 1>(simd, tile, self.weights, (0, half), &mut sums, ahead);
                    } else {
                        add_tile::<S, { TILE / 2 }, 1>(simd, tile, self.weights, (0, half), &mut sums, ahead);
                    }
                }
            } else if rows > 4 {
                add_tile::<S, TILE, 2>(simd, tile, self.weights, (0, 0), &mut sums, ahead);
            } else if rows > 2 {
                add_tile::<S, 4, 2>(simd, tile, self.weights, (0, 0), &mut sums, ahead);
            } else {
                add_tile::<S, 2, 2>(simd, tile, self.weights, (0, 0), &mut sums, ahead);
            }
            self.out.write(simd, index * TILE, &mut sums);
        }
    }
}

/// Adds to `ROWS` by `VECTORS` of `sums`, from the row and vector `corner` on.
#[inline(always)]
fn add_tile<S: ByteSimd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: &[[Block; TILE]],
    weights: &[WeightBlock],
    corner: (usize, usize),
    sums: &mut [[[f32; LANES]; 2]; TILE],
    (ahead, lines_per_block): (*const Line, usize),
) {
    let (top, left) = (corner.0.min(TILE - ROWS), corner.1.min(2 - VECTORS));
    let mut held = [[simd.splat(0.0); VECTORS]; ROWS];
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            held[row][vector] = simd.load(&sums[top + row][left + vector]);
        }
    }
    for (index, (x, weights)) in tile.iter().zip(weights).enumerate() {
        for line in 0..lines_per_block {
            simd.prefetch(ahead.wrapping_add(index * lines_per_block + line));
        }
        let mut whole = [[simd.start(0); VECTORS]; ROWS];
        for row in 0..ROWS {
            whole[row] = [simd.start(x[top + row].offset); VECTORS];
        }
        for (quad, quads) in weights.quads.iter().enumerate() {
            for row in 0..ROWS {
                let values = x[top + row].values[quad];
                for vector in 0..VECTORS {
                    whole[row][vector] = simd.add_products(whole[row][vector], &quads[left + vector], values);
                }
            }
        }
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                held[row][vector] = simd.scale_onto(
                    whole[row][vector],
                    &weights.scales[left + vector],
                    x[top + row].scale,
                    held[row][vector],
                );
            }
        }
    }
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            sums[top + row][left + vector] = simd.store(held[row][vector]);
        }
    }
}
