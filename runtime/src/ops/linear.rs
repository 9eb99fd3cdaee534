//! Dense layers.

use candle_core::{Module, Result, Tensor, bail};

use super::rows::apply;
use super::{Compute, Kernels, Norm, from_values, with_values};
use crate::kernels::output::Finish;
use crate::kernels::rows::RowOp;
use crate::kernels::{BLOCK, Isa, pairs, product, quantised};
use crate::{Precision, cuda};

/// How many 8-bit blocks of an encoder may share a scale, which is faster.
const ENCODER_SPAN: usize = 4;

/// x·Wᵀ + b, and optionally GELU.
pub struct Linear {
    form: Form,
    inputs: usize,
    outputs: usize,
    gelu: bool,
}

enum Form {
    Cpu(Isa, Packed, Vec<f32>),
    Cuda(cuda::product::Weights),
    Plain(candle_nn::Linear),
}

/// Weights as one of the CPU's kernels reads them.
enum Packed {
    Floats(product::Weights),
    Pairs(pairs::Weights),
    Bytes(quantised::Weights),
}

impl Packed {
    fn row(&self, output: usize) -> Vec<f32> {
        match self {
            Self::Floats(weights) => weights.row(output).collect(),
            Self::Pairs(weights) => weights.row(output).collect(),
            Self::Bytes(weights) => weights.row(output).collect(),
        }
    }

    fn apply(&self, isa: Isa, x: &[f32], finish: Finish) -> Vec<f32> {
        match self {
            Self::Floats(weights) => weights.apply(isa, x, finish),
            Self::Pairs(weights) => weights.apply(isa, x, finish),
            Self::Bytes(weights) => weights.apply(isa, x, finish),
        }
    }
}

impl Compute {
    /// Layers of one input, fused into one whose outputs are theirs side by side. Each weight is
    /// (outputs, inputs), and there is a bias for each or for none.
    pub fn linear(&self, weights: &[Tensor], biases: &[Tensor]) -> Result<Linear> {
        let weight = Tensor::cat(weights, 0)?;
        let bias = (!biases.is_empty()).then(|| Tensor::cat(biases, 0)).transpose()?;
        let (outputs, inputs) = weight.dims2()?;
        if inputs == 0 || outputs == 0 || bias.as_ref().is_some_and(|bias| bias.dims() != [outputs]) {
            bail!("a layer of {outputs} by {inputs} is empty, or does not fit its bias");
        }
        let form = match self.kernels {
            Kernels::Plain => Form::Plain(candle_nn::Linear::new(weight, bias)),
            Kernels::Cuda(ref gpu) => {
                Form::Cuda(cuda::product::Weights::new(gpu, candle_nn::Linear::new(weight, bias), self.is_for_encoder)?)
            }
            Kernels::Cpu(isa) => {
                let span = if self.is_for_encoder { ENCODER_SPAN } else { 1 };
                let bias = bias.map_or_else(|| Ok(vec![0.0; outputs]), |bias| bias.to_vec1())?;
                let packed = with_values(&weight, |weight| {
                    Ok(if self.precision == Precision::Int8 && inputs.is_multiple_of(BLOCK) {
                        Packed::Bytes(quantised::Weights::pack(isa, weight, inputs, span))
                    } else if self.is_for_encoder && isa.gains_by_pairs() {
                        Packed::Pairs(pairs::Weights::pack(isa, weight, inputs))
                    } else {
                        Packed::Floats(product::Weights::pack(weight, inputs))
                    })
                })?;
                Form::Cpu(isa, packed, bias)
            }
        };
        Ok(Linear { form, inputs, outputs, gelu: false })
    }
}

impl Linear {
    /// Adds GELU, in its erf form.
    pub fn then_gelu(self) -> Self {
        Self { gelu: true, ..self }
    }

    /// The weights of these outputs, so that a layer can serve as a table of embeddings too.
    pub fn rows(&self, outputs: &[u32]) -> Result<Tensor> {
        let indices = outputs.iter().map(|&output| output as usize);
        if let Some(index) = indices.clone().find(|&index| index >= self.outputs) {
            bail!("a table of {} rows has no row {index}", self.outputs);
        }
        match &self.form {
            Form::Cpu(_, weights, _) => {
                from_values(indices.flat_map(|index| weights.row(index)).collect(), outputs.len())
            }
            Form::Plain(layer) | Form::Cuda(cuda::product::Weights { layer, .. }) => {
                layer.weight().index_select(&Tensor::new(outputs, layer.weight().device())?, 0)
            }
        }
    }

    /// `x` is (tokens, inputs).
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let ((rows, inputs), gelu) = (x.dims2()?, self.gelu);
        if inputs != self.inputs {
            bail!("a layer of {} inputs was given {inputs}", self.inputs);
        }
        match &self.form {
            Form::Cpu(isa, weights, bias) => {
                with_values(x, |x| from_values(weights.apply(*isa, x, Finish { bias, gelu }), rows))
            }
            Form::Cuda(weights) => weights.gpu.add_up(&weights.apply(x)?, gelu),
            Form::Plain(linear) if gelu => linear.forward(x)?.gelu_erf(),
            Form::Plain(linear) => linear.forward(x),
        }
    }

    /// This layer's output plus `sum`, which it may overwrite.
    pub fn add_to(&self, sum: Tensor, x: &Tensor) -> Result<Tensor> {
        match &self.form {
            // candle's own sum would wake a second pool of threads, which then competes with the kernels'.
            Form::Cpu(isa, ..) => apply(RowOp::Add, *isa, &sum, Some(&self.forward(x)?)),
            Form::Cuda(weights) if !self.gelu => weights.add_to(sum, x),
            Form::Cuda(_) | Form::Plain(_) => sum + self.forward(x)?,
        }
    }

    /// The `norm` of this layer's output plus `residual`.
    pub fn forward_into_norm(&self, x: &Tensor, residual: &Tensor, norm: &Norm) -> Result<Tensor> {
        match &self.form {
            Form::Cuda(weights) if !self.gelu => norm.of_terms(&weights.gpu, &weights.apply(x)?.plus(Some(residual))),
            _ => norm.forward(&self.forward(x)?, Some(residual)),
        }
    }
}
