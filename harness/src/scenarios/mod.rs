//! Settings in which several agents talk. Each folder holds one, with its config, play, measures and report.

mod language;
pub mod stories;
pub mod trpg;
pub mod village;
pub mod werewolf;

pub use language::Language;

/// The name of each game's newest set of prompts. A set also decides the fields and the grammar of the replies.
const LIVELY: &str = "lively";
