//! The conditions that a user's program answers, or a function in its place.

use super::file::{ConditionTable, Words};
use crate::config::{Checked, Code, ConfigText, Model, Problem, ProgramKeys, Setup, require};
use crate::study::design::Conditioning;

pub(super) const KEYS: [&str; 7] =
    ["command", "version", "concurrency", "timeout", "max_retries", "max_attempts", "prices"];

/// Gives each function a table with an empty `command`, which is also how the run folder remembers it.
pub(super) fn add_functions(tables: &mut Vec<ConditionTable>, text: &ConfigText) -> Checked<()> {
    for name in text.functions.keys() {
        let index = tables.iter().position(|table| table.name == *name).unwrap_or(tables.len());
        if index == tables.len() {
            tables.push(ConditionTable { name: name.clone(), place: index, ..ConditionTable::default() });
        }
        let key = format!("condition.{}.command", tables[index].place);
        let Words::List(command) = tables[index].command.get_or_insert(Words::List(Vec::new()));
        let problem = format!("`{name}` has both a `command` and a function; remove one");
        require(command.is_empty(), &key, problem)?;
    }
    Ok(())
}

pub(super) fn check(table: &ConditionTable, text: &ConfigText, setup: &Setup) -> Checked<Model> {
    let &ConditionTable { ref name, concurrency, timeout, max_retries, max_attempts, prices, .. } = table;
    let Some(Words::List(command)) = &table.command else {
        return Err(Problem::new("command", "`command` is missing"));
    };
    table.refuse_other_keys("another kind of condition, and a program answers this one", |key| {
        KEYS.contains(&key) || key == "conditioning"
    })?;
    let is_known = matches!(table.conditioning, None | Some(Conditioning::Own | Conditioning::None));
    require(
        is_known,
        "conditioning",
        "a program's `conditioning` is \"own\", or \"none\" if it takes only the question",
    )?;
    let is_free = setup.called_models().all(|model| model.speaker.name != *name);
    require(is_free, "name", format!("a model is named `{name}` too; give this condition another name"))?;

    let code = match text.functions.get(name) {
        Some(function) => Some(Code::of_function(function, text.folder(), &text.path)),
        None if command.is_empty() => None,
        None => {
            Some(Code::of_command(command, text.folder(), &text.path)).filter(|it| !it.is_partial || !text.is_stored())
        }
    };
    let version = table.version.as_ref().map(|version| version.as_str().map_or(version.to_string(), str::to_owned));
    let model =
        ProgramKeys { name, command, version, concurrency, timeout, max_retries, max_attempts, prices }.check(code)?;
    if setup.max_cost.is_some() {
        model.require_priced()?;
    }
    Ok(model)
}
