//! A folder that a command writes its results into, and that may hold the user's own files too.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{remove, replace_with};
use crate::error::{Error, Result};

/// Lists the files that are divlab's. It is written first, so that a command that was interrupted can be run again.
const MANIFEST: &str = ".divlab-files";

pub struct OutputFolder {
    path: PathBuf,
    /// Every file that the command may write.
    names: Vec<String>,
}

impl OutputFolder {
    /// Refuses a folder in which `names` would replace one of the `inputs`, or a file that divlab did not write. If the
    /// folder has no manifest, the `unlisted` files count as divlab's.
    pub fn claim(path: PathBuf, names: Vec<String>, inputs: &[PathBuf], unlisted: &[&str]) -> Result<Self> {
        let ours = std::fs::read_to_string(path.join(MANIFEST)).unwrap_or_else(|_| unlisted.join("\n"));
        let inputs = inputs.iter().flat_map(|file| file.canonicalize()).collect_vec();
        let is_in_the_way = |name: &&str| {
            path.join(name).canonicalize().is_ok_and(|file| inputs.contains(&file) || !ours.lines().contains(name))
        };
        let obstacle = names.iter().map(String::as_str).chain(["journal"]).find(is_in_the_way);
        match obstacle.map(|name| path.join(name)).or(path.is_file().then(|| path.clone())) {
            Some(obstacle) => Err(Error::in_file(
                &obstacle,
                "this stands in the way of the files to write; name another folder with --out",
            )),
            None => Ok(Self { path, names }),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes an earlier command's files, which must not stand beside other results.
    pub fn clear(&self) -> Result<()> {
        replace_with(&self.path.join(MANIFEST), self.names.join("\n"))?;
        self.names.iter().try_for_each(|name| remove(&self.path.join(name)))
    }

    /// Returns the files that were written, with a figure's formats as one.
    pub fn finish(&self) -> Result<Vec<String>> {
        let written = self.names.iter().filter(|name| self.path.join(name).exists());
        replace_with(&self.path.join(MANIFEST), written.clone().join("\n"))?;
        let shown = written.filter(|name| !name.ends_with(".png") && !name.ends_with(".pdf"));
        Ok(shown.map(|name| name.replace(".svg", ".{svg,png,pdf}")).collect())
    }
}
