//! All in the study that shapes replies. The names are those of the journal's header, and must never change.

use divlab_llm::journal::{Inputs, Settings};
use serde_json::{Value, json};

use super::condition::{Condition, Design, Origin, Plan};
use super::grid::Grid;
use super::questions::Question;
use crate::analysis::compare::PAPER_CONDITIONS;
use crate::models::prompts::{Set, Templates};
use crate::run::settings;

pub fn of_grid(grid: &Grid) -> Inputs {
    let templates = Templates::OF_PAPER.map(|name| (name, json!(grid.templates.text(name))));
    // A set also decides how the same files are laid out.
    let set = Some(grid.templates.set()).filter(|&set| set != Set::CLASSIC).map(|set| set.name);
    let run = settings(templates.into_iter().chain([("prompts.set", json!(set))]));
    let questions = grid.questions.iter().map(|Question { id, text, perspectives, .. }| {
        let given = Some(perspectives).filter(|given| !given.is_empty());
        (id.clone(), settings([("text", json!(text)), ("perspectives", json!(given))]))
    });
    let conditions = grid.conditions.iter().filter(|condition| !PAPER_CONDITIONS.contains(&condition.name.as_str()));
    let conditions = conditions.filter_map(|Condition { name, origin }| match origin {
        Origin::Generated(plan) => Some((name.clone(), settings_of_plan(plan))),
        Origin::Program(_) => Some((name.clone(), settings([("program", json!(name))]))),
        Origin::Supplied(_) => None,
    });
    let parts = [("question", questions.collect()), ("condition", conditions.collect())];
    Inputs { run, parts: parts.map(|(part, entries)| (part.to_owned(), entries)).into() }
}

fn settings_of_plan(Plan { design, prompts, personas, speakers, temperature }: &Plan) -> Settings {
    let Design {
        answers_per_call,
        within_round,
        between_rounds,
        last_rounds,
        conditioning,
        history,
        probabilities,
        max_words,
    } = design;
    settings([
        ("answers_per_call", answers_per_call.map_or(json!("all"), Value::from)),
        ("within_round", json!(within_round)),
        ("between_rounds", json!(between_rounds)),
        ("last_rounds", json!(last_rounds)),
        ("conditioning", json!(conditioning)),
        ("history", json!(history)),
        ("probabilities", json!(probabilities)),
        ("max_words", json!(max_words)),
        ("prompts", prompts.for_header()),
        ("personas", json!(personas)),
        ("agent_models", speakers.iter().map(|speaker| speaker.name.as_str()).collect()),
        ("temperature", json!(temperature)),
    ])
}
