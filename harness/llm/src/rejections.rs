//! Tells a request that a server rejects from a server that has begun to reject every request.
//!
//! The first fails its episode for good. The second, as after a change on the provider's side, must fail none. Only
//! later requests show which it is, so a rejection is held back from the journal until then. It cost nothing, so
//! nothing is lost if the process dies meanwhile.

use std::collections::HashSet;
use std::time::Instant;

use crate::journal::{Outcome, Record};

/// The model stops once requests about this many subjects were rejected, one after another, with no reply between.
const SUBJECTS_IN_A_ROW: usize = 5;

#[derive(Default)]
pub(crate) struct Rejections {
    /// Each with the time that it came.
    held: Vec<(Record, Instant)>,
    subjects: HashSet<String>,
    /// When the latest of `subjects` was rejected.
    latest: Option<Instant>,
}

impl Rejections {
    /// Holds the record of a failure, whose request was sent at `sent`.
    pub fn hold(&mut self, record: Record, sent: Instant) {
        let now = Instant::now();
        // One bad question can spoil many calls, and rejections come back before the replies sent beside them.
        let subject = record.address.text("question").map_or_else(|| record.address.to_string(), str::to_owned);
        if self.latest.is_none_or(|latest| latest <= sent) && self.subjects.insert(subject) {
            self.latest = Some(now);
        }
        self.held.push((record, now));
    }

    pub fn is_lone(&self) -> bool {
        self.held.len() == 1
    }

    pub fn is_general(&self) -> bool {
        self.subjects.len() >= SUBJECTS_IN_A_ROW
    }

    /// Notes a reply to a request that was sent at `sent`. Returns the failures which that shows to be their own.
    pub fn confirm(&mut self, sent: Instant) -> Vec<Record> {
        self.subjects.clear();
        self.latest = None;
        self.held.extract_if(.., |(_, came)| *came <= sent).map(|(record, _)| record).collect()
    }

    /// Returns what is still held. Several rejections with no reply after them are left for a later run to ask again.
    pub fn release(&mut self) -> Vec<Record> {
        let is_lone = self.is_lone();
        let release = |(mut record, _): (Record, Instant)| {
            if let (Outcome::Failed(failure), false) = (&record.outcome, is_lone) {
                record.outcome = Outcome::Error(failure.clone());
            }
            record
        };
        self.held.drain(..).map(release).collect()
    }
}
