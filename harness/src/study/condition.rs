//! A condition: its name, and where its answers come from.

use std::sync::Arc;

use super::design::{AgentDesign, Conditioning};
use super::prompts::Prompts;
use super::supplied::Supplied;
use crate::config::{Model, Speaker};

#[derive(Debug, Clone)]
pub struct Condition {
    pub name: String,
    pub origin: Origin,
}

/// Where a condition's answers come from.
#[derive(Debug, Clone)]
pub enum Origin {
    Generated(Box<Plan>),
    Supplied(Arc<Supplied>),
    /// The user's own system, which is handed each round.
    Program {
        program: Box<Model>,
        /// If not, nothing ties an answer to a place in its round, so a reply may have any number of them.
        takes_perspectives: bool,
    },
}

/// All that it takes to play a condition.
#[derive(Debug, Clone)]
pub struct Plan {
    pub design: AgentDesign,
    pub prompts: Prompts,
    /// What `Conditioning::Personas` hands out.
    pub personas: Vec<String>,
    /// The agents take these in turn. With none, all are the episode's own model.
    pub speakers: Vec<Speaker>,
    pub temperature: Option<f64>,
}

impl Condition {
    pub fn plan(&self) -> Option<&Plan> {
        match &self.origin {
            Origin::Generated(plan) => Some(plan),
            Origin::Supplied(_) | Origin::Program { .. } => None,
        }
    }

    pub fn program(&self) -> Option<&Model> {
        match &self.origin {
            Origin::Program { program, .. } => Some(program),
            Origin::Generated(_) | Origin::Supplied(_) => None,
        }
    }

    pub fn calls_per_round(&self, k: usize) -> usize {
        match &self.origin {
            Origin::Generated(plan) => plan.design.calls_per_round(k),
            Origin::Supplied(_) => 0,
            Origin::Program { .. } => 1,
        }
    }

    pub fn needs_perspectives(&self) -> bool {
        match &self.origin {
            Origin::Generated(plan) => matches!(plan.design.conditioning, Conditioning::Own | Conditioning::All),
            Origin::Supplied(_) => true,
            Origin::Program { takes_perspectives, .. } => *takes_perspectives,
        }
    }

    pub fn selects(&self) -> bool {
        self.plan().is_some_and(|plan| plan.design.selects())
    }
}
