//! Which set of prompts a run has, where its config names none.

use divlab_llm::journal::Journal;
use serde_json::Value;

use super::RunFolder;
use crate::config::ConfigText;
use crate::models::prompts::Set;

/// The set's key in the journal's header. Runs of the earliest sets have none.
pub const SET_KEY: &str = "prompts.set";

/// A run that has replies keeps its own set, or they would all be bought again.
pub fn default_set(text: &ConfigText, run_name: &str, of_new_run: Set) -> String {
    let folder = RunFolder::of(run_name, text.out.as_deref());
    // The runner says what is wrong with a journal that cannot be read.
    let Some(begun) = Journal::first_inputs(&folder.journal()).ok().flatten() else {
        // A stored config names no set only if it is from before there were any.
        return if text.is_stored() { Set::CLASSIC } else { of_new_run }.name.to_owned();
    };
    let in_header = begun.run.get(SET_KEY).and_then(Value::as_str).map(str::to_owned);
    let in_config = || ConfigText::read(&folder.config()).ok()?.value("prompts", "set");
    in_header.or_else(in_config).unwrap_or_else(|| Set::CLASSIC.name.to_owned())
}
