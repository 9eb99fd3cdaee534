//! The transformer: BERT, or one of its variants RoBERTa and MPNet.

use std::ops::Range;

use candle_core::{Result, Tensor, bail};
use candle_nn::{Embedding, Module, VarBuilder, embedding};
use divlab_runtime::ops::{Compute, EncoderAttention, Linear, Norm};
use rayon::prelude::*;

use crate::mpnet;

/// The values of `model_type` that name a [`Family`].
pub(crate) const MODEL_TYPES: [&str; 4] = ["bert", "mpnet", "roberta", "xlm-roberta"];

/// Fixed by MPNet's architecture, and RoBERTa's default.
const PAD_TOKEN: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Family {
    Bert,
    Mpnet,
    /// XLM-RoBERTa differs only in its tokenizer.
    #[serde(alias = "xlm-roberta")]
    Roberta,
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
    pub pad_token_id: Option<u32>,
    #[serde(default)]
    pub is_decoder: bool,
}

impl Config {
    pub fn max_tokens(&self) -> usize {
        self.max_position_embeddings.saturating_sub(self.padding().map_or(0, |padding| padding as usize + 1))
    }

    /// The padding token, in the families whose positions count from one past its id.
    fn padding(&self) -> Option<u32> {
        match self.model_type {
            Family::Bert => None,
            Family::Mpnet => Some(PAD_TOKEN),
            Family::Roberta => Some(self.pad_token_id.unwrap_or(PAD_TOKEN)),
        }
    }
}

pub(crate) struct Encoder {
    compute: Compute,
    padding: Option<u32>,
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
        if config.hidden_act != "gelu" || !has_absolute_positions || config.is_decoder {
            bail!("the embedder runs only encoders with the activation `gelu` and absolute positions");
        }
        if heads == 0 || hidden_size % heads != 0 {
            bail!("config.json describes no possible model");
        }
        // A model that was saved with the head of a task has its family's name before each tensor's.
        let has_words = |name: &&str| weights.pp(name).contains_tensor("embeddings.word_embeddings.weight");
        let weights = MODEL_TYPES.into_iter().find(has_words).map_or(weights.clone(), |name| weights.pp(name));
        let (embeddings, encoder) = (weights.pp("embeddings"), weights.pp("encoder"));
        let places = embeddings.get((positions, hidden_size), "position_embeddings.weight")?;
        let (places, bias) = match config.model_type {
            Family::Mpnet => {
                (places, Some(mpnet::attention_bias(heads, max_tokens, encoder.pp("relative_attention_bias"))?))
            }
            // Every token of a single text is of the first type.
            Family::Bert | Family::Roberta => {
                (places.broadcast_add(&embeddings.get_unchecked("token_type_embeddings.weight")?.get(0)?)?, None)
            }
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
            compute: compute.clone(),
            padding: config.padding(),
            word_embeddings: word_embeddings?,
            position_embeddings: Embedding::new(places, hidden_size),
            layer_norm: layer_norm(config, embeddings.pp("LayerNorm"), compute)?,
            attention: compute.encoder_attention(heads, hidden_size / heads, bias.as_ref())?,
            layers: layers?,
        })
    }

    /// The mean of the last layer's states over each of `ranges`, which count the tokens of all texts end to end.
    pub fn mean_states(&self, texts: &[&[u32]], ranges: &[Range<usize>]) -> Result<Vec<Vec<f32>>> {
        let device = self.word_embeddings.embeddings().device();
        let words = self.word_embeddings.forward(&Tensor::new(texts.concat(), device)?)?;
        let positions: Vec<u32> = match self.padding {
            None => texts.iter().flat_map(|text| 0..text.len() as u32).collect(),
            Some(padding) => texts.iter().flat_map(|text| positions_after(padding, text)).collect(),
        };
        let places = self.position_embeddings.forward(&Tensor::new(positions, device)?)?;
        let mut states = self.layer_norm.forward(&words, Some(&places))?;

        let lengths: Vec<usize> = texts.iter().map(|text| text.len()).collect();
        let batch = self.attention.batch(&lengths)?;
        for layer in &self.layers {
            let attended = batch.attend(&layer.qkv.forward(&states)?)?;
            states = layer.o.forward_into_norm(&attended, &states, &layer.attention_norm)?;
            states =
                layer.output.forward_into_norm(&layer.intermediate.forward(&states)?, &states, &layer.output_norm)?;
        }
        self.compute.means(&states, ranges)
    }
}

/// A literal `<pad>` in a text takes no position, as in the reference implementation.
fn positions_after(padding: u32, tokens: &[u32]) -> impl Iterator<Item = u32> {
    tokens.iter().scan(padding, move |last, &token| {
        *last += u32::from(token != padding);
        Some(if token == padding { padding } else { *last })
    })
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
            Family::Bert | Family::Roberta => {
                ["self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"]
            }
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
    // Google's own checkpoints keep TensorFlow's names.
    let [scale, shift] = if weights.contains_tensor("gamma") { ["gamma", "beta"] } else { ["weight", "bias"] };
    Ok(compute.norm(part(scale)?, Some(part(shift)?), config.layer_norm_eps))
}
