//! What can be said of a pile of texts, and done with it: its near-duplicates, outliers, themes and most varied part.
//!
//! A pile may be far too large for its vectors to be held at once, so they are asked for as they are needed.

pub mod choice;
mod details;
pub mod duplicates;
mod map;
pub mod outliers;
pub mod profile;
mod themes;
mod vocabulary;

use itertools::Itertools;
use ndarray::Array2;
use vendi::{Accumulator, Spectrum};

use crate::embedding::Embedder;
use crate::error::{Error, Result};

/// How many vectors are held at a time, where not all are needed at once.
const STEP: usize = 16_384;

/// Texts with their vectors. A *row* is a place among them.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    /// Empty if there are only vectors.
    pub texts: &'a [&'a str],
    pub source: VectorSource<'a>,
}

#[derive(Clone, Copy)]
pub enum VectorSource<'a> {
    /// It has embedded the texts.
    Embedder(&'a Embedder),
    Ready(&'a Array2<f32>),
}

impl<'a> Dataset<'a> {
    pub fn embedder(self) -> Option<&'a Embedder> {
        if let VectorSource::Embedder(embedder) = self.source { Some(embedder) } else { None }
    }

    /// None if there are only vectors.
    pub fn texts(self, rows: &[usize]) -> Vec<&'a str> {
        rows.iter().filter_map(|&row| self.texts.get(row).copied()).collect()
    }

    /// Of unit length.
    pub fn vectors(self, rows: &[usize]) -> Result<Array2<f32>> {
        match self.source {
            VectorSource::Embedder(embedder) => embedder.vectors(&self.texts(rows)),
            VectorSource::Ready(ready) => {
                let mut vectors = ready.select(ndarray::Axis(0), rows);
                crate::embedding::to_unit_length(&mut vectors);
                Ok(vectors)
            }
        }
    }

    /// It takes little memory, however many the `rows` are.
    pub fn spectrum(self, rows: &[usize]) -> Result<Spectrum> {
        if rows.len() <= STEP {
            return vendi::spectrum(&self.vectors(rows)?).map_err(Error::failure);
        }
        let mut all = Accumulator::new();
        rows.chunks(STEP).try_for_each(|step| all.add(&self.vectors(step)?).map_err(Error::failure))?;
        all.spectrum().map_err(Error::failure)
    }

    /// The first of each text among `rows`.
    fn without_copies(self, rows: &[usize]) -> Vec<usize> {
        rows.iter().copied().unique_by(|&row| self.texts[row]).collect()
    }
}

/// At most `size` of the `rows`, drawn with a fixed seed, in their order.
pub fn sample(rows: &[usize], size: usize) -> Vec<usize> {
    let places = fastrand::Rng::with_seed(1).choose_multiple(0..rows.len(), size.min(rows.len()));
    places.into_iter().sorted_unstable().map(|place| rows[place]).collect()
}
