//! From episodes' texts to scores, tables and figures. Nothing here calls a chat model.

mod cache;
mod encoder;
pub mod figures;
mod headline;
mod panels;
mod repeats;
pub mod scores;
pub mod summary;
pub mod tables;

pub use encoder::{Encoder, load_embedder, texts_per_step};
pub use headline::Headline;
pub use scores::Scope;
pub use summary::Point;
