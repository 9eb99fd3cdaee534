//! Scoring and comparing texts that were made anywhere.

use std::ffi::OsString;
use std::sync::Arc;

use ndarray::Array2;

use super::{Error, Table, in_background};
use crate::embedding::Loaded;
use crate::events::{Event, Events};
use crate::score::{self, Arguments};
use crate::stop::StopSwitch;

/// What `divlab score` does, with its results as values.
///
/// It writes files only under `--out`, and keeps each embedder that it loads for as long as the process lives. Like an
/// [`Experiment`](super::Experiment), it needs a tokio runtime, and stops if its future is dropped.
#[must_use]
pub struct Scoring {
    arguments: Vec<OsString>,
    rows: Option<(String, Vec<u8>)>,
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
}

impl Scoring {
    /// `arguments` are the files and flags that would follow `divlab score`.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        Self { arguments, rows: None, embedder: None, events: Events::default() }
    }

    /// Scores these JSON Lines in place of any file. Messages call them `name`.
    pub fn rows(mut self, name: impl Into<String>, json_lines: impl Into<Vec<u8>>) -> Self {
        self.rows = Some((name.into(), json_lines.into()));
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

    /// Scores the texts.
    pub async fn run(self) -> Result<Scores, Error> {
        let (arguments, stop) =
            (Arguments::of_library(self.arguments, self.rows, self.embedder)?, StopSwitch::default());
        in_background(stop.clone(), async move || {
            let scored = score::run(&arguments, &stop, &self.events).await?;
            arguments.gate.judge(scored.outcome)?;
            let table = |csv: &str, labels| Table::of_csv(csv.as_bytes(), labels).map_err(crate::error::Error::failure);
            let compared = scored.compared.unwrap_or_default();
            Ok(Scores {
                sets: table(&scored.sets, scored.labels)?,
                summary: table(&compared.summary, 0)?,
                contrasts: table(&compared.contrasts, 0)?,
                outcome: crate::text::inert(compared.for_terminal),
            })
        })
        .await
    }

    /// Scores nothing, and gives the embedder's unit vector for each of `texts`.
    pub async fn embed(self, texts: Vec<String>) -> Result<Array2<f32>, Error> {
        let (arguments, stop) = (Arguments::of_library(self.arguments, None, self.embedder)?, StopSwitch::default());
        in_background(stop.clone(), async move || arguments.vectors_of(&texts, &stop, &self.events).await).await
    }
}
