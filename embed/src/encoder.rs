//! MPNet (Song et al., 2020): BERT without token types, and with one learned bias on the distance
//! between tokens, which every layer adds to its attention scores.

use candle_core::{DType, Result, Tensor, bail};
use candle_nn::{Embedding, Module, VarBuilder, embedding};
use divlab_runtime::ops::{Compute, EncoderAttention, Linear, Norm};
use ndarray::{Array1, ArrayView1};
use rayon::prelude::*;

/// Fixed by the architecture: positions count from one past the padding token's id.
const PAD_TOKEN: u32 = 1;
const BUCKETS: usize = 32;
const MAX_DISTANCE: usize = 128;

/// Mirrors `config.json`.
#[derive(Debug, serde::Deserialize)]
pub(crate) struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub hidden_act: String,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub layer_norm_eps: f64,
}

impl Config {
    pub fn max_tokens(&self) -> usize {
        self.max_position_embeddings.saturating_sub(PAD_TOKEN as usize + 1)
    }
}

pub(crate) struct MpNet {
    word_embeddings: Embedding,
    position_embeddings: Embedding,
    layer_norm: Norm,
    attention: EncoderAttention,
    layers: Vec<Layer>,
}

impl MpNet {
    pub fn load(config: &Config, max_tokens: usize, weights: VarBuilder, compute: &Compute) -> Result<Self> {
        let &Config { hidden_size, num_attention_heads: heads, max_position_embeddings: positions, .. } = config;
        if config.hidden_act != "gelu" || heads == 0 || hidden_size % heads != 0 {
            bail!("config.json describes no standard MPNet");
        }
        let (embeddings, encoder) = (weights.pp("embeddings"), weights.pp("encoder"));
        let buckets =
            Tensor::from_iter((0..2 * max_tokens - 1).map(|key| bucket(max_tokens - 1, key)), compute.device())?;
        let bias = embedding(BUCKETS, heads, encoder.pp("relative_attention_bias"))?.forward(&buckets)?.t()?;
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
            word_embeddings: word_embeddings?,
            position_embeddings: embedding(positions, hidden_size, embeddings.pp("position_embeddings"))?,
            layer_norm: layer_norm(config, embeddings.pp("LayerNorm"), compute)?,
            attention: compute.encoder_attention(&bias, hidden_size / heads)?,
            layers: layers?,
        })
    }

    /// The sum of each text's token states, which points the same way as their mean.
    pub fn pooled(&self, texts: &[&[u32]]) -> Result<Vec<Array1<f32>>> {
        let device = self.word_embeddings.embeddings().device();
        let words = self.word_embeddings.forward(&Tensor::new(texts.concat(), device)?)?;
        let places = self
            .position_embeddings
            .forward(&Tensor::from_iter(texts.iter().flat_map(|text| positions(text)), device)?)?;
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
        Ok(Self {
            qkv: linear(&["attention.attn.q", "attention.attn.k", "attention.attn.v"], hidden, hidden)?,
            o: linear(&["attention.attn.o"], hidden, hidden)?,
            attention_norm: layer_norm(config, weights.pp("attention.LayerNorm"), compute)?,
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

/// A literal `<pad>` in a text takes no position, as in the reference implementation.
fn positions(tokens: &[u32]) -> impl Iterator<Item = u32> {
    tokens.iter().scan(PAD_TOKEN, |last, &token| {
        *last += u32::from(token != PAD_TOKEN);
        Some(if token == PAD_TOKEN { PAD_TOKEN } else { *last })
    })
}

/// Half of the buckets look back and half ahead. In each half, near distances have a bucket each, and
/// far ones share buckets that widen geometrically.
fn bucket(query: usize, key: usize) -> u32 {
    let (half, exact) = (BUCKETS / 2, BUCKETS / 4);
    let distance = query.abs_diff(key);
    // With 8 buckets from 8 to 128, each starts √2 further out; squaring keeps that in whole numbers.
    let per_doubling = (half - exact) as u32 / (MAX_DISTANCE / exact).ilog2();
    let within_half = match distance {
        _ if distance < exact => distance,
        _ => (exact + (distance.pow(per_doubling) / exact.pow(per_doubling)).ilog2() as usize).min(half - 1),
    };
    (within_half + if key > query { half } else { 0 }) as u32
}
