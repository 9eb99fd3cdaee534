//! All that shapes replies, and the check that none of it has changed since the journal was written.

use std::collections::{BTreeMap, BTreeSet};

use divlab_llm::journal::{Inputs, Journal, Settings};
use itertools::Itertools;
use serde_json::{Value, json};

use super::RunFolder;
use super::edits::{self, Stamp};
use crate::config::{LocalModel, Model, Punctuation, Setup, Source};
use crate::error::{Error, Result};
use crate::models::AGENT_MODEL;

const MODEL: &str = "model";
const SEED: &str = "seed";
const TEMPERATURE: &str = "temperature";
const TOKEN_CAP: &str = "max_tokens_per_answer";
const MOST_CHANGES_LISTED: usize = 10;

/// Rounds, k, the URL, the key, limits and prices are left out: they decide which calls are made, and
/// not what comes back.
pub fn with_setup(mut inputs: Inputs, setup: &Setup) -> Inputs {
    let models: BTreeMap<_, _> =
        setup.models.iter().map(|model| (model.speaker.name.clone(), settings_of(model))).collect();
    inputs.run.insert(SEED.to_owned(), json!(setup.seed));
    inputs.parts.extend([(AGENT_MODEL.to_owned(), models.clone()), (MODEL.to_owned(), models)]);
    inputs
}

/// Leaves out what is not set, so that a setting which a later version adds changes no earlier run.
pub fn settings<'a>(values: impl IntoIterator<Item = (&'a str, Value)>) -> Settings {
    values.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value)).collect()
}

fn settings_of(model: &Model) -> Settings {
    let speaker = &model.speaker;
    let common = [
        ("model", json!(speaker.model)),
        ("provider", json!(model.provider())),
        (TEMPERATURE, json!(speaker.sampling.temperature)),
        ("top_p", json!(speaker.sampling.top_p)),
        ("extra", json!(speaker.sampling.extra)),
        ("one_sentence", json!(speaker.one_sentence)),
        ("story_punctuation", json!((speaker.punctuation == Punctuation::Story).then_some(true))),
        (TOKEN_CAP, json!(speaker.max_tokens_per_answer)),
    ];
    let own = match &model.source {
        Source::Local(LocalModel { revision, precision, .. }) => {
            vec![("revision", json!(revision)), ("precision", json!(precision))]
        }
        Source::Custom => Vec::new(),
        Source::Program(program) => Stamp::of(program).settings(),
        Source::Server { endpoint, .. } => vec![
            ("structured_output", json!(endpoint.structured_output)),
            ("send_seed", json!(endpoint.send_seed)),
            ("system_message", json!((!endpoint.send_system_message).then_some(false))),
            ("thinking", json!(endpoint.switch_thinking_off.then_some(false))),
        ],
    };
    settings(common.into_iter().chain(own))
}

/// A setting with which the model of that name and id has answered before.
pub fn earlier_setting(earlier: &[Inputs], model: &Model, key: &str) -> Option<String> {
    Some(earlier_settings(earlier, model).next()?.get(key)?.as_str()?.to_owned())
}

fn earlier_settings<'a>(earlier: &'a [Inputs], model: &'a Model) -> impl Iterator<Item = &'a Settings> {
    let parts = earlier.iter().flat_map(|inputs| [MODEL, AGENT_MODEL].map(|part| inputs.parts.get(part)));
    let settings = parts.filter_map(|entries| entries?.get(&model.speaker.name));
    settings.filter(|settings| settings.get("model") == Some(&json!(model.speaker.model)))
}

/// Stops a run that would mix replies made under different settings, or pay again under a new label.
pub fn check(now: &Inputs, journal: &Journal, folder: &RunFolder) -> Result<()> {
    let earlier = journal.earlier_inputs();
    refuse_stray_file(now, journal)?;
    let mut changes = BTreeSet::new();
    for then in earlier {
        changes.extend(differences(&then.run, &now.run));
    }
    let mut temperatures = now.parts.get(MODEL).into_iter().flatten().filter_map(|(_, model)| model.get(TEMPERATURE));
    let usual_temperature = temperatures.all_equal_value().ok();
    let identity = |settings| identity(settings, usual_temperature);
    for (part, entries) in &now.parts {
        let recorded = || earlier.iter().filter_map(|inputs| inputs.parts.get(part)).flatten();
        let part = if part == AGENT_MODEL { MODEL } else { part };
        let mut dropped: BTreeMap<String, &String> = BTreeMap::new();
        for (name, then) in recorded() {
            match entries.get(name) {
                Some(now) => changes.extend(differences(then, now).map(|change| format!("{part} `{name}`: {change}"))),
                None => drop(dropped.insert(identity(then), name)),
            }
        }
        let known: BTreeSet<&String> = recorded().map(|(name, _)| name).collect();
        for (name, settings) in entries.iter().filter(|(name, _)| !known.contains(name)) {
            if let Some(old_name) = dropped.get(&identity(settings)) {
                changes.insert(format!(
                    "{part} `{old_name}` is now called `{name}`, so its calls would all be made again"
                ));
            }
        }
    }
    if changes.is_empty() {
        return Ok(());
    }

    let more = changes.len().checked_sub(MOST_CHANGES_LISTED + 1).map(|more| format!("and {} more", more + 1));
    let list: Vec<String> = changes.into_iter().take(MOST_CHANGES_LISTED).chain(more).collect();
    Err(Error::Input(format!(
        "{} holds replies that were made with other settings, so no call was made:\n  - {}\n\
         Undo the change, or start a new run with --out or another `name`. The settings of the last run are in {}",
        folder.path().display(),
        list.join("\n  - "),
        folder.config().display()
    )))
}

/// Names a file that was made with other settings than the rest of the journal, or by no run at all.
fn refuse_stray_file(now: &Inputs, journal: &Journal) -> Result<()> {
    let earlier = journal.earlier_inputs();
    let fits = |then: &Inputs| differences(&then.run, &now.run).next().is_none();
    let is_stray = |then: &Inputs| !fits(then) && (!then.run.contains_key(SEED) || earlier.iter().any(fits));
    match earlier.iter().zip(journal.earlier_files()).find(|(then, _)| is_stray(then)) {
        Some((then, file)) => Err(Error::in_file(
            file,
            format!(
                "this was made with other settings than the run ({}), so no call was made. Move it out of the journal",
                differences(&then.run, &now.run).next().unwrap_or_default()
            ),
        )),
        None => Ok(()),
    }
}

/// What stays the same when something is only renamed. To name the temperature that all models have changes nothing.
fn identity(settings: &Settings, usual_temperature: Option<&Value>) -> String {
    let mut settings = json!(settings);
    if settings[TEMPERATURE].is_null() {
        settings[TEMPERATURE] = usual_temperature.cloned().unwrap_or_default();
    }
    settings[TOKEN_CAP] = Value::Null;
    settings.sort_all_objects();
    settings.to_string()
}

fn differences<'a>(then: &'a Settings, now: &'a Settings) -> impl Iterator<Item = String> {
    then.keys().chain(now.keys()).filter_map(|key| {
        let (then, now) = (then.get(key), now.get(key));
        // A higher cap changes no reply that was accepted, but a lower one would select for short answers.
        let is_higher_cap = key == TOKEN_CAP && now.and_then(Value::as_u64) > then.and_then(Value::as_u64);
        if then == now || is_higher_cap || edits::KEYS.contains(&key.as_str()) {
            return None;
        }
        let [then, now] = [then, now].map(|value| value.map_or("not set".to_owned(), Value::to_string));
        Some(if then.len().max(now.len()) > 120 {
            format!("`{key}` has changed")
        } else {
            format!("`{key}` was {then}, and is now {now}")
        })
    })
}
