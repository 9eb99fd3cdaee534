//! Says where a large cache has each vector, so that a small command need not read the whole of it.
//!
//! The file is a line of JSON, and then records in the order of their keys. It can always be made again.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::file::{Key, Slot};
use crate::sync::lock;

const NAME: &str = "index";
/// Keys are hashes, so their first bits split them evenly. A part is read when it is first needed.
const PARTS: usize = 1024;
/// A key, a file's number, an offset, and whether the text was truncated.
const RECORD: usize = 16 + 4 + 8 + 1;
const MAX_HEADER_BYTES: u64 = 64 << 20;

pub struct Index {
    /// The files that it covers, each with its length at that time.
    pub files: Vec<(PathBuf, u64)>,
    /// Where each part begins among the records, and where the last ends.
    bounds: Vec<usize>,
    reader: Mutex<BufReader<File>>,
    records_start: u64,
    parts: Vec<OnceLock<Vec<(Key, Slot)>>>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// Their paths lead from the store's root, so that a cache can be moved.
    files: Vec<(PathBuf, u64)>,
    bounds: Vec<usize>,
}

impl Index {
    /// `None` unless the `folder`, which lies under `root`, has a whole index.
    pub fn open(root: &Path, folder: &Path) -> Option<Self> {
        let mut reader = BufReader::new(File::open(folder.join(NAME)).ok()?);
        let mut line = Vec::new();
        let records_start = reader.by_ref().take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok()? as u64;
        let Header { files, bounds } = serde_json::from_slice(&line).ok()?;
        let record_bytes = reader.get_ref().metadata().ok()?.len().checked_sub(records_start)?;
        let is_whole = bounds.len() == PARTS + 1
            && bounds.is_sorted()
            && bounds[PARTS].checked_mul(RECORD) == usize::try_from(record_bytes).ok();
        is_whole.then(|| Self {
            files: files.into_iter().map(|(path, length)| (root.join(path), length)).collect(),
            bounds,
            reader: reader.into(),
            records_start,
            parts: (0..PARTS).map(|_| OnceLock::new()).collect(),
        })
    }

    /// Takes the place of any earlier index at once, so that a process which has that open can go on.
    pub fn write(root: &Path, folder: &Path, files: &[(PathBuf, u64)], mut slots: Vec<(Key, Slot)>) -> io::Result<()> {
        slots.par_sort_by_key(|(key, _)| u128::from_be_bytes(*key));
        slots.dedup_by_key(|(key, _)| *key);
        let bounds = (0..=PARTS).map(|part| slots.partition_point(|(key, _)| part_of(key) < part)).collect();
        let files = files.iter().map(|(path, length)| (path.strip_prefix(root).unwrap_or(path).to_owned(), *length));
        let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        writeln!(draft, "{}", serde_json::to_string(&Header { files: files.collect(), bounds })?)?;
        for (key, Slot { file, offset, truncated }) in slots {
            let file = file.ok_or(io::ErrorKind::InvalidInput)?;
            draft.write_all(&[&key[..], &file.to_le_bytes(), &offset.to_le_bytes(), &[truncated.into()]].concat())?;
        }
        draft.into_inner()?.persist(folder.join(NAME))?;
        Ok(())
    }

    pub fn find(&self, key: &Key) -> Option<Slot> {
        let part = self.part(part_of(key));
        part.binary_search_by(|(known, _)| known.cmp(key)).ok().map(|place| part[place].1)
    }

    pub fn slots(&self) -> impl Iterator<Item = (Key, Slot)> {
        (0..PARTS).flat_map(|part| self.part(part)).copied()
    }

    /// What cannot be read counts as missing, and so is computed again.
    fn part(&self, part: usize) -> &[(Key, Slot)] {
        let read = || {
            let mut bytes = vec![0; (self.bounds[part + 1] - self.bounds[part]) * RECORD];
            let mut reader = lock(&self.reader);
            reader.seek(SeekFrom::Start(self.records_start + (self.bounds[part] * RECORD) as u64))?;
            reader.read_exact(&mut bytes)?;
            io::Result::Ok(bytes.chunks(RECORD).filter_map(|record| self.parse(record)).collect())
        };
        self.parts[part].get_or_init(|| read().unwrap_or_default())
    }

    fn parse(&self, record: &[u8]) -> Option<(Key, Slot)> {
        let (key, rest) = record.split_first_chunk()?;
        let (file, rest) = rest.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (file, offset) = (u32::from_le_bytes(*file), u64::from_le_bytes(*offset));
        (offset < self.files.get(file as usize)?.1)
            .then_some((*key, Slot { file: Some(file), offset, truncated: rest != [0] }))
    }
}

fn part_of(key: &Key) -> usize {
    (usize::from(u16::from_be_bytes([key[0], key[1]])) * PARTS) >> u16::BITS
}
