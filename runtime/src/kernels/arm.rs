//! NEON with the dot product of bytes, which Apple's and most other recent Arm processors have. A vector is four
//! registers.
//!
//! Safety, throughout: a [`DotProduct`] is made only after that feature is detected. Each transmute is between plain
//! numbers of the same size.

#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};
use std::array::from_fn;
use std::mem::transmute;

use super::portable::Portable;
use super::simd::{BLOCK, ByteKernel, ByteSimd, HalfLine, LANES, Limits, Quads, Rounded, Simd};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct DotProduct(());

impl DotProduct {
    pub(super) fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }

    pub(super) fn run_bytes(self, kernel: impl ByteKernel) {
        #[target_feature(enable = "dotprod")]
        fn run(simd: DotProduct, kernel: impl ByteKernel) {
            kernel.run(simd);
        }
        unsafe { run(self, kernel) }
    }
}

impl Simd for DotProduct {
    const IS_WIDE: bool = false;
    type Floats = [float32x4_t; 4];

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [unsafe { vdupq_n_f32(value) }; 4]
    }

    #[inline(always)]
    fn load(self, values: &[f32; LANES]) -> Self::Floats {
        unsafe { transmute(*values) }
    }

    #[inline(always)]
    fn load_halves(self, values: &HalfLine) -> Self::Floats {
        let parts = unsafe { transmute::<HalfLine, [uint16x4_t; 4]>(*values) };
        from_fn(|part| {
            let floats;
            unsafe {
                asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) floats, in(vreg) parts[part], options(pure, nomem, nostack))
            };
            floats
        })
    }

    #[inline(always)]
    fn store(self, floats: Self::Floats) -> [f32; LANES] {
        unsafe { transmute(floats) }
    }

    #[inline(always)]
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        from_fn(|part| unsafe { vaddq_f32(a[part], b[part]) })
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats {
        from_fn(|part| unsafe { vfmaq_f32(c[part], a[part], b[part]) })
    }
}

impl ByteSimd for DotProduct {
    const HAS_SHORT_SUMS: bool = false;
    type Sums = [int32x4_t; 4];

    /// Both operands are signed here, so the weights lose their 128 as they are loaded, and need no offset.
    #[inline(always)]
    fn start(self, _offset: i32) -> Self::Sums {
        [unsafe { vdupq_n_s32(0) }; 4]
    }

    #[inline(always)]
    fn add_products(self, mut sums: Self::Sums, weights: &Quads, values: [i8; 4]) -> Self::Sums {
        unsafe {
            let values = vdupq_n_s32(transmute::<[i8; 4], i32>(values));
            for (sums, weights) in sums.iter_mut().zip(transmute::<Quads, [int8x16_t; 4]>(*weights)) {
                *sums = add_dots(*sums, veorq_s8(weights, vdupq_n_s8(i8::MIN)), values);
            }
        }
        sums
    }

    #[inline(always)]
    fn scale_onto(self, sums: Self::Sums, scales: Self::Floats, scale: f32, total: Self::Floats) -> Self::Floats {
        from_fn(|part| unsafe { vfmaq_f32(total[part], vcvtq_f32_s32(sums[part]), vmulq_n_f32(scales[part], scale)) })
    }

    #[inline(always)]
    fn least_scale(self, values: &[f32; BLOCK], limits: Limits) -> f32 {
        Portable.least_scale(values, limits)
    }

    #[inline(always)]
    fn round(self, values: &[f32; BLOCK], factor: f32) -> Rounded {
        Portable.round(values, factor)
    }
}

/// The intrinsic for this is not yet stable.
#[inline]
#[target_feature(enable = "dotprod")]
fn add_dots(mut sums: int32x4_t, a: int8x16_t, b: int32x4_t) -> int32x4_t {
    unsafe {
        asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(nomem, nostack))
    };
    sums
}
