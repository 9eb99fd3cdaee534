//! What sentence-transformers saves beside a model, about its input and its output.
//!
//! A setting that divlab does not apply is refused, since it would silently give other vectors than the model's own.

use std::collections::BTreeMap;

use divlab_runtime::ModelFiles;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::LoadError;

const INPUT_FILE: &str = "sentence_bert_config.json";

pub(crate) struct Settings {
    /// `None` leaves it to the number of the model's positions.
    pub max_tokens: Option<usize>,
    pub lower_case: bool,
    /// Whether a long text loses its start, and not its end.
    pub truncates_left: bool,
    pub default_prompt: Option<String>,
    /// How many of a vector's first components are kept.
    pub truncate_dim: Option<usize>,
}

/// Mirrors `sentence_bert_config.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct InputFile {
    max_seq_length: Option<usize>,
    do_lower_case: bool,
    #[serde(flatten)]
    other: Map<String, Value>,
}

/// Mirrors `tokenizer_config.json`, where newer versions keep the limit.
#[derive(Default, Deserialize)]
struct TokenizerFile {
    /// It is 1e30 where there is none.
    model_max_length: Option<f64>,
    truncation_side: Option<String>,
}

/// Mirrors `config_sentence_transformers.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ModelFile {
    model_type: Option<String>,
    prompts: BTreeMap<String, Option<String>>,
    default_prompt_name: Option<String>,
    truncate_dim: Option<usize>,
}

impl Settings {
    pub fn read(files: &ModelFiles) -> Result<Self, LoadError> {
        let input: InputFile = files.json(INPUT_FILE)?;
        let text_only = json!({"text": {"method": "forward", "method_output_name": "last_hidden_state"}});
        let usual = [
            ("transformer_task", json!("feature-extraction")),
            ("modality_config", text_only),
            ("module_output_name", json!("token_embeddings")),
            // This changes only the speed.
            ("unpad_inputs", json!(true)),
        ];
        require_usual(files, INPUT_FILE, &input.other, &usual)?;
        let tokenizer: TokenizerFile = files.optional(files.json("tokenizer_config.json"))?.unwrap_or_default();
        let mut model: ModelFile = files.optional(files.json("config_sentence_transformers.json"))?.unwrap_or_default();
        if let Some(kind) = model.model_type.filter(|kind| kind != "SentenceTransformer") {
            return Err(files.unsupported(format!("it is a {kind}, which gives no single vector for a text")));
        }
        let prompt_named = |name: String| {
            let problem = format!("its default_prompt_name `{name}` is not among its prompts");
            model.prompts.remove(&name).ok_or_else(|| files.unsupported(problem))
        };
        let default_prompt = model.default_prompt_name.map(prompt_named).transpose()?.flatten();
        Ok(Self {
            max_tokens: input.max_seq_length.or(tokenizer.model_max_length.map(|length| length as usize)),
            lower_case: input.do_lower_case,
            truncates_left: tokenizer.truncation_side.as_deref() == Some("left"),
            default_prompt,
            truncate_dim: model.truncate_dim,
        })
    }
}

/// Refuses any of the `settings` in `file` that is switched on, unless it has its `usual` value.
pub(crate) fn require_usual(
    files: &ModelFiles,
    file: &str,
    settings: &Map<String, Value>,
    usual: &[(&str, Value)],
) -> Result<(), LoadError> {
    for (name, value) in settings {
        let is_off = value.is_null() || *value == false || *value == json!({});
        if !is_off && !usual.iter().any(|usual| usual.0 == name && usual.1 == *value) {
            return Err(
                files.unsupported(format!("{file} sets `{name}` to {value}, which the embedder does not apply"))
            );
        }
    }
    Ok(())
}

/// What a model of the e5 family is trained to expect before a text. Its files do not say so; only its card does.
pub(crate) fn usual_prefix(model: &str, is_folder: bool) -> &'static str {
    // A folder in the hub's cache ends in `snapshots/<commit>`.
    let mut parts = model.rsplit(['/', '\\']).filter(|part| !part.is_empty());
    let cached_as = parts.clone().find(|part| part.starts_with("models--"));
    let name = cached_as.or(parts.next()).unwrap_or_default().to_lowercase();
    let words: Vec<&str> = name.split(['-', '_']).collect();
    // People name folders freely, and `e5` in one is as likely to be the fifth epoch.
    let is_e5 = if is_folder && cached_as.is_none() {
        words == ["e5"]
            || words.windows(2).any(|pair| matches!(pair, ["e5", "small" | "base" | "large"] | ["multilingual", "e5"]))
    } else {
        words.contains(&"e5")
    };
    if is_e5 { "query: " } else { "" }
}

#[cfg(test)]
mod tests {
    use super::usual_prefix;

    #[test]
    fn only_the_e5_family_gets_its_prefix() {
        for folder in ["m/e5-small-v2", "multilingual-e5-large/", "hub/models--me--my-e5/snapshots/1a", "./e5"] {
            assert_eq!(usual_prefix(folder, true), "query: ", "{folder}");
        }
        for folder in ["ckpt-e5", "lr2e5", "e5-small/other", "run_e5_final"] {
            assert_eq!(usual_prefix(folder, true), "", "{folder}");
        }
        assert_eq!([usual_prefix("me/tuned-e5", false), usual_prefix("e5/mine", false)], ["query: ", ""]);
    }
}
