//! What is said and done in a story, and the person who may be taking part.

use super::agent::{Agent, Asked, Text, on_one_line};
use super::person::Console;
use crate::analysis::report::Line;
use crate::models::TYPICAL_TEXT;

/// Who takes the user's part.
#[derive(Clone, Copy)]
pub enum User<'a> {
    Model,
    /// Without a console, only what they have typed earlier is played.
    Person(Option<&'a dyn Console>),
}

pub struct Script<'a> {
    pub lines: Vec<Line>,
    user: User<'a>,
    /// What a person sees when they ask for the sheet.
    sheet: String,
    /// Whether a person has typed anything in this sitting.
    pub has_new_words: bool,
}

impl<'a> Script<'a> {
    pub fn new(user: User<'a>, sheet: String) -> Self {
        Self { lines: Vec::new(), user, sheet, has_new_words: false }
    }

    pub fn has_person(&self) -> bool {
        matches!(self.user, User::Person(_))
    }

    pub fn console(&self) -> Option<&'a dyn Console> {
        if let User::Person(console) = self.user { console } else { None }
    }

    /// The only way that a line reaches the person.
    pub fn tell(&mut self, line: Line) {
        if let Some(console) = self.console() {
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

    /// What the person types next, once it has no `fault`. What they typed in an earlier sitting is shown instead.
    pub fn listen(&mut self, agent: &Agent, speaker: &str, fault: impl Fn(&str) -> Option<String>) -> Asked<String> {
        let mut is_new = false;
        let typed = agent.once("typed", || {
            is_new = true;
            match self.console() {
                Some(console) => console.read_until(speaker, &self.sheet, &fault).map(Into::into),
                None => agent.context.models.stand_in(|| "-".repeat(TYPICAL_TEXT).into()),
            }
        })?;
        let Text(text) = typed.into();
        let line = Line::Speech { speaker: speaker.to_owned(), text: text.clone(), flags: Vec::new() };
        self.has_new_words |= is_new;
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
            Line::Speech { speaker, text, .. } => Some(format!("{speaker}: {}", on_one_line(text))),
            Line::Hidden { .. } | Line::Step { .. } => None,
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
