//! x·Wᵀ + b in 8 bits, with weights and inputs alike in [`Block`]s.

use std::sync::atomic::{Ordering, compiler_fence};

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::blocks::{Block, Operand, quantise};
use super::isa::Isa;
use super::large::Large;
use super::output::{Finish, Output, STRIP, StripOut, Sums, TILE, VECTORS};
use super::prefetch::{Ahead, Share};
use super::simd::{BLOCK, ByteKernel, ByteSimd, LANES, Line, Quads};

/// A weight's scale gives up its last two bits, which [`ByteSimd::scale_onto`] needs to be 0.
const SCALE_BITS: u32 = !3;

pub(crate) struct Weights {
    blocks_per_row: usize,
    /// How many blocks share a scale.
    span: usize,
    outputs: usize,
    /// [strip][block]
    strips: Large<WeightBlock>,
}

/// One block of each of a strip's outputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct WeightBlock {
    quads: [[Quads; VECTORS]; BLOCK / 4],
    scales: [Line; VECTORS],
}

impl Weights {
    /// `weights` has a row of `inputs` for each output, and `inputs` is a multiple of [`BLOCK`]. Up to `span` blocks,
    /// which is 1 or 4, share a scale.
    pub fn pack(isa: Isa, weights: &[f32], inputs: usize, span: usize) -> Self {
        let (blocks_per_row, outputs) = (inputs / BLOCK, weights.len() / inputs);
        // Short sums would overflow in a longer span.
        let span = if isa.has_short_sums() || !blocks_per_row.is_multiple_of(span) { 1 } else { span };
        let mut strips = Large::<WeightBlock>::zeros(outputs.div_ceil(STRIP) * blocks_per_row);
        strips.par_chunks_mut(blocks_per_row).zip(weights.par_chunks(STRIP * inputs)).for_each(|(strip, rows)| {
            let mut blocks = vec![[Block::default(); STRIP]; blocks_per_row];
            quantise(isa, Operand::Weights, span, rows, &mut blocks);
            for (packed, blocks) in strip.iter_mut().zip(&blocks) {
                for (output, block) in blocks.iter().enumerate() {
                    let (vector, lane) = (output / LANES, output % LANES);
                    packed.scales[vector].0[lane] = f32::from_bits(block.scale.to_bits() & SCALE_BITS);
                    for (quads, values) in packed.quads.iter_mut().zip(block.values) {
                        quads[vector].0[lane] = values.map(|value| value.cast_unsigned() ^ 128);
                    }
                }
            }
        });
        Self { blocks_per_row, span, outputs, strips }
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
        let tile = |rows| {
            let mut tile = bytemuck::zeroed_vec::<[Block; TILE]>(blocks);
            quantise(isa, Operand::Inputs, self.span, rows, &mut tile);
            tile
        };
        let tiles: Vec<_> = x.par_chunks(TILE * inputs).map(tile).collect();
        let mut output = Output::new(x.len() / inputs, self.outputs, finish);
        output.add(true, |index, out| {
            isa.run_bytes(Strip { tiles: &tiles, weights: self.strip(index), span: self.span, out })
        });
        output.into_values()
    }

    fn strip(&self, index: usize) -> &[WeightBlock] {
        &self.strips[index * self.blocks_per_row..][..self.blocks_per_row]
    }
}

struct Strip<'a, 'out> {
    tiles: &'a [Vec<[Block; TILE]>],
    weights: &'a [WeightBlock],
    span: usize,
    out: &'a mut StripOut<'out>,
}

impl ByteKernel for Strip<'_, '_> {
    #[inline(always)]
    fn run<S: ByteSimd>(self, simd: S) {
        let Self { tiles, weights, span, out } = self;
        let span = if S::HAS_SHORT_SUMS { 1 } else { span };
        let (next, lines) = (weights.as_ptr_range().end.cast(), size_of::<WeightBlock>() / size_of::<Line>());
        let mut ahead = Ahead::new(next, tiles.len(), weights.len(), lines);
        let mut sums = Sums::default();
        for tile in tiles {
            let ahead = ahead.next_share();
            out.read(&mut sums);
            match (S::IS_WIDE, out.next_rows()) {
                (true, ..=2) => add_tile::<S, 2, VECTORS>(simd, tile, weights, span, &mut sums, ahead),
                (true, 3..=4) => add_tile::<S, 4, VECTORS>(simd, tile, weights, span, &mut sums, ahead),
                (true, _) => add_tile::<S, TILE, VECTORS>(simd, tile, weights, span, &mut sums, ahead),
                (false, ..=2) => add_tile::<S, 2, 2>(simd, tile, weights, span, &mut sums, ahead),
                (false, 3..=4) => add_tile::<S, 4, 1>(simd, tile, weights, span, &mut sums, ahead),
                (false, _) => add_tile::<S, TILE, 1>(simd, tile, weights, span, &mut sums, ahead),
            }
            out.write(simd, &mut sums);
        }
    }
}

/// Adds to `ROWS` of `sums`, `WIDTH` vectors at a time. A block's whole-number sums take the registers, and so the
/// float ones stay in the nearest cache.
#[inline(always)]
fn add_tile<S: ByteSimd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    tile: &[[Block; TILE]],
    weights: &[WeightBlock],
    span: usize,
    sums: &mut Sums,
    mut ahead: Share,
) {
    for (x, weights) in tile.chunks_exact(span).zip(weights.chunks_exact(span)) {
        for part in 0..VECTORS / WIDTH {
            // Without this, the compiler keeps each row's inputs for every part, far more than the registers hold.
            compiler_fence(Ordering::SeqCst);
            let left = part * WIDTH;
            let mut whole = [[simd.start(0); WIDTH]; ROWS];
            for row in 0..ROWS {
                whole[row] = [simd.start(x[0][row].offset); WIDTH];
            }
            for (x, weights) in x.iter().zip(weights) {
                // Asking for a whole span at once would stall the loads of this one.
                if part == 0 {
                    ahead.fetch(simd);
                }
                // The compiler would not unroll a loop of this size.
                add_quads::<S, ROWS, WIDTH, 0>(simd, &mut whole, x, weights, part);
                add_quads::<S, ROWS, WIDTH, 2>(simd, &mut whole, x, weights, part);
                add_quads::<S, ROWS, WIDTH, 4>(simd, &mut whole, x, weights, part);
                add_quads::<S, ROWS, WIDTH, 6>(simd, &mut whole, x, weights, part);
            }
            for vector in 0..WIDTH {
                let scales = simd.load(&weights[0].scales[left + vector].0);
                for row in 0..ROWS {
                    let total = &mut sums[row][left + vector].0;
                    *total = simd.store(simd.scale_onto(whole[row][vector], scales, x[0][row].scale, simd.load(total)));
                }
            }
        }
    }
}

/// Adds the products of the quad `FIRST` and the next, for one `part` of the strip.
#[inline(always)]
fn add_quads<S: ByteSimd, const ROWS: usize, const WIDTH: usize, const FIRST: usize>(
    simd: S,
    whole: &mut [[S::Sums; WIDTH]; ROWS],
    x: &[Block; TILE],
    weights: &WeightBlock,
    part: usize,
) {
    for quad in FIRST..FIRST + 2 {
        let weights = &weights.quads[quad].as_chunks::<WIDTH>().0[part];
        for row in 0..ROWS {
            for vector in 0..WIDTH {
                whole[row][vector] = simd.add_products(whole[row][vector], &weights[vector], x[row].values[quad]);
            }
        }
    }
}
