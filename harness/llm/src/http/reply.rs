//! A provider's reply, read leniently: it is paid for, so no odd field may make it unreadable.

use serde_json::Value;

use super::provider::Wire;
use crate::{Kind, Reply, Usage};

/// Null if `text` is not JSON.
pub(super) fn parse(text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&without_lone_surrogates(text))).unwrap_or_default()
}

/// Half an emoji, such as `\ud83d`, is valid JSON but no Rust string. It becomes U+FFFD.
fn without_lone_surrogates(mut json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::new();
    while let Some(start) = json.find('\\') {
        let (before, escape) = json.split_at(start);
        let (length, is_lone) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, false),
            (Some(0xd800..0xe000), _) => (6, true),
            _ => (escape.ceil_char_boundary(2), false),
        };
        mended.extend([before, if is_lone { "\u{fffd}" } else { &escape[..length] }]);
        json = &escape[length..];
    }
    mended + json
}

/// `None` if `body` is no reply of that format at all.
pub(super) fn read(wire: Wire, body: &Value) -> Option<Reply> {
    let reply = match wire {
        Wire::ChatCompletions => chat_completion(body)?,
        Wire::Messages => message(body)?,
    };
    Some(Reply { model: body["model"].as_str().map(str::to_owned), ..reply })
}

fn chat_completion(body: &Value) -> Option<Reply> {
    // Gemini leaves out `choices` when it blocks a prompt.
    body.get("choices").or(body.get("usage"))?;
    let (choice, usage) = (&body["choices"][0], &body["usage"]);
    let message = &choice["message"];
    let finish_reason = choice["finish_reason"].as_str();
    let has_text = |field: &str| message[field].as_str().is_some_and(|text| !text.trim().is_empty());
    let text = text_of(if has_text("refusal") { &message["refusal"] } else { &message["content"] });

    let defect = match finish_reason {
        _ if has_text("refusal") => Some(Kind::Refused),
        Some("length") => Some(Kind::Truncated),
        Some(reason) if reason.starts_with("content_filter") => Some(Kind::Filtered),
        _ if !message.is_object() => Some(Kind::Filtered),
        _ => None,
    };
    let thinks_in_text =
        text.trim_start().strip_prefix("<think>").is_some_and(|rest| !rest.trim_start().starts_with("</think>"));
    let thought = thinks_in_text
        || has_text("reasoning")
        || has_text("reasoning_content")
        || count(&usage["completion_tokens_details"]["reasoning_tokens"]) > 0;

    Some(Reply {
        text,
        finish_reason: finish_reason.map(str::to_owned),
        model: None,
        // Some servers send zeros when they do not count.
        usage: usage["prompt_tokens"].as_u64().filter(|&input| input > 0).map(|input| Usage {
            input,
            cached: count(&usage["prompt_tokens_details"]["cached_tokens"]),
            // Gemini bills thinking as output, but counts it only in the total.
            output: count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(input)),
        }),
        cost: cost(usage),
        thought,
        defect,
    })
}

fn message(body: &Value) -> Option<Reply> {
    let blocks = body["content"].as_array()?;
    let (stop_reason, usage) = (body["stop_reason"].as_str(), &body["usage"]);
    let cached = count(&usage["cache_read_input_tokens"]);
    Some(Reply {
        text: text_of(&body["content"]),
        finish_reason: stop_reason.map(str::to_owned),
        model: None,
        usage: usage["input_tokens"].as_u64().map(|uncached| Usage {
            input: uncached.saturating_add(cached).saturating_add(count(&usage["cache_creation_input_tokens"])),
            cached,
            output: count(&usage["output_tokens"]),
        }),
        cost: None,
        thought: blocks.iter().any(|block| block["type"] == "thinking" || block["type"] == "redacted_thinking"),
        defect: match stop_reason {
            Some("max_tokens") => Some(Kind::Truncated),
            Some("refusal") => Some(Kind::Refused),
            Some("model_context_window_exceeded") => Some(Kind::ContextOverflow),
            _ => None,
        },
    })
}

/// Content is a string, or a list of typed blocks.
fn text_of(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
        }
        other => other.to_string(),
    }
}

/// What the server says that it charged.
pub(super) fn cost(usage: &Value) -> Option<f64> {
    usage["cost"].as_f64().filter(|&cost| cost > 0.0)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
