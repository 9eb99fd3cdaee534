//! Dense layers.

use candle_core::{Module, Result, Tensor, bail};

use super::{Compute, from_values, with_values};
use crate::Precision;
use crate::kernels::product::{self, Finish};
use crate::kernels::{Isa, quantised};

/// x·Wᵀ + b, and optionally GELU.
pub struct Linear {
    form: Form,
    inputs: usize,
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
                    Ok(if self.precision == Precision::Int8 && inputs.is_multiple_of(quantised::BLOCK) {
                        Form::Bytes(isa, quantised::Weights::pack(isa, weight, inputs), bias)
                    } else {
                        Form::Floats(isa, product::Weights::pack(weight, inputs), bias)
                    })
                })?
            }
        };
        Ok(Linear { form, inputs, gelu: false })
    }
}

impl Linear {
    /// Adds GELU, in its erf form.
    pub fn then_gelu(self) -> Self {
        Self { gelu: true, ..self }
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
            Form::Plain(linear) if gelu => linear.forward(x)?.gelu_erf(),
            Form::Plain(linear) => linear.forward(x),
        }
    }
}
