//! What it takes to start a kernel.

#![cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only the driver reads these"))]

use candle_core::{DType, Tensor};

pub(super) const WARP: usize = 32;

/// A file of kernels, with the values of its two macros.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Program {
    pub source: Source,
    pub precision: DType,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Rows,
    Attention,
}

pub(super) struct Launch<'a> {
    pub program: Program,
    pub kernel: &'static str,
    pub blocks: [usize; 2],
    pub threads: [usize; 3],
    pub arguments: &'a [Argument<'a>],
}

#[derive(Clone, Copy)]
pub(super) enum Argument<'a> {
    /// `None` is a null pointer.
    In(Option<&'a Tensor>),
    /// It is contiguous.
    Out(&'a Tensor),
    Index(usize),
    Float(f32),
}

impl Program {
    pub fn text(self) -> String {
        let kernels = match self.source {
            Source::Rows => include_str!("rows.cu"),
            Source::Attention => include_str!("attention.cu"),
        };
        let precision = self.precision.as_str().to_uppercase();
        format!("#define PRECISION {precision}\n#define SIZE {}\n{}{kernels}", self.size, include_str!("numbers.cu"))
    }
}
