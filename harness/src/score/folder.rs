//! The folder that `divlab score` writes into.

use std::path::Path;

use itertools::{Itertools, chain};

use super::Arguments;
use crate::analysis::points::SUMMARY;
use crate::analysis::report::{DATA_FILE, PAGE_FILE};
use crate::analysis::{breakdown, figures};
use crate::error::Result;
use crate::files::OutputFolder;
use crate::input::short_name;

pub const SCORES: &str = "scores.csv";
pub const CONTRASTS: &str = "contrasts.csv";
pub const CONTRASTS_BY_MEASURE: &str = "contrasts_by_measure.csv";
pub const MARKDOWN: &str = "table.md";
pub const LATEX: &str = "table.tex";
pub const FIGURE: &str = "comparison";

/// A comparison that has no manifest wrote these.
const WITHOUT_MANIFEST: [&str; 5] = [SCORES, CONTRASTS, CONTRASTS_BY_MEASURE, "comparison.svg", "comparison.png"];

/// `None` if no files are asked for.
pub fn choose(Arguments { files, out, compare, speaker, is_library, .. }: &Arguments) -> Result<Option<OutputFolder>> {
    let default = compare.as_ref().or(speaker.as_ref()).filter(|_| !is_library).map(|column| {
        let name = format!("{}-by-{column}", files.first().map(|file| short_name(file)).unwrap_or_default());
        Path::new("results").join(name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
    });
    let Some(folder) = out.clone().or(default) else { return Ok(None) };
    let is_comparison = ["comparison.svg", CONTRASTS].iter().all(|name| folder.join(name).exists());
    OutputFolder::claim(folder, names().collect(), files, if is_comparison { &WITHOUT_MANIFEST } else { &[] }).map(Some)
}

/// Every file that the command may write.
fn names() -> impl Iterator<Item = String> {
    let tables = [PAGE_FILE, SUMMARY, MARKDOWN, LATEX, SCORES, CONTRASTS, CONTRASTS_BY_MEASURE];
    let figures = chain!([FIGURE], breakdown::FIGURES).cartesian_product(figures::FORMATS);
    chain!(tables, breakdown::FILES, [DATA_FILE])
        .map(str::to_owned)
        .chain(figures.map(|(name, format)| format!("{name}.{format}")))
}
