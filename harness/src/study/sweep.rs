//! The names of a sweep's conditions, such as `hot:temperature=1.3`. Nothing else remembers that they belong together.

use itertools::{Itertools, chain};

/// The keys of a condition that may have a list in place of their value.
pub const KEYS: [&str; 15] = [
    "like",
    "answers_per_call",
    "within_round",
    "between_rounds",
    "last_rounds",
    "conditioning",
    "history",
    "probabilities",
    "min_words",
    "max_words",
    "prompts",
    "temperature",
    "model",
    "revisions",
    "candidates",
];

pub fn name(of_sweep: &str, key: &str, value: &str) -> String {
    format!("{of_sweep}:{key}={value}")
}

/// The number that `condition` has for `key` in its name, and the name without that.
pub fn number_in(condition: &str, key: &str) -> Option<(f64, String)> {
    let (before, rest) = condition.split_once(&name("", key, ""))?;
    let mut parts = rest.split(':');
    let number = parts.next()?.parse().ok().filter(|number: &f64| number.is_finite())?;
    Some((number, chain([before], parts).join(":")))
}
