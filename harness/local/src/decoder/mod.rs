//! The decoder that Llama, Qwen2, Qwen3 and SmolLM3 share. Qwen2 adds biases to its queries, keys and values,
//! Qwen3 normalises each head's queries and keys, and SmolLM3 gives some layers no positions.
//!
//! candle-transformers has these models, but its versions cannot batch sequences of different lengths.

mod config;
mod gguf;

use candle_core::{Result, Tensor, bail};
use candle_nn::VarBuilder;
pub(crate) use config::Config;
use divlab_runtime::ops::{CausalAttention, Compute, Heads, KvCache, Linear, Norm, QueriesAndKeys, to_host};
use divlab_runtime::{Error, ModelFiles};
use rayon::prelude::*;

/// Some more tokens of one sequence.
pub struct Piece<'a> {
    /// The sequence so far, to which the tokens are added.
    pub cache: &'a mut KvCache,
    /// At least one.
    pub tokens: &'a [u32],
    /// Whether the scores of the token after these are wanted.
    pub wants_logits: bool,
}

/// A language model's weights, ready to run.
pub struct Decoder {
    config: Config,
    compute: Compute,
    embed_tokens: Linear,
    attention: CausalAttention,
    layers: Vec<Layer>,
    norm: Norm,
    /// `None` if it is tied to `embed_tokens`.
    lm_head: Option<Linear>,
}

struct Layer {
    input_layernorm: Norm,
    qkv_proj: Linear,
    qk_norms: Option<[Norm; 2]>,
    o_proj: Linear,
    post_attention_layernorm: Norm,
    gate_up_proj: Linear,
    down_proj: Linear,
}

impl Config {
    pub fn read(files: &ModelFiles) -> std::result::Result<Self, Error> {
        let config = match files.gguf()? {
            Some(gguf) => Self::from_gguf(&gguf),
            None => {
                let family = files.json::<serde_json::Value>("config.json")?["model_type"].take();
                config::require_family(family.as_str().unwrap_or_default())
                    .map_err(|reason| files.unsupported(reason))?;
                Self::from_file(files.json("config.json")?)
            }
        };
        config.map_err(|reason| files.unsupported(reason))
    }

    pub fn key_heads(&self) -> Heads {
        Heads { layers: self.layers, of_queries: self.heads, of_keys: self.kv_heads, size: self.head_size }
    }
}

impl Decoder {
    /// Reads the weights, from safetensors or GGUF.
    pub fn load(files: &ModelFiles, compute: &Compute) -> std::result::Result<Self, Error> {
        let config = Config::read(files)?;
        let weights = match files.gguf()? {
            Some(gguf) => {
                let weights = gguf::GgufWeights { gguf, head_size: config.head_size };
                VarBuilder::from_backend(Box::new(weights), compute.dtype(), compute.device().clone())
            }
            None => files.weights(compute)?,
        };
        Self::build(config, &weights, compute).map_err(|error| files.unsupported(error))
    }

    fn build(config: Config, weights: &VarBuilder, compute: &Compute) -> Result<Self> {
        let table = |name: &str| compute.linear(&[weights.get((config.vocab_size, config.hidden_size), name)?], &[]);
        Ok(Self {
            embed_tokens: table("model.embed_tokens.weight")?,
            lm_head: weights.contains_tensor("lm_head.weight").then(|| table("lm_head.weight")).transpose()?,
            attention: compute.causal_attention(config.key_heads()),
            layers: (0..config.layers)
                .into_par_iter()
                // About two at a time, since each is whole in f32 until it is packed.
                .with_min_len(config.layers.div_ceil(2))
                .map(|index| Layer::load(&config, &weights.pp("model.layers").pp(index), compute))
                .collect::<Result<_>>()?,
            norm: compute.norm(weights.get(config.hidden_size, "model.norm.weight")?, None, config.norm_epsilon),
            compute: compute.clone(),
            config,
        })
    }

    /// Reads every piece in one pass over the weights, and gives logits for those that want them. If it
    /// fails, no cache has advanced.
    pub fn step(&self, pieces: &mut [Piece]) -> Result<Vec<Vec<f32>>> {
        let Self { config, compute, .. } = self;
        if pieces.is_empty() || pieces.iter().any(|piece| piece.tokens.is_empty()) {
            bail!("there are no tokens to read");
        }
        let tokens: Vec<u32> = pieces.iter().flat_map(|piece| piece.tokens.iter().copied()).collect();
        let ends = pieces.iter().scan(0, |end, piece| {
            *end += piece.tokens.len() as u32;
            Some(piece.wants_logits.then_some(*end - 1))
        });
        let wanted: Vec<u32> = ends.flatten().collect();
        // This is sent now, since a copy to a GPU may wait for the work before it.
        let wanted_rows = (!wanted.is_empty()).then(|| Tensor::new(wanted, compute.device())).transpose()?;
        let sequences = pieces.iter_mut().map(|piece| (&mut *piece.cache, piece.tokens.len()));
        let mut attention = self.attention.step(sequences.collect(), &config.frequencies)?;

        let mut states = self.embed_tokens.rows(&tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let qkv = layer.qkv_proj.forward(&layer.input_layernorm.forward(&states, None)?)?;
            let treatment = QueriesAndKeys { norms: layer.qk_norms.as_ref(), are_turned: config.uses_rope[index] };
            let mut attended = attention.attend(index, &qkv, treatment)?;
            // With the last keys and values stored, only the tokens that want logits have further to go.
            if index + 1 == self.layers.len() {
                let Some(rows) = &wanted_rows else { break };
                (states, attended) = (states.index_select(rows, 0)?, attended.index_select(rows, 0)?);
            }
            states = layer.o_proj.add_to(states, &attended)?;

            let gated =
                compute.gate(&layer.gate_up_proj.forward(&layer.post_attention_layernorm.forward(&states, None)?)?)?;
            states = layer.down_proj.add_to(states, &gated)?;
        }

        let logits = if wanted_rows.is_none() {
            // No readback would tell of a failure.
            compute.device().synchronize()?;
            Vec::new()
        } else {
            let lm_head = self.lm_head.as_ref().unwrap_or(&self.embed_tokens);
            to_host(&lm_head.forward(&self.norm.forward(&states, None)?)?)?
        };
        attention.finish();
        Ok(logits)
    }
}

impl Layer {
    fn load(config: &Config, weights: &VarBuilder, compute: &Compute) -> Result<Self> {
        let &Config { hidden_size: hidden, intermediate_size: wide, head_size, .. } = config;
        let (queries, keys) = (config.heads * head_size, config.kv_heads * head_size);
        let linear = |inputs: usize, parts: &[(&str, usize)]| {
            let (mut matrices, mut biases) = (Vec::new(), Vec::new());
            for &(name, outputs) in parts {
                let weights = weights.pp(name);
                matrices.push(weights.get((outputs, inputs), "weight")?);
                biases.extend(weights.contains_tensor("bias").then(|| weights.get(outputs, "bias")).transpose()?);
            }
            compute.linear(&matrices, &biases)
        };
        let norm = |name: &str, size: usize| {
            Result::Ok(compute.norm(weights.pp(name).get(size, "weight")?, None, config.norm_epsilon))
        };
        let qk_norms = || Result::Ok([norm("self_attn.q_norm", head_size)?, norm("self_attn.k_norm", head_size)?]);
        Ok(Self {
            input_layernorm: norm("input_layernorm", hidden)?,
            qkv_proj: linear(
                hidden,
                &[("self_attn.q_proj", queries), ("self_attn.k_proj", keys), ("self_attn.v_proj", keys)],
            )?,
            qk_norms: weights.contains_tensor("self_attn.q_norm.weight").then(qk_norms).transpose()?,
            o_proj: linear(queries, &[("self_attn.o_proj", hidden)])?,
            post_attention_layernorm: norm("post_attention_layernorm", hidden)?,
            gate_up_proj: linear(hidden, &[("mlp.gate_proj", wide), ("mlp.up_proj", wide)])?,
            down_proj: linear(wide, &[("mlp.down_proj", hidden)])?,
        })
    }
}
