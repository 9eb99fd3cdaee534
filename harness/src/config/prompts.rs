//! The `[prompts]` table.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::problem::{Checked, Problem};
use crate::error::suggest;
use crate::prompts::{File, Set, Templates};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PromptsTable {
    set: Option<String>,
    path: Option<PathBuf>,
}

impl PromptsTable {
    /// The table of a run folder's config, which has every prompt beside it.
    pub(super) fn stored(templates: &Templates) -> Self {
        Self { set: Some(templates.set().name.to_owned()), path: Some("prompts".into()) }
    }

    /// The user's own files, over the chosen one of `sets`.
    pub(super) fn check(&self, files: &[File], sets: &[Set], folder: &Path) -> Checked<Templates> {
        let name = self.set.as_deref().unwrap_or(Set::CLASSIC.name);
        let set = sets.iter().find(|set| set.name == name).ok_or_else(|| {
            let advice = suggest(name, sets.iter().map(|set| set.name));
            Problem::new("prompts.set", format!("unknown set of prompts `{name}`; {advice}"))
        })?;
        let own = self.path.as_ref().map(|path| Templates::read(&folder.join(path), files)).transpose()?;
        Ok(own.unwrap_or_default().over(&Templates::built_in(files, *set)))
    }
}
