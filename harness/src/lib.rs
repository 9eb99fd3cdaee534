//! Do several LLM agents give more varied answers than one agent with the same prompts?
//!
//! This library is the `divlab` command line. To score or embed from Rust, use the crates `vendi` and
//! `divlab-embed`.
//!
//! ```
//! assert_eq!(divlab::run(["divlab", "--version"]), std::process::ExitCode::SUCCESS);
//! ```
//!
//! Data flows one way, and imports follow it:
//!
//! ```text
//! config → study ⇄ journal → episodes → embeddings → scores → statistics → figures, report
//! ```

mod analysis;
mod cli;
mod commands;
mod config;
mod episode;
mod error;
mod folder;
mod generate;
mod input;
mod measure;
mod prompts;
mod rating;
mod scenarios;
mod study;
mod terminal;
mod vector_store;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

/// Runs one command line, of which the first word is the program's name.
///
/// The exit code is 0 if the work is complete, 2 for bad usage, config or input, and 1 otherwise.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    match cli::Cli::try_parse_from(arguments).map(|cli| cli.command.run()) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            terminal::error(&error);
            error.exit_code()
        }
        Err(usage) => {
            drop(usage.print());
            ExitCode::from(if usage.use_stderr() { 2 } else { 0 })
        }
    }
}
