//! Which edition of the measures a run is scored by.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::problem::ConfigText;

/// People have published the first edition's numbers, so a run that began with it keeps it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub enum Edition {
    First,
    #[default]
    Second,
}

/// What a local embedder does with a text that is longer than it reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LongTexts {
    /// Embed its start, as sentence-transformers does
    Cut,
    /// Embed it whole, as the mean of its pieces
    Pieces,
}

/// Where a run of this `name` is, unless it is `out`.
pub fn run_folder(name: &str, out: Option<&Path>) -> PathBuf {
    out.map_or_else(|| Path::new("results").join(name), Path::to_owned)
}

/// The copy of its config that a run `folder` keeps.
pub fn stored_config(folder: &Path) -> PathBuf {
    folder.join("inputs").join("config.toml")
}

impl Edition {
    /// That of a config which names none. A stored config names none only if it is of the first.
    pub(super) fn unnamed(text: &ConfigText, run_name: &str) -> Self {
        if text.is_stored() {
            return Self::First;
        }
        let stored = ConfigText::read(&stored_config(&run_folder(run_name, text.out.as_deref())));
        let named = |stored: ConfigText| stored.value("scoring", "edition").unwrap_or(Self::First);
        stored.ok().filter(ConfigText::is_stored).map_or(Self::Second, named)
    }

    pub fn long_texts(self) -> LongTexts {
        if self == Self::First { LongTexts::Cut } else { LongTexts::Pieces }
    }
}

impl TryFrom<u8> for Edition {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        [Self::First, Self::Second].into_iter().find(|&it| u8::from(it) == number).ok_or("`edition` must be 1 or 2")
    }
}

impl From<Edition> for u8 {
    fn from(edition: Edition) -> Self {
        edition as Self + 1
    }
}
