//! What is said and done in a story, and the person who may be taking part.

use divlab_llm::AskError;

use super::agent::{Agent, Asked, Text};
use crate::analysis::report::Line;

/// A person at a terminal.
pub trait Console {
    fn show(&self, line: &Line);
    /// Something that they type, or `None` if they leave.
    fn read(&self, prompt: &str) -> Option<String>;
}

pub struct Script<'a> {
    pub lines: Vec<Line>,
    console: Option<&'a dyn Console>,
}

impl<'a> Script<'a> {
    pub fn new(console: Option<&'a dyn Console>) -> Self {
        Self { lines: Vec::new(), console }
    }

    pub fn has_person(&self) -> bool {
        self.console.is_some()
    }

    /// The only way that anything reaches the person.
    pub fn tell(&mut self, line: Line) {
        if let Some(console) = self.console {
            console.show(&line);
        }
        self.lines.push(line);
    }

    pub fn say(&mut self, speaker: &str, text: &str) {
        self.tell(Line::Speech { speaker: speaker.to_owned(), text: text.to_owned(), flags: Vec::new() });
    }

    pub fn hide(&mut self, label: &str, text: &str) {
        self.lines.push(Line::Hidden { label: label.to_owned(), text: text.to_owned() });
    }

    /// What the person types next, once it `is_fit`. What they typed in an earlier sitting is shown instead.
    pub fn listen(&mut self, agent: &Agent, speaker: &str, is_fit: impl Fn(&str) -> bool) -> Asked<String> {
        let console = self.console.ok_or(AskError::Unanswered)?;
        let mut is_new = false;
        let typed = agent.once("typed", || {
            is_new = true;
            std::iter::from_fn(|| console.read(speaker)).find(|typed| is_fit(typed)).map(Into::into)
        })?;
        let Text(text) = typed.into();
        let line = Line::Speech { speaker: speaker.to_owned(), text: text.clone(), flags: Vec::new() };
        if is_new {
            self.lines.push(line);
        } else {
            self.tell(line);
        }
        Ok(text)
    }

    /// All that the person, or whoever stands in for them, has been told.
    pub fn told(&self) -> String {
        let lines = self.lines.iter().filter_map(|line| match line {
            Line::Heading { text } | Line::Event { text } => Some(text.clone()),
            Line::Speech { speaker, text, .. } => Some(format!("{speaker}: {text}")),
            Line::Hidden { .. } | Line::Step { .. } => None,
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
