//! The vectors of the items that are scored.

use super::sets::{Items, TextSet};
use crate::analysis::dataset::{Dataset, VectorSource};
use crate::analysis::measures::EmbeddedQuestion;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct ItemVectors<'a> {
    pub items: &'a Items<'a>,
    /// Its rows are the items' places.
    pub dataset: Dataset<'a>,
}

impl<'a> ItemVectors<'a> {
    pub fn new(items: &'a Items<'a>, source: VectorSource<'a>) -> Self {
        Self { items, dataset: Dataset { texts: &items.texts, source } }
    }

    pub fn question(self, set: &TextSet) -> Result<Option<EmbeddedQuestion>> {
        let asked = set.question.zip(self.dataset.embedder());
        asked.map(|(question, embedder)| EmbeddedQuestion::new(question, embedder)).transpose()
    }
}
