//! A user's own system as a backend. It is handed a whole round, and gives that round's answers.
//!
//! A command's process and a library caller's function speak the same protocol, and differ only in how a line travels.

mod command;
mod group;
mod process;
mod protocol;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use command::Command;
use divlab_llm::{Backend, Failure, Kind, Reply, Request};
use futures::future::BoxFuture;
pub use protocol::Round;
use serde_json::Value;

use super::keys::KnownKeys;
use crate::config::Program;
use crate::error::{Error, Result};
use crate::events::Events;

/// Takes the object that a program would read, and gives the one that it would write. An error stops it for good.
pub type Function = Box<dyn Fn(Value) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

pub struct ProgramBackend {
    speaking: Arc<Speaking>,
    answerer: Answerer,
    timeout: Duration,
    next_id: AtomicU64,
    has_warned_of_usage: AtomicBool,
}

enum Answerer {
    Command(Command),
    Function(Function),
}

/// What it takes to speak of a program.
struct Speaking {
    name: String,
    keys: KnownKeys,
    events: Events,
}

impl ProgramBackend {
    /// Finds the program and names it to the user. It is started by the first round that the journal lacks.
    pub fn new(
        name: &str,
        program: &Program,
        function: Option<Function>,
        folder: &Path,
        events: &Events,
    ) -> Result<Self> {
        let speaking =
            Arc::new(Speaking { name: name.to_owned(), keys: KnownKeys::find(folder), events: events.clone() });
        let answerer = match function {
            Some(function) => Answerer::Function(function),
            None => Answerer::Command(
                Command::find(program, folder, speaking.clone())
                    .map_err(|problem| Error::Input(format!("condition `{name}`: {problem}")))?,
            ),
        };
        Ok(Self { speaking, answerer, timeout: program.timeout, next_id: 1.into(), has_warned_of_usage: false.into() })
    }

    async fn call(&self, request: &Request, seed: u32) -> Result<Reply, Failure> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (round, k) = protocol::to_send(request, id, seed)?;
        match &self.answerer {
            Answerer::Command(command) => command.ask(id, &round, self.timeout, |line| self.read(line, k)).await,
            Answerer::Function(function) => match tokio::time::timeout(self.timeout, function(round)).await {
                Ok(Ok(reply)) => self.read(&reply.to_string(), k),
                Ok(Err(reason)) => Err(Failure::new(Kind::Model, self.speaking.keys.hide(&reason))),
                Err(_) => Err(Failure::new(Kind::Timeout, no_reply_within(self.timeout))),
            },
        }
    }

    fn read(&self, line: &str, k: usize) -> Result<Reply, Failure> {
        protocol::read(self.speaking.keys.hide(line), k, |problem| {
            if !self.has_warned_of_usage.swap(true, Ordering::Relaxed) {
                self.speaking.warn(problem);
            }
        })
    }
}

impl Backend for ProgramBackend {
    fn complete<'a>(&'a self, request: &'a Request, seed: u32) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.call(request, seed))
    }
}

impl Speaking {
    fn warn(&self, problem: &str) {
        self.events.warn(format!("program `{}`: {problem}", self.name));
    }
}

fn no_reply_within(timeout: Duration) -> String {
    format!("it gave no reply within its `timeout` of {} s", timeout.as_secs_f64())
}
