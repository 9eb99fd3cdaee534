//! The transformer: BERT, or its variant MPNet.

use candle_core::{DType, Result, Tensor, bail};
use candle_nn::{Embedding, Module, VarBuilder, embedding};
use divlab_runtime::ops::{Compute, EncoderAttention, Linear, Norm};
use ndarray::{Array1, ArrayView1};
use rayon::prelude::*;

use crate::mpnet;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Family {
    Bert,
    Mpnet,
}

/// Mirrors `config.json`.
#[derive(Debug, serde::Deserialize)]
pub(crate) struct Config {
    pub model_type: Family,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub hidden_act: String,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub layer_norm_eps: f64,
    pub position_embedding_type: Option<String>,
}

impl Config {
    pub fn max_tokens(&self) -> usize {
        let unused = if self.model_type == Family::Mpnet { mpnet::UNUSED_POSITIONS } else { 0 };
        self.max_position_embeddings.saturating_sub(unused)
    }
}

pub(crate) struct Encoder {
    family: Family,
    word_embeddings: Embedding,
    position_embeddings: Embedding,
    layer_norm: Norm,
    attention: EncoderAttention,
    layers: Vec<Layer>,
}

impl Encoder {
    pub fn load(config: &Config, max_tokens: usize, weights: VarBuilder, compute: &Compute) -> Result<Self> {
        let &Config { hidden_size, num_attention_heads: heads, max_position_embeddings: positions, .. } = config;
        let has_absolute_positions = config.position_embedding_type.as_ref().is_none_or(|kind| kind == "absolute");
        if config.hidden_act != "gelu" || !has_absolute_positions || heads == 0 || hidden_size % heads != 0 {
            bail!("config.json describes no standard BERT or MPNet");
        }
        let (embeddings, encoder) = (weights.pp("embeddings"), weights.pp("encoder"));
        let places = embeddings.get((positions, hidden_size), "position_embeddings.weight")?;
        let (places, bias) = match config.model_type {
            Family::Mpnet => (places, mpnet::attention_bias(heads, max_tokens, encoder.pp("relative_attention_bias"))?),
            // Every token of a single text is of the first type.
            Family::Bert => (
                places.broadcast_add(&embeddings.get_unchecked("token_type_embeddings.weight")?.get(0)?)?,
                Tensor::zeros((heads, 2 * max_tokens - 1), places.dtype(), places.device())?,
            ),
        };
        let (word_embeddings, layers) = rayon::join(
            || embedding(config.vocab_size, hidden_size, embeddings.pp("word_embeddings")),
            || {
                (0..config.num_hidden_layers)
                    .into_par_iter()
                    .map(|index| Layer::load(config, encoder.pp("layer").pp(index), compute))
                    .collect::<Result<_>>()
            },
        );
        Ok(Self {
            family: config.model_type,
            word_embeddings: word_embeddings?,
            position_embeddings: Embedding::new(places, hidden_size),
            layer_norm: layer_norm(config, embeddings.pp("LayerNorm"), compute)?,
            attention: compute.encoder_attention(&bias, hidden_size / heads)?,
            layers: layers?,
        })
    }

    /// The sum of each text's token states, which points the same way as their mean.
    pub fn pooled(&self, texts: &[&[u32]]) -> Result<Vec<Array1<f32>>> {
        let device = self.word_embeddings.embeddings().device();
        let words = self.word_embeddings.forward(&Tensor::new(texts.concat(), device)?)?;
        let positions: Vec<u32> = match self.family {
            Family::Bert => texts.iter().flat_map(|text| 0..text.len() as u32).collect(),
            Family::Mpnet => texts.iter().flat_map(|text| mpnet::positions(text)).collect(),
        };
        let places = self.position_embeddings.forward(&Tensor::new(positions, device)?)?;
        let mut states = self.layer_norm.forward(&words, Some(&places))?;

        let lengths: Vec<usize> = texts.iter().map(|text| text.len()).collect();
        for layer in &self.layers {
            let attended = self.attention.forward(&layer.qkv.forward(&states)?, &lengths)?;
            states = layer.attention_norm.forward(&layer.o.forward(&attended)?, Some(&states))?;
            states = layer
                .output_norm
                .forward(&layer.output.forward(&layer.intermediate.forward(&states)?)?, Some(&states))?;
        }

        let (width, states) = (states.dim(1)?, states.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>()?);
        let mut rows = states.chunks(width).map(ArrayView1::from);
        Ok(lengths
            .iter()
            .map(|&length| rows.by_ref().take(length).fold(Array1::zeros(width), |sum, row| sum + row))
            .collect())
    }
}

struct Layer {
    qkv: Linear,
    o: Linear,
    attention_norm: Norm,
    intermediate: Linear,
    output: Linear,
    output_norm: Norm,
}

impl Layer {
    fn load(config: &Config, weights: VarBuilder, compute: &Compute) -> Result<Self> {
        let &Config { hidden_size: hidden, intermediate_size, .. } = config;
        let linear = |names: &[&str], inputs: usize, outputs: usize| {
            let each = |part, shape: &[usize]| {
                names.iter().map(|name| weights.pp(name).get(shape, part)).collect::<Result<Vec<_>>>()
            };
            compute.linear(&each("weight", &[outputs, inputs])?, &each("bias", &[outputs])?)
        };
        let [q, k, v, o, norm] = match config.model_type {
            Family::Bert => ["self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"],
            Family::Mpnet => ["attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"],
        }
        .map(|name| format!("attention.{name}"));
        Ok(Self {
            qkv: linear(&[&q, &k, &v], hidden, hidden)?,
            o: linear(&[&o], hidden, hidden)?,
            attention_norm: layer_norm(config, weights.pp(norm), compute)?,
            intermediate: linear(&["intermediate.dense"], hidden, intermediate_size)?.then_gelu(),
            output: linear(&["output.dense"], intermediate_size, hidden)?,
            output_norm: layer_norm(config, weights.pp("output.LayerNorm"), compute)?,
        })
    }
}

fn layer_norm(config: &Config, weights: VarBuilder, compute: &Compute) -> Result<Norm> {
    let part = |name| weights.get(config.hidden_size, name);
    Ok(compute.norm(part("weight")?, Some(part("bias")?), config.layer_norm_eps))
}
