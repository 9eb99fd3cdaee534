//! Vectors of sixteen lanes, and the choice of instruction set at run time.

use std::array::from_fn;

pub(crate) const LANES: usize = 16;

/// Adding this leaves a small number, rounded to a whole one, in the low bits of the sum.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// One vector in memory, on a cache line of its own.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Line(pub [f32; LANES]);

/// Four bytes for each lane, each holding a signed value plus 128.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Quads(pub [[u8; 4]; LANES]);

/// Four signed bytes, stored in the form that an instruction set multiplies them in.
pub(super) trait Quad: Copy + Default + Send + Sync {
    fn of(bytes: [i8; 4]) -> Self;
    fn bytes(self) -> [i8; 4];

    /// The even ones (0) or the odd ones (1), in 16 bits.
    #[inline(always)]
    fn pair(&self, which: usize) -> [i16; 2] {
        Pairs::of(self.bytes())[which]
    }
}

pub(super) type Pairs = [[i16; 2]; 2];

impl Quad for [i8; 4] {
    #[inline(always)]
    fn of(bytes: [i8; 4]) -> Self {
        bytes
    }

    #[inline(always)]
    fn bytes(self) -> [i8; 4] {
        self
    }
}

impl Quad for Pairs {
    #[inline(always)]
    fn of([a, b, c, d]: [i8; 4]) -> Self {
        [[a.into(), c.into()], [b.into(), d.into()]]
    }

    #[inline(always)]
    fn bytes(self) -> [i8; 4] {
        let [[a, c], [b, d]] = self;
        [a as i8, b as i8, c as i8, d as i8]
    }

    #[inline(always)]
    fn pair(&self, which: usize) -> [i16; 2] {
        self[which]
    }
}

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isa {
    /// Whatever the compiler makes of plain loops: NEON on Arm.
    Portable,
    #[cfg(target_arch = "x86_64")]
    X86(super::x86::Level),
}

/// A value of such a type is proof that its instructions can run.
pub(super) trait Simd: Copy {
    /// Whether there are registers for 24 vectors.
    const IS_WIDE: bool;
    type Floats: Copy;

    fn splat(self, value: f32) -> Self::Floats;
    fn load(self, values: &[f32; LANES]) -> Self::Floats;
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

    /// `offset` undoes the 128 in [`Quads`], for an implementation that multiplies them as they are.
    fn start(self, offset: i32) -> Self::Sums;
    /// Adds the four products of each lane's weights with `values`.
    fn add_products(self, sums: Self::Sums, weights: &Quads, values: &impl Quad) -> Self::Sums;
    /// sums · scales · scale + total
    fn scale_onto(self, sums: Self::Sums, scales: &Line, scale: f32, total: Self::Floats) -> Self::Floats;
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

    pub fn best() -> Self {
        Self::all().last().unwrap_or(Self::Portable)
    }

    /// Whether it multiplies bytes as [`Pairs`].
    pub(super) fn widens_bytes(self) -> bool {
        match self {
            Self::Portable => false,
            #[cfg(target_arch = "x86_64")]
            Self::X86(level) => !level.vnni,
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
    fn add_products(self, sums: Self::Sums, weights: &Quads, values: &impl Quad) -> Self::Sums {
        let values = values.bytes();
        from_fn(|lane| sums[lane] + (0..4).map(|i| i32::from(weights.0[lane][i]) * i32::from(values[i])).sum::<i32>())
    }

    #[inline(always)]
    fn scale_onto(self, sums: Self::Sums, scales: &Line, scale: f32, total: Self::Floats) -> Self::Floats {
        from_fn(|lane| self.scalar_mul_add(sums[lane] as f32, scales.0[lane] * scale, total[lane]))
    }
}
