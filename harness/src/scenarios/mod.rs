//! Settings in which several agents talk. Each folder holds one, with its config, play, measures and report.

mod language;
pub mod stories;
pub mod trpg;
pub mod village;
pub mod werewolf;

pub use language::Language;
