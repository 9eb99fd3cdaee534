//! A decoder's settings, from `config.json` or from a GGUF file.

use std::f64::consts::TAU;

use divlab_runtime::Gguf;
use serde::Deserialize;

const FAMILIES: [&str; 4] = ["llama", "qwen2", "qwen3", SMOLLM3];
const SMOLLM3: &str = "smollm3";

/// SmolLM3 gives no positions to one layer in this many, unless its settings say otherwise. GGUF has no such setting.
const NO_ROPE_INTERVAL: usize = 4;

/// The most layers, heads, or dimensions of a head.
const MAX_COUNT: usize = 1024;

#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub context: usize,
    /// Whether the token embeddings serve as the output layer too.
    pub is_tied: bool,
    pub norm_epsilon: f64,
    /// How fast each pair of a head's dimensions turns, in radians per position.
    pub frequencies: Vec<f64>,
    /// For each layer, whether it turns its queries and keys at all.
    pub uses_rope: Vec<bool>,
}

/// Mirrors `config.json`, as transformers 4 and 5 write it.
#[derive(Deserialize)]
pub(crate) struct ConfigFile {
    model_type: String,
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    rms_norm_eps: f64,
    hidden_act: Option<String>,
    tie_word_embeddings: Option<bool>,
    use_sliding_window: Option<bool>,
    quantization_config: Option<serde_json::Value>,
    rope_theta: Option<f64>,
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
    /// Despite the name, 1 marks a layer with positions, and 0 one without.
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<usize>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Rope {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f64>,
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

pub(crate) fn require_family(family: &str) -> Result<(), String> {
    if FAMILIES.contains(&family) {
        Ok(())
    } else {
        Err(format!("it is a `{family}` model, and the embedded model runs {}", FAMILIES.join(", ")))
    }
}

impl Config {
    pub fn from_file(file: ConfigFile) -> Result<Self, String> {
        if file.hidden_act.is_some_and(|name| name != "silu")
            || file.use_sliding_window == Some(true)
            || file.quantization_config.is_some()
        {
            return Err(
                "sliding windows, quantised safetensors and activations other than SiLU are not supported".to_owned()
            );
        }
        // As in transformers, the older key wins, since that is the one which people add by hand.
        let rope = file.rope_scaling.or(file.rope_parameters).unwrap_or_default();
        let head_size = file.head_dim.or(file.hidden_size.checked_div(file.num_attention_heads)).unwrap_or(0);
        let plain = frequencies(rope.rope_theta.or(file.rope_theta), head_size);
        let frequencies = match rope.rope_type.as_deref().or(rope.r#type.as_deref()) {
            None | Some("default") => plain.collect(),
            // Llama 3 slows the pairs that turn few times in its original context, and blends in between.
            Some("llama3") => (plain.map(|frequency| {
                let turns = rope.original_max_position_embeddings * frequency / TAU;
                let kept =
                    ((turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / rope.factor)
            }))
            .collect(),
            Some(other) => return Err(format!("its positions are scaled by `{other}`, which is not supported")),
        };
        let uses_rope = match file.no_rope_layers {
            Some(marks) if file.model_type == SMOLLM3 => marks.iter().map(|&mark| mark != 0).collect(),
            _ => rope_layers(&file.model_type, file.num_hidden_layers, file.no_rope_layer_interval),
        };
        Self {
            vocab_size: file.vocab_size,
            hidden_size: file.hidden_size,
            intermediate_size: file.intermediate_size,
            layers: file.num_hidden_layers,
            heads: file.num_attention_heads,
            kv_heads: file.num_key_value_heads.unwrap_or(file.num_attention_heads),
            head_size,
            context: file.max_position_embeddings,
            is_tied: file.tie_word_embeddings.unwrap_or(file.model_type == SMOLLM3),
            norm_epsilon: file.rms_norm_eps,
            frequencies,
            uses_rope,
        }
        .checked()
    }

    pub fn from_gguf(gguf: &Gguf) -> Result<Self, String> {
        let family = gguf.text("general.architecture").unwrap_or_default();
        require_family(family)?;
        let key = |name: &str| format!("{family}.{name}");
        let whole = |name: &str| gguf.whole(&key(name)).ok_or_else(|| format!("it lacks the setting {}", key(name)));
        if let Some(scaling) = gguf.text(&key("rope.scaling.type")).filter(|&scaling| scaling != "none") {
            return Err(format!("its positions are scaled by `{scaling}`, which is not supported"));
        }
        let (hidden_size, heads) = (whole("embedding_length")?, whole("attention.head_count")?);
        let head_size = whole("attention.key_length").ok().or(hidden_size.checked_div(heads)).unwrap_or(0);
        let mut frequencies: Vec<f64> = frequencies(gguf.real(&key("rope.freq_base")), head_size).collect();
        if gguf.shape("rope_freqs.weight").is_some() {
            let slowing = gguf
                .tensor("rope_freqs.weight")
                .and_then(|tensor| tensor.to_vec1::<f32>())
                .map_err(|error| error.to_string())?;
            frequencies.iter_mut().zip(slowing).for_each(|(frequency, slowing)| *frequency /= f64::from(slowing));
        }
        Self {
            vocab_size: gguf.shape("token_embd.weight").and_then(|shape| shape.first().copied()).unwrap_or(0),
            hidden_size,
            intermediate_size: whole("feed_forward_length")?,
            layers: whole("block_count")?,
            heads,
            kv_heads: whole("attention.head_count_kv").unwrap_or(heads),
            head_size,
            context: whole("context_length")?,
            is_tied: gguf.shape("output.weight").is_none(),
            norm_epsilon: gguf.real(&key("attention.layer_norm_rms_epsilon")).unwrap_or(1e-5),
            frequencies,
            uses_rope: rope_layers(family, whole("block_count")?, None),
        }
        .checked()
    }

    fn checked(self) -> Result<Self, String> {
        let sizes_fit =
            [self.layers, self.heads, self.kv_heads, self.head_size].iter().all(|size| (1..=MAX_COUNT).contains(size))
                && [self.vocab_size, self.hidden_size, self.intermediate_size]
                    .iter()
                    .all(|size| (1..=1 << 22).contains(size));
        let is_sound = sizes_fit
            && self.heads.is_multiple_of(self.kv_heads)
            && self.head_size.is_multiple_of(2)
            && self.uses_rope.len() >= self.layers
            && self.frequencies.iter().all(|frequency| frequency.is_finite());
        if is_sound { Ok(self) } else { Err("its settings describe no possible model".to_owned()) }
    }
}

fn rope_layers(family: &str, layers: usize, no_rope_interval: Option<usize>) -> Vec<bool> {
    let interval = no_rope_interval.unwrap_or(NO_ROPE_INTERVAL);
    (1..=layers.min(MAX_COUNT)).map(|layer| family != SMOLLM3 || !layer.is_multiple_of(interval)).collect()
}

fn frequencies(theta: Option<f64>, head_size: usize) -> impl Iterator<Item = f64> {
    (0..head_size.min(MAX_COUNT) / 2)
        .map(move |pair| theta.unwrap_or(10_000.0).powf(-2.0 * pair as f64 / head_size as f64))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn rope_scaling_wins_over_rope_parameters() -> Result<(), Box<dyn std::error::Error>> {
        let mut file: Value = serde_json::from_str(include_str!("../../tests/data/smollm3/config.json"))?;
        file["rope_scaling"] = json!({"rope_type": "default", "rope_theta": 81.0});
        file["rope_parameters"] = json!({"rope_type": "default", "rope_theta": 5.0});
        let config = Config::from_file(serde_json::from_value(file)?)?;
        assert_eq!(config.frequencies[config.head_size / 4], 1.0 / 9.0);
        Ok(())
    }
}
