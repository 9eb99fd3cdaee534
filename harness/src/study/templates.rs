//! The prompts: text files with placeholders.

use std::path::Path;

use divlab_llm::Message;

use crate::error::{Error, Result, suggest};
use crate::input::{line_of, read_text};

const MAX_MIB: u64 = 1;
const PLACEHOLDERS: [&str; 4] = ["question", "num_perspectives", "perspectives", "previous_answers"];

#[derive(Debug, Clone)]
pub struct Templates {
    system: String,
    user: String,
    perspectives: String,
}

/// What the placeholders stand for in one call.
pub(super) struct Fill<'a> {
    pub question: &'a str,
    pub count: usize,
    pub perspectives: &'a [String],
    pub previous_answers: &'a [String],
}

impl Default for Templates {
    fn default() -> Self {
        // git can check these out with Windows line endings, which must not change a prompt.
        let tidy = |text: &str| text.trim().replace("\r\n", "\n");
        Self {
            system: tidy(include_str!("../../prompts/system.txt")),
            user: tidy(include_str!("../../prompts/user.txt")),
            perspectives: tidy(include_str!("../../prompts/perspectives.txt")),
        }
    }
}

impl Templates {
    /// The built-in templates, each replaced by the file of its name in `folder`, if there is one.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut templates = Self::default();
        let known = templates.files().map(|(name, _)| name);
        let entries = folder
            .read_dir()
            .map_err(|error| Error::in_file(folder, format!("cannot read this folder of prompts: {error}")))?;
        let mut names: Vec<String> =
            entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        for name in names {
            let path = folder.join(&name);
            let (template, placeholders) = match name.as_str() {
                "system.txt" => (&mut templates.system, &PLACEHOLDERS[..]),
                "user.txt" => (&mut templates.user, &PLACEHOLDERS[..]),
                "perspectives.txt" => (&mut templates.perspectives, &PLACEHOLDERS[..2]),
                _ if is_clutter(&name) => continue,
                // Passing over a misnamed file would silently run the built-in prompt.
                _ => return Err(Error::in_file(&path, format!("no prompt has this name; {}", suggest(&name, known)))),
            };
            let text = read_text(&path, MAX_MIB)?;
            if let Some((start, name)) = placeholders_in(&text).find(|(_, name)| !placeholders.contains(name)) {
                let problem =
                    format!("unknown placeholder {{{name}}}; {}", suggest(name, placeholders.iter().copied()));
                return Err(Error::at_line(&path, line_of(&text, start), problem));
            }
            let misspelt = placeholders
                .iter()
                .flat_map(|name| ["{{@}}", "{ @ }", "{ @}", "{@ }"].map(|form| (name, form.replace('@', name))));
            if let Some((start, name)) = misspelt.filter_map(|(name, form)| Some((text.find(&form)?, name))).min() {
                return Err(Error::at_line(
                    &path,
                    line_of(&text, start),
                    format!("write {{{name}}} with single braces and no spaces"),
                ));
            }
            *template = text.trim().to_owned();
        }

        let for_answers = format!("{} {}", templates.system, templates.user);
        for (text, files, name) in [
            (&templates.perspectives, "perspectives.txt", "question"),
            (&for_answers, "system.txt or user.txt", "question"),
            (&for_answers, "system.txt or user.txt", "perspectives"),
            (&for_answers, "system.txt or user.txt", "previous_answers"),
        ] {
            if !placeholders_in(text).any(|(_, found)| found == name) {
                return Err(Error::in_file(
                    folder,
                    format!("{files} must hold {{{name}}}, or the model never sees it"),
                ));
            }
        }
        Ok(templates)
    }

    /// Each template, with its file's name.
    pub fn files(&self) -> [(&'static str, &str); 3] {
        [("system.txt", &self.system), ("user.txt", &self.user), ("perspectives.txt", &self.perspectives)]
    }

    pub(super) fn for_perspectives(&self, fill: &Fill) -> Vec<Message> {
        vec![Message::user(render(&self.perspectives, fill))]
    }

    /// An empty system.txt sends no system message, for models that take none.
    pub(super) fn for_answers(&self, fill: &Fill) -> Vec<Message> {
        let mut messages = vec![Message::system(render(&self.system, fill)), Message::user(render(&self.user, fill))];
        messages.retain(|message| !message.content.is_empty());
        messages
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
fn render(template: &str, fill: &Fill) -> String {
    let mut prompt = String::new();
    let mut copied = 0;
    for (start, name) in placeholders_in(template) {
        prompt.push_str(&template[copied..start]);
        copied = start + name.len() + 2;
        match name {
            "question" => prompt.push_str(fill.question),
            "num_perspectives" => prompt.push_str(&fill.count.to_string()),
            "perspectives" => push_list(&mut prompt, fill.perspectives),
            "previous_answers" => push_list(&mut prompt, fill.previous_answers),
            _ => prompt.push_str(&template[start..copied]),
        }
    }
    prompt + &template[copied..]
}

/// One line for each text, so that a text with line breaks cannot pass for several.
fn push_list(prompt: &mut String, texts: &[String]) {
    if texts.is_empty() {
        prompt.push_str("(none yet)");
    }
    for (index, text) in texts.iter().enumerate() {
        prompt.push_str(if index == 0 { "-" } else { "\n-" });
        for line in text.lines() {
            prompt.push(' ');
            prompt.push_str(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_questions_answers_and_json_examples_stay_text() {
        let fill = Fill {
            question: "What is {perspectives}?",
            count: 1,
            perspectives: &["Sets like {question}".to_owned()],
            previous_answers: &["One\r\n- two".to_owned(), "{num_perspectives}".to_owned()],
        };
        assert_eq!(
            render("{question} {\"n\": {num_perspectives}} {}\n{perspectives}\n{previous_answers} {", &fill),
            "What is {perspectives}? {\"n\": 1} {}\n- Sets like {question}\n- One - two\n- {num_perspectives} {"
        );
    }
}
