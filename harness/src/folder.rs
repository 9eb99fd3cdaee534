//! The run folder: its file names, its lock, and how derived files are replaced.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::terminal;

pub const CONTRASTS: &str = "contrasts.csv";
pub const CONTRASTS_BY_CATEGORY: &str = "contrasts_by_category.csv";
pub const CONTRASTS_BY_MEASURE: &str = "contrasts_by_measure.csv";
pub const VERDICTS: &str = "verdicts.csv";
pub const REPORT_DATA: &str = "report.json";
pub const REPORT: &str = "report.html";
pub const LATEX: &str = "table.tex";
pub const MARKDOWN: &str = "table.md";

/// What else a run of the study, or of a scenario, would replace.
const OTHER_NAMES: [&str; 11] = [
    "inputs",
    "cache",
    "logs",
    "utterances.jsonl",
    "games.csv",
    "win_rates.csv",
    "standings.csv",
    "members.csv",
    "member_agreement.csv",
    "talk.csv",
    "rankings.csv",
];

pub struct RunFolder(PathBuf);

/// Keeps a second run of the same work out. It dies with its process.
pub struct Lock(#[allow(dead_code, reason = "held, never read")] Vec<File>);

impl RunFolder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("inputs").join("config.toml")
    }

    pub fn perspectives(&self) -> PathBuf {
        self.0.join("perspectives.jsonl")
    }

    pub fn answers(&self) -> PathBuf {
        self.0.join("answers.jsonl")
    }

    pub fn usage(&self) -> PathBuf {
        self.0.join("usage.csv")
    }

    pub fn scores(&self) -> PathBuf {
        self.0.join("scores.csv")
    }

    pub fn ratings(&self) -> PathBuf {
        self.0.join("ratings.jsonl")
    }

    pub fn agreement(&self) -> PathBuf {
        self.0.join("agreement.csv")
    }

    /// All that follows from the scores, and so goes stale with them, apart from the figures.
    pub fn analysis_files(&self) -> impl Iterator<Item = PathBuf> {
        let names =
            [CONTRASTS, CONTRASTS_BY_CATEGORY, CONTRASTS_BY_MEASURE, VERDICTS, REPORT_DATA, REPORT, LATEX, MARKDOWN];
        [self.scores(), self.summary(), self.versions()].into_iter().chain(names.map(|name| self.0.join(name)))
    }

    /// Vectors that were paid for.
    pub fn paid_embeddings(&self) -> PathBuf {
        self.journal().join("embeddings")
    }

    pub fn summary(&self) -> PathBuf {
        self.0.join("summary.csv")
    }

    pub fn versions(&self) -> PathBuf {
        self.0.join("versions.json")
    }

    pub fn figures(&self) -> PathBuf {
        self.0.join("figures")
    }

    pub fn embeddings(&self) -> Result<PathBuf> {
        Ok(self.scratch("cache")?.join("embeddings"))
    }

    pub fn require_journal(&self) -> Result<()> {
        if self.journal().is_dir() {
            return Ok(());
        }
        Err(Error::in_file(&self.0, "there is no journal to replay; check --out, or run without --offline"))
    }

    /// Refuses a folder that is no run folder but holds names that a run would replace.
    pub fn require_ours_or_free(&self) -> Result<()> {
        if self.0.is_file() {
            return Err(Error::in_file(&self.0, "this is a file; --out names a folder"));
        }
        let files = [self.perspectives(), self.answers(), self.usage(), self.ratings(), self.agreement()];
        let taken = files
            .into_iter()
            .chain(self.analysis_files())
            .chain(OTHER_NAMES.map(|name| self.0.join(name)))
            .find(|path| path.exists());
        // Looked at second, since a shard that starts beside this one makes its lock first.
        match taken.filter(|_| !self.journal().is_dir() && !self.0.join("locks").join("run").exists()) {
            Some(path) => Err(Error::in_file(
                &path,
                "a run would replace this, and no journal stands beside it; name a new folder with --out",
            )),
            None => Ok(()),
        }
    }

    /// Copies the stored inputs to `inputs/earlier/`, under a name that comes from their content.
    pub fn keep_inputs(&self) -> Result<PathBuf> {
        let inputs = self.0.join("inputs");
        let mut names = Vec::from(["config.toml", "questions.jsonl", "prompts", "conditions"].map(PathBuf::from));
        let mut files: BTreeMap<PathBuf, Vec<u8>> = BTreeMap::new();
        while let Some(name) = names.pop() {
            names.extend(
                fs::read_dir(inputs.join(&name))
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| name.join(entry.file_name())),
            );
            files.extend(fs::read(inputs.join(&name)).ok().map(|content| (name, content)));
        }
        let earlier = inputs.join("earlier");
        let copy = earlier.join(short_hash(&files.values().flatten().copied().collect::<Vec<u8>>()));
        files.iter().try_for_each(|(name, content)| replace_with(&copy.join(name), content).map(drop))?;
        Ok(earlier)
    }

    /// Claims the whole run, or the share `index` of `count`. Shares of one count can run together.
    pub fn lock(&self, share: Option<(u32, u32)>) -> Result<Lock> {
        let folder = self.scratch("locks")?;
        let take = |name: &str, lock: fn(&File) -> Result<(), TryLockError>| {
            let path = folder.join(name);
            let file =
                File::options().read(true).append(true).create(true).open(&path).map_err(Error::writing(&path))?;
            match lock(&file) {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::Failure(format!(
                        "another divlab is already doing this work in {}; wait for it, or stop it. `divlab status` shows its progress",
                        self.0.display()
                    )));
                }
                Err(TryLockError::Error(error)) => {
                    terminal::warn(format!(
                        "cannot lock {} ({error}), so take care not to start this run twice",
                        path.display()
                    ));
                }
            }
            Ok(file)
        };

        let Some((index, count)) = share else { return Ok(Lock(vec![take("run", File::try_lock)?])) };
        let own_count = format!("of-{count}");
        let held = vec![
            take("run", File::try_lock_shared)?,
            take(&own_count, File::try_lock_shared)?,
            take(&format!("shard-{index}-of-{count}"), File::try_lock)?,
        ];
        // Shares of another count overlap with this one. Siblings check at the same moment, so take turns.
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
    fn scratch(&self, name: &str) -> Result<PathBuf> {
        let folder = self.0.join(name);
        replace_with(&folder.join(".gitignore"), "*\n")?;
        Ok(folder)
    }
}

/// Replaces `path` by rename, so that no reader sees half a file. Returns whether it changed.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<bool> {
    let attempt = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Made as any other file is: a temporary file's usual mode would shut colleagues out.
        let draft = tempfile::Builder::new().prefix(".draft-").make_in(folder, |path| File::create_new(path))?;
        let mut writer = BufWriter::new(draft.as_file());
        write(&mut writer)?;
        writer.into_inner()?;
        if have_same_bytes(draft.path(), path).unwrap_or(false) {
            return Ok(false);
        }
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        io::Result::Ok(true)
    };
    attempt().map_err(Error::writing(path))
}

pub fn replace_with(path: &Path, content: impl AsRef<[u8]>) -> Result<bool> {
    replace(path, |file| file.write_all(content.as_ref()))
}

/// Enough to tell apart the versions of one file.
pub fn short_hash(content: &[u8]) -> String {
    divlab_runtime::hex(&Sha256::digest(content)[..4])
}

/// Deletes a derived file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(Error::writing(path)(error)) }
    })
}

fn have_same_bytes(a: &Path, b: &Path) -> io::Result<bool> {
    let (mut a, mut b) = (BufReader::new(File::open(a)?), BufReader::new(File::open(b)?));
    loop {
        let (from_a, from_b) = (a.fill_buf()?, b.fill_buf()?);
        let shared = from_a.len().min(from_b.len());
        if shared == 0 || from_a[..shared] != from_b[..shared] {
            return Ok(from_a.is_empty() && from_b.is_empty());
        }
        a.consume(shared);
        b.consume(shared);
    }
}
