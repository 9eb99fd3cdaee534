//! Episodes in which a person has taken a model's place. No config asks for them, so they are found in the journal.
//! They are shown and counted, but are in no measure.

use std::path::{Path, PathBuf};

use divlab_llm::Address;

use super::{OpenRun, RunFolder, Status};
use crate::analysis::report::{self, Report, Section};
use crate::error::Result;
use crate::files::{Purpose, create_with};
use crate::models::Mode;

/// This ends the condition in the addresses of such an episode.
pub const PLAYED_BY_PERSON: &str = ", played";

/// The folder of their transcripts.
pub const FOLDER: &str = "played";

/// The parts of an address that name such an episode.
const PARTS: [&str; 4] = ["condition", "replicate", "premise", "participant"];

pub struct ByPeople {
    pub status: Status,
    pub section: Section,
    /// Each with its name in the [`FOLDER`].
    pub files: Vec<(String, String)>,
}

/// The episode that the record at `address` belongs to, if a person has played it.
pub(super) fn episode_of(address: &Address) -> Option<Address> {
    address.text("condition")?.strip_suffix(PLAYED_BY_PERSON)?;
    let parts = address.parts().filter(|(name, _)| PARTS.contains(name));
    Some(parts.fold(Address::default(), |episode, (name, part)| episode.with(name, part.clone())))
}

impl ByPeople {
    pub(super) fn write_files(&self, folder: &RunFolder) -> Result<()> {
        let write = |draft: &Path| {
            self.files.iter().try_for_each(|(name, text)| create_with(&draft.join(FOLDER).join(name), text))
        };
        folder.output().add(Purpose::Played, write).map(drop)
    }
}

/// Brings the transcripts and the report up to date after a sitting, and returns the report's page. The rest of the
/// `stored` report stays, since it would take an embedder to make it again.
pub async fn write(open: &OpenRun, stored: Option<Report>) -> Result<Option<PathBuf>> {
    let replaying = open.replaying(Mode::Plain);
    let mut played = open.scenario.clone().play(replaying.clone()).await?;
    played.judge(&replaying).await;
    let Some(people) = played.by_people() else { return Ok(None) };
    people.write_files(&open.folder)?;
    let mut report = stored.unwrap_or_else(|| Report { name: open.setup.name.clone(), ..Report::default() });
    match report.sections.iter_mut().find(|section| section.title == people.section.title) {
        Some(section) => *section = people.section,
        None => report.sections.push(people.section),
    }
    open.folder.output().add(Purpose::Results, |draft| report.write(open.folder.path(), draft, &open.events))?;
    Ok(Some(open.folder.file(report::PAGE_FILE)))
}
