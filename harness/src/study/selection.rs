//! Keeps the most varied of a round's candidates.

use std::sync::{Arc, OnceLock};

use divlab_llm::{Address, AskError};
use serde_json::json;

use crate::embedding::Embedder;
use crate::error::{Error, Result};
use crate::files::short_hash;
use crate::models::Models;

pub struct Selector {
    models: Models,
    embedders: Arc<[Embedder]>,
    /// The one of them that selects. A replay has none, and finds each choice in the journal.
    place: Option<usize>,
    failure: OnceLock<String>,
}

impl Selector {
    pub fn new(models: &Models, embedders: &Arc<[Embedder]>, name: Option<&str>) -> Self {
        let place = embedders.iter().position(|embedder| Some(embedder.name.as_str()) == name);
        Self { models: models.clone(), embedders: embedders.clone(), place, failure: OnceLock::new() }
    }

    /// The places of `k` of the answers that were `drawn` in a `round`, chosen to differ from the `held` ones too.
    ///
    /// The choice is recorded. Another processor might round otherwise, and later rounds would be paid for again.
    pub fn keep(&self, round: &Address, drawn: &[&str], k: usize, held: &[&str]) -> Result<Vec<usize>, AskError> {
        let all = [held, drawn].concat();
        // An address with a `model` would count as a call.
        let parts = round.parts().filter(|(name, _)| *name != "model");
        let address = parts.fold(Address::default(), |address, (name, part)| address.with(name, part.clone()));
        let address =
            address.with("kept_of", short_hash(json!([round.text("model"), all]).to_string().as_bytes()).as_str());
        let decide = || match self.place {
            Some(place) => {
                let rows = most_varied(&self.embedders[place], drawn, k, held);
                rows.map_err(|error| self.failure.set(error.to_string())).ok()
            }
            None => self.models.stand_in(|| (0..k).collect()),
        };
        let noted = self.models.once(&address, || decide().map(|places: Vec<usize>| json!(places)))?;
        let is_whole = |places: &Vec<usize>| places.len() == k && places.iter().all(|&place| place < drawn.len());
        serde_json::from_value(noted).ok().filter(is_whole).ok_or(AskError::Unanswered)
    }

    /// Fails if the embedder has.
    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |reason| Err(Error::failure(reason)))
    }
}

fn most_varied(embedder: &Embedder, drawn: &[&str], count: usize, held: &[&str]) -> Result<Vec<usize>> {
    let mut subset = vendi::VariedSubset::new();
    if !held.is_empty() {
        subset.add(&embedder.vectors_now(held)?, 1.0).map_err(Error::failure)?;
    }
    subset.pick(&embedder.vectors_now(drawn)?, count).map_err(Error::failure)
}
