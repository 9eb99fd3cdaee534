//! The CPU's arithmetic, on plain slices.
//!
//! Each kernel is written once, over vectors of sixteen lanes, and compiled for each instruction set.
//! Every row of a result is computed in an order of its own, so no row depends on its batch, to the bit.

#[cfg(target_arch = "aarch64")]
mod arm;
pub(crate) mod attention;
mod blocks;
mod isa;
mod large;
pub(crate) mod output;
pub(crate) mod pairs;
mod portable;
mod prefetch;
pub(crate) mod product;
pub(crate) mod quantised;
pub(crate) mod rows;
mod simd;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use isa::Isa;
pub(crate) use simd::{BLOCK, HalfLine, LANES, Line};
