//! Rounds values to bytes, with one f32 scale for every 32 of them, as in GGUF's Q8_0. An outlier thus coarsens
//! only its own 32 neighbours. With VNNI, up to four such blocks may share a scale, which is faster.
//!
//! Without VNNI, x86 multiplies bytes fastest if their sums stay in 16 bits. Each of a block's two such sums is the dot
//! product of 16 weights and 16 inputs, so it fits if the lengths of those two vectors multiply to less than 2¹⁵. The
//! scales are widened until that holds, which costs about half a bit on bell-shaped values.

use std::hint::black_box;

use super::simd::{Isa, Kernel, LANES, Simd};

/// Values that share a scale.
pub(crate) const BLOCK: usize = 32;

const LARGEST_BYTE: f32 = 127.0;

/// Rounding can add 2 to each, and 192 × 170 is less than 2¹⁵.
const LONGEST_WEIGHTS: f32 = 190.0;
const LONGEST_INPUTS: f32 = 168.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub values: [[i8; 4]; BLOCK / 4],
    pub scale: f32,
    /// −128 times the sum of `values`, in the form that [`ByteSimd::start`](super::simd::ByteSimd::start) takes.
    pub offset: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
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
    isa.run(Quantise { rows, blocks, operand, span, has_short_sums: isa.has_short_sums() });
}

struct Quantise<'a, const ROWS: usize> {
    rows: &'a [f32],
    blocks: &'a mut [[Block; ROWS]],
    operand: Operand,
    span: usize,
    has_short_sums: bool,
}

impl<const ROWS: usize> Kernel for Quantise<'_, ROWS> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        for (index, row) in self.rows.as_chunks::<BLOCK>().0.chunks(self.blocks.len()).enumerate() {
            // Each stage is one long chain for a block, so several blocks go through it side by side. `black_box`
            // keeps the compiler from vectorising across them, with slow gathers.
            for (blocks, row) in self.blocks.chunks_mut(LANES).zip(row.chunks(LANES)) {
                let mut scales = [0.0; LANES];
                for (scale, values) in scales.iter_mut().zip(row) {
                    *scale = largest(black_box(values));
                }
                for scale in &mut scales {
                    *scale /= LARGEST_BYTE;
                }
                if self.has_short_sums {
                    for (scale, values) in scales.iter_mut().zip(row) {
                        *scale = scale.max(scale_for_short_sums(values, self.operand));
                    }
                }
                for shared in scales.chunks_mut(self.span) {
                    let largest = shared.iter().map(|scale| scale.to_bits()).max().unwrap_or(0);
                    shared.fill(f32::from_bits(largest));
                }
                let mut inverses = scales;
                for inverse in &mut inverses {
                    *inverse = 1.0 / inverse.max(f32::MIN_POSITIVE);
                }
                for ((blocks, values), inverse) in blocks.iter_mut().zip(row).zip(inverses) {
                    blocks[index].values = round(simd, values, inverse);
                }
                for (blocks, scale) in blocks.iter_mut().zip(scales) {
                    let block = &mut blocks[index];
                    (block.scale, block.offset) = (scale, offset(black_box(&block.values), self.has_short_sums));
                }
                for shared in blocks.chunks_mut(self.span) {
                    shared[0][index].offset = shared.iter().map(|blocks| blocks[index].offset).sum();
                }
            }
        }
    }
}

#[inline(always)]
fn largest<const N: usize>(values: &[f32; N]) -> f32 {
    // Magnitudes order as their bits do, and a maximum of whole numbers vectorises.
    let mut largest = 0;
    for value in values {
        largest = value.abs().to_bits().max(largest);
    }
    f32::from_bits(largest)
}

#[inline(always)]
fn scale_for_short_sums(values: &[f32; BLOCK], operand: Operand) -> f32 {
    let mut squares = [0.0_f32; 4];
    for quad in values.as_chunks::<4>().0 {
        for place in 0..4 {
            squares[place] += quad[place] * quad[place];
        }
    }
    let length = (squares[0] + squares[1]).max(squares[2] + squares[3]).sqrt();
    if operand == Operand::Weights {
        return length / LONGEST_WEIGHTS;
    }
    // The instruction adds two products at once, and saturates if two inputs sum to more than 128.
    let mut pairs = [0.0; BLOCK / 2];
    for (pair, [a, b]) in pairs.iter_mut().zip(values.as_chunks().0) {
        *pair = a + b;
    }
    (length / LONGEST_INPUTS).max(largest(&pairs) / LARGEST_BYTE)
}

#[inline(always)]
fn round<S: Simd>(simd: S, values: &[f32; BLOCK], inverse: f32) -> [[i8; 4]; BLOCK / 4] {
    let inverse = simd.splat(inverse);
    let mut bytes = [[0; LANES]; 2];
    for (bytes, values) in bytes.iter_mut().zip(values.as_chunks().0) {
        *bytes = simd.round_to_bytes(simd.mul_add(simd.load(values), inverse, simd.splat(0.0)));
    }
    bytemuck::cast(bytes)
}

#[inline(always)]
fn offset(quads: &[[i8; 4]; BLOCK / 4], has_short_sums: bool) -> i32 {
    // With 128 added to each byte, a quad's first two and its last two can be summed in the halves of one word.
    let mut sums = 0;
    for word in bytemuck::cast::<_, [u32; BLOCK / 4]>(*quads) {
        let word = u32::from_le(word) ^ 0x8080_8080;
        sums += (word & 0x00ff_00ff) + (word >> 8 & 0x00ff_00ff);
    }
    let offset_of = |sum: u32| -128 * (sum.cast_signed() - 128 * (BLOCK / 2) as i32);
    let (first, last) = (offset_of(sums & 0xffff), offset_of(sums >> 16));
    // A short sum may wrap on its way, since its true total fits.
    if has_short_sums { bytemuck::cast([first as i16, last as i16]) } else { first + last }
}
