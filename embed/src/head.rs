//! From a text's token states to its vector: the pooling, and the layers after it that `modules.json` lists.

use std::ops::Range;

use divlab_runtime::ModelFiles;
use ndarray::{Array1, Array2, s};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::LoadError;
use crate::settings::require_usual;

pub(crate) struct Head {
    pooling: Pooling,
    /// Whether the tokens of the prefix are pooled too.
    pub includes_prompt: bool,
    layers: Vec<Layer>,
    pub dimensions: usize,
}

#[derive(Clone, Copy)]
enum Pooling {
    Mean,
    FirstToken,
}

enum Layer {
    Dense { weight: Array2<f32>, bias: Array1<f32>, activation: fn(f32) -> f32 },
    Normalize,
}

/// An entry of `modules.json`.
#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    class: String,
    path: String,
}

impl Head {
    /// `width` is that of the token states.
    pub fn load(files: &ModelFiles, width: usize, truncate_dim: Option<usize>) -> Result<Self, LoadError> {
        let modules: Vec<Module> = files.json("modules.json")?;
        let (pooling, further) = match &modules[..] {
            [first, pooling, further @ ..]
                if first.is("Transformer") && first.path.is_empty() && pooling.is("Pooling") =>
            {
                (pooling, further)
            }
            _ => return Err(files.unsupported("modules.json does not start with a Transformer and its Pooling")),
        };
        let (pooling, includes_prompt) = read_pooling(files, &pooling.file("config.json"))?;
        let mut head = Self { pooling, includes_prompt, layers: Vec::new(), dimensions: width };
        for module in further {
            let layer = if module.is("Dense") {
                read_dense(files, module, head.dimensions)?
            } else if module.is("Normalize") {
                Layer::Normalize
            } else {
                return Err(files.unsupported(format!("the embedder has no {} layer", module.class)));
            };
            if let Layer::Dense { bias, .. } = &layer {
                head.dimensions = bias.len();
            }
            head.layers.push(layer);
        }
        head.dimensions = head.dimensions.min(truncate_dim.unwrap_or(usize::MAX));
        Ok(head)
    }

    /// Which of these tokens' states are averaged.
    pub fn pooled(&self, tokens: Range<usize>) -> Range<usize> {
        match self.pooling {
            Pooling::Mean => tokens,
            Pooling::FirstToken => tokens.start..tokens.end.min(tokens.start + 1),
        }
    }

    /// A text's vector, from the mean of its [pooled](Self::pooled) states. It is not yet of unit length.
    pub fn apply(&self, mut vector: Array1<f32>) -> Array1<f32> {
        for layer in &self.layers {
            vector = match layer {
                Layer::Dense { weight, bias, activation } => (weight.dot(&vector) + bias).mapv(activation),
                Layer::Normalize => &vector / vector.dot(&vector).sqrt(),
            };
        }
        vector.slice_move(s![..self.dimensions])
    }
}

impl Module {
    fn is(&self, name: &str) -> bool {
        self.class.starts_with("sentence_transformers.") && self.class.rsplit('.').next() == Some(name)
    }

    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }
}

/// Also returns whether the prompt is included.
fn read_pooling(files: &ModelFiles, file: &str) -> Result<(Pooling, bool), LoadError> {
    let config: Map<String, Value> = files.json(file)?;
    // Newer files name the mode, or several, and older ones have a flag for each.
    let modes: Vec<&str> = match config.get("pooling_mode") {
        Some(Value::String(mode)) => vec![mode],
        Some(Value::Array(modes)) => modes.iter().filter_map(Value::as_str).collect(),
        _ => config
            .iter()
            .filter(|(_, on)| **on == true)
            .filter_map(|(key, _)| key.strip_prefix("pooling_mode_"))
            .collect(),
    };
    let pooling = match modes[..] {
        [] | ["mean" | "mean_tokens"] => Pooling::Mean,
        ["cls" | "cls_token"] => Pooling::FirstToken,
        _ => {
            let modes = modes.join("` and `");
            return Err(files.unsupported(format!("it pools by `{modes}`, and the embedder pools by `mean` or `cls`")));
        }
    };
    Ok((pooling, config.get("include_prompt").is_none_or(|include| *include != false)))
}

fn read_dense(files: &ModelFiles, module: &Module, inputs: usize) -> Result<Layer, LoadError> {
    #[derive(Deserialize)]
    struct Config {
        out_features: usize,
        bias: Option<bool>,
        activation_function: Option<String>,
        #[serde(flatten)]
        other: Map<String, Value>,
    }
    let file = module.file("config.json");
    let Config { out_features: outputs, bias, activation_function, other } = files.json(&file)?;
    let usual = [
        ("in_features", json!(inputs)),
        ("module_input_name", json!("sentence_embedding")),
        ("module_output_name", json!("sentence_embedding")),
    ];
    require_usual(files, &file, &other, &usual)?;
    let activation: fn(f32) -> f32 = match activation_function.as_deref().and_then(|name| name.rsplit('.').next()) {
        None | Some("Tanh") => f32::tanh,
        Some("Identity") => |value| value,
        Some("ReLU") => |value| value.max(0.0),
        Some(other) => return Err(files.unsupported(format!("{file} asks for {other}, which the embedder lacks"))),
    };

    let weights = files.layer_weights(&module.file("model.safetensors"))?.pp("linear");
    let read = |shape: &[usize], name| {
        weights
            .get(shape, name)
            .and_then(|tensor| tensor.flatten_all()?.to_vec1())
            .map_err(|error| files.unsupported(error))
    };
    let weight = Array2::from_shape_vec((outputs, inputs), read(&[outputs, inputs], "weight")?);
    let bias = if bias == Some(false) { Array1::zeros(outputs) } else { read(&[outputs], "bias")?.into() };
    Ok(Layer::Dense { weight: weight.map_err(|error| files.unsupported(error))?, bias, activation })
}
