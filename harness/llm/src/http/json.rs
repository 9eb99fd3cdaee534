//! A response's JSON, as servers really write it. It is paid for, so no oddity may make it unreadable.

use std::io::Read;
use std::sync::LazyLock;

use flate2::read::MultiGzDecoder;
use regex::{Captures, Regex};
use serde_json::Value;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A string, or one of the numbers that Python writes and JSON lacks.
static STRING_OR_NAN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")|-?Infinity|NaN"#).ok());

/// An escape. The group is half of a surrogate pair, such as half an emoji, which is valid JSON but no Rust string.
static ESCAPE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\.").ok());

/// The text of a body, of at most `limit` bytes. Some proxies compress a body that nobody asked them to.
pub(super) fn text_of(body: &[u8], limit: usize) -> String {
    let mut unpacked = Vec::new();
    let is_packed = body.starts_with(&GZIP_MAGIC)
        && MultiGzDecoder::new(body).take(limit as u64).read_to_end(&mut unpacked).is_ok();
    // A server can cut a character in half at the token cap.
    String::from_utf8_lossy(if is_packed { &unpacked } else { body }).into_owned()
}

/// Null if `text` is not JSON.
pub(super) fn parse(text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).ok().or_else(|| serde_json::from_str(&mended(text)?).ok()).unwrap_or_default()
}

fn mended(text: &str) -> Option<String> {
    let text = STRING_OR_NAN
        .as_ref()?
        .replace_all(text, |found: &Captures| found.get(1).map_or("null", |string| string.as_str()).to_owned());
    let text = ESCAPE
        .as_ref()?
        .replace_all(&text, |found: &Captures| if found.get(1).is_some() { "\u{fffd}" } else { &found[0] }.to_owned());
    Some(text.into_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn what_python_and_javascript_write_is_read_and_strings_keep_their_words() {
        let text = r#"[NaN, -Infinity, "NaN \" Infinity", "\ud83d \ud83d\ude00 \\ud83d"]"#;
        assert_eq!(super::parse(text), json!([null, null, "NaN \" Infinity", "\u{fffd} 😀 \\ud83d"]));
    }
}
