//! What a scenario supplies to the runner.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use divlab_llm::journal::{Inputs, Record};
use divlab_llm::{Address, AskError, Part};

use super::people::ByPeople;
use super::{Context, Options, RunFolder};
use crate::analysis::comparison::Lead;
use crate::analysis::findings::Finding;
use crate::analysis::gate::Evidence;
use crate::analysis::report::Section;
use crate::config::Setup;
use crate::embedding::Embedder;
use crate::error::Result;
use crate::models::StandInRules;
use crate::text::count;

/// A checked config, which can be played. The methods that have a body are optional.
#[async_trait(?Send)]
pub trait Scenario: Any + Send + Sync {
    fn needs(&self) -> Needs<'_>;

    /// All that shapes replies, apart from the models and the seed. A run refuses to resume if any of it has changed.
    fn inputs(&self) -> Inputs;

    /// The name of the main file of [texts](Played::write_texts), which has a line for each.
    fn texts_file(&self) -> &'static str;

    /// The parts of an address that name an episode, from the outermost.
    fn axes(&self) -> Vec<Axis>;

    /// Writes the config, and every file that it names, into the folder `inputs`.
    fn store(&self, setup: &Setup, inputs: &Path) -> Result<()>;

    /// Plays as far as `context` gives replies.
    async fn play(self: Arc<Self>, context: Context) -> Result<Box<dyn Played>>;

    /// Refuses `options` that this config cannot be run with.
    fn check(&self, _options: &Options) -> Result<()> {
        Ok(())
    }

    /// What the config makes doubtful. It is said before anything is paid for, and again in the report.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn stand_in_rules(&self) -> StandInRules {
        StandInRules::default()
    }

    /// Sees each record of the journal, old or new, whose address lies within the [axes](Self::axes), and
    /// its cost in dollars if that is known.
    fn observe(&self, _record: &Record, _cost: Option<f64>) {}
}

/// The episodes of a run, as far as they got.
#[async_trait(?Send)]
pub trait Played {
    fn status(&self) -> Status;

    /// All that the analysis needs vectors for.
    fn texts(&self) -> Vec<&str>;

    /// What only a check needs vectors for. These are bought with the other texts and never alone, so that a run which
    /// is whole makes no call.
    fn texts_for_checks(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Writes into `draft` the files that a run has even under `--generate-only`.
    fn write_texts(&self, draft: &Path) -> Result<()>;

    /// Writes the tables, and returns what the report and the terminal are to say.
    fn analyse(&self, analysis: &AnalysisInputs) -> Result<Analysis>;

    /// Adds a judge's labels. It removes nothing, even where the judge fails.
    async fn judge(&mut self, _context: &Context) -> Unjudged {
        Unjudged::default()
    }

    /// The episodes that people have played, if there are any.
    fn by_people(&self) -> Option<ByPeople> {
        None
    }

    /// Whether there is nothing to analyse or to show.
    fn is_empty(&self) -> bool {
        false
    }

    /// The texts of the episode at `address`, by round, unless they are just its replies. A word says what they are.
    fn unlike_replies(&self, _address: &Address) -> Option<(&'static str, &[Vec<String>])> {
        None
    }
}

pub struct Needs<'a> {
    /// The names of the models that playing calls.
    pub players: Vec<&'a str>,
    pub judge: Option<&'a str>,
    pub embedders: EmbedderUse<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EmbedderUse<'a> {
    Never,
    Scoring,
    /// Playing needs the embedder of this name too.
    PlayingAndScoring(&'a str),
}

/// One part of an address, with the values that the config gives it.
pub struct Axis {
    pub part: &'static str,
    pub values: Vec<Part>,
    /// Whether this part helps to decide a call's shard. Calls that depend on each other must agree on all such parts.
    pub is_sharded: bool,
}

pub struct Status {
    /// What has been made, such as "60 answers".
    pub summary: String,
    /// What is counted, such as "episode".
    pub noun: &'static str,
    /// What the counts are grouped by, such as "model".
    pub grouping: &'static str,
    pub counts: Vec<(String, Counts)>,
    /// What is wrong or missing, and what to do about it. The runner adds what is unfinished or unjudged.
    pub errors: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub complete: usize,
    pub failed: usize,
    /// A later run goes on with these.
    pub unfinished: usize,
}

/// The items that a judge has left without a label.
#[derive(Default)]
pub struct Unjudged {
    /// What the judge labels, such as "game".
    pub noun: &'static str,
    /// Why each item has no label.
    pub reasons: Vec<AskError>,
}

/// What an analysis has to work with.
pub struct AnalysisInputs<'a> {
    pub setup: &'a Setup,
    pub folder: &'a RunFolder,
    /// Where the tables are to be written. They then take the place of all earlier results.
    pub draft: &'a Path,
    /// They have embedded the [texts](Played::texts).
    pub embedders: &'a [Embedder],
    pub lead: &'a Lead,
    /// What the runner has found of the calls. It adds these to the report itself.
    pub of_calls: &'a [Finding],
}

#[derive(Default)]
pub struct Analysis {
    /// The line under the report's title.
    pub summary: String,
    /// The paragraphs that the report and the terminal open with.
    pub opening: Vec<String>,
    pub findings: Vec<Finding>,
    pub sections: Vec<Section>,
    /// The further paragraphs and tables for the terminal.
    pub printed: Vec<String>,
    /// The files that the user should hear of.
    pub written: Vec<PathBuf>,
    pub evidence: Evidence,
}

impl Axis {
    pub fn named<T: ToString>(part: &'static str, names: impl IntoIterator<Item = T>) -> Self {
        Self { part, values: names.into_iter().map(|name| Part::Text(name.to_string())).collect(), is_sharded: false }
    }

    pub fn numbered(part: &'static str, numbers: impl IntoIterator<Item = usize>) -> Self {
        Self { part, values: numbers.into_iter().map(Part::from).collect(), is_sharded: false }
    }

    pub fn sharded(self) -> Self {
        Self { is_sharded: true, ..self }
    }
}

impl Counts {
    /// Counts an episode by what stopped it, if anything did.
    pub fn add(&mut self, stop: Option<&AskError>) {
        match stop {
            None => self.complete += 1,
            Some(AskError::Failed(_)) => self.failed += 1,
            Some(AskError::Unanswered) => self.unfinished += 1,
        }
    }

    pub fn total(self) -> usize {
        self.complete + self.failed + self.unfinished
    }
}

impl Status {
    pub fn sum(&self, part: fn(Counts) -> usize) -> usize {
        self.counts.iter().map(|(_, counts)| part(*counts)).sum()
    }

    /// Such as "3 of 8 games", unless `part` counts none.
    pub fn fraction(&self, part: fn(Counts) -> usize) -> Option<String> {
        let part = self.sum(part);
        (part > 0).then(|| format!("{part} of {}", count(self.sum(Counts::total), self.noun)))
    }

    /// Adds the errors that the scenario has left to the runner.
    pub(super) fn with_errors_for(mut self, unjudged: Unjudged) -> Self {
        if let (Some(failed), true) = (self.fraction(|counts| counts.failed), self.errors.is_empty()) {
            self.errors.push(format!("{failed} failed; --retry-failed asks again"));
        }
        let (unanswered, failed): (Vec<_>, Vec<_>) =
            unjudged.reasons.iter().partition(|reason| **reason == AskError::Unanswered);
        if !unanswered.is_empty() {
            let items = count(unanswered.len(), unjudged.noun);
            self.errors.push(format!("the judge has yet to label {items}; any run that is not --offline goes on"));
        }
        if let Some(reason) = failed.first() {
            let items = count(failed.len(), unjudged.noun);
            self.errors.push(format!("the judge gave no label for {items} ({reason}); --retry-failed asks again"));
        }
        self
    }
}

impl AnalysisInputs<'_> {
    /// What speaks against the vectors of `texts`, each of which is a `noun`, and belongs to one of `owners`.
    pub fn embedder_findings(&self, texts: &[&str], owners: &[&str], noun: &str) -> Vec<Finding> {
        self.embedders.iter().flat_map(|embedder| embedder.warnings(texts, owners, noun)).map(Finding::other).collect()
    }
}
