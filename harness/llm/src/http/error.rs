//! A provider's error, classed by its status and structured fields, and by its wording only where it
//! offers nothing else.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Provider;
use super::causes::{CAUSES, Cause};
use crate::Kind;

/// An error as a server reported it.
pub(super) struct ServerError<'a> {
    /// That of the response, or the one that an error inside a success names.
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
        let is_error = |error: &&Value| {
            error.as_object().is_some_and(|fields| !fields.is_empty())
                || error.as_str().is_some_and(|text| !text.is_empty())
        };
        let nested = [&body["error"], &choice["error"]].into_iter().find(is_error);
        let error = nested.unwrap_or(body);
        let status = match status {
            200..300 if nested.is_none() && body["object"] != "error" && choice["finish_reason"] != "error" => {
                return None;
            }
            200..300 => {
                error["code"].as_u64().filter(|code| (400..600).contains(code)).map_or(status, |code| code as u16)
            }
            status => status,
        };
        Some(Self { status, error, headers })
    }

    /// The server's own words.
    pub fn message(&self) -> Option<&str> {
        [self.error, &self.error["message"], &self.error["detail"]].into_iter().find_map(Value::as_str)
    }

    /// Its kind, and the advice of its cause if that has its own.
    pub fn diagnose(&self, provider: &Provider) -> (Kind, Option<&'static str>) {
        if self.status == 429 && provider.quota_is_throttle && !self.has_code(&["Arrearage"]) {
            return (Kind::RateLimit, None);
        }
        let mut violations = self.details().filter_map(|detail| detail["violations"].as_array()).flatten();
        let is_daily =
            violations.any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")));
        if self.status == 402 || is_daily {
            return (Kind::Quota, None);
        }
        match self.cause() {
            Some(cause) => (cause.kind, cause.advice),
            None => (self.kind_by_status(), None),
        }
    }

    fn cause(&self) -> Option<&'static Cause> {
        // A router passes on its host's words as `raw`.
        let words = [self.message(), self.error["metadata"]["raw"].as_str(), self.error["failed_generation"].as_str()];
        let words = words.map(Option::unwrap_or_default).join("\n").to_lowercase().replace('\n', ",") + ",";
        CAUSES.iter().find(|cause| {
            (cause.statuses.is_empty() || cause.statuses.contains(&self.status))
                && (self.has_code(cause.codes) || cause.phrases.iter().any(|phrase| words.contains(phrase)))
        })
    }

    fn kind_by_status(&self) -> Kind {
        let metadata = &self.error["metadata"];
        let should_retry = self.header("x-should-retry");
        match self.status {
            413 => Kind::ContextOverflow,
            // OpenRouter's moderation gives its reasons, and its guardrails their patterns.
            _ if metadata["reasons"].is_array() || metadata["patterns"].is_array() => Kind::Filtered,
            401 | 403 => Kind::Key,
            404 | 410 => Kind::Model,
            300..=399 | 405 | 407 => Kind::Unreachable,
            // No chat API words an error so, but a server's catch-all route does.
            200..300 if self.error.is_string() => Kind::Unreachable,
            _ if should_retry == Some("true") => Kind::Server,
            200..300 | 408 | 409 | 500.. if should_retry != Some("false") => Kind::Server,
            _ => Kind::BadRequest,
        }
    }

    fn has_code(&self, wanted: &[&str]) -> bool {
        let error = self.error;
        let codes = [&error["type"], &error["code"], &error["metadata"]["error_type"], &error["details"]["error_code"]];
        codes.iter().filter_map(|code| code.as_str()).any(|code| wanted.contains(&code))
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
