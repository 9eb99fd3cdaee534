//! The products of dense layers, by cuBLAS.
//!
//! An f32 is nearly the sum of two f16s, a high half and a low half, which keep 22 of its 24 bits (Markidis et al.,
//! 2018). So x·w is low·high + high·low + high·high: one product in f16, three times as long. The small terms come
//! first, before the sum is large enough to round them away.

use candle_core::{DType, Result, Tensor};

use super::Gpu;
use super::rows::Terms;

pub(crate) struct Weights {
    pub gpu: Gpu,
    pub layer: candle_nn::Linear,
    /// The weights in halves, and their scales.
    halves: Option<(Tensor, Tensor)>,
}

impl Weights {
    /// Halves take more memory to read, so they pay only if the layer is given `many_rows` at a time.
    pub fn new(gpu: &Gpu, layer: candle_nn::Linear, many_rows: bool) -> Result<Self> {
        let in_halves = many_rows && layer.weight().dtype() == DType::F32 && gpu.has_fast_halves();
        let halves = in_halves.then(|| gpu.split(layer.weight(), 1)).transpose()?;
        Ok(Self { gpu: gpu.clone(), layer, halves })
    }

    /// The layer's output, as a sum that is yet to be worked out.
    pub fn apply(&self, x: &Tensor) -> Result<Terms<'_>> {
        // SAFETY: a product that keeps nothing of its output does not read it, and writes all of it.
        let out = unsafe { Tensor::empty((x.dim(0)?, self.layer.weight().dim(0)?), x.dtype(), x.device()) }?;
        let scales = match &self.halves {
            Some((weights, column_scales)) => {
                let (x, row_scales) = self.gpu.split(x, 0)?;
                self.gpu.multiply(&x, weights, &out, 0.0)?;
                Some((row_scales, column_scales))
            }
            None => {
                self.gpu.multiply(x, self.layer.weight(), &out, 0.0)?;
                None
            }
        };
        Ok(Terms { x: out, scales, bias: self.layer.bias(), residual: None })
    }

    /// The layer's output plus `sum`, which it may overwrite.
    pub fn add_to(&self, sum: Tensor, x: &Tensor) -> Result<Tensor> {
        if self.layer.bias().is_some() {
            return self.gpu.add_up(&self.apply(x)?.plus(Some(&sum)), false);
        }
        self.gpu.multiply(x, self.layer.weight(), &sum, 1.0)?;
        Ok(sum)
    }
}
