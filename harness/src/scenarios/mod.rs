//! Settings in which several agents talk. Like the study, each is a deterministic protocol that asks for replies.

pub mod desk;
pub mod script;
pub mod trpg;
pub mod village;
pub mod werewolf;

use std::collections::BTreeMap;
use std::sync::Arc;

use divlab_llm::{Address, AskError, Client, Request, Run};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::study::answerer;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Ja,
}

impl Language {
    pub fn pick<T>(self, english: T, japanese: T) -> T {
        if self == Self::En { english } else { japanese }
    }

    /// The name of the prompt file `stem` in this language.
    pub fn file(self, stem: &str) -> String {
        format!("{stem}-{}.txt", self.pick("en", "ja"))
    }
}

/// Makes up the reply to a call that has yet to be made.
pub type StandIn<'a> = &'a (dyn Fn(&Address, &Request) -> Value + Sync);

/// A scenario's way to the models, and to the journal.
#[derive(Clone)]
pub struct Caller<'a> {
    pub run: Arc<Run>,
    /// By name. A model that has none only replays.
    pub clients: BTreeMap<String, Arc<Client>>,
    pub stand_in: Option<StandIn<'a>>,
}

impl Caller<'_> {
    pub fn replaying(run: &Arc<Run>) -> Self {
        Self { run: run.clone(), clients: BTreeMap::new(), stand_in: None }
    }

    /// What `read` finds in the reply. A new reply in which it finds nothing is malformed.
    pub async fn ask<T>(
        &self,
        address: &Address,
        request: &Request,
        read: impl Fn(&Value) -> Option<T> + Sync,
    ) -> Result<T, AskError> {
        let check = |reply: &Value| {
            read(reply).map(drop).ok_or_else(|| format!("the reply is no usable {}", request.schema.name))
        };
        let reply = match self.clients.get(answerer(address)) {
            Some(client) => client.ask(address, request, check).await,
            None => Client::replaying(self.run.clone()).ask(address, request, check).await,
        };
        let reply = match (reply, self.stand_in) {
            (Err(AskError::Unanswered), Some(stand_in)) => stand_in(address, request),
            (reply, _) => reply?,
        };
        read(&reply).ok_or(AskError::Unanswered)
    }
}
