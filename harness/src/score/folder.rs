//! The folder that `divlab score` writes into.

use std::path::{Path, PathBuf};

use itertools::{Itertools, chain};

use super::Arguments;
use crate::analysis::breakdown;
use crate::error::{Error, Result};
use crate::files::remove;
use crate::input::short_name;

pub const SCORES: &str = "scores.csv";
pub const CONTRASTS: &str = "contrasts.csv";
pub const CONTRASTS_BY_MEASURE: &str = "contrasts_by_measure.csv";
pub const FIGURE: &str = "comparison";

/// `None` if no files are asked for. Refuses a folder in which they would replace files that divlab did not write.
pub fn choose(Arguments { files, out, compare, speaker, .. }: &Arguments) -> Result<Option<PathBuf>> {
    let default = compare.as_ref().or(speaker.as_ref()).map(|column| {
        let name = format!("{}-by-{column}", files.first().map(|file| short_name(file)).unwrap_or_default());
        Path::new("results").join(name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
    });
    let Some(folder) = out.clone().or(default) else { return Ok(None) };

    let has = |figure: &str| folder.join(figure).with_extension("svg").exists();
    let has_comparison = has(FIGURE) && folder.join(CONTRASTS).exists();
    let has_breakdown = has(breakdown::FIGURES[0]);
    let of_breakdown = breakdown::FILES.map(|name| folder.join(name));
    let of_breakdown = chain!(of_breakdown, breakdown::FIGURES.into_iter().flat_map(|name| figure(&folder, name)));
    let mut paths = chain!(
        comparison_files(&folder).map(|path| (path, has_comparison)),
        of_breakdown.map(|path| (path, has_breakdown)),
        [(folder.join(SCORES), has_comparison || has_breakdown), (folder.join("journal"), false)],
        folder.is_file().then(|| (folder.clone(), false)),
    );
    let inputs = files.iter().flat_map(|file| file.canonicalize()).collect_vec();
    let is_input = |path: &Path| path.canonicalize().is_ok_and(|path| inputs.contains(&path));
    match paths.find(|(path, is_ours)| path.exists() && !is_ours || is_input(path)) {
        Some((path, _)) => {
            Err(Error::in_file(&path, "this stands in the way of the files to write; name another folder with --out"))
        }
        None => Ok(Some(folder.clone())),
    }
}

/// An earlier comparison must not stand beside other scores.
pub fn remove_comparison(folder: &Path) -> Result<()> {
    comparison_files(folder).try_for_each(|path| remove(&path))
}

pub fn figure(folder: &Path, name: &str) -> [PathBuf; 2] {
    ["svg", "png"].map(|extension| folder.join(name).with_extension(extension))
}

fn comparison_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    chain!([CONTRASTS, CONTRASTS_BY_MEASURE].map(|name| folder.join(name)), figure(folder, FIGURE))
}
