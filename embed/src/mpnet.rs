//! MPNet (Song et al., 2020): BERT without token types, and with one learned bias on the distance
//! between tokens, which every layer adds to its attention scores.

use candle_core::{Result, Tensor, bail};
use candle_nn::{Embedding, LayerNorm, Linear, Module, VarBuilder, embedding, layer_norm, linear};

use crate::batch::{Batch, Run};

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
    layer_norm: LayerNorm,
    /// (heads, query, key), for the longest text. A shorter text takes the top left corner.
    position_bias: Tensor,
    layers: Vec<Layer>,
}

impl MpNet {
    pub fn load(config: &Config, max_tokens: usize, weights: VarBuilder) -> Result<Self> {
        let &Config { hidden_size, num_attention_heads: heads, .. } = config;
        if config.hidden_act != "gelu" || heads == 0 || hidden_size % heads != 0 {
            bail!("config.json describes no standard MPNet");
        }
        let (embeddings, encoder) = (weights.pp("embeddings"), weights.pp("encoder"));
        let buckets = (0..max_tokens).flat_map(|query| (0..max_tokens).map(move |key| bucket(query, key)));
        let position_bias = embedding(BUCKETS, heads, encoder.pp("relative_attention_bias"))?
            .forward(&Tensor::from_iter(buckets, weights.device())?.reshape((max_tokens, max_tokens))?)?
            .permute((2, 0, 1))?
            .contiguous()?;
        Ok(Self {
            word_embeddings: embedding(config.vocab_size, hidden_size, embeddings.pp("word_embeddings"))?,
            position_embeddings: embedding(
                config.max_position_embeddings,
                hidden_size,
                embeddings.pp("position_embeddings"),
            )?,
            layer_norm: layer_norm(hidden_size, config.layer_norm_eps, embeddings.pp("LayerNorm"))?,
            position_bias,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(config, encoder.pp("layer").pp(index)))
                .collect::<Result<_>>()?,
        })
    }

    /// The mean of each text's token states.
    pub fn mean_states(&self, batch: &Batch) -> Result<Vec<Vec<f32>>> {
        let device = self.position_bias.device();
        let words = self.word_embeddings.forward(&Tensor::new(batch.tokens.as_slice(), device)?)?;
        let positions =
            self.position_embeddings.forward(&Tensor::from_iter(batch.texts().flat_map(positions), device)?)?;
        let mut states = self.layer_norm.forward(&(words + positions)?)?;

        let runs: Vec<Run> = batch.runs().collect();
        for layer in &self.layers {
            states = layer.forward(&states, &runs, &self.position_bias)?;
        }
        let means = runs.iter().map(|run| by_text(&states, run)?.mean(1)).collect::<Result<Vec<_>>>()?;
        Tensor::cat(&means, 0)?.to_vec2()
    }
}

struct Layer {
    q: Linear,
    k: Linear,
    v: Linear,
    o: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    output: Linear,
    output_norm: LayerNorm,
    heads: usize,
}

impl Layer {
    fn load(config: &Config, weights: VarBuilder) -> Result<Self> {
        let &Config { hidden_size: hidden, intermediate_size, layer_norm_eps, .. } = config;
        let projection = |name| linear(hidden, hidden, weights.pp("attention.attn").pp(name));
        Ok(Self {
            q: projection("q")?,
            k: projection("k")?,
            v: projection("v")?,
            o: projection("o")?,
            attention_norm: layer_norm(hidden, layer_norm_eps, weights.pp("attention.LayerNorm"))?,
            intermediate: linear(hidden, intermediate_size, weights.pp("intermediate.dense"))?,
            output: linear(intermediate_size, hidden, weights.pp("output.dense"))?,
            output_norm: layer_norm(hidden, layer_norm_eps, weights.pp("output.LayerNorm"))?,
            heads: config.num_attention_heads,
        })
    }

    /// `states` is (tokens, hidden).
    fn forward(&self, states: &Tensor, runs: &[Run], position_bias: &Tensor) -> Result<Tensor> {
        let (q, k, v) = (self.q.forward(states)?, self.k.forward(states)?, self.v.forward(states)?);
        let head_size = states.dim(1)? / self.heads;
        let attend = |run: &Run| {
            let by_head = |x| {
                by_text(x, run)?.reshape((run.texts, run.length, self.heads, head_size))?.transpose(1, 2)?.contiguous()
            };
            let scores = (by_head(&q)?.matmul(&by_head(&k)?.t()?)? / (head_size as f64).sqrt())?
                .broadcast_add(&position_bias.narrow(1, 0, run.length)?.narrow(2, 0, run.length)?)?;
            let mixed = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&by_head(&v)?)?;
            mixed.transpose(1, 2)?.reshape((run.texts * run.length, ()))
        };
        let attended = Tensor::cat(&runs.iter().map(attend).collect::<Result<Vec<_>>>()?, 0)?;
        let states = self.attention_norm.forward(&(self.o.forward(&attended)? + states)?)?;
        let expanded = self.intermediate.forward(&states)?.gelu_erf()?;
        self.output_norm.forward(&(self.output.forward(&expanded)? + states)?)
    }
}

/// A run's rows of `states`, as (texts, length, hidden).
fn by_text(states: &Tensor, run: &Run) -> Result<Tensor> {
    states.narrow(0, run.first_token, run.texts * run.length)?.reshape((run.texts, run.length, ()))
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
