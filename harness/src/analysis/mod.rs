//! From texts to scores, statistics, tables, figures and the report. Nothing here calls a model.

pub mod agreement;
pub mod caveats;
pub mod contrasts;
mod encoder;
pub mod figures;
#[cfg(test)]
mod made_up;
pub mod measures;
pub mod overview;
mod panels;
pub mod report;
pub mod roleplay;
pub mod scores;
pub mod stats;
pub mod summary;
pub mod tables;
mod text_table;
pub mod verdict;
pub mod werewolf;

pub use encoder::{Encoder, load_embedder, texts_per_step};
pub use scores::Scope;
pub use summary::Point;
pub use text_table::TextTable;
pub(crate) use text_table::cells;
