//! The one runner, which every scenario goes through.
//!
//! A [`Scenario`] says what it needs, and plays against a [`Context`]. What it [`Played`] gives texts and an analysis.
//! The runner does all else: the folder, the journal, limits, shards, stopping, embedding, usage and the report.
//!
//! Playing must be deterministic, with no clock, no hash-map order, and randomness only from addresses. Resuming,
//! `--offline`, the dry run, `status` and `show` all work by playing again from the start.

mod context;
mod copies;
pub mod dry_run;
mod edits;
mod folder;
mod inputs;
mod left_out;
mod lifecycle;
pub mod losses;
mod open;
pub mod people;
mod prompt_set;
mod scenario;
mod server_checks;
mod shard;
pub mod show;
pub mod status;
mod unrecorded;
mod usage;
mod versions;

pub use context::Context;
pub use edits::EditFlags;
pub use folder::RunFolder;
pub use inputs::settings;
pub use lifecycle::{LiveRun, RunSummary, describe_halt, run};
pub use open::{CheckedConfig, OpenRun, Options};
pub use prompt_set::{SET_KEY, default_set};
pub use scenario::{Analysis, AnalysisInputs, Axis, Counts, EmbedderUse, Needs, Played, Scenario, Status, Unjudged};
pub use shard::{Shard, WorkShare};
