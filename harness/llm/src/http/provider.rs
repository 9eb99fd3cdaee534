//! How chat APIs differ, as data.

use serde::{Deserialize, Serialize};

/// One provider's defaults and quirks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Provider {
    /// Its name in a config.
    pub name: &'static str,
    /// Where it is, unless that differs for each user.
    pub base_url: Option<&'static str>,
    /// The variable that usually holds its key.
    pub key_variable: Option<&'static str>,
    /// How much of a schema it takes.
    pub structured_output: StructuredOutput,
    /// Whether it takes a seed.
    pub takes_seed: bool,
    /// The highest temperature that it takes.
    pub max_temperature: u8,
    /// Whether `thinking_off` is safe for all its models. If not, it is sent only on request.
    pub switches_thinking_off: bool,
    /// The JSON fields that switch thinking off.
    pub(crate) thinking_off: &'static str,
    /// JSON fields for every request.
    pub(crate) always: &'static str,
    pub(crate) wire: Wire,
    pub(crate) token_cap_field: &'static str,
    /// Whether its `insufficient_quota` is only a limit per minute.
    pub(crate) quota_is_throttle: bool,
}

/// How a reply's shape is asked for. Whatever the server enforces, the reply is checked again on arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StructuredOutput {
    /// The whole schema.
    Schema,
    /// The schema without the lengths of its arrays.
    SchemaWithoutCounts,
    /// JSON mode, with the schema in the prompt.
    Json,
    /// Only the schema in the prompt.
    Prompt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wire {
    ChatCompletions,
    Messages,
}

const NO_EFFORT: &str = r#"{"reasoning_effort": "none"}"#;
const NO_THINKING_IN_TEMPLATE: &str = r#"{"chat_template_kwargs": {"enable_thinking": false}}"#;

const COMPATIBLE: Provider = Provider {
    name: "openai-compatible",
    base_url: None,
    key_variable: None,
    structured_output: StructuredOutput::Schema,
    takes_seed: true,
    max_temperature: 2,
    switches_thinking_off: false,
    thinking_off: NO_THINKING_IN_TEMPLATE,
    always: "{}",
    wire: Wire::ChatCompletions,
    token_cap_field: "max_tokens",
    quota_is_throttle: false,
};

const OPENAI: Provider = Provider {
    name: "openai",
    base_url: Some("https://api.openai.com/v1"),
    key_variable: Some("OPENAI_API_KEY"),
    thinking_off: NO_EFFORT,
    token_cap_field: "max_completion_tokens",
    ..COMPATIBLE
};

/// Every provider that a config can name.
pub const PROVIDERS: [Provider; 10] = [
    COMPATIBLE,
    OPENAI,
    Provider {
        name: "azure",
        base_url: None,
        key_variable: Some("AZURE_OPENAI_API_KEY"),
        structured_output: StructuredOutput::SchemaWithoutCounts,
        ..OPENAI
    },
    Provider {
        name: "gemini",
        base_url: Some("https://generativelanguage.googleapis.com/v1beta/openai"),
        key_variable: Some("GEMINI_API_KEY"),
        takes_seed: false,
        switches_thinking_off: true,
        thinking_off: NO_EFFORT,
        ..COMPATIBLE
    },
    Provider {
        name: "anthropic",
        base_url: Some("https://api.anthropic.com/v1"),
        key_variable: Some("ANTHROPIC_API_KEY"),
        structured_output: StructuredOutput::SchemaWithoutCounts,
        takes_seed: false,
        max_temperature: 1,
        thinking_off: r#"{"thinking": {"type": "disabled"}}"#,
        wire: Wire::Messages,
        ..COMPATIBLE
    },
    Provider {
        name: "openrouter",
        base_url: Some("https://openrouter.ai/api/v1"),
        key_variable: Some("OPENROUTER_API_KEY"),
        switches_thinking_off: true,
        thinking_off: r#"{"reasoning": {"effort": "none"}}"#,
        // Without this, an upstream silently drops the schema or the seed.
        always: r#"{"provider": {"require_parameters": true}}"#,
        ..COMPATIBLE
    },
    Provider {
        name: "dashscope",
        base_url: Some("https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
        key_variable: Some("DASHSCOPE_API_KEY"),
        structured_output: StructuredOutput::Json,
        switches_thinking_off: true,
        thinking_off: r#"{"enable_thinking": false}"#,
        quota_is_throttle: true,
        ..COMPATIBLE
    },
    Provider { name: "vllm", base_url: Some("http://localhost:8000/v1"), switches_thinking_off: true, ..COMPATIBLE },
    Provider {
        name: "ollama",
        base_url: Some("http://localhost:11434/v1"),
        switches_thinking_off: true,
        thinking_off: NO_EFFORT,
        ..COMPATIBLE
    },
    // Its default port differs between builds.
    Provider { name: "llama-server", switches_thinking_off: true, ..COMPATIBLE },
];

impl Provider {
    /// The provider of that name.
    pub fn named(name: &str) -> Option<Self> {
        PROVIDERS.into_iter().find(|provider| provider.name == name)
    }
}
