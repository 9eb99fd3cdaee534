//! A provider's reply, read leniently: it is paid for, so no odd field may make it unreadable.

use serde_json::Value;

use super::provider::Wire;
use super::{Provider, bill};
use crate::{Kind, Reply};

/// The fields of a message in which servers put its thinking.
const THINKING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "thinking"];

/// The types of the parts of a message's content that hold thinking.
const THINKING_PARTS: [&str; 3] = ["thinking", "redacted_thinking", "reasoning"];

/// `None` if `body` is no reply in the provider's format at all.
pub(super) fn read(provider: &Provider, body: &Value) -> Option<Reply> {
    let mut reply = match provider.wire {
        Wire::ChatCompletions => chat_completion(body)?,
        Wire::Messages => message(body)?,
    };
    reply.recognised_as = Provider::of_reply(body).filter(|_| provider.is_generic()).map(|found| found.name.to_owned());
    Some(reply)
}

/// `text`, with what any `body` says of its origin and its bill.
pub(super) fn with_bill(text: String, body: &Value) -> Reply {
    let name = |field: &str| body[field].as_str().map(str::to_owned);
    Reply {
        text,
        model: name("model"),
        host: name("provider"),
        usage: bill::tokens(&body["usage"]),
        cost: bill::cost(&body["usage"]),
        ..Reply::default()
    }
}

fn chat_completion(body: &Value) -> Option<Reply> {
    // Gemini leaves out `choices` when it blocks a prompt.
    body.get("choices").or(body.get("usage"))?;
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let finish_reason = choice["finish_reason"].as_str();
    let field = |name: &str| message[name].as_str().filter(|text| !text.trim().is_empty());
    let defect = match finish_reason {
        _ if field("refusal").is_some() => Some(Kind::Refused),
        Some("length" | "max_tokens" | "model_length") => Some(Kind::Truncated),
        Some(reason) if reason.starts_with("content_filter") => Some(Kind::Filtered),
        _ if !message.is_object() => Some(Kind::Filtered),
        _ => None,
    };

    let mut text = field("refusal").map_or_else(|| text_of(&message["content"]), str::to_owned);
    let mut thinking = THINKING_FIELDS.into_iter().find_map(field);
    if text.trim().is_empty() {
        if let Some([call]) = message["tool_calls"].as_array().map(Vec::as_slice) {
            text = text_of(&call["function"]["arguments"]);
        } else if defect.is_none()
            // A server that holds the model to the schema from its first token can take the whole reply for thinking.
            && let Some(json) = thinking.take_if(|json| serde_json::from_str(json).is_ok_and(|json: Value| json.is_object()))
        {
            return Some(Reply { finish_reason: finish_reason.map(str::to_owned), ..with_bill(json.to_owned(), body) });
        }
    }
    let thought = thinking.is_some()
        || has_thinking_part(&message["content"])
        || message["reasoning_details"].as_array().is_some_and(|details| !details.is_empty())
        || bill::counts_thinking(&body["usage"]);
    Some(Reply { finish_reason: finish_reason.map(str::to_owned), thought, defect, ..with_bill(text, body) })
}

fn message(body: &Value) -> Option<Reply> {
    let content = &body["content"];
    let tool_use = content.as_array()?.iter().find(|part| part["type"] == "tool_use");
    let text = match (text_of(content), tool_use) {
        (text, Some(call)) if text.trim().is_empty() => call["input"].to_string(),
        (text, _) => text,
    };
    let stop_reason = body["stop_reason"].as_str();
    Some(Reply {
        finish_reason: stop_reason.map(str::to_owned),
        thought: has_thinking_part(content),
        defect: match stop_reason {
            Some("max_tokens") => Some(Kind::Truncated),
            Some("refusal") => Some(Kind::Refused),
            Some("model_context_window_exceeded") => Some(Kind::ContextOverflow),
            _ => None,
        },
        ..with_bill(text, body)
    })
}

/// Content is a string, or a list of typed parts.
fn text_of(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            let texts = parts.iter().filter(|part| part["type"] == "text" && !is_thinking(part));
            texts.filter_map(|part| part["text"].as_str()).collect()
        }
        other => other.to_string(),
    }
}

fn has_thinking_part(content: &Value) -> bool {
    content.as_array().is_some_and(|parts| parts.iter().any(is_thinking))
}

fn is_thinking(part: &Value) -> bool {
    part["thought"] == true || THINKING_PARTS.iter().any(|kind| part["type"] == *kind)
}
