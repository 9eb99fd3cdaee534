//! What a measure is computed from.

use std::cell::OnceCell;
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};
use vendi::{Sample, Spectrum};

use super::lexical::{Words, words};
use crate::config::Edition;
use crate::embedding::Embedder;
use crate::error::{Error, Result};

/// Texts that are scored together: one set, or an episode, whose rounds make several.
pub struct Series<'a> {
    /// Empty if there are only vectors.
    pub texts: &'a [&'a str],
    /// Of unit length. They have no columns if the series is [known by its spectrum](Self::of_spectrum).
    pub vectors: Array2<f32>,
    pub question: Option<EmbeddedQuestion>,
    /// The number of each text's idea. It is empty if the texts were not sorted.
    pub ideas: Vec<Option<usize>>,
    /// Without rounds, the order of the texts means nothing.
    pub rounds: Option<EpisodeFacts<'a>>,
    pub edition: Edition,
    spectrum: Option<Spectrum>,
    words: OnceCell<Vec<Words>>,
    cosines: OnceCell<Array2<f32>>,
    /// One similarity matrix serves all the sets of an episode.
    sample: OnceCell<Result<Sample, vendi::Error>>,
}

/// What is known of an episode beyond its texts.
pub struct EpisodeFacts<'a> {
    /// The answers in a round.
    pub k: usize,
    /// Whether no answer knew of any other, and all had the same prompt.
    pub are_independent: bool,
    /// That of each answer in a round.
    pub perspectives: Vec<&'a str>,
    /// The perspectives that an answer could be nearest to, if they have vectors.
    pub rivals: Option<(Vec<&'a str>, Array2<f32>)>,
    /// What each round took, as far as that is known.
    pub tokens: &'a [u64],
    /// The same in dollars.
    pub costs: &'a [f64],
    /// For each answer.
    pub judgements: &'a [Option<Judgement>],
}

#[derive(Clone, Copy)]
pub struct Judgement {
    pub is_valid: bool,
    /// From 0 to 1.
    pub worth: f64,
}

pub struct EmbeddedQuestion {
    pub(super) words: Words,
    pub(super) vector: Array1<f32>,
}

/// A stretch of a series.
pub(super) struct Set<'a> {
    pub series: &'a Series<'a>,
    pub part: Range<usize>,
    /// Empty if there are only vectors.
    pub texts: &'a [&'a str],
    pub vectors: ArrayView2<'a, f32>,
    pub spectrum: Spectrum,
}

impl<'a> Series<'a> {
    pub fn new(texts: &'a [&'a str], vectors: Array2<f32>) -> Self {
        Self {
            texts,
            vectors,
            question: None,
            ideas: Vec::new(),
            rounds: None,
            edition: Edition::default(),
            spectrum: None,
            words: OnceCell::new(),
            cosines: OnceCell::new(),
            sample: OnceCell::new(),
        }
    }

    /// One set of `len` items, for the measures that [need no vectors](super::Measure::needs_vectors).
    pub fn of_spectrum(texts: &'a [&'a str], len: usize, spectrum: Spectrum) -> Self {
        Self { spectrum: Some(spectrum), ..Self::new(texts, Array2::zeros((len, 0))) }
    }

    /// They take many times the memory of the texts, and so are made only for a measure that asks.
    pub(super) fn words(&self) -> &[Words] {
        self.words.get_or_init(|| self.texts.iter().map(|text| words(text)).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.vectors.nrows()
    }

    pub(super) fn set(&self, part: Range<usize>) -> Result<Set<'_>> {
        let vectors = self.vectors.slice(s![part.clone(), ..]);
        let spectrum = if self.rounds.is_some() {
            let sample = self.sample.get_or_init(|| Sample::from_vectors(&self.vectors));
            sample.as_ref().map_err(Error::failure)?.part(part.clone()).and_then(|part| part.spectrum())
        } else {
            self.spectrum.clone().map_or_else(|| vendi::spectrum(&vectors), Ok)
        };
        let texts = self.texts.get(part.clone()).unwrap_or_default();
        Ok(Set { series: self, part, texts, vectors, spectrum: spectrum.map_err(Error::failure)? })
    }

    /// For each answer of an episode, its greatest cosine to one among the first `limit(index, k)`.
    pub(super) fn greatest_cosines(&self, limit: fn(usize, usize) -> usize) -> Vec<Option<f64>> {
        let Some(EpisodeFacts { k, .. }) = self.rounds else { return Vec::new() };
        nearest(self.cosines().view(), |index| limit(index, k)).into_iter().map(|nearest| Some(nearest?.1)).collect()
    }

    pub(super) fn cosines(&self) -> &Array2<f32> {
        self.cosines.get_or_init(|| self.vectors.dot(&self.vectors.t()))
    }

    /// For each answer that a judge has rated.
    pub(super) fn judged(&self, value: fn(Judgement) -> f64) -> Vec<Option<f64>> {
        self.rounds.iter().flat_map(|rounds| rounds.judgements).map(|judgement| judgement.map(value)).collect()
    }
}

impl Set<'_> {
    pub fn words(&self) -> &[Words] {
        self.series.words().get(self.part.clone()).unwrap_or_default()
    }
}

impl EmbeddedQuestion {
    /// `embedder` has embedded `text`.
    pub fn new(text: &str, embedder: &Embedder) -> Result<Self> {
        Ok(Self { words: words(text), vector: embedder.vectors(&[text])?.row(0).to_owned() })
    }
}

/// For each item, the most similar one among the first `limit(index)`, and their cosine.
pub fn nearest(cosines: ArrayView2<f32>, limit: impl Fn(usize) -> usize) -> Vec<Option<(usize, f64)>> {
    let nearest = |(index, row): (usize, ArrayView1<f32>)| {
        row.iter()
            .take(limit(index))
            .map(|&cosine| f64::from(cosine).min(1.0))
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(&b.1))
    };
    cosines.outer_iter().enumerate().map(nearest).collect()
}
