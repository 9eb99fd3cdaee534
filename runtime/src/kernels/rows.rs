//! Work on one value or one row at a time, written so that the compiler vectorises it.

use rayon::prelude::*;

use super::isa::Isa;
use super::simd::{Kernel, LANES, ROUNDER, Simd};

/// Fewer values than this are not worth another core's time.
const VALUES_PER_TASK: usize = 1 << 14;

/// eˣ within two units in the last place, for x from −87 to 88. Beyond those it keeps their values.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: f32) -> f32 {
    // ln 2, split so that a whole multiple of the first part is exact.
    const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);
    let x = x.clamp(-87.0, 88.0);
    // eˣ = 2ⁿ·eʳ, with |r| ≤ ln 2 / 2, where seven terms of the series suffice.
    let shifted = simd.scalar_mul_add(x, std::f32::consts::LOG2_E, ROUNDER);
    let n = shifted - ROUNDER;
    let r = simd.scalar_mul_add(n, -LN_2.1, simd.scalar_mul_add(n, -LN_2.0, x));
    let series = polynomial(simd, r, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// x·Φ(x), with erf by Abramowitz and Stegun's formula 7.1.26, whose error of 1.5e-7 is f32's own.
#[inline(always)]
pub(super) fn gelu<S: Simd>(simd: S, x: f32) -> f32 {
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = 1.0 / simd.scalar_mul_add(z, 0.327_591_1, 1.0);
    let series = t * polynomial(simd, t, [1.061_405_4, -1.453_152, 1.421_413_7, -0.284_496_74, 0.254_829_6]);
    // The floor keeps the tail clear of subnormal numbers, which are slow.
    let tail = 0.5 * series * exp(simd, (-z * z).max(-50.0));
    x * if x < 0.0 { tail } else { 1.0 - tail }
}

/// The highest power comes first.
#[inline(always)]
fn polynomial<S: Simd, const TERMS: usize>(simd: S, x: f32, coefficients: [f32; TERMS]) -> f32 {
    let mut value = coefficients[0];
    for &coefficient in &coefficients[1..] {
        value = simd.scalar_mul_add(value, x, coefficient);
    }
    value
}

/// Σ term(x), kept in lanes so that it vectorises.
#[inline(always)]
pub(super) fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (vectors, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for vector in vectors {
        for lane in 0..LANES {
            sums[lane] += term(vector[lane]);
        }
    }
    across_lanes(sums, |a, b| a + b) + rest.iter().map(|&value| term(value)).sum::<f32>()
}

/// Combines the halves of a vector until one value is left, which takes four steps and not fifteen.
#[inline(always)]
pub(super) fn across_lanes(mut values: [f32; LANES], combine: impl Fn(f32, f32) -> f32) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            values[lane] = combine(values[lane], values[lane + half]);
        }
    }
    values[0]
}

/// A function from rows to rows.
#[derive(Clone, Copy)]
pub(crate) enum RowOp<'a> {
    /// The sum of two inputs.
    Add,
    /// Normalises the sum of the inputs. With a bias this is layer norm, and without one RMS norm.
    Norm { weight: &'a [f32], bias: Option<&'a [f32]>, epsilon: f32 },
    /// SiLU of a row's first half, times its second half.
    Gate,
}

impl RowOp<'_> {
    /// `x` has rows of `width`, and so has `other` unless it is empty.
    pub fn apply(self, isa: Isa, x: &[f32], other: &[f32], width: usize) -> Vec<f32> {
        let out_width = if matches!(self, Self::Gate) { width / 2 } else { width };
        let mut out = vec![0.0; x.len() / width * out_width];
        out.par_chunks_mut(out_width).enumerate().with_min_len(VALUES_PER_TASK.div_ceil(width)).for_each(
            |(index, out)| {
                let row = index * width..(index + 1) * width;
                isa.run(Row { op: self, other: other.get(row.clone()).unwrap_or_default(), x: &x[row], out });
            },
        );
        out
    }
}

struct Row<'a> {
    op: RowOp<'a>,
    x: &'a [f32],
    other: &'a [f32],
    out: &'a mut [f32],
}

impl Kernel for Row<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { op, x, other, out } = self;
        if matches!(op, RowOp::Gate) {
            let (gates, values) = x.split_at(out.len());
            for ((out, &gate), value) in out.iter_mut().zip(gates).zip(values) {
                *out = gate / (1.0 + exp(simd, (-gate).min(50.0))) * value;
            }
            return;
        }
        if other.is_empty() {
            out.copy_from_slice(x);
        }
        for ((out, x), other) in out.iter_mut().zip(x).zip(other) {
            *out = x + other;
        }
        if let RowOp::Norm { weight, bias, epsilon } = op {
            let count = out.len() as f32;
            let mean = if bias.is_some() { sum(out, |value| value) / count } else { 0.0 };
            let scale = 1.0 / (sum(out, |value| (value - mean) * (value - mean)) / count + epsilon).sqrt();
            for (out, weight) in out.iter_mut().zip(weight) {
                *out = (*out - mean) * scale * weight;
            }
            for (out, bias) in out.iter_mut().zip(bias.unwrap_or_default()) {
                *out += bias;
            }
        }
    }
}
