//! Which rows nearly repeat another. To drop a row that says something else is the worse mistake, and an embedder
//! overlooks much, so a high cosine is not enough.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, OnceLock};

use itertools::Itertools;
use rayon::prelude::*;
use vendi::{DuplicateSearch, Duplicates, Original};

use super::details::{Phrasing, exact_parts};
use super::vocabulary::Vocabulary;
use super::{Dataset, sample};
use crate::analysis::measures::near_duplicates::NEAR_DUPLICATE;
use crate::analysis::measures::probes::{LEAST_SHARED, PROBES, shared_cosine};
use crate::analysis::measures::ramp;
use crate::embedding::Embedder;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::stop::StopSwitch;
use crate::sync::lock;

/// The cosine that two long texts' wordings must have. An embedder sees little but the topic or the template of those.
const SHARED_WORDING: f64 = 0.6;
/// That demand sets in as the longer text grows from the first of these numbers of words to the second. A static
/// embedder finds even two short sentences of one pattern alike, so with that it always holds.
const PHRASE_AND_PASSAGE: (f64, f64) = (10.0, 30.0);
/// A text of up to so many bytes, such as "Yes", means little without its prompt.
pub const SHORT_BYTES: usize = 80;
/// The same between two files, whose other columns may differ for any reason. There, a repeat that is missed is a leak.
pub const LABEL_BYTES: usize = 20;
const TEXTS_FOR_VOCABULARY: usize = 10_000;
/// Among at least so many texts, the least alike twentieth of the pairs stand for unrelated ones.
const TEXTS_FOR_UNRELATED: std::ops::RangeInclusive<usize> = 30..=300;

/// What it takes for two of a dataset's rows to be near-duplicates.
pub struct Likeness<'a> {
    dataset: Dataset<'a>,
    least_cosine: f64,
    /// `None` if the user has chosen a cosine, which then decides alone.
    vocabulary: Option<Vocabulary>,
    /// For each row, a hash of what it answers. It is empty if that is not known, or is not to count.
    contexts: &'a [u64],
}

/// What a search has found.
pub struct Repeats {
    /// For each row, the one that it nearly repeats.
    pub originals: Vec<Option<Original>>,
    /// Whether every two rows were compared.
    pub is_exact: bool,
}

/// Given an earlier row and a later one, whether the later may count as a repeat.
type MayMatch<'a> = &'a (dyn Fn(usize, usize) -> bool + Sync);

impl<'a> Likeness<'a> {
    /// Without a `threshold`, that follows from how alike the embedder finds unrelated texts.
    pub fn of(dataset: Dataset<'a>, contexts: &'a [u64], threshold: Option<f64>) -> Result<Self> {
        if let Some(least_cosine) = threshold {
            return Ok(Self { dataset, least_cosine, vocabulary: None, contexts });
        }
        let some = dataset.without_copies(&sample(&Vec::from_iter(0..dataset.texts.len()), TEXTS_FOR_VOCABULARY));
        let least_cosine = NEAR_DUPLICATE + (1.0 - NEAR_DUPLICATE) * f64::from(unrelated_cosine(dataset, &some)?);
        Ok(Self { dataset, least_cosine, vocabulary: Some(Vocabulary::of(&dataset.texts(&some))), contexts })
    }

    /// Searches each of `sets` by itself. Of a set's rows that are alike, the one that it lists first is the original.
    /// Texts of up to `short_bytes` must answer the same prompt.
    pub fn search(
        &self,
        sets: &[&[usize]],
        short_bytes: usize,
        may_match: MayMatch,
        stop: &StopSwitch,
        events: &Events,
    ) -> Result<Repeats> {
        let kinds: Vec<Vec<usize>> = sets.par_iter().flat_map_iter(|rows| self.kinds(rows, short_bytes)).collect();
        let progress = Mutex::new((events.progress("comparing", kinds.iter().map(Vec::len).sum(), "texts"), 0.0));
        let advance = |rows: f64| {
            let (progress, unreported) = &mut *lock(&progress);
            *unreported += rows;
            progress.advance(*unreported as usize);
            *unreported = unreported.fract();
            !stop.is_requested()
        };
        let found = kinds.par_iter().map(|rows| self.search_kind(rows, may_match, &advance));
        let mut all = Repeats { originals: vec![None; self.dataset.texts.len()], is_exact: true };
        for (rows, found) in kinds.iter().zip(found.collect::<Result<Vec<_>>>()?) {
            rows.iter().zip(found.originals).for_each(|(&row, original)| all.originals[row] = original);
            all.is_exact &= found.is_exact;
        }
        Ok(all)
    }

    /// Splits `rows` by all that two near-duplicates must have in common exactly, and leaves out those that are alone.
    fn kinds(&self, rows: &[usize], short_bytes: usize) -> impl Iterator<Item = Vec<usize>> {
        let context = |row: usize| self.contexts.get(row);
        let contexts_differ = !rows.iter().map(|&row| context(row)).all_equal();
        let hasher = RandomState::new();
        let kind = |&row: &usize| {
            let text = self.dataset.texts[row];
            let is_short = text.len() <= short_bytes;
            let details = self.vocabulary.is_some().then(|| exact_parts(text));
            let unread = self.dataset.embedder().is_some_and(|it| it.cannot_read(text)).then_some(text);
            let context = context(row).filter(|_| is_short && contexts_differ);
            (hasher.hash_one((details, unread, context)), row)
        };
        let kinds: Vec<(u64, usize)> = rows.par_iter().map(kind).collect();
        kinds.into_iter().into_group_map().into_values().filter(|rows| rows.len() > 1)
    }

    /// Its originals are in the order of `rows`.
    fn search_kind(
        &self,
        rows: &[usize],
        may_match: MayMatch,
        advance: &(dyn Fn(f64) -> bool + Sync),
    ) -> Result<Repeats> {
        let texts = self.dataset.texts;
        let distinct = self.dataset.without_copies(rows);
        let wordings = distinct.iter().map(|_| OnceLock::new()).collect_vec();
        let wording = |place: usize, vocabulary: &Vocabulary| {
            let text = texts[distinct[place]];
            wordings[place].get_or_init(|| (Phrasing::of(text), vocabulary.wording(text)))
        };
        let is_static = self.dataset.embedder().is_some_and(Embedder::is_static);
        let matches = |earlier: usize, later: usize| {
            let shares_wording = |vocabulary| {
                let [(phrasing, own), (other_phrasing, other)] =
                    [earlier, later].map(|place| wording(place, vocabulary));
                let length = ramp(phrasing.len().max(other_phrasing.len()) as f64, PHRASE_AND_PASSAGE);
                own.cosine(other) >= SHARED_WORDING * if is_static { 1.0 } else { length }
                    && !phrasing.contrasts_with(other_phrasing)
            };
            may_match(distinct[earlier], distinct[later]) && self.vocabulary.as_ref().is_none_or(shares_wording)
        };
        let advance = |share: f64| advance(share * rows.len() as f64);
        let search = DuplicateSearch::from_cosine(self.least_cosine as f32).only_if(&matches).on_progress(&advance);
        let Duplicates { originals, is_exact, .. } =
            search.run(self.dataset.vectors(&distinct)?).map_err(Error::failure)?;

        let places: HashMap<&str, usize> = distinct.iter().map(|&row| texts[row]).zip(0..).collect();
        let original = |&row: &usize| {
            let place = places[texts[row]];
            let of_copy = Some(distinct[place]).filter(|&first| first != row && may_match(first, row));
            let near = originals[place].map(|it| Original { row: distinct[it.row], ..it });
            near.or(of_copy.map(|row| Original { row, cosine: 1.0 }))
        };
        Ok(Repeats { originals: rows.iter().map(original).collect(), is_exact })
    }

    /// For the end of a sentence that begins "Near-duplicates".
    pub fn described(&self) -> String {
        let details = ", and agree in their numbers, names and key words";
        let cosine = (1000.0 * self.least_cosine).round() / 1000.0;
        format!("have a cosine of {cosine} or more{}", self.vocabulary.as_ref().map_or("", |_| details))
    }
}

impl Repeats {
    /// What a reader should know of a search that was not exact.
    pub fn caveat(&self) -> Option<&'static str> {
        (!self.is_exact)
            .then_some("So many rows are searched through an index, which misses about one near-duplicate in 100.")
    }
}

/// It is 0 for most embedders. Only one of divlab's own is given the probes, since others may charge for them.
fn unrelated_cosine(dataset: Dataset, distinct: &[usize]) -> Result<f32> {
    if let Some(embedder) = dataset.embedder().filter(|embedder| embedder.is_own()) {
        return Ok(shared_cosine(&embedder.vectors_now(&PROBES)?).unwrap_or(0.0));
    } else if distinct.len() < *TEXTS_FOR_UNRELATED.start() {
        return Ok(0.0);
    }
    let vectors = dataset.vectors(&sample(distinct, *TEXTS_FOR_UNRELATED.end()))?;
    let cosines = vectors.dot(&vectors.t()).into_iter().sorted_by(f32::total_cmp).collect_vec();
    Ok(Some(cosines[cosines.len() / 20]).filter(|&cosine| cosine >= LEAST_SHARED).unwrap_or(0.0))
}
