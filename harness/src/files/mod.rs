//! Writes and removes files, so that a reader or a crash never meets half of one.

mod output_folder;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use output_folder::OutputFolder;

use crate::error::{Error, Result};

/// Replaces `path` by rename, so that no reader sees half a file. A file that would not change is left alone.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Made as any other file is: a temporary file's usual mode would shut colleagues out.
        let draft = tempfile::Builder::new().prefix(".draft-").make_in(folder, |path| File::create_new(path))?;
        let mut writer = BufWriter::new(draft.as_file());
        write(&mut writer)?;
        writer.into_inner()?;
        if have_same_bytes(draft.path(), path).unwrap_or(false) {
            return Ok(());
        }
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        io::Result::Ok(())
    };
    attempt().map_err(Error::writing(path))
}

pub fn replace_with(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(content.as_ref()))
}

/// Writes one line of JSON for each of `rows`.
pub fn write_json_lines(path: &Path, rows: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    replace(path, |file| rows.into_iter().try_for_each(|row| writeln!(file, "{}", serde_json::to_string(&row)?)))
}

/// When the file last changed, if it exists.
pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// This is long enough to tell apart the versions of one file.
pub fn short_hash(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..4])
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
