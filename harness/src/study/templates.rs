//! The prompts: text files with placeholders.

use std::collections::BTreeMap;
use std::path::Path;

use divlab_llm::Message;

use super::condition::{Conditioning, Design, History, Sight};
use crate::error::{Error, Result, suggest};
use crate::input::{line_of, read_text};

const MAX_MIB: u64 = 1;

struct File {
    name: &'static str,
    built_in: &'static str,
    placeholders: &'static [&'static str],
    /// How many of those, from the first, it must hold.
    required: usize,
}

macro_rules! prompt {
    ($name:literal, $placeholders:expr, $required:literal) => {
        File {
            name: $name,
            built_in: include_str!(concat!("../../prompts/", $name)),
            placeholders: $placeholders,
            required: $required,
        }
    };
}

const FOR_ANSWERS: &[&str] = &["question", "num_perspectives", "perspectives", "previous_answers"];
const FILES: [File; 10] = [
    prompt!("system.txt", FOR_ANSWERS, 0),
    prompt!("user.txt", FOR_ANSWERS, 0),
    prompt!("perspectives.txt", &["question", "num_perspectives"], 1),
    prompt!("plain-system.txt", &["question", "num_perspectives", "previous_answers"], 0),
    prompt!("plain-user.txt", &["question", "num_perspectives", "previous_answers"], 0),
    prompt!("other-perspectives.txt", &["other_perspectives"], 1),
    prompt!("probabilities.txt", &[], 0),
    prompt!("word-limit.txt", &["max_words"], 1),
    prompt!("personas.txt", &[], 0),
    prompt!("judge.txt", &["question", "answer"], 2),
];

/// Texts, by their files' names.
#[derive(Debug, Clone, Default)]
pub struct Templates(BTreeMap<&'static str, String>);

/// One condition's prompts.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Wording {
    system: String,
    user: String,
    /// Follows `system` for an agent that is told others' perspectives.
    #[serde(skip_serializing_if = "String::is_empty")]
    others: String,
}

/// What the placeholders stand for in one call.
#[derive(Clone, Copy)]
pub(super) struct Fill<'a> {
    pub question: &'a str,
    pub count: usize,
    pub perspectives: &'a [&'a str],
    pub others: &'a [&'a str],
    pub previous_answers: &'a [&'a str],
}

impl Templates {
    /// The files that the paper's three conditions use.
    pub const OF_PAPER: [&str; 3] = ["system.txt", "user.txt", "perspectives.txt"];

    pub fn built_in() -> Self {
        // git can check these out with Windows line endings, which must not change a prompt.
        Self(FILES.iter().map(|file| (file.name, file.built_in.trim().replace("\r\n", "\n"))).collect())
    }

    /// Only those that `folder` holds.
    pub fn read(folder: &Path) -> Result<Self> {
        let entries = folder
            .read_dir()
            .map_err(|error| Error::in_file(folder, format!("cannot read this folder of prompts: {error}")))?;
        let mut names: Vec<String> =
            entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.retain(|name| !is_clutter(name) && !folder.join(name).is_dir());
        names.sort();
        let read = |name: &String| {
            let path = folder.join(name);
            // Passing over a misnamed file would silently run the built-in prompt.
            let file = FILES.iter().find(|file| file.name == name).ok_or_else(|| {
                Error::in_file(
                    &path,
                    format!("no prompt has this name; {}", suggest(name, FILES.map(|file| file.name))),
                )
            })?;
            let text = read_text(&path, MAX_MIB)?;
            file.check(&path, &text)?;
            Ok((file.name, text.trim().to_owned()))
        };
        names.iter().map(read).collect::<Result<_>>().map(Self)
    }

    /// These, and for the rest those of `base`.
    pub fn over(&self, base: &Self) -> Self {
        Self(base.0.iter().chain(&self.0).map(|(name, text)| (*name, text.clone())).collect())
    }

    pub fn files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(name, text)| (*name, text.as_str()))
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn personas(&self) -> Vec<String> {
        self.text("personas.txt").lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    /// The prompts of a condition that has its `own` files, or what is wrong with them.
    pub fn wording(&self, own: &Self, design: &Design) -> Result<Wording, String> {
        let all = own.over(self);
        let is_plain = design.conditioning == Conditioning::None;
        let [system, user] = ["system.txt", "user.txt"]
            .map(|name| if is_plain && !own.0.contains_key(name) { format!("plain-{name}") } else { name.to_owned() });
        let holds = |file: &str, name| placeholders_in(all.text(file)).any(|(_, found)| found == name);
        let sees_answers = design.within_round != Sight::None || design.between_rounds != Sight::None;
        for (name, is_needed) in [("question", true), ("perspectives", !is_plain), ("previous_answers", sees_answers)] {
            if is_needed && !holds(&system, name) && !holds(&user, name) {
                return Err(format!("{system} or {user} must hold {{{name}}}, or the model never sees it"));
            }
        }
        if is_plain && (holds(&system, "perspectives") || holds(&user, "perspectives")) {
            return Err("this condition has no perspectives, so its prompts must not hold {perspectives}".to_owned());
        }
        if design.history == History::Conversation && holds(&system, "previous_answers") {
            return Err(format!("a conversation's history comes turn by turn, so move {{previous_answers}} to {user}"));
        }

        let limit = design.max_words.map(|words| all.text("word-limit.txt").replace("{max_words}", &words.to_string()));
        let probabilities = design.probabilities.then(|| all.text("probabilities.txt"));
        let is_told_others = design.conditioning == Conditioning::All;
        Ok(Wording {
            system: all.text(&system).to_owned(),
            user: [all.text(&user)]
                .into_iter()
                .chain(limit.as_deref())
                .chain(probabilities)
                .collect::<Vec<_>>()
                .join("\n\n"),
            others: if is_told_others { all.text("other-perspectives.txt").to_owned() } else { String::new() },
        })
    }

    pub(super) fn for_perspectives(&self, question: &str, count: usize) -> Message {
        let fill = Fill { question, count, perspectives: &[], others: &[], previous_answers: &[] };
        Message::user(fill.render(self.text("perspectives.txt")))
    }

    pub(super) fn for_judge(&self, question: &str, answer: &str) -> Message {
        Message::user(render(self.text("judge.txt"), |name| {
            if name == "answer" { answer } else { question }.to_owned()
        }))
    }
}

impl Wording {
    /// An empty system.txt sends no system message, for models that take none.
    pub(super) fn system(&self, fill: &Fill) -> Option<Message> {
        (!self.system.is_empty()).then(|| Message::system(self.with_others(&self.system, fill)))
    }

    pub(super) fn user(&self, fill: &Fill) -> Message {
        Message::user(if self.system.is_empty() { self.with_others(&self.user, fill) } else { fill.render(&self.user) })
    }

    fn with_others(&self, template: &str, fill: &Fill) -> String {
        let prompt = fill.render(template);
        if fill.others.is_empty() { prompt } else { format!("{prompt}\n\n{}", fill.render(&self.others)) }
    }
}

impl File {
    fn check(&self, path: &Path, text: &str) -> Result<()> {
        let placeholders = self.placeholders;
        if let Some((start, name)) = placeholders_in(text).find(|(_, name)| !placeholders.contains(name)) {
            let advice = if placeholders.is_empty() {
                "this file takes none".to_owned()
            } else {
                suggest(name, placeholders.iter().copied())
            };
            return Err(Error::at_line(
                path,
                line_of(text, start),
                format!("unknown placeholder {{{name}}}; {advice}"),
            ));
        }
        let misspelt = placeholders
            .iter()
            .flat_map(|name| ["{{@}}", "{ @ }", "{ @}", "{@ }"].map(|form| (name, form.replace('@', name))));
        if let Some((start, name)) = misspelt.filter_map(|(name, form)| Some((text.find(&form)?, name))).min() {
            return Err(Error::at_line(
                path,
                line_of(text, start),
                format!("write {{{name}}} with single braces and no spaces"),
            ));
        }
        match placeholders[..self.required].iter().find(|name| placeholders_in(text).all(|(_, found)| found != **name))
        {
            Some(name) => Err(Error::in_file(path, format!("this must hold {{{name}}}, or the model never sees it"))),
            None => Ok(()),
        }
    }
}

impl Fill<'_> {
    fn render(&self, template: &str) -> String {
        render(template, |name| match name {
            "question" => self.question.to_owned(),
            "num_perspectives" => self.count.to_string(),
            "perspectives" => list(self.perspectives),
            "other_perspectives" => list(self.others),
            _ => list(self.previous_answers),
        })
    }
}

/// What editors and file managers leave in a folder, and notes to oneself.
fn is_clutter(name: &str) -> bool {
    let name = name.to_lowercase();
    name.starts_with(['.', '#'])
        || name.starts_with("readme")
        || ["~", ".bak", ".orig", ".ini", ".db"].iter().any(|end| name.ends_with(end))
}

/// Each `{word}`, with its offset. Other braces, such as those of a JSON example, are text.
fn placeholders_in(template: &str) -> impl Iterator<Item = (usize, &str)> {
    template.match_indices('{').filter_map(|(start, _)| {
        let rest = &template[start + 1..];
        let (name, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic() && c != '_')?);
        (!name.is_empty() && after.starts_with('}')).then_some((start, name))
    })
}

/// Substitutes in one pass, so that braces in a question or an answer stay text.
fn render(template: &str, value: impl Fn(&str) -> String) -> String {
    let mut prompt = String::new();
    let mut copied = 0;
    for (start, name) in placeholders_in(template) {
        prompt.push_str(&template[copied..start]);
        prompt.push_str(&value(name));
        copied = start + name.len() + 2;
    }
    prompt + &template[copied..]
}

/// One line for each text, so that a text with line breaks cannot pass for several.
fn list(texts: &[&str]) -> String {
    let mut list = String::from(if texts.is_empty() { "(none yet)" } else { "" });
    for text in texts {
        list.push_str(if list.is_empty() { "-" } else { "\n-" });
        text.lines().for_each(|line| list.extend([" ", line]));
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_questions_answers_and_json_examples_stay_text() {
        let fill = Fill {
            question: "What is {perspectives}?",
            count: 1,
            perspectives: &["Sets like {question}"],
            others: &[],
            previous_answers: &["One\r\n- two", "{num_perspectives}"],
        };
        assert_eq!(
            fill.render("{question} {\"n\": {num_perspectives}} {}\n{perspectives}\n{previous_answers} {"),
            "What is {perspectives}? {\"n\": 1} {}\n- Sets like {question}\n- One - two\n- {num_perspectives} {"
        );
    }
}
