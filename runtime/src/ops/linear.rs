//! Dense layers.

use candle_core::{Module, Result, Tensor, bail};

use super::{Compute, Norm, from_values, with_values};
use crate::Precision;
use crate::kernels::output::Finish;
use crate::kernels::{BLOCK, Isa, product, quantised};

/// x·Wᵀ + b, and optionally GELU.
pub struct Linear {
    form: Form,
    inputs: usize,
    outputs: usize,
    gelu: bool,
}

enum Form {
    Floats(Isa, product::Weights, Vec<f32>),
    Bytes(Isa, quantised::Weights, Vec<f32>),
    Plain(candle_nn::Linear),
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
            None => Form::Plain(candle_nn::Linear::new(weight, bias)),
            Some(isa) => {
                let bias = bias.map_or_else(|| Ok(vec![0.0; outputs]), |bias| bias.to_vec1())?;
                with_values(&weight, |weight| {
                    Ok(if self.precision == Precision::Int8 && inputs.is_multiple_of(BLOCK) {
                        Form::Bytes(isa, quantised::Weights::pack(isa, weight, inputs, self.span), bias)
                    } else {
                        Form::Floats(isa, product::Weights::pack(weight, inputs), bias)
                    })
                })?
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
            Form::Floats(_, weights, _) => {
                from_values(indices.flat_map(|index| weights.row(index)).collect(), outputs.len())
            }
            Form::Bytes(_, weights, _) => {
                from_values(indices.flat_map(|index| weights.row(index)).collect(), outputs.len())
            }
            Form::Plain(linear) => linear.weight().index_select(&Tensor::new(outputs, linear.weight().device())?, 0),
        }
    }

    /// `x` is (tokens, inputs).
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let ((rows, inputs), gelu) = (x.dims2()?, self.gelu);
        if inputs != self.inputs {
            bail!("a layer of {} inputs was given {inputs}", self.inputs);
        }
        match &self.form {
            Form::Floats(isa, weights, bias) => {
                with_values(x, |x| from_values(weights.apply(*isa, x, Finish { bias, gelu }), rows))
            }
            Form::Bytes(isa, weights, bias) => {
                with_values(x, |x| from_values(weights.apply(*isa, x, Finish { bias, gelu }), rows))
            }
            Form::Plain(linear) if gelu => {
                #[cfg(feature = "cuda")]
                if let Some(bias) = linear.bias().filter(|_| super::fused::is_on(x)) {
                    return super::fused::bias_gelu(x.matmul(&linear.weight().t()?)?, bias);
                }
                linear.forward(x)?.gelu_erf()
            }
            Form::Plain(linear) => linear.forward(x),
        }
    }

    /// The `norm` of this layer's output plus `residual`.
    pub fn forward_into_norm(&self, x: &Tensor, residual: &Tensor, norm: &Norm) -> Result<Tensor> {
        #[cfg(feature = "cuda")]
        if let (Form::Plain(linear), false, true) = (&self.form, self.gelu, super::fused::is_on(x))
            && let Some((bias, shift)) = linear.bias().zip(norm.bias.as_ref())
        {
            let product = x.matmul(&linear.weight().t()?)?;
            return super::fused::bias_residual_norm(product, [bias, &norm.weight, shift], residual, norm.epsilon);
        }
        norm.forward(&self.forward(x)?, Some(residual))
    }
}
