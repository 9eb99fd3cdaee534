//! The folder that `divlab score` writes into.

use std::path::{Path, PathBuf};

use itertools::{Itertools, chain};

use super::Arguments;
use crate::analysis::points::SUMMARY;
use crate::analysis::report::{DATA_FILE, PAGE_FILE};
use crate::analysis::{breakdown, figures};
use crate::error::{Error, Result};
use crate::files::{remove, replace_with};
use crate::input::short_name;

pub const SCORES: &str = "scores.csv";
pub const CONTRASTS: &str = "contrasts.csv";
pub const CONTRASTS_BY_MEASURE: &str = "contrasts_by_measure.csv";
pub const MARKDOWN: &str = "table.md";
pub const LATEX: &str = "table.tex";
pub const FIGURE: &str = "comparison";

/// Lists the files that are divlab's. It is written first, so that a command that was interrupted can be run again.
const MANIFEST: &str = ".divlab-files";

/// A comparison that has no manifest wrote these.
const WITHOUT_MANIFEST: [&str; 5] = [SCORES, CONTRASTS, CONTRASTS_BY_MEASURE, "comparison.svg", "comparison.png"];

pub struct Folder(PathBuf);

impl Folder {
    /// `None` if no files are asked for. Refuses a folder in which they would replace files that divlab did not write.
    pub fn choose(Arguments { files, out, compare, speaker, is_library, .. }: &Arguments) -> Result<Option<Self>> {
        let default = compare.as_ref().or(speaker.as_ref()).filter(|_| !is_library).map(|column| {
            let name = format!("{}-by-{column}", files.first().map(|file| short_name(file)).unwrap_or_default());
            Path::new("results").join(name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
        });
        let Some(folder) = out.clone().or(default) else { return Ok(None) };

        let is_comparison = ["comparison.svg", CONTRASTS].iter().all(|name| folder.join(name).exists());
        let ours = std::fs::read_to_string(folder.join(MANIFEST))
            .unwrap_or_else(|_| if is_comparison { WITHOUT_MANIFEST.join("\n") } else { String::new() });
        let inputs = files.iter().flat_map(|file| file.canonicalize()).collect_vec();
        let is_in_the_way = |name: &String| {
            folder
                .join(name)
                .canonicalize()
                .is_ok_and(|path| inputs.contains(&path) || !ours.lines().contains(name.as_str()))
        };
        let obstacle = names().chain(["journal".to_owned()]).find(is_in_the_way).map(|name| folder.join(name));
        match obstacle.or(folder.is_file().then(|| folder.clone())) {
            Some(path) => Err(Error::in_file(
                &path,
                "this stands in the way of the files to write; name another folder with --out",
            )),
            None => Ok(Some(Self(folder))),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Removes an earlier command's files, which must not stand beside other scores.
    pub fn clear(&self) -> Result<()> {
        replace_with(&self.0.join(MANIFEST), names().join("\n"))?;
        names().try_for_each(|name| remove(&self.0.join(name)))
    }

    /// Returns the files that were written, with a figure's formats as one.
    pub fn finish(&self) -> Result<Vec<String>> {
        let written = names().filter(|name| self.0.join(name).exists()).collect_vec();
        replace_with(&self.0.join(MANIFEST), written.join("\n"))?;
        let shown = written.into_iter().filter(|name| !name.ends_with(".png") && !name.ends_with(".pdf"));
        Ok(shown.map(|name| name.replace(".svg", ".{svg,png,pdf}")).collect())
    }
}

/// Every file that the command may write.
fn names() -> impl Iterator<Item = String> {
    let tables = [PAGE_FILE, SUMMARY, MARKDOWN, LATEX, SCORES, CONTRASTS, CONTRASTS_BY_MEASURE];
    let figures = chain!([FIGURE], breakdown::FIGURES).cartesian_product(figures::FORMATS);
    chain!(tables, breakdown::FILES, [DATA_FILE])
        .map(str::to_owned)
        .chain(figures.map(|(name, format)| format!("{name}.{format}")))
}
