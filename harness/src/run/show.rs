//! One episode's prompts and replies. The journal stores no prompts, so they are rebuilt by replaying the episode.

use std::sync::{Arc, Mutex};

use divlab_llm::journal::{Outcome, Record};
use divlab_llm::{Address, Request, Role};
use itertools::Itertools;

use super::open::Revisions;
use super::people::PLAYED_BY_PERSON;
use super::{Axis, CheckedConfig, OpenRun, Options, RunFolder, WorkShare};
use crate::error::{Error, Result, suggest};
use crate::events::Events;
use crate::models::{AGENT_MODEL, DRAW, FOLLOW_UP, Mode, REVISION};
use crate::sync::lock;
use crate::text::capitalised;

/// The part of an address that, unlike an episode's own parts, is shown whole unless a value is asked for.
const ROUND: &str = "round";

pub struct Shown {
    /// For the terminal.
    pub paragraphs: Vec<String>,
    /// Whether any call of the episode has been made.
    pub has_begun: bool,
}

pub async fn describe(
    experiment: CheckedConfig,
    folder: RunFolder,
    episode: Address,
    events: &Events,
) -> Result<Shown> {
    let axes = experiment.scenario.axes();
    let share = WorkShare::Episode(episode.clone());
    let round = episode.number(ROUND);
    let is_shown = move |address: &Address| share.holds(address) && (round.is_none() || address.number(ROUND) == round);

    let records = Arc::new(Mutex::new(Vec::new()));
    let keep_record = {
        let (records, is_shown) = (records.clone(), is_shown.clone());
        move |record: &Record| lock(&records).extend(is_shown(&record.address).then(|| record.clone()))
    };
    let options = Options { events: events.clone(), ..Options::default() };
    let mut open = OpenRun::open(experiment, folder, &options, Revisions::FromJournal, keep_record)?;
    open.share = WorkShare::Episode(episode.clone());

    let calls = Arc::new(Mutex::new(Vec::new()));
    let context = open.replaying(Mode::Watched(Arc::new({
        let calls = calls.clone();
        move |address, request, _| lock(&calls).extend(is_shown(address).then(|| (address.clone(), request.clone())))
    })));
    let mut played = open.scenario.clone().play(context.clone()).await?;
    played.judge(&context).await;

    let (calls, records) = (lock(&calls), lock(&records));
    // The sort is stable, so calls without rounds stay in the order in which they were made.
    let calls = calls.iter().unique_by(|(address, _)| address.to_string());
    let calls = calls
        .sorted_by_key(|(address, _)| [ROUND, DRAW, REVISION, FOLLOW_UP, "agent"].map(|part| address.number(part)));
    let mut paragraphs: Vec<String> =
        calls.map(|(address, request)| format_call(address, request, &episode, &records)).collect();
    if let Some((source, rounds)) = played.unlike_replies(&episode) {
        for (number, answers) in (1..).zip(rounds).filter(|(number, _)| round.is_none_or(|round| round == *number)) {
            let answers = answers.iter().map(|answer| block(source, answer)).join("\n");
            paragraphs.push(format!("== Round {number} ==\n{answers}"));
        }
    }
    if paragraphs.is_empty() {
        paragraphs.push("No call has been made here, or the episode has not got this far.".to_owned());
    }
    let chosen = axes.iter().filter_map(|axis| episode.parts().find(|(name, _)| *name == axis.part));
    paragraphs.insert(0, capitalised(chosen.map(|(name, part)| format!("{name} {part}")).join(", ")));
    Ok(Shown { paragraphs, has_begun: !records.is_empty() })
}

/// The first episode that a person has played, of those that have the `wanted` values.
pub fn choose_played(open: &OpenRun, wanted: &[(&str, String)]) -> Result<Address> {
    let episodes = open.replaying(Mode::Plain).played_by_people();
    let has = |episode: &Address, (name, value): &(&str, String)| {
        episode.parts().any(|(part, own)| part == *name && own.to_string().trim_end_matches(PLAYED_BY_PERSON) == value)
    };
    let found = episodes.iter().find(|episode| wanted.iter().all(|part| has(episode, part)));
    found.cloned().ok_or_else(|| {
        let played = episodes.iter().map(|episode| format!("\n  {episode}")).join("");
        Error::Input(format!("no person has played such an episode; the run holds {}{played}", episodes.len()))
    })
}

/// `wanted` has values for parts of an address; each other part takes its first.
pub fn choose(axes: &[Axis], wanted: &[(&str, String)]) -> Result<Address> {
    if let Some((part, _)) = wanted.iter().find(|(part, _)| axes.iter().all(|axis| axis.part != *part)) {
        let parts = axes.iter().map(|axis| format!("--{}", axis.part)).join(", ");
        return Err(Error::Input(format!("this run has no {part}; choose an episode with {parts}")));
    }
    let mut episode = Address::default();
    for Axis { part, values, .. } in axes {
        let value = match wanted.iter().find(|(name, _)| name == part) {
            Some((_, wanted)) => values.iter().find(|value| value.to_string() == *wanted).ok_or_else(|| {
                let known: Vec<String> = values.iter().map(ToString::to_string).collect();
                let advice = suggest(wanted, known.iter().map(String::as_str));
                Error::Input(format!("this run has no {part} `{wanted}`; {advice}"))
            })?,
            None if *part == ROUND => continue,
            None => values.first().ok_or_else(|| Error::Input("no model plays in this run".to_owned()))?,
        };
        episode = episode.with(part, value.clone());
    }
    Ok(episode)
}

pub fn format_prompt(request: &Request) -> String {
    let mut messages = request.messages.iter().map(|message| match message.role {
        Role::System => block("system", &message.content),
        Role::User => block("user", &message.content),
        Role::Assistant => block("assistant", &message.content),
    });
    messages.join("\n")
}

fn format_call(address: &Address, request: &Request, episode: &Address, records: &[Record]) -> String {
    let mut blocks = vec![format!("== {} ==", title(address, request, episode)), format_prompt(request)];
    let digest = request.digest();
    for record in records.iter().filter(|record| record.digest == digest) {
        let attempt = record.address.number("attempt").unwrap_or(1);
        if record.address == address.with("attempt", attempt) {
            let heading = match &record.outcome {
                Outcome::Accepted { .. } if attempt == 1 => "reply".to_owned(),
                Outcome::Accepted { .. } => format!("reply, attempt {attempt}"),
                Outcome::Rejected(failure) | Outcome::Failed(failure) => {
                    format!("attempt {attempt}, {}: {failure}", failure.kind)
                }
                Outcome::Error(failure) => format!("not delivered, {}: {failure}", failure.kind),
            };
            blocks.push(block(&heading, record.reply.as_ref().map_or("", |reply| &reply.text)));
        }
    }
    if blocks.len() == 2 {
        blocks.push(block("not asked yet", ""));
    }
    blocks.join("\n")
}

/// Names a call by what sets it apart within its episode, or else by what it asks for.
fn title(address: &Address, request: &Request, episode: &Address) -> String {
    let is_own = |name: &str| name == ROUND || name != AGENT_MODEL && episode.parts().all(|(shared, _)| shared != name);
    let parts = address.parts().filter(|(name, _)| is_own(name)).sorted_by_key(|(name, _)| *name != ROUND);
    let title = parts.map(|(name, part)| format!("{name} {part}")).join(", ");
    let model = address.text(AGENT_MODEL).map(|model| format!(" ({model})")).unwrap_or_default();
    capitalised(if title.is_empty() { request.schema.name.clone() } else { title + &model })
}

/// The text is indented, so that none of it can pass for a heading.
fn block(heading: &str, text: &str) -> String {
    text.lines().fold(format!("[{heading}]"), |block, line| block + format!("\n  {line}").trim_end_matches(' '))
}
