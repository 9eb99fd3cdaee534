//! Vectors with less of the question, and of a stock sentence, in them. `docs/measures.md` has the reasons and the limits.

use std::collections::HashSet;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use vendi::remove_direction;

use super::definition::{Definition, Rule};
use super::lexical::Words;
use super::series::{EmbeddedQuestion, Set};
use super::wording::{self, ramp};
use crate::config::Edition;
use crate::error::{Error, Result};

pub const DEFINITION: Definition = Definition::of_score("vendi_adjusted", Rule::OfSet(of_set));

/// How much of the question's vector is taken from each answer's.
const QUESTION_PART: f64 = 2.0 / 3.0;

/// A set's mean vector is taken from each answer's as its stock share passes the first of these, and most at the second.
const STOCK_SHARES: (f64, f64) = (0.25, 0.45);
/// Taking all of the mean would make the least difference as large as any.
const MOST_OF_MEAN: f64 = 0.6;
/// Each text counts as this much longer, since short texts that share their words mostly share their meaning too.
const EXTRA_WORDS: usize = 3;

/// From this cosine up, an answer restates its question whatever its words are.
const SAME_AS_QUESTION: f32 = 0.95;
/// From this cosine up, it does so if it has no word of its own.
const CLOSE_TO_QUESTION: f32 = 0.75;
/// Words are compared by this many letters, so that their endings do not count.
const STEM_LETTERS: usize = 5;

/// English words with which a question can be repeated without being answered.
const EMPTY_WORDS: &str = "a about an and answer any are as ask asked asking be been being can certainly could did do does \
    else for give good great has have here here's how i i'll i'm if in interesting is it it's its let list many may me might \
    more my name need of ok okay on one other others please possible question several should so some something suggest sure \
    tell that that's the there there's these thing things think this to use used uses various want wants was way ways we \
    well were what when where which who why will with would you you'd you're your";

pub struct Adjusted {
    /// The answers that do more than restate the question.
    pub kept: Vec<usize>,
    /// A unit vector for each of those.
    pub vectors: Array2<f32>,
    /// Their usual number of words. It is 0 where that is not to count.
    pub length: f64,
}

fn of_set(set: &Set, _: f64) -> Result<Option<f64>> {
    let edition = set.series.edition;
    let score = |question| {
        Adjusted::of(set.words(), set.vectors, Some(question), edition)?
            .with_words(set.words(), Some(question), edition, wording::prose)?
            .score()
    };
    set.series.question.as_ref().map(score).transpose()
}

impl EmbeddedQuestion {
    fn is_restated_by(&self, words: &Words, vector: ArrayView1<f32>) -> bool {
        let stem = |word: &str| word.chars().take(STEM_LETTERS).collect::<String>();
        let adds_nothing = || {
            let known: HashSet<String> =
                self.words.iter().map(String::as_str).chain(EMPTY_WORDS.split(' ')).map(stem).collect();
            // Naming one side of "this or that?" is an answer.
            let has_or = |words: &Words| words.iter().any(|word| word == "or");
            words.iter().all(|word| known.contains(&stem(word))) && has_or(words) == has_or(&self.words)
        };
        let cosine = vector.dot(&self.vector);
        cosine >= SAME_AS_QUESTION || cosine >= CLOSE_TO_QUESTION && adds_nothing()
    }
}

impl Adjusted {
    /// `words` is empty if there are only `vectors`, and there is then no question either.
    pub fn of(
        words: &[Words],
        vectors: ArrayView2<f32>,
        question: Option<&EmbeddedQuestion>,
        edition: Edition,
    ) -> Result<Self> {
        let restates = |index: usize| question.is_some_and(|it| it.is_restated_by(&words[index], vectors.row(index)));
        let kept = (0..vectors.nrows()).filter(|&index| !restates(index)).collect_vec();
        let mut vectors = vectors.select(Axis(0), &kept);
        if let Some(question) = question.filter(|_| !kept.is_empty()) {
            vectors = remove_direction(&vectors, &question.vector.to_vec(), QUESTION_PART).map_err(Error::failure)?;
        }
        let texts = kept.iter().filter_map(|&index| words.get(index)).collect_vec();
        let length = if edition == Edition::First { 0.0 } else { wording::usual_length(&texts) };
        // Long texts that share most of their words are one answer, and no frame around several.
        let part = MOST_OF_MEAN * ramp(stock_share(texts.into_iter()), STOCK_SHARES) * (1.0 - wording::prose(length));
        let mean = vectors.mean_axis(Axis(0));
        Self { kept, vectors, length }.without(mean, part)
    }

    /// Takes this `part` of a `mean` vector from each.
    pub fn without(mut self, mean: Option<Array1<f32>>, part: f64) -> Result<Self> {
        if part > 0.0
            && let Some(mean) = mean
            && let length @ 1e-6.. = f64::from(mean.dot(&mean)).sqrt()
        {
            self.vectors = remove_direction(&self.vectors, &mean.to_vec(), part * length).map_err(Error::failure)?;
        }
        Ok(self)
    }

    /// Lets the texts' words count too, with a `reliance` for texts of each length. The other arguments are those that it
    /// was made of.
    pub fn with_words(
        mut self,
        words: &[Words],
        question: Option<&EmbeddedQuestion>,
        edition: Edition,
        reliance: fn(f64) -> f64,
    ) -> Result<Self> {
        if edition != Edition::First {
            let texts = self.kept.iter().filter_map(|&index| words.get(index)).collect_vec();
            let asked = question.map_or(&[][..], |it| &it.words);
            self.vectors = wording::with_words(self.vectors, &texts, asked, reliance(self.length))?;
        }
        Ok(self)
    }

    /// A set that only restates its question scores as equal answers do.
    pub fn score(&self) -> Result<f64> {
        if self.kept.is_empty() { Ok(1.0) } else { Ok(vendi::spectrum(&self.vectors).map_err(Error::failure)?.score()) }
    }
}

/// The share of words that stand in a pair of words which most of the distinct texts have.
fn stock_share<'a>(texts: impl Iterator<Item = &'a Words>) -> f64 {
    let texts = texts.unique().collect_vec();
    // Two texts that share their words are no pattern yet.
    if texts.len() < 3 {
        return 0.0;
    }
    let texts_with = texts.iter().flat_map(|words| words.windows(2).unique()).counts();
    let stock_words = |words: &&Words| {
        let starts = words.windows(2).positions(|pair| 2 * texts_with[pair] > texts.len());
        starts.flat_map(|start| [start, start + 1]).dedup().count()
    };
    let all_words: usize = texts.iter().map(|words| words.len() + EXTRA_WORDS).sum();
    texts.iter().map(stock_words).sum::<usize>() as f64 / all_words as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::measures::words;

    #[test]
    fn the_stock_share_counts_words_in_pairs_that_most_distinct_texts_have() {
        let share = |texts: &[&str]| stock_share(texts.iter().map(|text| words(text)).collect_vec().iter());
        assert_eq!(share(&["I pick the fig", "I pick the plum", "Pears, I pick"]), 8.0 / 20.0);
        assert_eq!(share(&["I pick the fig", "I pick the fig", "I pick the fig", "Plum", "Pear"]), 0.0);
    }
}
