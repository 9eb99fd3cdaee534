//! A vector is two registers.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use crate::kernels::simd::{BLOCK, ByteSimd, HalfLine, LANES, Limits, Quads, Rounded, Simd};

#[derive(Clone, Copy)]
pub(super) struct Avx2<const VNNI: bool>;

impl<const VNNI: bool> Simd for Avx2<VNNI> {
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
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        unsafe { [_mm256_add_ps(a[0], b[0]), _mm256_add_ps(a[1], b[1])] }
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

impl<const VNNI: bool> ByteSimd for Avx2<VNNI> {
    const HAS_SHORT_SUMS: bool = !VNNI;
    type Sums = [__m256i; 2];

    #[inline(always)]
    fn start(self, offset: i32) -> Self::Sums {
        [unsafe { _mm256_set1_epi32(offset) }; 2]
    }

    #[inline(always)]
    fn add_products(self, sums: Self::Sums, weights: &Quads, values: [i8; 4]) -> Self::Sums {
        unsafe {
            let values = _mm256_set1_epi32(transmute::<[i8; 4], i32>(values));
            let [low, high] = transmute::<Quads, Self::Sums>(*weights);
            if VNNI {
                return [_mm256_dpbusd_avx_epi32(sums[0], low, values), _mm256_dpbusd_avx_epi32(sums[1], high, values)];
            }
            let products = [in_order(_mm256_maddubs_epi16(low, values)), in_order(_mm256_maddubs_epi16(high, values))];
            [in_order(_mm256_add_epi16(sums[0], products[0])), in_order(_mm256_add_epi16(sums[1], products[1]))]
        }
    }

    #[inline(always)]
    fn scale_onto(self, sums: Self::Sums, scales: Self::Floats, scale: f32, total: Self::Floats) -> Self::Floats {
        let [scale, _] = self.splat(scale);
        unsafe {
            let ones = _mm256_set1_epi16(1);
            let sums = if VNNI { sums } else { [_mm256_madd_epi16(sums[0], ones), _mm256_madd_epi16(sums[1], ones)] };
            let sums = [_mm256_cvtepi32_ps(sums[0]), _mm256_cvtepi32_ps(sums[1])];
            self.mul_add(sums, [_mm256_mul_ps(scales[0], scale), _mm256_mul_ps(scales[1], scale)], total)
        }
    }

    #[inline(always)]
    fn least_scale(self, values: &[f32; BLOCK], limits: Limits) -> f32 {
        unsafe {
            let [a, b, c, d] = transmute::<[f32; BLOCK], [__m256; 4]>(*values);
            let singles = larger(larger(a, b), larger(c, d));
            let pairs = larger(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
            let squares = _mm256_fmadd_ps(a, a, _mm256_fmadd_ps(b, b, _mm256_fmadd_ps(c, c, _mm256_mul_ps(d, d))));
            let squares = _mm256_add_ps(squares, _mm256_permute2f128_ps::<1>(squares, squares));
            let lengths = _mm256_sqrt_ps(_mm256_hadd_ps(squares, squares));
            let scales = larger(
                _mm256_div_ps(singles, _mm256_set1_ps(limits.value)),
                larger(
                    _mm256_mul_ps(pairs, _mm256_set1_ps(limits.pair.recip())),
                    _mm256_mul_ps(lengths, _mm256_set1_ps(limits.length.recip())),
                ),
            );
            let scales = larger(scales, _mm256_permute2f128_ps::<1>(scales, scales));
            let scales = larger(scales, _mm256_permute_ps::<0b0100_1110>(scales));
            _mm256_cvtss_f32(larger(scales, _mm256_permute_ps::<0b1011_0001>(scales)))
        }
    }

    #[inline(always)]
    fn round(self, values: &[f32; BLOCK], factor: f32) -> Rounded {
        unsafe {
            let mut whole = [_mm256_setzero_si256(); 4];
            for (whole, values) in whole.iter_mut().zip(transmute::<[f32; BLOCK], [__m256; 4]>(*values)) {
                *whole = _mm256_cvtps_epi32(_mm256_mul_ps(values, _mm256_set1_ps(factor)));
            }
            // Packing works within each half of a register, which leaves the quads out of order.
            let bytes =
                _mm256_packs_epi16(_mm256_packs_epi32(whole[0], whole[1]), _mm256_packs_epi32(whole[2], whole[3]));
            let quads = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            let [low, high] = transmute::<__m256i, [__m128i; 2]>(_mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes));
            let sums = _mm_add_epi16(low, high);
            let sums = _mm_add_epi16(sums, _mm_shuffle_epi32::<0b0100_1110>(sums));
            let sums = _mm_add_epi16(sums, _mm_shuffle_epi32::<0b1011_0001>(sums));
            Rounded { quads: bytemuck::cast(quads), sums: bytemuck::cast(_mm_cvtsi128_si32(sums)) }
        }
    }
}

/// The larger magnitude in each lane. Magnitudes order as their bits do, with NaN last.
#[inline]
#[target_feature(enable = "avx2")]
fn larger(a: __m256, b: __m256) -> __m256 {
    let magnitude = |floats| _mm256_and_si256(_mm256_castps_si256(floats), _mm256_set1_epi32(i32::MAX));
    _mm256_castsi256_ps(_mm256_max_epi32(magnitude(a), magnitude(b)))
}

/// Does nothing, but keeps the compiler from reordering a tile's sums, after which they no longer fit the registers.
#[inline]
#[target_feature(enable = "avx2")]
fn in_order(mut sums: __m256i) -> __m256i {
    unsafe { asm!("/* {0} */", inout(ymm_reg) sums, options(nomem, nostack, preserves_flags)) };
    sums
}
