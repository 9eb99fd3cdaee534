//! A GGUF file's weights, under transformers' names and in its order.

use candle_core::{DType, Device, Result, Shape, Tensor, bail};
use candle_nn::var_builder::SimpleBackend;
use divlab_runtime::Gguf;

/// transformers' name, and llama.cpp's.
const NAMES: [(&str, &str); 15] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

pub(super) struct GgufWeights {
    pub gguf: Gguf,
    pub head_size: usize,
}

fn stored_name(name: &str) -> String {
    NAMES.iter().fold(name.to_owned(), |name, (ours, theirs)| name.replace(ours, theirs))
}

impl SimpleBackend for GgufWeights {
    fn get(&self, shape: Shape, name: &str, _: candle_nn::Init, dtype: DType, device: &Device) -> Result<Tensor> {
        if self.gguf.shape(&stored_name(name)) != Some(shape.dims()) {
            bail!("the tensor {} is missing, or lacks the shape {shape:?}", stored_name(name));
        }
        self.get_unchecked(name, dtype, device)
    }

    fn get_unchecked(&self, name: &str, dtype: DType, device: &Device) -> Result<Tensor> {
        let mut tensor = self.gguf.tensor(&stored_name(name))?;
        // For these, llama.cpp puts the two dimensions that turn together side by side, not half a head apart.
        if matches!(self.gguf.text("general.architecture"), Some("llama" | "smollm3"))
            && (name.contains("q_proj") || name.contains("k_proj"))
        {
            let heads = tensor.dim(0)? / self.head_size;
            tensor = tensor.reshape((heads, self.head_size / 2, 2, ()))?.transpose(1, 2)?.reshape(tensor.shape())?;
        }
        tensor.to_dtype(dtype)?.to_device(device)
    }

    fn contains_tensor(&self, name: &str) -> bool {
        self.gguf.shape(&stored_name(name)).is_some()
    }
}
