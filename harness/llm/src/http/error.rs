//! A provider's error, classed by its status and structured fields, and by its wording only where it
//! offers nothing else.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Provider;
use crate::Kind;

const QUOTA_CODES: [&str; 7] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "enforced_spend_limit_reached",
    "Arrearage",
];
const QUOTA_WORDS: [&str; 5] =
    ["limit: 0,", "free-models-per-day", "credit balance is too low", "api usage limits", "key limit exceeded"];
const OVERFLOW_CODES: [&str; 3] = ["context_length_exceeded", "exceed_context_size_error", "request_too_large"];
const OVERFLOW_WORDS: [&str; 4] =
    ["maximum context length", "maximum number of tokens", "prompt is too long", "range of input length"];
const FILTER_CODES: [&str; 4] =
    ["content_filter", "invalid_prompt", "content_policy_violation", "data_inspection_failed"];
const KEY_WORDS: [&str; 3] = ["api key not valid", "api key expired", "valid api key"];
const MODEL_CODES: [&str; 3] = ["model_not_found", "model_decommissioned", "DeploymentNotFound"];

/// An error as a server reported it.
pub(super) struct ServerError<'a> {
    pub status: u16,
    /// The object that holds `message`, `code` and so on.
    error: &'a Value,
    headers: &'a HeaderMap,
}

impl<'a> ServerError<'a> {
    /// The error in a response, if there is one. It can hide in a 200.
    pub fn find(status: u16, headers: &'a HeaderMap, body: &'a Value) -> Option<Self> {
        // Gemini wraps its errors in an array.
        let body = body.get(0).unwrap_or(body);
        let choice = &body["choices"][0];
        let nested =
            [&body["error"], &choice["error"]].into_iter().find(|error| error.is_object() || error.is_string());
        let error = nested.unwrap_or(body);
        let status = match status {
            200..300 if nested.is_none() && body["object"] != "error" && choice["finish_reason"] != "error" => {
                return None;
            }
            200..300 => error["code"].as_u64().filter(|code| (400..600).contains(code)).map_or(500, |code| code as u16),
            status => status,
        };
        Some(Self { status, error, headers })
    }

    /// The server's own words.
    pub fn message(&self) -> Option<&str> {
        [self.error, &self.error["message"], &self.error["detail"]].into_iter().find_map(Value::as_str)
    }

    pub fn kind(&self, provider: &Provider) -> Kind {
        let error = self.error;
        let codes = [&error["type"], &error["code"], &error["metadata"]["error_type"], &error["details"]["error_code"]];
        let has_code = |wanted: &[&str]| codes.iter().any(|code| wanted.iter().any(|wanted| *code == wanted));
        // The comma lets a phrase match at the end of the message too.
        let message = self.message().unwrap_or_default().to_lowercase().replace('\n', ",") + ",";
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let mut violations = self.details().filter_map(|detail| detail["violations"].as_array()).flatten();
        let is_daily =
            violations.any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")));
        let should_retry = self.header("x-should-retry");

        match self.status {
            429 if provider.quota_is_throttle && !has_code(&["Arrearage"]) => Kind::RateLimit,
            status if status == 402 || is_daily || has_code(&QUOTA_CODES) || says(&QUOTA_WORDS) => Kind::Quota,
            429 => Kind::RateLimit,
            status if status == 413 || has_code(&OVERFLOW_CODES) || says(&OVERFLOW_WORDS) => Kind::ContextOverflow,
            // OpenRouter's moderation answers 403, with its reasons.
            _ if has_code(&FILTER_CODES) || error["metadata"]["reasons"].is_array() => Kind::Filtered,
            _ if has_code(&MODEL_CODES) || says(&["is not a valid model"]) => Kind::Model,
            401 | 403 => Kind::Key,
            400 if says(&KEY_WORDS) => Kind::Key,
            404 | 410 => Kind::Model,
            300..400 | 405 | 407 => Kind::Unreachable,
            _ if should_retry == Some("true") => Kind::Server,
            408 | 409 | 500.. if should_retry != Some("false") => Kind::Server,
            _ => Kind::BadRequest,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        let until = |date: &str| httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).ok();
        (self.header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000))
            .or_else(|| self.header("retry-after").and_then(|value| seconds(value).or_else(|| until(value))))
            .or_else(|| self.details().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?)))
    }

    fn details(&self) -> impl Iterator<Item = &Value> {
        self.error["details"].as_array().into_iter().flatten()
    }

    fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim())
    }
}
