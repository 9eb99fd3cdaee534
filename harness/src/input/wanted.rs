//! What a command asks of a table. Other columns are never held in memory.

use std::fmt::Display;
use std::path::Path;

use super::Reading;
use super::names::plain;
use crate::error::Error;

/// What a column of texts may be called without being named.
const USUAL_NAMES: [&str; 21] = [
    "text",
    "texts",
    "answer",
    "answers",
    "response",
    "responses",
    "reply",
    "replies",
    "generation",
    "generations",
    "completion",
    "completions",
    "output",
    "outputs",
    "content",
    "generated_text",
    "model_output",
    "model_response",
    "prediction",
    "predictions",
    "output_text",
];

/// These tell what in a text is no answer, and are read wherever they stand on the way to the texts.
pub(super) const PROMPT_NAMES: [&str; 13] = [
    "prompt",
    "question",
    "instruction",
    "input",
    "query",
    "problem",
    "input_text",
    "prompt_text",
    "user_prompt",
    "user_input",
    "origin_prompt",
    "full_prompt",
    "formatted_prompt",
];
pub(super) const SYSTEM_NAMES: [&str; 10] = [
    "provider.label",
    "provider.id",
    "provider",
    "system",
    "model",
    "model_name",
    "model_id",
    "generator",
    "llm",
    "checkpoint",
];
pub(super) const ROLE_NAMES: [&str; 3] = ["role", "author.role", "author"];
pub(super) const ENDING_NAMES: [&str; 12] = [
    "finish_reason",
    "finish_reasons",
    "finish_reason.reason",
    "finishReason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "stop_type",
    "details.finish_reason",
    "meta_info.finish_reason.type",
    "response_metadata.finish_reason",
    "incomplete_details.reason",
];

#[derive(Debug, Clone, Default)]
pub struct Wanted {
    /// The column of texts is the first of these that the table has.
    pub(super) texts: Vec<String>,
    pub(super) others: Vec<String>,
    /// These are kept if they are there, and are no sign of where the header is.
    pub(super) extras: Vec<String>,
    /// Whether the texts are models' answers. A list of them then becomes rows, and all that is no answer is removed.
    pub(super) are_answers: bool,
    /// The columns that name the system and hold the question, if the user has said so.
    pub(super) system: Option<String>,
    pub(super) question: Option<String>,
    /// Whether the texts may be those of another tool's log.
    pub(super) finds_logs: bool,
    /// Whether every line of a plain text file is a row, even a blank one or one that could be a header.
    pub(super) keeps_lines: bool,
    /// Whether all that a text may answer is kept: its prompts, and the other turns of its chat.
    pub(super) keeps_context: bool,
}

impl Wanted {
    pub fn columns(names: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { others: names.into_iter().map(|name| name.to_string()).collect(), ..Self::default() }
    }

    pub fn with_text(self, names: &[&str]) -> Self {
        Self { texts: names.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    pub fn with_extras(self, names: &[&str]) -> Self {
        Self { extras: names.iter().map(|&name| name.to_owned()).collect(), ..self }
    }

    pub fn of_answers(self) -> Self {
        Self { are_answers: true, ..self }
    }

    pub fn knowing(self, system: Option<String>, question: Option<String>) -> Self {
        Self { system, question, ..self }
    }

    /// The texts in the column `named`, or else in one with a usual name, or else in a known log.
    pub fn with_any_texts(self, named: Option<&str>) -> Self {
        let names = named.as_ref().map_or(&USUAL_NAMES[..], std::slice::from_ref);
        Self { finds_logs: true, ..self.with_text(names).of_answers() }
    }

    pub fn keeping_lines(self) -> Self {
        Self { keeps_lines: true, ..self }
    }

    pub fn with_context(self, keeps_context: bool) -> Self {
        Self { keeps_context, ..self }
    }

    /// Whether the user has said where the texts are.
    pub(super) fn names_text(&self) -> bool {
        self.texts.len() == 1
    }
}

/// One file, and all that decides how it is read.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub path: &'a Path,
    pub reading: &'a Reading,
    pub wanted: &'a Wanted,
}

impl<'a> Source<'a> {
    /// Every column that the command or the user has named.
    pub fn names(self) -> impl Iterator<Item = &'a str> {
        let filtered = self.reading.filters.iter().map(|filter| &filter.column);
        let split = self.reading.split.iter().map(|split| &split.column);
        self.wanted.texts.iter().chain(&self.wanted.others).chain(filtered).chain(split).map(String::as_str)
    }

    pub fn fault(self, problem: impl Display) -> Error {
        Error::in_file(self.path, problem)
    }
}

/// Whether a column of this `name` may hold the answers, although the one with a usual name is `chosen`.
pub(super) fn is_rival(name: &str, chosen: &str) -> bool {
    const OF_ANSWERS: [&str; 11] = [
        "answer",
        "response",
        "output",
        "completion",
        "generation",
        "reply",
        "prediction",
        "predict",
        "pred",
        "generated",
        "gen",
    ];
    const OF_REFERENCES: [&str; 12] = [
        "gold",
        "reference",
        "ref",
        "expected",
        "target",
        "correct",
        "true",
        "truth",
        "ideal",
        "original",
        "raw",
        "is",
    ];
    let (name, chosen) = (plain(name), plain(chosen));
    let words: Vec<&str> = name.trim_end_matches(|c: char| c.is_ascii_digit() || "._".contains(c)).split('_').collect();
    // These two often hold a model's input, or what it should have said.
    let is_doubtful = ["text", "answer"].contains(&chosen.as_str());
    let names_answers =
        |word: &&str| OF_ANSWERS.contains(word) || is_doubtful && ["summary", "result", "translation"].contains(word);
    name != chosen
        && words.last().is_some_and(names_answers)
        && !words.iter().any(|word| OF_REFERENCES.contains(word) || word.contains(['.', '[']))
}
