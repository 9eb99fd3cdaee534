//! How common each word is among some texts.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use itertools::Itertools;
use rayon::prelude::*;

use crate::analysis::measures::words;

pub struct Vocabulary {
    texts: usize,
    /// How many of the texts have each word.
    counts: HashMap<String, usize>,
}

/// A text's distinct words by their hashes, in order. The weights' squares sum to 1. Rare words weigh far more, so that
/// a template which many texts have counts for little.
pub struct Wording(Box<[(u32, f32)]>);

impl Vocabulary {
    pub fn of(texts: &[&str]) -> Self {
        let words: Vec<String> = texts.par_iter().flat_map_iter(|text| distinct_words(text)).collect();
        Self { texts: texts.len(), counts: words.into_iter().counts() }
    }

    /// Each word, with the share of the texts that have it.
    pub fn shares(&self) -> impl Iterator<Item = (&str, f64)> {
        self.counts.keys().map(|word| (word.as_str(), self.share(word)))
    }

    /// An unseen word counts as seen once.
    pub fn share(&self, word: &str) -> f64 {
        self.counts.get(word).copied().unwrap_or(1) as f64 / self.texts.max(1) as f64
    }

    pub fn wording(&self, text: &str) -> Wording {
        let weighed = |word: String| {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&word) as u32;
            (hash, self.share(&word).recip().ln_1p().powi(2) as f32)
        };
        let mut words: Box<[_]> = distinct_words(text).into_iter().map(weighed).collect();
        let length = words.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        words.iter_mut().for_each(|(_, weight)| *weight /= length);
        words.sort_unstable_by_key(|&(hash, _)| hash);
        Wording(words)
    }
}

impl Wording {
    /// From 0 if they share no word to 1 if they share all.
    pub fn cosine(&self, other: &Self) -> f64 {
        let pairs = self.0.iter().merge_join_by(&other.0, |a, b| a.0.cmp(&b.0));
        pairs.filter_map(|pair| pair.both()).map(|(a, b)| f64::from(a.1 * b.1)).sum()
    }
}

fn distinct_words(text: &str) -> Vec<String> {
    let mut words = words(text);
    words.sort_unstable();
    words.dedup();
    words
}
