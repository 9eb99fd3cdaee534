//! The one way from sets of texts to all that is said of them:
//!
//! [`sets`] → [`measures`] → [`levels`] → [`contrast`] → [`comparison`] → [`findings`], [`opening`], [`present`] and [`gate`]
//!
//! A caller only says what its sets are. Nothing here calls a model or imports a scenario.

pub mod breakdown;
pub mod comparison;
pub mod contrast;
pub mod dataset;
pub mod figures;
pub mod findings;
mod frame;
pub mod gate;
pub mod levels;
pub mod matching;
pub mod measures;
pub mod objections;
pub mod opening;
pub mod points;
pub mod present;
pub mod report;
pub mod sets;
pub mod stats;
mod text_table;

pub use frame::{Frame, ResultTable, unguard};
pub use text_table::TextTable;
pub(crate) use text_table::cells;
