//! A dataset's main themes: a few broad groups of rows, each with the words that set it apart.

use itertools::Itertools;
use ndarray::Axis;

use super::Dataset;
use super::vocabulary::Vocabulary;
use crate::error::{Error, Result};

const MOST_THEMES: usize = 12;
const KEYWORDS: usize = 4;
const EXAMPLES: usize = 3;
/// A further example must have no higher cosine than this to an earlier one.
const EXAMPLES_APART: f32 = 0.8;

pub struct Theme {
    pub rows: Vec<usize>,
    pub keywords: Vec<String>,
    /// The most typical is the first.
    pub examples: Vec<usize>,
}

/// The largest is the first.
pub fn find(dataset: Dataset, rows: &[usize]) -> Result<Vec<Theme>> {
    let distinct = dataset.without_copies(rows);
    let count = ((distinct.len() as f64 / 2.0).sqrt() as usize).min(MOST_THEMES);
    let cells = vendi::partition(dataset.vectors(rows)?, count).map_err(Error::failure)?;
    let groups = cells.into_iter().zip(rows.iter().copied()).into_group_map().into_values();
    let all_words = Vocabulary::of(&dataset.texts(&distinct));
    let theme = |rows: Vec<usize>| {
        let distinct = dataset.without_copies(&rows);
        let keywords = keywords(&Vocabulary::of(&dataset.texts(&distinct)), &all_words);
        Ok(Theme { examples: examples(dataset, &distinct)?, keywords, rows })
    };
    groups.sorted_by_key(|rows| (std::cmp::Reverse(rows.len()), rows[0])).map(theme).collect()
}

/// Those that add the most to the divergence of a theme's words from all.
fn keywords(own: &Vocabulary, all: &Vocabulary) -> Vec<String> {
    let is_telling = |word: &str| word.len() > 2 && word.contains(char::is_alphabetic);
    let merits = own.shares().filter(|(word, _)| is_telling(word));
    let merits = merits.map(|(word, share)| (share * (share / all.share(word)).ln(), word)).filter(|it| it.0 > 0.0);
    let best = merits.sorted_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    best.take(KEYWORDS).map(|(_, word)| word.to_owned()).collect()
}

fn examples(dataset: Dataset, rows: &[usize]) -> Result<Vec<usize>> {
    let vectors = dataset.vectors(rows)?;
    let typicality = vectors.dot(&vectors.sum_axis(Axis(0)));
    let mut places: Vec<usize> = Vec::new();
    for place in (0..rows.len()).sorted_by(|&a, &b| typicality[b].total_cmp(&typicality[a])) {
        let is_apart = |&earlier: &usize| vectors.row(earlier).dot(&vectors.row(place)) <= EXAMPLES_APART;
        if places.len() < EXAMPLES && places.iter().all(is_apart) {
            places.push(place);
        }
    }
    Ok(places.into_iter().map(|place| rows[place]).collect())
}
