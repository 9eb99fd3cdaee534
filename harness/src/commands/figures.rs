//! `divlab figures`.

use std::path::PathBuf;

use crate::analysis::{figures, report, tables};
use crate::error::{Error, Result};
use crate::folder::RunFolder;
use crate::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run folder
    #[arg(value_name = "DIR")]
    pub(super) folder: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = RunFolder::new(&arguments.folder);
    if let Some(written) = report::redraw_scenario(&folder)? {
        written.iter().for_each(|path| terminal::note(format!("Written: {}", path.display())));
        return Ok(());
    }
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
    let drawings = figures::write(&folder.figures(), &points)?;
    let report = report::write(&folder, &drawings)?;
    for path in drawings.iter().flat_map(|drawing| &drawing.paths).chain(&report) {
        terminal::note(format!("Written: {}", path.display()));
    }
    if report.is_none() {
        terminal::note(
            "There is no report.json to make the report from; running the experiment with --offline writes it.",
        );
    }
    Ok(())
}
