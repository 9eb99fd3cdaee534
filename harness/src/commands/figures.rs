//! `divlab figures`.

use std::path::PathBuf;

use crate::analysis::{figures, tables};
use crate::error::{Error, Result};
use crate::folder::RunFolder;
use crate::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = RunFolder::new(&arguments.folder);
    if !folder.summary().exists() {
        return Err(Error::in_file(
            folder.path(),
            "there is no summary.csv here; name a folder that `divlab experiment` has scored",
        ));
    }
    let points = tables::read_summary(&folder.summary())?;
    if points.is_empty() {
        return Err(Error::in_file(&folder.summary(), "there are no rows to draw; finish the experiment first"));
    }
    figures::write(&folder.figures(), &points)?
        .iter()
        .for_each(|path| terminal::note(format!("Written: {}", path.display())));
    Ok(())
}
