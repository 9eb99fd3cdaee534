//! Rounds values to bytes, with one f32 scale for every 32 of them, as in GGUF's Q8_0. An outlier thus coarsens
//! only its own 32 neighbours. Where sums have 32 bits, four such blocks may share a scale, which is faster.
//!
//! Without VNNI, x86 multiplies bytes fastest if their sums stay in 16 bits. Each of a block's two such sums is the dot
//! product of 16 weights and 16 inputs, so it fits if the lengths of those two vectors multiply to less than 2¹⁵. The
//! scales are widened until that holds, which costs about half a bit on bell-shaped values.

use bytemuck::Zeroable;

use super::isa::Isa;
use super::simd::{BLOCK, ByteKernel, ByteSimd, LANES, Limits, Rounded};

const ANY_BYTES: Limits = Limits { value: 127.0, pair: f32::INFINITY, length: f32::INFINITY };

/// Rounding can add 2 to each length, and 192 × 170 is less than 2¹⁵.
const WEIGHTS_OF_SHORT_SUMS: Limits = Limits { length: 190.0, ..ANY_BYTES };
/// The instruction adds two products at once, and saturates if two inputs sum to more than 128.
const INPUTS_OF_SHORT_SUMS: Limits = Limits { length: 168.0, pair: 127.0, ..ANY_BYTES };

#[derive(Clone, Copy, Default, Zeroable)]
pub(super) struct Block {
    pub values: [[i8; 4]; BLOCK / 4],
    pub scale: f32,
    /// −128 times the sum of `values`, in the form that [`ByteSimd::start`] takes.
    pub offset: i32,
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Weights,
    Inputs,
}

/// Rounds up to `ROWS` rows, into [block][row]. Each `span` of blocks shares a scale, and its first has their offset.
pub(super) fn quantise<const ROWS: usize>(
    isa: Isa,
    operand: Operand,
    span: usize,
    rows: &[f32],
    blocks: &mut [[Block; ROWS]],
) {
    isa.run_bytes(Quantise { rows, blocks, operand, span });
}

struct Quantise<'a, const ROWS: usize> {
    rows: &'a [f32],
    blocks: &'a mut [[Block; ROWS]],
    operand: Operand,
    span: usize,
}

impl<const ROWS: usize> ByteKernel for Quantise<'_, ROWS> {
    #[inline(always)]
    fn run<S: ByteSimd>(self, simd: S) {
        let (limits, span) = match (S::HAS_SHORT_SUMS, self.operand) {
            (true, Operand::Weights) => (WEIGHTS_OF_SHORT_SUMS, 1),
            (true, Operand::Inputs) => (INPUTS_OF_SHORT_SUMS, 1),
            (false, _) => (ANY_BYTES, self.span),
        };
        for (index, row) in self.rows.as_chunks::<BLOCK>().0.chunks(self.blocks.len()).enumerate() {
            // Each stage is one long chain for a block, so several blocks go through it side by side.
            for (blocks, row) in self.blocks.chunks_mut(LANES).zip(row.chunks(LANES)) {
                let mut scales = [0.0; LANES];
                for (scale, values) in scales.iter_mut().zip(row) {
                    *scale = simd.least_scale(values, limits);
                }
                for shared in scales.chunks_mut(span) {
                    let largest = shared.iter().map(|scale| scale.to_bits()).max().unwrap_or(0);
                    shared.fill(f32::from_bits(largest));
                }
                let mut inverses = scales;
                for inverse in &mut inverses {
                    *inverse = 1.0 / inverse.max(f32::MIN_POSITIVE);
                }
                for (place, (blocks, values)) in blocks.iter_mut().zip(row).enumerate() {
                    let Rounded { quads, sums } = simd.round(values, inverses[place]);
                    blocks[index] = Block { values: quads, scale: scales[place], offset: offset::<S>(sums) };
                }
                for shared in blocks.chunks_mut(span) {
                    shared[0][index].offset = shared.iter().map(|blocks| blocks[index].offset).sum();
                }
            }
        }
    }
}

#[inline(always)]
fn offset<S: ByteSimd>([first, last]: [i16; 2]) -> i32 {
    if S::HAS_SHORT_SUMS {
        // A short sum may wrap on its way, since its true total fits.
        bytemuck::cast([first.wrapping_mul(-128), last.wrapping_mul(-128)])
    } else {
        -128 * i32::from(first + last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks_of(isa: Isa, operand: Operand, row: &[f32]) -> Vec<Block> {
        let mut blocks = vec![[Block::default()]; row.len() / BLOCK];
        quantise(isa, operand, 1, row, &mut blocks);
        blocks.concat()
    }

    #[test]
    fn each_value_goes_to_its_nearest_step_and_no_step_is_needlessly_coarse() {
        let mut random = fastrand::Rng::with_seed(1);
        let row: Vec<f32> = (0..200 * BLOCK).map(|_| (random.f32() - 0.5).powi(3)).collect();
        for (isa, operand) in Isa::all().flat_map(|isa| [(isa, Operand::Weights), (isa, Operand::Inputs)]) {
            let limits = match (isa.has_short_sums(), operand) {
                (true, Operand::Weights) => WEIGHTS_OF_SHORT_SUMS,
                (true, Operand::Inputs) => INPUTS_OF_SHORT_SUMS,
                (false, _) => ANY_BYTES,
            };
            for (block, values) in blocks_of(isa, operand, &row).iter().zip(row.as_chunks().0) {
                let least = crate::kernels::portable::Portable.least_scale(values, limits);
                assert!((block.scale / least - 1.0).abs() < 1e-6, "{isa:?}");
                for (&byte, value) in block.values.as_flattened().iter().zip(values) {
                    assert!((f32::from(byte) - value / block.scale).abs() < 0.5001, "{isa:?}");
                }
            }
        }
    }

    #[test]
    fn a_nan_anywhere_in_a_block_is_not_rounded_away() {
        for (isa, place) in Isa::all().flat_map(|isa| (0..BLOCK).map(move |place| (isa, place))) {
            let row: [f32; BLOCK] = std::array::from_fn(|index| if index == place { -f32::NAN } else { 1.0 });
            assert!(blocks_of(isa, Operand::Inputs, &row)[0].scale.is_nan(), "{isa:?}");
        }
    }
}
