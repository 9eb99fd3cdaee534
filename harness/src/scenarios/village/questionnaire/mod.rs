//! People's ratings of companions, analysed as in Kaino et al.

mod comparison;
mod ratings;
mod report;
mod scales;
mod sheet;

use std::path::{Path, PathBuf};

use ratings::Ratings;
pub use sheet::{rows_for, write_sheet};

use crate::error::{Error, Result};
use crate::events::Events;
use crate::input::Reading;

/// Returns CSV, with a row for every two systems on each scale and day, and the files that were written into `out`.
pub fn analyse(
    paths: &[PathBuf],
    reading: &Reading,
    out: Option<&Path>,
    events: &Events,
) -> Result<(String, Vec<PathBuf>)> {
    let ratings = Ratings::read(paths, reading, events)?;
    let pairs = comparison::pairs(&ratings);
    if pairs.is_empty() {
        return Err(Error::in_file(
            &paths[0],
            "no scale has ratings for two systems; fill in a row for each participant and day",
        ));
    }
    let mut warnings = ratings.warnings.clone();
    if pairs.iter().flat_map(|pair| pair.systems).any(|(_, people, _)| people < 5) {
        warnings.push("some system has fewer than 5 participants, so the p-values are rough approximations".to_owned());
    }
    for warning in &warnings {
        events.warn(warning);
    }
    let written = out.map(|out| report::write(out, paths, &ratings, &pairs, warnings, events)).transpose()?;
    Ok((comparison::csv(&pairs).into_text()?, written.unwrap_or_default()))
}
