//! An embedding model that runs in this process: one of divlab's, or a library caller's own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use divlab_embed::{Device, Options, Precision};
use divlab_runtime::ModelFiles;
use ndarray::Array2;

use crate::config::LongTexts;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::sync::lock;
use crate::text::{count, opening};

/// Gives a row for each text, or the reason why not.
pub type Encode = dyn Fn(&[&str]) -> Result<Array2<f32>, String> + Send + Sync;

/// How local embedders compute.
#[derive(Debug, Clone, Copy)]
pub struct Computing {
    pub device: Device,
    pub precision: Precision,
    pub long_texts: LongTexts,
}

/// All that decides which model is loaded.
#[derive(Debug)]
pub struct ModelChoice<'a> {
    pub address: &'a str,
    pub revision: Option<&'a str>,
    pub prefix: Option<&'a str>,
    pub computing: Computing,
}

#[derive(Clone)]
pub enum Loaded {
    Own { model: Arc<divlab_embed::Embedder>, revision: String },
    Supplied(Arc<Encode>),
}

impl ModelChoice<'_> {
    pub fn load(&self, events: &Events) -> Result<divlab_embed::Embedder> {
        let Computing { device, precision, long_texts } = self.computing;
        events.warn_of_failed_gpu(device);
        let mut options = Options::default().device(device).precision(precision).on_download(events.downloads());
        options = options.in_pieces(long_texts == LongTexts::Pieces);
        if let Some(revision) = self.revision {
            options = options.revision(revision);
        }
        if let Some(prefix) = self.prefix {
            options = options.prefix(prefix);
        }
        Ok(divlab_embed::Embedder::load_with(self.address, options)?)
    }
}

impl Loaded {
    pub fn load(choice: &ModelChoice, events: &Events) -> Result<Self> {
        let model = choice.load(events)?;
        Ok(Self::Own { revision: model.revision()?, model: model.into() })
    }

    /// Keeps the model for callers that score again and again, until its folder is saved anew.
    pub fn load_once(choice: &ModelChoice, events: &Events) -> Result<Self> {
        static KEPT: Mutex<BTreeMap<String, (String, Loaded)>> = Mutex::new(BTreeMap::new());
        let mut kept = lock(&KEPT);
        let (key, stamp) = (format!("{choice:?}"), ModelFiles::stamp(choice.address));
        if let Some((_, loaded)) = kept.get(&key).filter(|(kept_stamp, _)| *kept_stamp == stamp) {
            return Ok(loaded.clone());
        }
        let loaded = Self::load(choice, events)?;
        kept.insert(key, (stamp, loaded.clone()));
        Ok(loaded)
    }

    /// A unit vector for each text, and the places of the texts that were not read to their end.
    pub(super) fn embed(&self, texts: &[&str]) -> Result<(Array2<f32>, Vec<usize>)> {
        let encode = match self {
            Self::Own { model, .. } => {
                return model.embed(texts).map(|it| (it.vectors, it.truncated)).map_err(Error::failure);
            }
            Self::Supplied(encode) => encode,
        };
        let mut vectors = encode(texts).map_err(Error::Failure)?;
        if vectors.nrows() != texts.len() {
            let (given, asked) = (count(vectors.nrows(), "vector"), count(texts.len(), "text"));
            return Err(Error::Input(format!("the embedder gave {given} for {asked}, and must give one for each")));
        }
        to_unit_length(&mut vectors);
        match vectors.outer_iter().position(|row| row.is_empty() || !row.sum().is_finite()) {
            Some(bad) => {
                Err(Error::Input(format!("the embedder's vector for {} is zero or not finite", opening(texts[bad]))))
            }
            None => Ok((vectors, Vec::new())),
        }
    }
}

pub fn to_unit_length(vectors: &mut Array2<f32>) {
    for mut row in vectors.outer_iter_mut() {
        let length = row.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        row.mapv_inplace(|value| (f64::from(value) / length) as f32);
    }
}
