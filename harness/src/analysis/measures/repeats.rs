//! Answers that copy an earlier one. Light rewordings are not caught.

use std::collections::BTreeSet;
use std::num::Wrapping;
use std::ops::RangeInclusive;

use itertools::Itertools;
use unicode_segmentation::UnicodeSegmentation;

use super::definition::{Definition, Rule};
use super::lexical::{folded, words};
use super::series::Series;
use crate::config::Edition;

pub const DEFINITION: Definition = Definition::of_check("repeat_share", Rule::MeanOf(each));

/// A set with no rounds may be huge. Its texts are sorted, and only this many neighbours are held against each other.
const NEIGHBOURS: usize = 200;

/// Two texts are copies if they share one unbroken stretch of this much of the shorter.
const SHARED_PART: f64 = 0.7;

/// So many different words are no frame around an answer, but an answer. Adding to them is still repeating them.
const WORDS_OF_A_SENTENCE: usize = 6;
/// With so many, even changing a few is.
const WORDS_OF_A_PASSAGE: usize = 20;
const FILLERS: [&str; 10] = ["a", "an", "the", "and", "also", "so", "well", "just", "really", "too"];
const DENIALS: [&str; 4] = ["not", "no", "never", "cannot"];
const FIRST_SYMBOL: char = '←';
const CJK_PUNCTUATION: [RangeInclusive<char>; 2] = ['\u{3000}'..='\u{303f}', '\u{fe00}'..='\u{ff65}'];

fn each(series: &Series) -> Vec<Option<f64>> {
    let are_repeats = match series.rounds {
        Some(_) => find(series.texts, series.edition),
        None => series
            .texts
            .iter()
            .copied()
            .sorted()
            .as_slice()
            .chunks(NEIGHBOURS)
            .flat_map(|texts| find(texts, series.edition))
            .collect(),
    };
    are_repeats.into_iter().map(|is_repeat| Some(is_repeat.into())).collect()
}

/// For each text, whether it repeats one before it. Case and spacing are ignored.
pub fn find(texts: &[&str], edition: Edition) -> Vec<bool> {
    let repeats =
        |a: &Text, b: &Text| a.is_copy_of(b) && (edition == Edition::First || have_one_content(&a.text, &b.text));
    let texts: Vec<Text> = texts.iter().map(|text| Text::new(text)).collect();
    texts.iter().enumerate().map(|(index, text)| texts[..index].iter().any(|earlier| repeats(text, earlier))).collect()
}

/// Whether the texts have different numbers, or only one denies something.
pub(super) fn differ_in_fact(a: &str, b: &str) -> bool {
    facts(a) != facts(b)
}

/// Whether a text denies something, and its numbers.
fn facts(text: &str) -> (bool, BTreeSet<String>) {
    let (mut denies, mut numbers) = (false, BTreeSet::new());
    for word in folded(text).unicode_words() {
        denies |= is_denial(word);
        numbers.extend(word.contains(char::is_numeric).then(|| word.to_owned()));
    }
    (denies, numbers)
}

/// `word` is in lower case.
pub fn is_denial(word: &str) -> bool {
    DENIALS.contains(&word) || word.ends_with("n't")
}

/// For two texts that are mostly the same letters. The rest may be all that matters, as in a name or a number.
fn have_one_content(a: &str, b: &str) -> bool {
    let mut texts = [a, b].map(content);
    texts.sort_by_key(BTreeSet::len);
    let [short, long] = &texts;
    let is_much = short.len() >= WORDS_OF_A_PASSAGE || short.len() >= WORDS_OF_A_SENTENCE && short.is_subset(long);
    short == long || is_much && !differ_in_fact(a, b)
}

/// Its words and its symbols, such as emoji, but for the words that say nothing.
fn content(text: &str) -> BTreeSet<String> {
    let words = words(text).into_iter().filter(|word| !FILLERS.contains(&word.as_str()));
    words.chain(text.chars().filter(|&c| is_symbol(c)).map(String::from)).collect()
}

/// Such as an emoji or an arrow.
pub fn is_symbol(c: char) -> bool {
    c >= FIRST_SYMBOL && !c.is_alphanumeric() && !CJK_PUNCTUATION.iter().any(|it| it.contains(&c))
}

struct Text {
    text: String,
    chars: Vec<char>,
    /// How many characters a longer text must share with it.
    stretch: usize,
    /// Every such stretch covers this, so one search rules out most pairs.
    middle: String,
}

impl Text {
    fn new(text: &str) -> Self {
        let text = text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        let chars = text.chars().collect_vec();
        let stretch = (chars.len() as f64 * SHARED_PART).ceil() as usize;
        let middle = chars[chars.len() - stretch..stretch].iter().collect();
        Self { text, chars, stretch, middle }
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        let (short, long) = if self.chars.len() <= other.chars.len() { (self, other) } else { (other, self) };
        if short.text.is_empty() {
            return true;
        }
        if !long.text.contains(&short.middle) {
            return false;
        }
        let known = hashed_windows(&short.chars, short.stretch).into_group_map();
        let mut windows = hashed_windows(&long.chars, short.stretch);
        windows.any(|(hash, window)| known.get(&hash).is_some_and(|alike| alike.contains(&window)))
    }
}

/// Each hash comes from the one before it (Rabin and Karp), so the time does not depend on `size`.
fn hashed_windows(chars: &[char], size: usize) -> impl Iterator<Item = (Wrapping<u64>, &[char])> {
    const BASE: Wrapping<u64> = Wrapping(0x9e37_79b9_7f4a_7c15);
    let value = |c: char| Wrapping(u64::from(c));
    let first_weight = (1..size).fold(Wrapping(1), |weight, _| weight * BASE);
    let mut all_but_last = chars[..size - 1].iter().fold(Wrapping(0), |hash, &c| hash * BASE + value(c));
    chars.windows(size).map(move |window| {
        let hash = all_but_last * BASE + value(window[size - 1]);
        all_but_last = hash - first_weight * value(window[0]);
        (hash, window)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn find(texts: &[&str]) -> Vec<bool> {
        super::find(texts, Edition::First)
    }

    #[test]
    fn a_repeat_is_a_repeat_of_content() {
        let is_repeat = |a, b| super::find(&[a, b], Edition::Second)[1];
        let frame = "Another great source of protein that you could add to your diet is";
        let (eggs, tofu) = (format!("{frame} eggs."), format!("{frame} tofu."));
        for [a, b] in [
            ["I trust Agent[02].", "I trust Agent[03]."],
            ["17", "71"],
            ["7", "17"],
            ["Red", "Red wine"],
            ["I feel 😀", "I feel 😢"],
            ["The drug is safe for children over two", "The drug is safe for children over two, or not"],
            [&eggs, &tofu],
        ] {
            assert!(!is_repeat(a, b), "{a}");
        }
        assert_eq!(super::find(&["1", "17", "71", "100", "81"], Edition::Second), [false; 5]);
        let longer = format!("{eggs} They are cheap.");
        for [a, b] in
            [["17", "17."], ["Use it as a doorstop.", "Also, use it as a DOORSTOP!"], [&eggs, &longer], ["猫。", "猫"]]
        {
            assert!(is_repeat(a, b), "{a}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn hashing_finds_what_a_search_for_every_stretch_finds(short in "[aé]{1,9}", long in "[aé]{9,20}") {
            let chars = short.chars().collect_vec();
            let mut stretches = chars.windows((chars.len() as f64 * SHARED_PART).ceil() as usize);
            let is_copy = stretches.any(|stretch| long.contains(&String::from_iter(stretch)));
            prop_assert_eq!(find(&[&short, &long]), [false, is_copy]);
        }
    }

    #[test]
    fn long_answers_that_loop_are_told_apart() {
        let looping = |head: &str, loops: usize| {
            format!("{}{}{}", head.repeat(20_000), "and so ".repeat(loops), head.repeat(20_000))
        };
        let texts = [looping("a", 7_000), looping("b", 7_000), looping("c", 20_000), looping("d", 20_000)];
        assert_eq!(find(&texts.each_ref().map(String::as_str)), [false, false, false, true]);
    }

    #[test]
    fn a_copy_shares_seven_tenths_of_the_shorter_text_in_one_piece() {
        assert_eq!(find(&["abcdefghij", "ABCDEFG123456", "xx cdefgh xx", "abcde-ghij"]), [false, true, false, false]);
        assert_eq!(
            find(&["古い靴下で人形を作る", "古い靴下で人形を縫う", "古い靴下で窓を拭こう"]),
            [false, true, false]
        );
        assert_eq!(find(&["a  b", "a\nb"]), [false, true]);
    }
}
