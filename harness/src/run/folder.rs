//! The run folder: the names that all scenarios share, and its lock.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use divlab_llm::journal::{Inputs, Journal};
use walkdir::WalkDir;

use super::{Shard, unrecorded};
use crate::config::{ConfigText, DEFAULT_SCENARIO};
use crate::config::{run_folder, stored_config};
use crate::embedding::{Keeping, Stores};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::{OutputFolder, Purpose, create_with, name_within, short_hash};

pub const USAGE: &str = "usage.csv";

#[derive(Clone)]
pub struct RunFolder(PathBuf);

/// Keeps a second run of the same work out. It ends with its process.
pub struct Lock(#[allow(dead_code, reason = "held, never read")] Vec<File>);

impl RunFolder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The folder of the run called `name`, which is `out` or else `results/<name>`.
    pub fn of(name: &str, out: Option<&Path>) -> Self {
        Self(run_folder(name, out))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn journal(&self) -> PathBuf {
        self.file("journal")
    }

    /// Holds the config of the last run, with every file that it names.
    pub fn inputs(&self) -> PathBuf {
        self.file("inputs")
    }

    pub fn config(&self) -> PathBuf {
        stored_config(&self.0)
    }

    pub fn usage(&self) -> PathBuf {
        self.file(USAGE)
    }

    pub fn vector_stores(&self) -> Stores {
        Stores { computed: Keeping::InRun(self.file("cache")), paid: self.journal() }
    }

    /// Whether a run has started here. One that has called no model has no journal, but has stored its inputs.
    pub fn holds_run(&self) -> bool {
        Journal::is_in(&self.journal()) || self.has_inputs()
    }

    fn has_inputs(&self) -> bool {
        OutputFolder::new(self.inputs()).has_record() || self.stored_config().is_some()
    }

    fn stored_config(&self) -> Option<ConfigText> {
        ConfigText::read(&self.config()).ok().filter(ConfigText::is_stored)
    }

    /// The way to write its files.
    pub fn output(&self) -> OutputFolder {
        let output = OutputFolder::new(&self.0);
        if output.has_record() || !self.holds_run() {
            return output;
        }
        let scenario = ConfigText::read(&self.config()).and_then(|config| config.scenario());
        output.inheriting(unrecorded::files_in(&self.0, scenario.as_deref().unwrap_or(DEFAULT_SCENARIO)).into_iter())
    }

    /// The inputs have a record of their own, since they travel with a shard's journal and the other files do not.
    pub fn output_of_inputs(&self) -> OutputFolder {
        let output = OutputFolder::new(self.inputs());
        if output.has_record() { output } else { output.inheriting(self.input_names().map(|it| (it, Purpose::Inputs))) }
    }

    fn input_names(&self) -> impl Iterator<Item = String> {
        let entries =
            WalkDir::new(self.inputs()).sort_by_file_name().into_iter().filter_entry(|it| !is_hidden(it.path()));
        let files = entries.flatten().filter(|entry| entry.file_type().is_file());
        files.filter_map(|entry| name_within(&self.inputs(), entry.path()))
    }

    /// The way for a command that is no run to write its results here, once it has read the files `inputs`.
    pub fn for_other_results(self, inputs: &[PathBuf]) -> Result<OutputFolder> {
        let advice = "name another folder with --out";
        if self.0.is_file() || self.holds_run() {
            return Err(Error::in_file(
                &self.0,
                format!("this file or run stands in the way of the results; {advice}"),
            ));
        }
        let output = OutputFolder::new(&self.0);
        let inputs: Vec<PathBuf> = inputs.iter().flat_map(|file| file.canonicalize()).collect();
        let mut earlier = output.names(Purpose::Results).into_iter().map(|name| self.file(&name));
        match earlier.find(|path| path.canonicalize().is_ok_and(|path| inputs.contains(&path))) {
            Some(input) => {
                Err(Error::in_file(&input, format!("this input stands in the way of the results; {advice}")))
            }
            None => Ok(output),
        }
    }

    /// Refuses a folder whose `journal` belongs to a run, or to the user, as a place for `divlab score` to keep vectors.
    pub fn require_fit_to_keep_vectors(&self) -> Result<()> {
        let journal = self.journal();
        let is_of_run = |inputs: Inputs| !inputs.parts.is_empty();
        let is_taken = if Journal::is_in(&journal) {
            Journal::first_inputs(&journal)?.is_some_and(is_of_run)
        } else {
            is_filled(&journal)
        };
        if is_taken || self.has_inputs() {
            return Err(Error::in_file(&self.0, "this holds a run, or another journal; name a new folder with --keep"));
        }
        Ok(())
    }

    /// Refuses, before anything is paid for, a folder that holds no run but has files where one of `scenario` writes.
    pub fn require_free(&self, scenario: &str) -> Result<()> {
        if self.0.is_file() {
            return Err(Error::in_file(&self.0, "this is a file; --out names a folder"));
        }
        let folders = [self.journal(), self.inputs(), self.file("cache")].into_iter().filter(|path| is_filled(path));
        let files = || unrecorded::files_in(&self.0, scenario).into_iter().map(|(name, _)| self.file(&name));
        // The files are looked for first. A sibling shard records its own before it writes them.
        match files().chain(folders).next().filter(|_| !self.holds_run()) {
            Some(path) => Err(Error::in_file(
                &path,
                "a run would replace this or write into it, and no journal of one stands beside it; name a new folder with --out",
            )),
            None => Ok(()),
        }
    }

    /// Copies the stored inputs into `inputs/earlier`, under a name that comes from their content.
    pub fn keep_inputs(&self) -> Result<PathBuf> {
        const EARLIER: &str = "earlier";
        let names = self.input_names().filter(|name| !Path::new(name).starts_with(EARLIER));
        let files: Vec<(Vec<u8>, String)> =
            names.filter_map(|name| Some((fs::read(self.inputs().join(&name)).ok()?, name))).collect();
        let content: Vec<u8> = files.iter().flat_map(|(content, _)| content).copied().collect();
        self.output_of_inputs().add(Purpose::Inputs, |draft| {
            let copy = draft.join(EARLIER).join(short_hash(&content));
            files.iter().try_for_each(|(content, name)| create_with(&copy.join(name), content))
        })?;
        Ok(self.inputs().join(EARLIER))
    }

    /// Claims the whole run, or one shard of it. Shards of one count can run together.
    pub fn lock(&self, shard: Option<Shard>, events: &Events) -> Result<Lock> {
        let folder = self.scratch("locks");
        fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
        let take = |name: &str, lock: fn(&File) -> Result<(), TryLockError>| {
            let path = folder.join(name);
            let file =
                File::options().read(true).append(true).create(true).open(&path).map_err(Error::writing(&path))?;
            match lock(&file) {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::Failure(format!(
                        "another divlab is already doing this work in {}; wait for it, or stop it. `divlab status` \
                         shows its progress",
                        self.0.display()
                    )));
                }
                Err(TryLockError::Error(error)) => {
                    events.warn(format!(
                        "cannot lock {} ({error}), so take care not to start this run twice",
                        path.display()
                    ));
                }
            }
            Ok(file)
        };

        let Some(Shard { index, count }) = shard else { return Ok(Lock(vec![take("run", File::try_lock)?])) };
        let own_count = format!("of-{count}");
        let held = vec![
            take("run", File::try_lock_shared)?,
            take(&own_count, File::try_lock_shared)?,
            take(&format!("shard-{index}-of-{count}"), File::try_lock)?,
        ];
        // Shards of another count overlap with this one. Siblings check at the same moment, so take turns.
        let _turn = take("turn", |file| file.lock().map_err(TryLockError::Error))?;
        for entry in fs::read_dir(&folder).map_err(Error::writing(&folder))?.flatten() {
            if let Some(name) = entry.file_name().to_str().filter(|name| name.starts_with("of-") && *name != own_count)
            {
                take(name, File::try_lock)?;
            }
        }
        Ok(Lock(held))
    }

    /// A folder that is safe to delete, and that git leaves out when a run is committed.
    pub fn scratch(&self, name: &str) -> PathBuf {
        let folder = self.0.join(name);
        // It may be there already, and a run loses nothing without it.
        drop(create_with(&folder.join(".gitignore"), "*\n"));
        folder
    }
}

/// Whether `path` is a file, or a folder with more in it than a command leaves that is killed as it starts.
fn is_filled(path: &Path) -> bool {
    let is_content = |entry: fs::DirEntry| {
        let is_empty = entry.metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
        entry.file_name() != "embeddings" && !is_hidden(&entry.path()) && !is_empty
    };
    path.is_file() || path.read_dir().into_iter().flatten().flatten().any(is_content)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
