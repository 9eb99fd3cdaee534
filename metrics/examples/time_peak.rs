//! Prints the processor's peak in f32, in GFLOP a second on every core, for `scripts/bench/embedding.py`.
//!
//! `time_peak avx2` keeps to AVX2.

use std::hint::black_box;
use std::time::Instant;

use pulp::{Arch, Simd, WithSimd};

/// Enough independent sums to hide the latency of two multiply-add units.
const SUMS: usize = 12;
const STEPS: usize = 400_000_000;

struct MultiplyAdds;

impl WithSimd for MultiplyAdds {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let (factor, mut sums) = black_box((simd.splat_f32s(0.5), [simd.splat_f32s(1.0); SUMS]));
        for _ in 0..STEPS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(factor, factor, *sum);
            }
        }
        black_box(sums.into_iter().fold(factor, |total, sum| simd.add_f32s(total, sum)));
        2 * S::F32_LANES * SUMS * STEPS
    }
}

fn main() {
    let arch = match std::env::args().nth(1).as_deref() {
        #[cfg(target_arch = "x86_64")]
        Some("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
        _ => Arch::new(),
    };
    let start = Instant::now();
    let operations: usize = rayon::broadcast(|_| arch.dispatch(MultiplyAdds)).iter().sum();
    println!("{}", operations as f64 / start.elapsed().as_secs_f64() / 1e9);
}
