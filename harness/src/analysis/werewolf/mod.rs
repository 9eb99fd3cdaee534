//! From games of werewolf to tables and a report. Each table is written as CSV, and returned for people to read.

mod appeals;
pub mod rankings;
pub mod standings;
pub mod talk;
pub mod transcripts;

use crate::scenarios::werewolf::{Played, Results};

/// The games that were played to their end, and are kept whole.
pub fn finished(results: &Results) -> impl Iterator<Item = &Played> {
    results.stages.iter().flat_map(|stage| &stage.games).filter(|game| game.stop.is_none())
}
