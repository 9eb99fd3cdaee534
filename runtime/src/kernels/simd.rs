//! Vectors of sixteen lanes, and the choice of instruction set at run time.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use half::f16;

use crate::Error;

pub(crate) const LANES: usize = 16;

/// Caps the instruction set, so that one machine can test and time them all.
const CAP_VARIABLE: &str = "DIVLAB_MAX_ISA";
/// In the order of [`Isa::all`]. Each includes those before it.
const NAMES: [&str; 4] = ["portable", "avx2", "avx512", "avx512vnni"];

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
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Quads(pub [[u8; 4]; LANES]);

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isa {
    /// Whatever the compiler makes of plain loops: NEON on Arm.
    Portable,
    #[cfg(target_arch = "x86_64")]
    X86(super::x86::Level),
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
    /// a·b + c
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;

    /// The same for the loops that the compiler vectorises.
    #[inline(always)]
    fn scalar_mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    /// The nearest whole numbers, of values from −127 to 127.
    #[inline(always)]
    fn round_to_bytes(self, floats: Self::Floats) -> [i8; LANES] {
        let mut bytes = [0; LANES];
        for (byte, value) in bytes.iter_mut().zip(self.store(floats)) {
            *byte = (value + ROUNDER).to_bits() as i8;
        }
        bytes
    }

    /// Asks for memory that will be needed later.
    #[inline(always)]
    fn prefetch<T>(self, _place: *const T) {}
}

/// Sums of products of bytes.
pub(super) trait ByteSimd: Simd {
    type Sums: Copy;

    /// `offset` undoes the 128 in [`Quads`]. Where sums have 16 bits, each half of it does so for its own sum.
    fn start(self, offset: i32) -> Self::Sums;
    /// Adds the four products of each lane's weights with `values`.
    fn add_products(self, sums: Self::Sums, weights: &Quads, values: [i8; 4]) -> Self::Sums;
    /// sums · scales · scale + total. Each of `scales` times [`ROUNDER`] must be exact.
    fn scale_onto(self, sums: Self::Sums, scales: Self::Floats, scale: f32, total: Self::Floats) -> Self::Floats;
}

/// Work for any instruction set. `run`, and all that it calls, must be `#[inline(always)]`, or it is
/// compiled without that set.
pub(super) trait Kernel {
    fn run<S: Simd>(self, simd: S);
}

pub(super) trait ByteKernel {
    fn run<S: ByteSimd>(self, simd: S);
}

impl Isa {
    /// Those of this processor, slowest first.
    pub fn all() -> impl Iterator<Item = Self> {
        let all = [Self::Portable].into_iter();
        #[cfg(target_arch = "x86_64")]
        let all = all.chain(super::x86::Level::all().map(Self::X86));
        all
    }

    /// The fastest that [`CAP_VARIABLE`] allows.
    pub fn best() -> Result<Self, Error> {
        Self::best_under(&std::env::var_os(CAP_VARIABLE).unwrap_or_default().to_string_lossy())
    }

    pub(crate) fn best_under(cap: &str) -> Result<Self, Error> {
        let highest = if cap.is_empty() {
            Some(NAMES.len())
        } else {
            NAMES.iter().position(|name| name.eq_ignore_ascii_case(cap))
        };
        let highest = highest.ok_or_else(|| Error::UnknownInstructionSet { name: cap.to_owned() })?;
        Ok(Self::all().take(highest + 1).last().unwrap_or(Self::Portable))
    }

    /// Whether each lane keeps two sums of 16 bits, of each quad's first two products and of its last two.
    pub(super) fn has_short_sums(self) -> bool {
        match self {
            Self::Portable => false,
            #[cfg(target_arch = "x86_64")]
            Self::X86(level) => !level.has_vnni(),
        }
    }

    pub(super) fn run(self, kernel: impl Kernel) {
        match self {
            Self::Portable => kernel.run(Portable),
            #[cfg(target_arch = "x86_64")]
            Self::X86(level) => level.run(kernel),
        }
    }

    pub(super) fn run_bytes(self, kernel: impl ByteKernel) {
        match self {
            Self::Portable => kernel.run(Portable),
            #[cfg(target_arch = "x86_64")]
            Self::X86(level) => level.run_bytes(kernel),
        }
    }
}

#[derive(Clone, Copy)]
struct Portable;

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
}
