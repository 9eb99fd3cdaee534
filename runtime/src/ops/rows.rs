//! Norms, gates and means.

use std::ops::Range;

use candle_core::{DType, Result, Tensor, bail};
use ndarray::{ArrayView2, Axis, s};

use super::{Compute, Kernels, from_values, to_host, with_values};
use crate::cuda::Gpu;
use crate::cuda::rows::Terms;
use crate::kernels::Isa;
use crate::kernels::rows::RowOp;

/// Layer norm if it has a bias, and RMS norm if not.
pub struct Norm {
    kernels: Kernels,
    pub(super) weight: Tensor,
    bias: Option<Tensor>,
    pub(super) epsilon: f32,
}

impl Compute {
    /// A norm over rows as wide as `weight`.
    pub fn norm(&self, weight: Tensor, bias: Option<Tensor>, epsilon: f64) -> Norm {
        Norm { kernels: self.kernels.clone(), weight, bias, epsilon: epsilon as f32 }
    }

    /// SiLU of each row's first half, times its second half.
    pub fn gate(&self, x: &Tensor) -> Result<Tensor> {
        match &self.kernels {
            Kernels::Cpu(isa) => apply(RowOp::Gate, *isa, x, None),
            Kernels::Cuda(gpu) => gpu.gate(x),
            Kernels::Plain => candle_nn::ops::swiglu(x),
        }
    }

    /// The mean of each range of the rows of `x`, on the host. None is empty. A GPU sends back only the means.
    pub fn means(&self, x: &Tensor, ranges: &[Range<usize>]) -> Result<Vec<Vec<f32>>> {
        match &self.kernels {
            Kernels::Cpu(_) => with_values(x, |values| {
                let rows = ArrayView2::from_shape(x.dims2()?, values).map_err(candle_core::Error::wrap)?;
                let mean = |range: &Range<usize>| rows.slice(s![range.clone(), ..]).mean_axis(Axis(0));
                Ok(ranges.iter().map(|range| mean(range).unwrap_or_default().to_vec()).collect())
            }),
            Kernels::Cuda(gpu) => to_host(&gpu.means(x, ranges)?),
            Kernels::Plain => to_host(&plain_means(x, ranges)?),
        }
    }
}

impl Norm {
    /// Normalises `x`, plus `residual` if there is one.
    pub fn forward(&self, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let Self { weight, bias, epsilon, .. } = self;
        match &self.kernels {
            Kernels::Cpu(isa) => with_values(weight, |weight| {
                let run =
                    |bias: Option<&[f32]>| apply(RowOp::Norm { weight, bias, epsilon: *epsilon }, *isa, x, residual);
                bias.as_ref().map_or_else(|| run(None), |bias| with_values(bias, |bias| run(Some(bias))))
            }),
            Kernels::Cuda(gpu) => self.of_terms(gpu, &Terms::of(x).plus(residual)),
            Kernels::Plain => {
                let x = residual.map_or_else(|| x.contiguous(), |residual| x + residual)?;
                match bias {
                    Some(bias) => candle_nn::ops::layer_norm(&x, weight, bias, *epsilon),
                    None => candle_nn::ops::rms_norm(&x, weight, *epsilon),
                }
            }
        }
    }

    pub(super) fn of_terms(&self, gpu: &Gpu, terms: &Terms) -> Result<Tensor> {
        gpu.normalise(terms, &self.weight, self.bias.as_ref(), self.epsilon)
    }
}

/// The ranges are padded to one length, so that one product sums them all.
fn plain_means(x: &Tensor, ranges: &[Range<usize>]) -> Result<Tensor> {
    let longest = ranges.iter().map(Range::len).max().unwrap_or(0);
    let (mut rows, mut weights) = (Vec::new(), Vec::new());
    for range in ranges {
        rows.extend(range.clone().cycle().take(longest).map(|row| row as u32));
        weights.extend((0..longest).map(|index| if index < range.len() { 1.0 / range.len() as f32 } else { 0.0 }));
    }
    let padded = x.index_select(&Tensor::new(rows, x.device())?, 0)?.to_dtype(DType::F32)?;
    let weights = Tensor::from_vec(weights, (ranges.len(), 1, longest), x.device())?;
    weights.matmul(&padded.reshape((ranges.len(), longest, ()))?)?.squeeze(1)
}

pub(super) fn apply(op: RowOp, isa: Isa, x: &Tensor, other: Option<&Tensor>) -> Result<Tensor> {
    let (rows, width) = x.dims2()?;
    if width < 2 || other.is_some_and(|other| other.shape() != x.shape()) {
        bail!("rows of {width} are too narrow, or do not fit what is added to them");
    }
    with_values(x, |x| {
        let run = |other: &[f32]| from_values(op.apply(isa, x, other, width), rows);
        other.map_or_else(|| run(&[]), |other| with_values(other, run))
    })
}
