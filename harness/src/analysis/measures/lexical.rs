//! A text's words, for the measures that look only at those.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use crate::text::UNSPACED_LETTERS;

pub type Words = Vec<String>;

/// Lower-case words by Unicode's rules (UAX #29), after NFKC. In Japanese and Chinese, each kanji and each
/// hiragana is a word, and so is each run of katakana.
pub fn words(text: &str) -> Words {
    folded(text).unicode_words().map(str::to_owned).collect()
}

pub fn word_count(text: &str) -> usize {
    folded(text).unicode_words().count()
}

/// The text that [`words`] splits.
pub(super) fn folded(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { normalised(text).to_lowercase().replace('’', "'") }
}

pub(super) fn normalised(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.nfkc().collect() }
}

/// Whether `word` is in a script without spaces, where about two letters make a word.
pub(super) fn is_unspaced(word: &str) -> bool {
    word.contains(|c| UNSPACED_LETTERS.iter().any(|letters| letters.contains(&c)))
}
