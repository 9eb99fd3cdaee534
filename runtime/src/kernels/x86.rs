//! AVX2 and AVX-512. The plain twin of each operation is in `simd.rs`.
//!
//! Safety, throughout: a [`Level`] is made only after its features are detected, and the tokens below
//! only from a `Level`. Each transmute is between plain numbers of the same size.

#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::simd::{ByteKernel, ByteSimd, HalfLine, Kernel, LANES, Quads, ROUNDER, Simd};

/// At least AVX2 with FMA and F16C.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Level {
    avx512: bool,
    vnni: bool,
}

impl Level {
    pub(super) fn has_vnni(self) -> bool {
        self.vnni
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        let has_avx2 =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        let has_avx512 = has_avx2 && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        let has_vnni = has_avx512 && is_x86_feature_detected!("avx512vnni");
        [
            has_avx2.then_some(Self { avx512: false, vnni: false }),
            has_avx512.then_some(Self { avx512: true, vnni: false }),
            has_vnni.then_some(Self { avx512: true, vnni: true }),
        ]
        .into_iter()
        .flatten()
    }

    pub(super) fn run(self, kernel: impl Kernel) {
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw")]
        fn wide(kernel: impl Kernel) {
            kernel.run(Avx512::<false>);
        }
        #[target_feature(enable = "avx2,fma,f16c")]
        fn narrow(kernel: impl Kernel) {
            kernel.run(Avx2);
        }
        unsafe { if self.avx512 { wide(kernel) } else { narrow(kernel) } }
    }

    pub(super) fn run_bytes(self, kernel: impl ByteKernel) {
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512vnni")]
        fn with_vnni(kernel: impl ByteKernel) {
            kernel.run(Avx512::<true>);
        }
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw")]
        fn wide(kernel: impl ByteKernel) {
            kernel.run(Avx512::<false>);
        }
        #[target_feature(enable = "avx2,fma,f16c")]
        fn narrow(kernel: impl ByteKernel) {
            kernel.run(Avx2);
        }
        match self {
            Self { vnni: true, .. } => unsafe { with_vnni(kernel) },
            Self { avx512: true, .. } => unsafe { wide(kernel) },
            _ => unsafe { narrow(kernel) },
        }
    }
}

/// Does nothing, but keeps the compiler from reordering a tile's sums, after which they no longer fit the registers.
#[inline]
#[target_feature(enable = "avx512f")]
fn in_order_512(mut sums: __m512i) -> __m512i {
    unsafe { asm!("/* {0} */", inout(zmm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}

#[inline]
#[target_feature(enable = "avx2")]
fn in_order_256(mut sums: __m256i) -> __m256i {
    unsafe { asm!("/* {0} */", inout(ymm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}

#[derive(Clone, Copy)]
struct Avx512<const VNNI: bool>;

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    const IS_WIDE: bool = true;
    type Floats = __m512;

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> __m512 {
        unsafe { transmute(*values) }
    }

    #[inline(always)]
    fn load_halves(self, values: &HalfLine) -> __m512 {
        unsafe { _mm512_cvtph_ps(transmute::<HalfLine, __m256i>(*values)) }
    }

    #[inline(always)]
    fn store(self, floats: __m512) -> [f32; LANES] {
        unsafe { transmute(floats) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn round_to_bytes(self, floats: __m512) -> [i8; LANES] {
        unsafe { transmute(_mm512_cvtepi32_epi8(_mm512_cvtps_epi32(floats))) }
    }

    #[inline(always)]
    fn prefetch<T>(self, place: *const T) {
        Avx2.prefetch(place);
    }
}

impl<const VNNI: bool> ByteSimd for Avx512<VNNI> {
    type Sums = __m512i;

    #[inline(always)]
    fn start(self, offset: i32) -> __m512i {
        // A sum that starts from these bits can be read as a float, which saves converting it.
        unsafe {
            _mm512_add_epi32(
                _mm512_set1_epi32(offset),
                _mm512_set1_epi32(if VNNI { ROUNDER.to_bits().cast_signed() } else { 0 }),
            )
        }
    }

    #[inline(always)]
    fn add_products(self, sums: __m512i, weights: &Quads, values: [i8; 4]) -> __m512i {
        unsafe {
            let weights = transmute::<Quads, __m512i>(*weights);
            let values = _mm512_set1_epi32(transmute::<[i8; 4], i32>(values));
            if VNNI {
                _mm512_dpbusd_epi32(sums, weights, values)
            } else {
                in_order_512(_mm512_add_epi16(sums, _mm512_maddubs_epi16(weights, values)))
            }
        }
    }

    #[inline(always)]
    fn scale_onto(self, sums: __m512i, scales: __m512, scale: f32, total: __m512) -> __m512 {
        unsafe {
            let scaled = if VNNI {
                _mm512_fmsub_ps(_mm512_castsi512_ps(sums), scales, _mm512_mul_ps(scales, self.splat(ROUNDER)))
            } else {
                _mm512_mul_ps(_mm512_cvtepi32_ps(_mm512_madd_epi16(sums, _mm512_set1_epi16(1))), scales)
            };
            _mm512_fmadd_ps(scaled, self.splat(scale), total)
        }
    }
}

#[derive(Clone, Copy)]
struct Avx2;

impl Simd for Avx2 {
    const IS_WIDE: bool = false;
    type Floats = [__m256; 2];

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [unsafe { _mm256_set1_ps(value) }; 2]
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Floats {
        unsafe { transmute(*values) }
    }

    #[inline(always)]
    fn load_halves(self, values: &HalfLine) -> Self::Floats {
        unsafe {
            let [low, high] = transmute::<HalfLine, [__m128i; 2]>(*values);
            [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)]
        }
    }

    #[inline(always)]
    fn store(self, floats: Self::Floats) -> [f32; LANES] {
        unsafe { transmute(floats) }
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        unsafe { [_mm256_fmadd_ps(a[0], b[0], c[0]), _mm256_fmadd_ps(a[1], b[1], c[1])] }
    }

    /// A prefetch reads nothing, so any address will do.
    #[inline(always)]
    fn prefetch<T>(self, place: *const T) {
        unsafe { _mm_prefetch::<_MM_HINT_T1>(place.cast()) }
    }
}

impl ByteSimd for Avx2 {
    type Sums = [__m256i; 2];

    #[inline(always)]
    fn start(self, offset: i32) -> Self::Sums {
        [unsafe { _mm256_set1_epi32(offset) }; 2]
    }

    #[inline(always)]
    fn add_products(self, mut sums: Self::Sums, weights: &Quads, values: [i8; 4]) -> Self::Sums {
        unsafe {
            let values = _mm256_set1_epi32(transmute::<[i8; 4], i32>(values));
            for (sums, weights) in sums.iter_mut().zip(transmute::<Quads, Self::Sums>(*weights)) {
                *sums = in_order_256(_mm256_add_epi16(*sums, _mm256_maddubs_epi16(weights, values)));
            }
        }
        sums
    }

    #[inline(always)]
    fn scale_onto(self, sums: Self::Sums, scales: Self::Floats, scale: f32, total: Self::Floats) -> Self::Floats {
        let [scale, _] = self.splat(scale);
        unsafe {
            let ones = _mm256_set1_epi16(1);
            let sums = [_mm256_madd_epi16(sums[0], ones), _mm256_madd_epi16(sums[1], ones)];
            let sums = [_mm256_cvtepi32_ps(sums[0]), _mm256_cvtepi32_ps(sums[1])];
            self.mul_add(sums, [_mm256_mul_ps(scales[0], scale), _mm256_mul_ps(scales[1], scale)], total)
        }
    }
}
