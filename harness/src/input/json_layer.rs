//! Opens JSON one layer at a time, so that what is not wanted stays unread.

use std::borrow::Cow;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde_json::value::RawValue;

use super::text::holds;

/// The outermost layer of a JSON value.
pub(super) enum Json<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A number or a boolean as it is written, so that `3.10` is not `3.1`.
    Literal(Cow<'a, str>),
    Array(Vec<&'a RawValue>),
    Object(IndexMap<String, &'a RawValue>),
}

impl<'a> Json<'a> {
    pub fn of(value: &'a RawValue) -> Self {
        let json = value.get();
        let parsed = match json.as_bytes().first() {
            Some(b'n') => Ok(Self::Null),
            Some(b'"') => serde_json::from_str(json).map(Self::Text),
            Some(b'[') => serde_json::from_str(json).map(Self::Array),
            Some(b'{') => serde_json::from_str(json).map(Self::Object),
            _ => Ok(Self::Literal(json.into())),
        };
        // A raw value is valid JSON. Only half a surrogate pair, in a list written into a text, can fail here.
        parsed.unwrap_or(Self::Literal(json.into()))
    }
}

/// The object or the array that `text` holds, even if it was encoded more than once.
pub(super) fn inside(text: &str) -> Option<Box<RawValue>> {
    match text.trim_start().as_bytes() {
        [b'{' | b'[', ..] => RawValue::from_string(mend(text).into_owned()).ok(),
        [b'"', b'{' | b'[', ..] => inside(&serde_json::from_str::<String>(text).ok()?),
        _ => None,
    }
}

/// Python writes `NaN`, and half of an emoji that was cut, though JSON has neither.
pub fn mend(text: &str) -> Cow<'_, str> {
    mend_with(text, |_| "null".to_owned())
}

/// The same with a stand-in of equal length for each such number, so that every value stays where it is.
pub(super) fn mend_in_place(text: &str) -> Cow<'_, str> {
    mend_with(text, |number| "1".repeat(number.len()))
}

fn mend_with(text: &str, for_number: fn(&str) -> String) -> Cow<'_, str> {
    static NUMBERS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\(?s:.))*"?)|NaN|-?Infinity"#).ok());
    static HALVES: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let unit = |second: &str| format!(r"\\u[dD][{second}][[:xdigit:]]{{2}}");
        Regex::new(&format!(r"(\\\\|{}{})|{}", unit("89abAB"), unit("c-fC-F"), unit("89a-fA-F"))).ok()
    });
    let mut text = Cow::from(text);
    let repairs = [(&NUMBERS, ["NaN", "Infinity"], for_number), (&HALVES, [r"\ud", r"\uD"], |_| r"\ufffd".to_owned())];
    for (regex, signs, replacement) in repairs {
        if let Some(regex) = regex.as_ref().filter(|_| signs.iter().any(|sign| holds(&text, sign))) {
            // The first group is what must stay as it is.
            let replace =
                |found: &Captures| found.get(1).map_or_else(|| replacement(&found[0]), |kept| kept.as_str().to_owned());
            text = regex.replace_all(&text, replace).into_owned().into();
        }
    }
    text
}
