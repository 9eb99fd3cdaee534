//! Self-BLEU.

use std::collections::HashMap;

use statrs::statistics::Statistics;

use super::definition::{Definition, Reads, Rule};
use super::lexical::Words;

pub const DEFINITION: Definition = Definition {
    reads: Reads::Words,
    ..Definition::new("self_bleu", Rule::OfSet(|set, _| Ok(self_bleu(set.words()))))
};

const BLEU_GRAMS: usize = 4;

/// What stands in for no matching n-gram at all: the first smoothing of Chen and Cherry (2014).
const BLEU_SMOOTHING: f64 = 0.1;

/// The mean BLEU-4 of each text, with all the others as its references (Zhu et al., 2018).
fn self_bleu(texts: &[Words]) -> Option<f64> {
    if texts.len() < 2 {
        return None;
    }
    let matches: Vec<Vec<usize>> = (1..=BLEU_GRAMS).map(|n| clipped_matches(texts, n)).collect();
    let mut lengths: Vec<usize> = texts.iter().map(Vec::len).collect();
    lengths.sort_unstable();
    let bleu = |(index, words): (usize, &Words)| {
        if matches[0][index] == 0 {
            return 0.0;
        }
        let log_precision = |n: usize| {
            let grams = words.len().saturating_sub(n).max(1);
            ((matches[n][index] as f64).max(BLEU_SMOOTHING) / grams as f64).ln()
        };
        // The nearest other length is next to this text's own among the sorted ones; the shorter wins a tie.
        let own = lengths.partition_point(|&length| length < words.len());
        let neighbours = [own.checked_sub(1), Some(own + 1)].into_iter().filter_map(|place| lengths.get(place?));
        let nearest = neighbours.min_by_key(|length| length.abs_diff(words.len())).copied().unwrap_or(0);
        let brevity = (1.0 - nearest as f64 / words.len() as f64).min(0.0);
        (brevity + (0..BLEU_GRAMS).map(log_precision).mean()).exp()
    };
    Some(texts.iter().enumerate().map(bleu).mean())
}

/// For each text, how many of its n-grams some other text has, each counted at most as often as any one other has it.
fn clipped_matches(texts: &[Words], n: usize) -> Vec<usize> {
    let count = |words| {
        let mut counts: HashMap<&[String], usize> = HashMap::new();
        <[String]>::windows(words, n).for_each(|gram| *counts.entry(gram).or_default() += 1);
        counts
    };
    let counts: Vec<_> = texts.iter().map(|words| count(words)).collect();
    // A text with the highest count is clipped to the second highest, and no other is clipped at all.
    let mut top_two: HashMap<&[String], (usize, usize)> = HashMap::new();
    for (gram, &count) in counts.iter().flatten() {
        let (first, second) = top_two.entry(gram).or_default();
        (*first, *second) = (count.max(*first), count.min(*first).max(*second));
    }
    counts.iter().map(|counts| counts.iter().map(|(gram, &count)| count.min(top_two[gram].1)).sum()).collect()
}
