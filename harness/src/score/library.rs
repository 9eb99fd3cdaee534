//! `divlab score` for a caller of the library, whose rows and embedder may be in memory.

use std::ffi::OsString;

use clap::{Args, FromArgMatches};
use ndarray::Array2;

use super::Arguments;
use super::embedding::ModelSource;
use crate::embedding::Loaded;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::input::Format;
use crate::stop::StopSwitch;

impl Arguments {
    /// `rows` are JSON Lines, and `embedder` takes the place of the one that `words` name. Each has a name.
    pub fn of_library(
        words: Vec<OsString>,
        rows: Option<(String, Vec<u8>)>,
        embedder: Option<(String, Loaded)>,
    ) -> Result<Self> {
        let command = Self::augment_args(clap::Command::new("score").no_binary_name(true).disable_help_flag(true));
        let parsed = command.try_get_matches_from(words).and_then(|matches| Self::from_arg_matches(&matches));
        let mut arguments = parsed.map_err(|error| {
            // The later paragraphs are about the command line.
            let message = error.to_string();
            Error::Input(message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned())
        })?;
        arguments.is_library = true;
        arguments.embedding.source = ModelSource::Kept;
        if let Some((name, rows)) = rows {
            arguments.files = vec![name.into()];
            arguments.rows = Some(rows);
            arguments.reading.format = Some(Format::Json);
        }
        if let Some((name, loaded)) = embedder {
            arguments.embedder = name;
            arguments.embedding.source = ModelSource::Supplied(loaded);
        }
        Ok(arguments)
    }

    /// The unit vectors that scoring would give `texts`.
    pub async fn vectors_of(&self, texts: &[String], stop: &StopSwitch, events: &Events) -> Result<Array2<f32>> {
        let texts: Vec<&str> = texts.iter().map(|text| text.trim()).collect();
        if let Some(index) = texts.iter().position(|text| text.is_empty()) {
            return Err(Error::Input(format!("the text at index {index} is empty, and so has no vector")));
        }
        let scratch = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
        let embedder = self.embedding.embed(&self.embedder, &texts, scratch.path(), stop, events).await?;
        embedder.warnings(&texts, &[], "text").iter().for_each(|warning| events.warn(warning));
        embedder.vectors(&texts)
    }
}
