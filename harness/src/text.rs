//! Numbers, counts and columns, as people read them.

use std::fmt::Display;
use std::ops::RangeInclusive;

use indicatif::HumanCount;
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;
use unicode_width::UnicodeWidthStr;

pub const MAX_LABEL_CHARS: usize = 200;

/// The letters of scripts that put no spaces between words: the consonants of Thai, Lao,
/// Tibetan, Burmese and Khmer, the kana, and Chinese characters. Requests are built from this, so it must never change.
pub const UNSPACED_LETTERS: [RangeInclusive<char>; 7] =
    ['ก'..='ฮ', 'ກ'..='ຮ', 'ཀ'..='ཬ', 'က'..='အ', 'ក'..='អ', 'ぁ'..='ヺ', '一'..='鿿'];

/// Whether `label` can name something in a table's cell and on one line of a message.
pub fn is_label(label: &str) -> bool {
    !label.is_empty()
        && label.trim() == label
        && label.chars().count() <= MAX_LABEL_CHARS
        && !label.contains(char::is_control)
}

/// What labels have in common that differ only in case, in the form of their letters, or by a final full stop.
pub fn plain_label(label: &str) -> String {
    label.trim_end_matches('.').nfkc().collect::<String>().to_lowercase()
}

/// A number with its noun, as in "1 call" and "1,200 calls".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match (
        number.try_into().unwrap_or(u64::MAX),
        noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])),
    ) {
        (1, _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{} {stem}ies", HumanCount(number)),
        (number, None) => format!("{} {noun}s", HumanCount(number)),
    }
}

/// A small sum gets more digits, so that it does not read as nothing.
pub fn dollars(amount: Option<f64>) -> String {
    match amount {
        Some(amount) => format!("${amount:.*}", if 0.0 < amount && amount < 0.1 { 4 } else { 2 }),
        None => "unknown".to_owned(),
    }
}

pub fn number(value: Option<f64>, decimals: usize) -> String {
    value.map(|value| format!("{value:.decimals$}").replace('-', "−")).unwrap_or_default()
}

pub fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default()
}

/// A part that is neither nothing nor all never reads as either.
pub fn share_of(part: usize, all: usize) -> String {
    match 100.0 * part as f64 / all.max(1) as f64 {
        _ if part == 0 || part == all => percent(Some(f64::from(part > 0))),
        ..0.05 => "under 0.1%".to_owned(),
        99.95.. => "over 99.9%".to_owned(),
        share @ 9.95..99.0 => format!("{share:.0}%"),
        share => format!("{share:.1}%"),
    }
}

/// Rounding never carries a p-value across 0.05.
pub fn p_value(p: Option<f64>) -> String {
    match p {
        Some(..0.001) => "<0.001".to_owned(),
        Some(p @ 0.0495..0.05) => format!("{:.4}", p.min(0.0499)),
        p => number(p, 3),
    }
}

/// A paragraph, in lines that fit a terminal.
pub fn wrapped(text: &str) -> String {
    textwrap::fill(text, wrapping(100))
}

/// Lines break only at spaces, since a name such as `gpt-4o` must stay whole.
pub fn wrapping<'a>(width: usize) -> textwrap::Options<'a> {
    textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation)
}

/// Enough of `text` to find it by.
pub fn opening(text: &str) -> String {
    let start: String = text.split_whitespace().join(" ").chars().take(60).collect();
    format!("“{start}…”")
}

/// On one line. If it has more than `most_chars`, its middle is left out, since texts of one pattern differ at their end.
pub fn excerpt(text: &str, most_chars: usize) -> String {
    let chars = text.split_whitespace().join(" ").chars().collect_vec();
    if chars.len() <= most_chars {
        return String::from_iter(chars);
    }
    let (start, end) = (&chars[..most_chars / 2], &chars[chars.len() - most_chars / 2..]);
    format!("{} … {}", String::from_iter(start), String::from_iter(end))
}

/// Models, servers and files can send characters that a terminal would obey, so those are spelt out.
pub fn inert(text: impl Display) -> String {
    let is_command = |c: char| {
        c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.to_string().chars().fold(String::new(), |mut text, c| {
        if is_command(c) {
            text.extend(c.escape_unicode())
        } else {
            text.push(c)
        }
        text
    })
}

/// For a cell of a table, which a line break would end.
pub fn one_line(text: &str) -> String {
    inert(text.replace("\r\n", " ").replace(['\n', '\r', '\t', '\u{2028}', '\u{2029}'], " "))
}

pub fn capitalised(mut text: String) -> String {
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// Aligns rows in columns: the first `text_columns` flush left, and the rest flush right.
pub fn columns(rows: &[&Vec<String>], text_columns: usize) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0);
    let line = |row: &&Vec<String>| {
        let mut cells = row.iter().enumerate().map(|(column, cell)| {
            let padding = " ".repeat(width(column) - cell.width());
            if column < text_columns { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
        });
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).join("\n")
}

/// Such as "`a`, `b` and `c`".
pub fn named(names: &[impl Display]) -> String {
    listed(&names.iter().map(|name| format!("`{name}`")).collect_vec())
}

/// Such as "2, 4 and 8".
pub fn listed(items: &[impl Display]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.iter().join(", ")),
        one => one.iter().join(""),
    }
}
