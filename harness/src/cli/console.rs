//! The terminal at which a person plays.

use std::cell::{Cell, RefCell};
use std::io::IsTerminal;

use rustyline::DefaultEditor;
use terminal_size::terminal_size_of;

use super::terminal;
use crate::analysis::report::Line;
use crate::error::{Error, Result};
use crate::scenarios::Language;
use crate::scenarios::stories::person::Console;
use crate::text::{inert, plain_label, wrapping};

/// Longer lines are hard to read, however wide the terminal is.
const MOST_COLUMNS: usize = 100;

const NO_CLOCK: &str = "     ";

pub struct Terminal {
    editor: RefCell<DefaultEditor>,
    language: Language,
    has_left: Cell<bool>,
}

impl Terminal {
    pub fn new(language: Language) -> Result<Self> {
        Ok(Self { editor: DefaultEditor::new().map_err(Error::failure)?.into(), language, has_left: false.into() })
    }

    pub fn has_left(&self) -> bool {
        self.has_left.get()
    }

    pub fn help(&self) -> &'static str {
        self.language.pick(
            "Type what you do or say. These cost no turn:\n  /sheet  show the character\n  /help   show this\n  \
             /quit   leave; the same command continues where you left off",
            "行動や発言を入力してください。次のコマンドはターンを消費しません:\n  /sheet  キャラクターを表示する\n  \
             /help   この説明を表示する\n  /quit   中断する（同じコマンドで続きから再開できます）",
        )
    }

    fn leave<T>(&self) -> Option<T> {
        self.dismiss();
        None
    }
}

impl Console for Terminal {
    fn show(&self, line: &Line) {
        if !matches!(line, Line::Hidden { .. } | Line::Step { .. }) {
            // A clock that stayed on the screen would tell a participant their condition.
            terminal::print_fleeting(NO_CLOCK);
            print_wrapped(&format!("\n{line}"), "");
        }
    }

    fn show_clock(&self, time: &str, news: Option<&str>) {
        match news {
            Some(news) => print_wrapped(&format!("{time} {news}"), "      "),
            None => terminal::print_fleeting(time),
        }
    }

    fn read(&self, prompt: &str, sheet: &str) -> Option<String> {
        let mut editor = self.editor.borrow_mut();
        let prompt = format!("{}> ", inert(prompt.replace(char::is_control, " ")));
        loop {
            let Ok(line) = editor.readline(&prompt) else { return self.leave() };
            let typed = line.trim();
            match plain_label(typed).as_str() {
                _ if typed.is_empty() => {}
                "/quit" => return self.leave(),
                "/sheet" => print_wrapped(sheet, ""),
                // A misspelt command must not cost a turn either.
                word if word.starts_with('/') && !word.contains(' ') => print_wrapped(self.help(), ""),
                _ => {
                    drop(editor.add_history_entry(typed));
                    return Some(typed.to_owned());
                }
            }
        }
    }

    fn confirm(&self, question: &str) -> Option<()> {
        // The editor shows its prompt only to a keyboard.
        if !std::io::stdin().is_terminal() {
            terminal::note(format!("{question} (y/n)"));
        }
        loop {
            match plain_label(&self.read(&format!("{question} (y/n)"), question)?).as_str() {
                "y" | "yes" | "はい" => return Some(()),
                "n" | "no" | "いいえ" => return self.leave(),
                _ => {}
            }
        }
    }

    fn dismiss(&self) {
        self.has_left.set(true);
    }
}

/// Breaks lines between words. What goes to a file or a pipe is left as it is.
fn print_wrapped(text: &str, indent: &str) {
    match terminal_size_of(std::io::stdout()) {
        Some((width, _)) => {
            let width = usize::from(width.0).saturating_sub(1).min(MOST_COLUMNS);
            terminal::print(textwrap::fill(&inert(text), wrapping(width).subsequent_indent(indent)));
        }
        None => terminal::print(text),
    }
}
