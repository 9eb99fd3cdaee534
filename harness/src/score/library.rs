//! What differs when a library's caller, and not the command line, gives the flags and the rows.

use std::ffi::OsString;

use clap::{Args, FromArgMatches};

use crate::error::{Error, Result};
use crate::input::{Format, Reading, YesOrNo};

pub fn parse<Flags: Args + FromArgMatches>(words: &[OsString]) -> Result<Flags> {
    let command = Flags::augment_args(clap::Command::new("divlab").no_binary_name(true).disable_help_flag(true));
    command.try_get_matches_from(words).and_then(|matches| Flags::from_arg_matches(&matches)).map_err(|error| {
        // The later paragraphs are about the command line.
        let message = error.to_string();
        Error::Input(message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned())
    })
}

/// Rows in memory are JSON Lines, and pass through none of the guesses that are meant for files.
pub fn read_in_memory(reading: &mut Reading) {
    reading.format = Some(Format::Json);
    reading.lists.get_or_insert(YesOrNo::No);
    (reading.verbatim, reading.in_memory) = (true, true);
}
