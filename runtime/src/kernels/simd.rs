//! Vectors of sixteen lanes, and what an instruction set must do with them.

use bytemuck::{Pod, Zeroable};
use half::f16;

pub(crate) const LANES: usize = 16;

/// Values that share a scale when they are rounded to bytes.
pub(crate) const BLOCK: usize = 32;

/// Adding this leaves a small number, rounded to a whole one, in the low bits of the sum.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// One vector in memory, on a cache line of its own.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [f32; LANES]);

/// One vector in half precision.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct HalfLine(pub [f16; LANES]);

/// Four bytes for each lane, each holding a signed value plus 128.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Quads(pub [[u8; 4]; LANES]);

/// What the scale of a block must keep its whole numbers within. An infinite limit is none.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub value: f32,
    /// For the sum of a quad's first two values, and of its last two.
    pub pair: f32,
    /// For the length of the vector of all first pairs, and that of all last ones.
    pub length: f32,
}

/// A block as whole numbers.
pub(super) struct Rounded {
    pub quads: [[i8; 4]; BLOCK / 4],
    /// Of the quads' first two values, and of their last two.
    pub sums: [i16; 2],
}

/// A value of such a type is proof that its instructions can run.
pub(crate) trait Simd: Copy {
    /// Whether there are registers for 24 vectors.
    const IS_WIDE: bool;
    type Floats: Copy;

    fn splat(self, value: f32) -> Self::Floats;
    fn load(self, values: &[f32; LANES]) -> Self::Floats;
    fn load_halves(self, values: &HalfLine) -> Self::Floats;
    fn store(self, floats: Self::Floats) -> [f32; LANES];
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// a·b + c
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;

    /// The same for the loops that the compiler vectorises.
    #[inline(always)]
    fn scalar_mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    /// Asks for memory that will be needed later.
    #[inline(always)]
    fn prefetch<T>(self, _place: *const T) {}
}

/// Sums of products of bytes.
pub(super) trait ByteSimd: Simd {
    /// As [`Isa::has_short_sums`](super::Isa::has_short_sums).
    const HAS_SHORT_SUMS: bool;
    type Sums: Copy;

    /// `offset` undoes the 128 in [`Quads`]. Where sums have 16 bits, each half of it does so for its own sum.
    fn start(self, offset: i32) -> Self::Sums;
    /// Adds the four products of each lane's weights with `values`.
    fn add_products(self, sums: Self::Sums, weights: &Quads, values: [i8; 4]) -> Self::Sums;
    /// sums · scales · scale + total. Each of `scales` times [`ROUNDER`] must be exact.
    fn scale_onto(self, sums: Self::Sums, scales: Self::Floats, scale: f32, total: Self::Floats) -> Self::Floats;

    /// The least that `values` must be divided by, to keep within `limits`. It is NaN if one of them is.
    fn least_scale(self, values: &[f32; BLOCK], limits: Limits) -> f32;
    /// The nearest whole numbers to `values` times `factor`, which must lie from −127 to 127.
    fn round(self, values: &[f32; BLOCK], factor: f32) -> Rounded;
}

/// Work for any instruction set. `run`, and all that it calls, must be `#[inline(always)]`, or it is
/// compiled without that set.
pub(super) trait Kernel {
    fn run<S: Simd>(self, simd: S);
}

pub(super) trait ByteKernel {
    fn run<S: ByteSimd>(self, simd: S);
}
