//! The small differences that change what a text says, and that an embedder all but ignores.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use itertools::Itertools;

use crate::analysis::measures::repeats::{is_denial, is_symbol};

const OPERATORS: &str = "+*/<>=%^&|";
/// "One" is left out, since it is seldom a number.
const NUMBER_WORDS: [&str; 11] =
    ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const ARTICLES: [&str; 3] = ["a", "an", "the"];
/// Two words that begin with the same so many letters are taken for forms of one.
const STEM_LETTERS: usize = 4;
/// In a text of up to so many words, a pair of words that stands in the place of another is the point.
const WORDS_OF_A_SENTENCE: usize = 30;
const MOST_REPLACED: usize = 2;

/// A text's words in their order, without its articles.
pub struct Phrasing(Box<[Word]>);

#[derive(Clone, Copy)]
struct Word {
    hash: u32,
    stem: u32,
    /// Whether it has a capital letter, and opens no sentence.
    is_name: bool,
}

/// A hash of all that two near-duplicates must have exactly alike: their numbers, operators and emoji in their order,
/// and whether they deny something.
pub fn exact_parts(text: &str) -> u64 {
    let (mut hasher, mut denies) = (DefaultHasher::new(), false);
    for token in text.split_whitespace() {
        let word = trimmed(token).to_lowercase();
        denies |= is_denial(&word.replace('’', "'"));
        if let Some(place) = NUMBER_WORDS.iter().position(|number| *number == word) {
            hasher.write(format!("{} ", place + 2).as_bytes());
        } else if !token.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b',' || byte == b'.') {
            // Two stars make a text bold.
            let token = token.trim_end_matches(['.', ',']).replace("**", "");
            let is_number = token.contains(char::is_numeric);
            let counts =
                |c: &char| c.is_numeric() || is_symbol(*c) || OPERATORS.contains(*c) || is_number && "-.".contains(*c);
            let parts = String::from_iter(token.chars().filter(counts));
            hasher.write(if parts.is_empty() { parts } else { parts + " " }.as_bytes());
        }
    }
    denies.hash(&mut hasher);
    hasher.finish()
}

impl Phrasing {
    pub fn of(text: &str) -> Self {
        let hash = |word: &str| BuildHasherDefault::<DefaultHasher>::default().hash_one(word) as u32;
        let mut words = Vec::new();
        for line in text.lines() {
            let mut opens_sentence = true;
            for token in line.split_whitespace() {
                let word = trimmed(token).to_lowercase();
                if !word.is_empty() && !ARTICLES.contains(&&*word) {
                    let is_name = !opens_sentence && word != "i" && token.contains(char::is_uppercase);
                    let stem = hash(&String::from_iter(word.chars().take(STEM_LETTERS)));
                    words.push(Word { hash: hash(&word), stem, is_name });
                }
                opens_sentence = token.ends_with(['.', '?', '!', ':']) || opens_sentence && word.is_empty();
            }
        }
        Self(words.into())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the two name different things, have the same words in another order, or are one sentence with a word or
    /// two replaced, as with "ascending" and "descending". A first word such as "Write" or "Create" is not the point.
    pub fn contrasts_with(&self, other: &Self) -> bool {
        let is_same = |(a, b): &(&Word, &Word)| a.hash == b.hash;
        let start = self.0.iter().zip(&other.0).take_while(is_same).count();
        let end = self.0[start..].iter().rev().zip(other.0[start..].iter().rev()).take_while(is_same).count();
        let [own, theirs] = [self, other].map(|it| &it.0[start..it.len() - end]);
        if own.is_empty() || theirs.is_empty() {
            return false;
        }
        let sorted = |words: &[Word]| words.iter().map(|word| word.hash).sorted_unstable();
        let is_swap = own.len() == theirs.len() && sorted(own).eq(sorted(theirs));
        let is_replacement = start > 0
            && self.len() <= WORDS_OF_A_SENTENCE
            && own.len().max(theirs.len()) <= MOST_REPLACED
            && own.iter().any(|a| theirs.iter().all(|b| a.stem != b.stem))
            && theirs.iter().any(|a| own.iter().all(|b| a.stem != b.stem));
        is_swap || is_replacement || other.lacks_a_name_of(own) && self.lacks_a_name_of(theirs)
    }

    fn lacks_a_name_of(&self, words: &[Word]) -> bool {
        words.iter().any(|name| name.is_name && self.0.iter().all(|word| word.hash != name.hash))
    }
}

/// Without the punctuation around it, but for that of C++ and C#.
fn trimmed(token: &str) -> &str {
    token
        .trim_start_matches(|c: char| !c.is_alphanumeric())
        .trim_end_matches(|c: char| !c.is_alphanumeric() && !"+#".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differ(a: &str, b: &str) -> bool {
        let contrast = [(a, b), (b, a)].map(|(a, b)| Phrasing::of(a).contrasts_with(&Phrasing::of(b)));
        assert_eq!(contrast[0], contrast[1], "{a}");
        contrast[0] || exact_parts(a) != exact_parts(b)
    }

    #[test]
    fn a_small_change_of_meaning_is_told_from_a_rewording() {
        for (a, b) in [
            ("What is 12 divided by 4?", "What is 4 divided by 12?"),
            ("Give three tips for sleep.", "Give five tips for sleep."),
            ("It costs -50 dollars.", "It costs 50 dollars."),
            ("Take 1.5 grams.", "Take 15 grams."),
            ("WHERE salary > 50000", "WHERE salary < 50000"),
            ("It is safe.", "It isn’t safe."),
            ("I feel 😀", "I feel 😢"),
            ("Convert binary to decimal.", "Convert decimal to binary."),
            ("Sort the list in ascending order.", "Sort a list in descending order."),
            ("Write a C++ program that adds numbers.", "Create some code in C# to add numbers."),
        ] {
            assert!(differ(a, b), "{a}");
        }
        for (a, b) in [
            ("Write a function that sorts a list.", "Create the function that sorts a list!"),
            ("Give three tips for sleep.", "Give three **good** tips for sleep."),
            ("Use it as a doorstop.", "Use it as a door stop"),
            ("Find the weather in Paris.", "Please tell me what the weather in Paris is."),
            ("1. Paint it red.", "1. Paint it"),
        ] {
            assert!(!differ(a, b), "{a}");
        }
    }
}
