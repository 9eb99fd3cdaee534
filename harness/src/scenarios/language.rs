//! The languages that scenarios have prompts in.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Ja,
}

impl Language {
    pub fn pick<T>(self, english: T, japanese: T) -> T {
        if self == Self::En { english } else { japanese }
    }

    /// The name of the prompt file `stem` in this language.
    pub fn file(self, stem: &str) -> String {
        format!("{stem}-{}.txt", self.pick("en", "ja"))
    }
}
