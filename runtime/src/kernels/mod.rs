//! The CPU's arithmetic, on plain slices.
//!
//! Each kernel is written once, over vectors of sixteen lanes, and compiled for each instruction set.
//! Every row of a result is computed in an order of its own, so no row depends on its batch, to the bit.

pub(crate) mod attention;
pub(crate) mod blocks;
pub(crate) mod output;
mod prefetch;
pub(crate) mod product;
pub(crate) mod quantised;
pub(crate) mod rows;
mod simd;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use simd::{HalfLine, Isa, LANES, Line};
