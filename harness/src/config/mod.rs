//! The keys that the configs of all scenarios share, and how mistakes in a config are reported.
//!
//! A config is read and checked whole before any work starts. Each scenario checks its own keys.

mod code;
mod edition;
mod file;
mod model;
mod problem;
mod program;
mod program_keys;
mod scoring;
mod setup;
mod sources;

pub use code::{Code, FunctionCode};
pub use edition::{Edition, LongTexts, run_folder, stored_config};
pub(crate) use file::config_file;
pub use file::{EmbedderEntry, EmbedderTable, JudgePrompt, JudgeTable, ModelTable, PromptsTable, ScoringTable};
pub use model::{KeyVariable, LocalModel, Model, Punctuation, Source, Speaker};
pub use problem::{Checked, ConfigText, Problem, refuse_keys, require, require_distinct, require_name, require_within};
pub use program::Program;
pub use program_keys::ProgramKeys;
pub use scoring::{EmbedderConfig, EmbedderPlace, GRANULARITIES, MULTILINGUAL_EMBEDDER, Scoring};
pub use setup::{Setup, SharedKeys, write_stored};

/// How the copy of a config in a run folder begins.
pub const STORED_HEADING: &str = "# The settings of this run, written by divlab";

pub const MAX_REPLICATES: usize = 1000;

/// The scenario of a config that names none.
pub const DEFAULT_SCENARIO: &str = "study";
