//! What a run gives a Rust caller.

use std::path::PathBuf;

use divlab_llm::Halt;
use serde::de::DeserializeOwned;

use crate::analysis::unguard;
use crate::run::RunSummary;

/// What a run has made.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Results {
    /// The run folder.
    pub folder: PathBuf,
    /// The calls that this run made, leaving out those that it replayed.
    pub new_calls: u64,
    /// What all calls in the run folder have cost in dollars, if every price is known.
    pub cost: Option<f64>,
    /// What stands against drawing a conclusion, such as too few questions.
    pub warnings: Vec<String>,
}

/// Why a run gave no complete results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config or an input file must change. The message says where and how.
    #[error("{0}")]
    Input(String),
    /// Some episodes failed or are unfinished. Running the same experiment again resumes it.
    #[error("{}", reasons.join("\n"))]
    #[non_exhaustive]
    Incomplete {
        /// What is missing, and what to do about it.
        reasons: Vec<String>,
        /// What stopped the calls early, if anything did.
        stopped: Option<Stopped>,
        /// The results of the part that is finished.
        results: Box<Results>,
    },
    /// Anything else, such as a full disk.
    #[error("{0}")]
    Failure(String),
}

/// What stopped a run's calls early.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stopped {
    /// The next call could have passed `max_calls` or `max_cost`.
    Limit,
}

impl Results {
    /// The rows of one of the run folder's CSV or JSON Lines files, such as `summary.csv` or `answers.jsonl`.
    /// The fields of `T` name the columns that you want.
    pub fn rows<T: DeserializeOwned>(&self, file: &str) -> Result<Vec<T>, Error> {
        let path = self.folder.join(file);
        let read = || -> Result<Vec<T>, Box<dyn std::error::Error>> {
            let content = std::fs::read(&path)?;
            if file.ends_with(".jsonl") {
                return Ok(serde_json::Deserializer::from_slice(&content).into_iter().collect::<Result<_, _>>()?);
            }
            let mut reader = csv::Reader::from_reader(content.as_slice());
            let header = reader.headers()?.clone();
            let mut rows = Vec::new();
            for record in reader.records() {
                let cells: csv::StringRecord = record?.iter().map(|cell| unguard(cell.to_owned())).collect();
                rows.push(cells.deserialize(Some(&header))?);
            }
            Ok(rows)
        };
        read().map_err(|error| Error::Input(format!("{}: {error}", path.display())))
    }

    pub(super) fn of(outcome: RunSummary) -> Result<Self, Error> {
        let RunSummary { folder, findings, new_calls, usage, call_warnings, errors, halt, .. } = outcome;
        let results =
            Self { folder, new_calls, cost: usage.cost(), warnings: [findings.warnings, call_warnings].concat() };
        if errors.is_empty() {
            return Ok(results);
        }
        let stopped = matches!(halt, Some(Halt::Budget(_))).then_some(Stopped::Limit);
        Err(Error::Incomplete { reasons: errors, stopped, results: results.into() })
    }
}

impl From<crate::error::Error> for Error {
    fn from(error: crate::error::Error) -> Self {
        match error {
            crate::error::Error::Input(message) => Self::Input(message),
            crate::error::Error::Failure(message) | crate::error::Error::Gate(message) => Self::Failure(message),
        }
    }
}
