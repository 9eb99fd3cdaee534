//! What is to be scored, and how.

use std::path::PathBuf;

use itertools::chain;

use super::embedding::Embedding;
use crate::analysis::comparison::Lead;
use crate::analysis::measures::Measure;
use crate::input::{Reading, Wanted};

pub struct ScoreRequest {
    pub(super) input: Input,
    /// Whether to add the level `mixed`.
    pub(super) mixes: bool,
    pub(super) rarefy: Option<Rarefy>,
    /// Those that are asked for by name.
    pub(super) measures: Vec<Measure>,
    pub(super) granularity: Option<f64>,
    pub(super) lead: Lead,
    pub(super) embedder: Option<String>,
    pub(super) embedding: Embedding,
    /// `None` if no files are to be written.
    pub(super) out: Option<PathBuf>,
    pub(super) prints_summary: bool,
}

/// Which files to read, and what their columns are.
pub struct Input {
    pub files: Vec<PathBuf>,
    /// The content of the one file, if that is only a name for rows in memory.
    pub rows: Option<Vec<u8>>,
    pub reading: Reading,
    pub columns: NamedColumns,
    pub vectors: Option<PathBuf>,
    /// Whether a set may hold the answers to several questions.
    pub pools_questions: bool,
    /// Whether the `rows` are the answers in run folders.
    pub are_runs: bool,
    /// Whether what each text answers is wanted, to tell near-duplicates by.
    pub keeps_context: bool,
}

/// The columns that the user has named.
#[derive(Default)]
pub struct NamedColumns {
    pub text: Option<String>,
    pub compare: Option<String>,
    pub pair: Option<String>,
    pub groups: Vec<String>,
    pub question: Option<String>,
    pub speaker: Option<String>,
    pub rating: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Rarefy {
    ToUsualSize,
    To(usize),
}

impl Input {
    pub fn wanted(&self) -> Wanted {
        let columns = &self.columns;
        let wanted = Wanted::columns(columns.all_but_text()).with_any_texts(columns.text.as_deref());
        wanted.knowing(columns.compare.clone(), columns.question.clone()).with_context(self.keeps_context)
    }
}

impl NamedColumns {
    /// Those that tell sets apart.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        chain!(&self.compare, &self.pair, &self.groups).map(String::as_str)
    }

    pub fn all_but_text(&self) -> impl Iterator<Item = &str> {
        self.labels().chain(chain!(&self.question, &self.speaker, &self.rating).map(String::as_str))
    }
}
