//! AVX2 and AVX-512, each with or without VNNI, which multiplies bytes into 32-bit sums.
//!
//! Safety, throughout: a [`Level`] is made only after its features are detected, and the tokens of each width
//! only from a `Level`. Each transmute is between plain numbers of the same size.

#![allow(unsafe_code)]

mod avx2;
mod avx512;

use avx2::Avx2;
use avx512::Avx512;

use super::simd::{ByteKernel, Kernel};

/// At least AVX2 with FMA and F16C.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Level {
    avx512: bool,
    vnni: bool,
}

impl Level {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let has_avx2 =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        let has_avx512 = has_avx2 && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        [
            has_avx2.then_some(Self { avx512: false, vnni: false }),
            (has_avx2 && is_x86_feature_detected!("avxvnni")).then_some(Self { avx512: false, vnni: true }),
            has_avx512.then_some(Self { avx512: true, vnni: false }),
            (has_avx512 && is_x86_feature_detected!("avx512vnni")).then_some(Self { avx512: true, vnni: true }),
        ]
        .into_iter()
        .flatten()
    }

    pub(super) fn name(self) -> &'static str {
        match (self.avx512, self.vnni) {
            (false, false) => "avx2",
            (false, true) => "avxvnni",
            (true, false) => "avx512",
            (true, true) => "avx512vnni",
        }
    }

    /// AMD's processors add and multiply in separate units, and no other maker's have SSE4a.
    pub(super) fn gains_by_pairs(self) -> bool {
        self.avx512 && is_x86_feature_detected!("sse4a")
    }

    pub(super) fn run(self, kernel: impl Kernel) {
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw")]
        fn wide(kernel: impl Kernel) {
            kernel.run(Avx512::<false>);
        }
        #[target_feature(enable = "avx2,fma,f16c")]
        fn narrow(kernel: impl Kernel) {
            kernel.run(Avx2::<false>);
        }
        unsafe { if self.avx512 { wide(kernel) } else { narrow(kernel) } }
    }

    pub(super) fn run_bytes(self, kernel: impl ByteKernel) {
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512vnni")]
        fn wide_with_vnni(kernel: impl ByteKernel) {
            kernel.run(Avx512::<true>);
        }
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw")]
        fn wide(kernel: impl ByteKernel) {
            kernel.run(Avx512::<false>);
        }
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        fn narrow_with_vnni(kernel: impl ByteKernel) {
            kernel.run(Avx2::<true>);
        }
        #[target_feature(enable = "avx2,fma,f16c")]
        fn narrow(kernel: impl ByteKernel) {
            kernel.run(Avx2::<false>);
        }
        match (self.avx512, self.vnni) {
            (true, true) => unsafe { wide_with_vnni(kernel) },
            (true, false) => unsafe { wide(kernel) },
            (false, true) => unsafe { narrow_with_vnni(kernel) },
            (false, false) => unsafe { narrow(kernel) },
        }
    }
}
