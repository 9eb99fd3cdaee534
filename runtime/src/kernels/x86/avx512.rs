//! A vector is one register.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::avx2::Avx2;
use crate::kernels::simd::{BLOCK, ByteSimd, HalfLine, LANES, Limits, Quads, ROUNDER, Rounded, Simd};

#[derive(Clone, Copy)]
pub(super) struct Avx512<const VNNI: bool>;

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
    fn add(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_add_ps(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn prefetch<T>(self, place: *const T) {
        Avx2::<false>.prefetch(place);
    }
}

impl<const VNNI: bool> ByteSimd for Avx512<VNNI> {
    const HAS_SHORT_SUMS: bool = !VNNI;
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
                in_order(_mm512_add_epi16(sums, _mm512_maddubs_epi16(weights, values)))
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

    #[inline(always)]
    fn least_scale(self, values: &[f32; BLOCK], limits: Limits) -> f32 {
        if limits.pair.is_finite() || limits.length.is_finite() {
            return Avx2::<false>.least_scale(values, limits);
        }
        unsafe {
            // Magnitudes order as their bits do, with NaN last.
            let [a, b] = transmute::<[f32; BLOCK], [__m512; 2]>(*values);
            let larger = _mm512_max_epu32(_mm512_castps_si512(_mm512_abs_ps(a)), _mm512_castps_si512(_mm512_abs_ps(b)));
            f32::from_bits(_mm512_reduce_max_epu32(larger)) / limits.value
        }
    }

    #[inline(always)]
    fn round(self, values: &[f32; BLOCK], factor: f32) -> Rounded {
        Avx2::<false>.round(values, factor)
    }
}

/// Does nothing, but keeps the compiler from reordering a tile's sums, after which they no longer fit the registers.
#[inline]
#[target_feature(enable = "avx512f")]
fn in_order(mut sums: __m512i) -> __m512i {
    unsafe { asm!("/* {0} */", inout(zmm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}
