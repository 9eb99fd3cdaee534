//! The one way to ask a model.
//!
//! A scenario asks [`Models`] for every reply. The journal answers if it can. What happens otherwise is the runner's
//! choice: a live run calls the model, a replay gives no reply, and a dry run makes one up.

mod connect;
pub mod keys;
mod patterns;
mod program;
pub mod prompts;
pub mod requirements;
pub mod schema;
mod stand_ins;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use connect::Connection;
pub use connect::{Backends, open_files, why_stopped};
use divlab_llm::{Address, AskError, Client, Failure, Kind, REDO, Request, Run};
pub use program::Round;
use serde_json::Value;
pub use stand_ins::{Choice, DryRunTotals, StandInRules, StandIns, TYPICAL_TEXT, TextLengths, Work, without_filler};

use crate::sync::lock;

/// The part of an address that names the model which answers, where a condition chooses it.
pub const AGENT_MODEL: &str = "agent_model";

/// The parts of an address that count a round's draws of candidates, and the revisions within one.
pub const DRAW: &str = "draw";
pub const REVISION: &str = "revision";

/// The part of an address that counts the calls after a round's first, which no one can foresee.
pub const FOLLOW_UP: &str = "follow_up";

/// Stands for the condition in the address of a judge's call.
pub const JUDGE: &str = "judge";

/// An embedded model's weights are freed when the last [`Models`] that can call it is dropped.
#[derive(Clone)]
pub struct Models {
    pub run: Arc<Run>,
    /// By name. A model that has no connection only replays.
    connections: BTreeMap<String, Arc<Connection>>,
    mode: Mode,
    /// By name, why a model has left calls unmade.
    errors: Arc<Mutex<BTreeMap<String, String>>>,
}

/// Sees a call, and its reply if there is one.
pub type Watcher = dyn Fn(&Address, &Request, Option<&Value>) + Send + Sync;

#[derive(Clone)]
pub enum Mode {
    Plain,
    /// Replies that the journal lacks are made up, and nothing is recorded.
    DryRun(Arc<StandIns>),
    Watched(Arc<Watcher>),
}

/// The name of the model that answers, and is paid for, the call at `address`.
pub fn answerer(address: &Address) -> &str {
    address.text(AGENT_MODEL).or(address.text("model")).unwrap_or_default()
}

impl Models {
    /// Calls no model.
    pub fn replaying(run: &Arc<Run>, mode: Mode) -> Self {
        Self { run: run.clone(), connections: BTreeMap::new(), mode, errors: Arc::default() }
    }

    /// Gives what the journal holds, and neither calls a model nor makes a reply up.
    pub fn journal_only(&self) -> Self {
        let mode = if let Mode::DryRun(_) = self.mode { Mode::Plain } else { self.mode.clone() };
        Self::replaying(&self.run, mode)
    }

    /// Can call only the models of these `names`.
    pub fn only(&self, names: &[&str]) -> Self {
        let mut only = self.clone();
        only.connections.retain(|name, _| names.contains(&name.as_str()));
        only
    }

    /// Returns what `read` finds in the reply. If it finds nothing in a new reply, the model is asked again.
    pub async fn ask<T>(
        &self,
        address: &Address,
        request: &Request,
        read: impl Fn(&Value) -> Result<T, String> + Sync,
    ) -> Result<T, AskError> {
        let name = answerer(address);
        assert!(!name.is_empty(), "the address of a call needs a `model`: {address}");
        let replaying = Client::replaying(self.run.clone());
        let connection = self.connections.get(name);
        let client = connection.map_or(&replaying, |connection| &connection.client);
        let mut reply = client.ask(address, request, |reply| read(reply).map(drop)).await;
        if let Some(reason) = connection.filter(|_| reply.is_err()).and_then(|it| why_stopped(it.noun, name, client)) {
            lock(&self.errors).insert(name.to_owned(), reason);
        }
        match &self.mode {
            Mode::DryRun(stand_ins) if reply == Err(AskError::Unanswered) => {
                reply = Ok(stand_ins.reply(address, request))
            }
            Mode::Watched(watch) => watch(address, request, reply.as_ref().ok()),
            _ => {}
        }
        read(&reply?).map_err(|reason| AskError::Failed(Failure::new(Kind::Malformed, reason)))
    }

    /// The address at which the program `name` now answers `round`. Its answers from before a redo lie at others.
    pub fn of_program(&self, name: &str, round: Address) -> Address {
        let settings = self.run.inputs().parts.get(AGENT_MODEL).and_then(|programs| programs.get(name));
        let redos = settings.and_then(|settings| settings.get(REDO)?.as_u64());
        redos.into_iter().fold(round.with(AGENT_MODEL, name), |address, redos| address.with(REDO, redos as usize))
    }

    /// Returns the value that the journal has at `address`, or else records and returns what `decide` gives. This is
    /// for what a rerun could not repeat, such as a person's words or a choice that rests on floats.
    pub fn once(&self, address: &Address, decide: impl FnOnce() -> Option<Value>) -> Result<Value, AskError> {
        if let Some(noted) = self.run.noted(address) {
            return Ok(noted);
        }
        let is_dry_run = matches!(self.mode, Mode::DryRun(_));
        // A replay decides nothing, since it must not write to the journal.
        let may_decide = is_dry_run || !self.connections.is_empty() && self.run.halted().is_none();
        let value = may_decide.then(decide).flatten();
        let is_kept = |value: &Value| is_dry_run || self.run.note(address, value);
        value.filter(is_kept).ok_or(AskError::Unanswered)
    }

    /// A dry run uses what `make_up` gives in place of an input that is not there. Any other run gets `None`.
    pub fn stand_in<T>(&self, make_up: impl FnOnce() -> T) -> Option<T> {
        matches!(self.mode, Mode::DryRun(_)).then(make_up)
    }

    /// The most requests that one of the models takes at once, or `None` if none can be called.
    pub fn slots(&self) -> Option<usize> {
        self.connections.values().map(|connection| connection.slots).max()
    }

    /// How many tokens the smallest prompt cache holds, or `None` if no embedded model can be called.
    pub fn cached_tokens(&self) -> Option<usize> {
        self.connections.values().filter_map(|connection| connection.cached_tokens).min()
    }

    /// Why the model `name` takes no more calls, if it does not.
    pub fn stopped(&self, name: &str) -> Option<String> {
        let Connection { client, noun, .. } = &**self.connections.get(name)?;
        client.stopped().and_then(|_| why_stopped(noun, name, client))
    }

    /// Why models have left calls unmade.
    pub fn errors(&self) -> Vec<String> {
        lock(&self.errors).values().cloned().collect()
    }
}
