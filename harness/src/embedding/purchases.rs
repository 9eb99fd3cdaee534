//! Holds the vectors that the journal has receipts for against those that are stored.

use std::path::Path;
use std::time::UNIX_EPOCH;

use divlab_llm::http::Receipt;
use divlab_llm::journal::{Outcome, Record};
use divlab_llm::{Address, Run};

use super::EMBEDDINGS;
use super::store::VectorStore;
use crate::text::count;

/// The part of the address of a note which says how many vectors the user has given up.
const WRITTEN_OFF: &str = "vectors_written_off";

#[derive(Debug, Clone, Copy, Default)]
pub struct Purchases {
    bought: usize,
    written_off: usize,
}

impl Purchases {
    pub fn add(&mut self, record: &Record) {
        self.written_off = self.written_off.saturating_add(record.address.number(WRITTEN_OFF).unwrap_or(0));
        if let (Some(EMBEDDINGS), Outcome::Accepted { .. }) = (record.address.text("condition"), &record.outcome)
            && let Some(Ok(Receipt::Vectors(count))) =
                record.reply.as_ref().map(|reply| serde_json::from_str(&reply.text))
        {
            self.bought = self.bought.saturating_add(count);
        }
    }

    /// Says how many are no longer in the folder `journal`, if any.
    pub fn loss(self, journal: &Path) -> Option<String> {
        let lost = Some(self.lost(journal)).filter(|&lost| lost > 0)?;
        Some(format!(
            "{} has lost {} of the {} that were paid for: a .vectors file is missing, cut short or unreadable",
            journal.display(),
            count(lost, "vector"),
            self.bought - self.written_off
        ))
    }

    /// Notes the loss in the journal, so that it stops no later run.
    pub fn write_off(self, journal: &Path, run: &Run) {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().to_string();
        run.note(&Address::default().with(WRITTEN_OFF, self.lost(journal)).with("run", now.as_str()), &true.into());
    }

    fn lost(self, journal: &Path) -> usize {
        self.bought.saturating_sub(self.written_off).saturating_sub(VectorStore::count_under(journal))
    }
}
