//! Plain loops, for any processor. Each operation of another instruction set has its twin here.

use std::array::from_fn;

use half::f16;

use super::simd::{BLOCK, ByteSimd, HalfLine, LANES, Limits, Quads, ROUNDER, Rounded, Simd};

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Simd for Portable {
    const IS_WIDE: bool = false;
    type Floats = [f32; LANES];

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [value; LANES]
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Floats {
        *values
    }

    #[inline(always)]
    fn load_halves(self, values: &HalfLine) -> Self::Floats {
        values.0.map(f16::to_f32)
    }

    #[inline(always)]
    fn store(self, floats: Self::Floats) -> [f32; LANES] {
        floats
    }

    #[inline(always)]
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        from_fn(|lane| a[lane] + b[lane])
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        from_fn(|lane| self.scalar_mul_add(a[lane], b[lane], c[lane]))
    }

    /// Without the instruction, a fused product is a slow library call.
    #[inline(always)]
    fn scalar_mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c }
    }
}

impl ByteSimd for Portable {
    const HAS_SHORT_SUMS: bool = false;
    type Sums = [i32; LANES];

    #[inline(always)]
    fn start(self, offset: i32) -> Self::Sums {
        [offset; LANES]
    }

    #[inline(always)]
    fn add_products(self, sums: Self::Sums, weights: &Quads, values: [i8; 4]) -> Self::Sums {
        from_fn(|lane| sums[lane] + (0..4).map(|i| i32::from(weights.0[lane][i]) * i32::from(values[i])).sum::<i32>())
    }

    #[inline(always)]
    fn scale_onto(self, sums: Self::Sums, scales: Self::Floats, scale: f32, total: Self::Floats) -> Self::Floats {
        from_fn(|lane| self.scalar_mul_add(sums[lane] as f32, scales[lane] * scale, total[lane]))
    }

    #[inline(always)]
    fn least_scale(self, values: &[f32; BLOCK], limits: Limits) -> f32 {
        let mut squares = [0.0; 4];
        for quad in values.as_chunks::<4>().0 {
            squares = from_fn(|place| squares[place] + quad[place] * quad[place]);
        }
        let pairs: [f32; BLOCK / 2] = from_fn(|pair| values[2 * pair] + values[2 * pair + 1]);
        let length = largest([squares[0] + squares[1], squares[2] + squares[3]]).sqrt();
        largest([largest(*values) / limits.value, largest(pairs) / limits.pair, length / limits.length])
    }

    #[inline(always)]
    fn round(self, values: &[f32; BLOCK], factor: f32) -> Rounded {
        let quads: [[i8; 4]; BLOCK / 4] =
            bytemuck::cast(values.map(|value| (value * factor + ROUNDER).to_bits() as i8));
        let sum = |first: usize| quads.iter().map(|quad| i16::from(quad[first]) + i16::from(quad[first + 1])).sum();
        Rounded { quads, sums: [sum(0), sum(2)] }
    }
}

/// Magnitudes order as their bits do, with NaN last, and a maximum of whole numbers vectorises.
#[inline(always)]
fn largest<const N: usize>(values: [f32; N]) -> f32 {
    f32::from_bits(values.into_iter().fold(0, |largest, value| value.abs().to_bits().max(largest)))
}
