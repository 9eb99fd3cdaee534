//! One module for each command.

pub mod embed;
pub mod experiment;
pub mod figures;
pub mod init;
pub mod score;
pub mod sheet;
mod shortfall;
pub mod show;
pub mod status;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::folder::RunFolder;

/// The config that a run folder was last run with.
fn stored_config(folder: &RunFolder) -> Result<Config> {
    if !folder.config().is_file() {
        return Err(Error::in_file(
            folder.path(),
            "this is no run folder; name one that `divlab experiment` wrote, such as results/quick",
        ));
    }
    Config::read(&folder.config())
}
