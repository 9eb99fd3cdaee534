//! All in the study that shapes replies. The names are those of the journal's header, and must never change.

use divlab_llm::journal::{Inputs, Settings};
use serde_json::{Value, json};

use super::condition::{Condition, Origin, Plan};
use super::design::{AgentDesign, Conditioning};
use super::grid::Grid;
use super::prompts::MATCHED;
use super::questions::Question;
use crate::analysis::sets::PAPER_CONDITIONS;
use crate::models::prompts::{Set, Templates};
use crate::run::{SET_KEY, settings};

pub fn of_grid(grid: &Grid) -> Inputs {
    let templates = Templates::OF_PAPER.map(|name| (name, json!(grid.templates.text(name))));
    // A set also decides how the same files are laid out.
    let set = Some(grid.templates.set()).filter(|&set| set != Set::CLASSIC).map(|set| set.name);
    let text_if = |is_used: bool, name| (name, json!(is_used.then(|| grid.templates.text(name))));
    let further = [
        (SET_KEY, json!(set)),
        ("min_words", json!(grid.min_words)),
        text_if(grid.min_words.is_some(), "word-floor.txt"),
        text_if(grid.templates.set() == MATCHED, "keyed-reply.txt"),
    ];
    let run = settings(templates.into_iter().chain(further));
    let questions = grid.questions.iter().map(|Question { id, text, perspectives, .. }| {
        let given = Some(perspectives).filter(|given| !given.is_empty());
        (id.clone(), settings([("text", json!(text)), ("perspectives", json!(given))]))
    });
    let conditions = grid.conditions.iter().filter(|condition| !PAPER_CONDITIONS.contains(&condition.name.as_str()));
    let conditions = conditions.filter_map(|Condition { name, origin }| match origin {
        Origin::Generated(plan) => Some((name.clone(), settings_of_plan(plan, grid.selector.as_deref()))),
        Origin::Program { takes_perspectives, .. } => {
            let conditioning = (!takes_perspectives).then_some(Conditioning::None);
            Some((name.clone(), settings([("program", json!(name)), ("conditioning", json!(conditioning))])))
        }
        Origin::Supplied(_) => None,
    });
    let parts = [("question", questions.collect()), ("condition", conditions.collect())];
    Inputs { run, parts: parts.map(|(part, entries)| (part.to_owned(), entries)).into() }
}

pub fn settings_of_plan(
    Plan { design, prompts, personas, speakers, temperature }: &Plan,
    selector: Option<&str>,
) -> Settings {
    let AgentDesign {
        answers_per_call,
        within_round,
        between_rounds,
        last_rounds,
        conditioning,
        history,
        probabilities,
        revisions,
        candidates,
        min_words,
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
        ("revisions", json!((*revisions > 0).then_some(revisions))),
        ("candidates", json!(design.selects().then_some(candidates))),
        ("selector", json!(selector.filter(|_| design.selects()))),
        ("min_words", json!(min_words)),
        ("max_words", json!(max_words)),
        ("prompts", prompts.for_header()),
        ("personas", json!(personas)),
        ("agent_models", speakers.iter().map(|speaker| speaker.name.as_str()).collect()),
        ("temperature", json!(temperature)),
    ])
}
