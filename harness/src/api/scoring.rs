//! Scoring and comparing texts that were made anywhere.

use std::ffi::OsString;
use std::sync::Arc;

use itertools::Itertools;
use ndarray::Array2;

use super::{Error, Table, in_background};
use crate::embedding::Loaded;
use crate::events::{Event, Events};
use crate::score::{self, Flags, select};
use crate::stop::StopSwitch;
use crate::text::inert;

/// What `divlab score` does, with its results as values.
///
/// It writes files only under `--out`, and keeps each embedder that it loads for as long as the process lives. Like an
/// [`Experiment`](super::Experiment), it needs a tokio runtime, and stops if its future is dropped.
#[must_use]
pub struct Scoring {
    arguments: Vec<OsString>,
    rows: Option<(String, Vec<u8>)>,
    avoided: Option<(String, Vec<u8>)>,
    embedder: Option<(String, Loaded)>,
    events: Events,
}

/// What a [`Scoring`] has found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Scores {
    /// A row for each set of texts.
    pub sets: Table,
    /// Under `--compare`, a row for each level.
    pub summary: Table,
    /// Under `--compare`, a row for each pair of levels.
    pub contrasts: Table,
    /// Under `--compare`, the outcome and its tables, for a person to read.
    pub outcome: String,
    /// What stands against drawing a conclusion, such as too few questions.
    pub warnings: Vec<String>,
}

/// What [`Scoring::select`] has kept.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Selection {
    /// The places of the kept rows, from 0 and in ascending order.
    pub kept: Vec<usize>,
    /// A row for each group, with its counts and its scores before and after.
    pub summary: Table,
    /// A row for each that was dropped for a cause, such as being a near-duplicate.
    pub dropped: Table,
    /// The same in a few sentences, for a person to read.
    pub outcome: String,
}

impl Scoring {
    /// `arguments` are the files and flags that would follow `divlab score`.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self { arguments, rows: None, avoided: None, embedder: None, events: Events::default() }
    }

    /// Scores these JSON Lines in place of any file. Messages call them `name`.
    pub fn rows(mut self, name: impl Into<String>, json_lines: impl Into<Vec<u8>>) -> Self {
        self.rows = Some((name.into(), json_lines.into()));
        self
    }

    /// For [`select`](Self::select), these JSON Lines take the place of the file of `--avoid`.
    pub fn avoiding(mut self, name: impl Into<String>, json_lines: impl Into<Vec<u8>>) -> Self {
        self.avoided = Some((name.into(), json_lines.into()));
        self
    }

    /// Has `encode` give a vector for each text, of any length but zero. Tables call it `name`.
    pub fn embedder(
        mut self,
        name: impl Into<String>,
        encode: impl Fn(&[&str]) -> Result<Array2<f32>, String> + Send + Sync + 'static,
    ) -> Self {
        self.embedder = Some((name.into(), Loaded::Supplied(Arc::new(encode))));
        self
    }

    /// Sends notes, warnings and progress to `receive`, which may be called from any thread and should be quick.
    pub fn on_event(mut self, receive: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.events = Events::new(receive);
        self
    }

    /// Scores the texts. A gate that does not pass gives [`Error::Gate`].
    pub async fn run(self) -> Result<Scores, Error> {
        let (request, gate) = Flags::of_library(self.arguments, self.rows, self.embedder)?.check()?;
        let stop = StopSwitch::default();
        let (outcome, ruling) = in_background(stop.clone(), async move || {
            let outcome = score::run(&request, &stop, &self.events).await?;
            let ruling = gate.judge(&outcome.evidence, &outcome.findings)?;
            Ok((outcome, ruling))
        })
        .await?;
        let compared = outcome.compared.unwrap_or_default();
        let scores = Scores {
            sets: Table::of(&outcome.sets),
            summary: Table::of(&compared.summary),
            contrasts: Table::of(&compared.contrasts),
            outcome: inert(compared.for_terminal),
            warnings: outcome.findings.iter().map(inert).collect(),
        };
        match ruling.reason().map(inert) {
            Some(reason) => {
                Err(Error::Gate { reason, is_inconclusive: ruling.is_inconclusive(), scores: scores.into() })
            }
            None => Ok(scores),
        }
    }

    /// Does what `divlab select` does, whose flags the arguments then are. It needs no `--out`.
    pub async fn select(self) -> Result<Selection, Error> {
        let flags = select::Flags::of_library(self.arguments, [self.rows, self.avoided], self.embedder)?;
        let stop = StopSwitch::default();
        let selected =
            in_background(stop.clone(), async move || select::run(&flags, &stop, &self.events).await).await?;
        Ok(Selection {
            kept: selected.are_kept.iter().positions(|&is_kept| is_kept).collect(),
            summary: Table::of(&selected.summary),
            dropped: Table::of(&selected.dropped),
            outcome: inert(selected.outcome),
        })
    }

    /// Scores nothing, and gives the embedder's unit vector for each of `texts`.
    pub async fn embed(self, texts: Vec<String>) -> Result<Array2<f32>, Error> {
        let (request, _) = Flags::of_library(self.arguments, None, self.embedder)?.check()?;
        let stop = StopSwitch::default();
        in_background(stop.clone(), async move || score::embed(&request, &texts, &stop, &self.events).await).await
    }
}
