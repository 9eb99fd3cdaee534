//! Our kernels for NVIDIA GPUs, from Ampere on. They are compiled when first used, for one precision and size.
//!
//! Only `driver.rs` needs the `cuda` feature. The rest is compiled, and so checked, in every build.

#![allow(unsafe_code)]

pub(crate) mod attention;
#[cfg_attr(not(feature = "cuda"), path = "no_driver.rs")]
mod driver;
mod launch;
pub(crate) mod product;
pub(crate) mod rows;

pub(crate) use driver::Gpu;
