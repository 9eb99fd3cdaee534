//! Texts' unit vectors, on disk.
//!
//! As in the journal, each process writes a [file] of its own.
//!
//! A server may come to serve another model under the same name. Its vectors then go into the next *generation* of the
//! store, and only the latest is ever read.

mod file;
mod index;

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use divlab_llm::journal::{self, AppendFile};
use file::{Key, Slot, StoredFile, entry_length, key_of, placed, push_entry, read_vector};
use index::Index;
use itertools::Itertools;
use ndarray::{Array2, ArrayView1};
use tempfile::TempDir;

use crate::error::{Error, Result};

/// A cache gets a new index once that lacks this many vectors. Reading fewer takes no time that anyone would notice.
const MOST_UNINDEXED: usize = 10_000;

/// Vectors that are not to be kept go to a file past this many bytes. For a few texts, a file costs more than their score.
const MOST_SCRATCH_MEMORY: usize = 16 << 20;

/// One model gives the same text vectors at least this close, whatever its batches and its hardware.
const SAME_MODEL_COSINE: f32 = 0.995;

pub struct VectorStore {
    root: PathBuf,
    fingerprint: String,
    generation: usize,
    folder: PathBuf,
    /// 0 until there is a vector.
    dimensions: usize,
    /// Each with the length that has been read or written.
    files: Vec<(PathBuf, u64)>,
    /// Only a cache has one. Paid vectors are always looked at themselves.
    index: Option<Index>,
    /// Those that the index lacks.
    places: HashMap<Key, Slot>,
    /// The last of `files`, if it is this process's.
    own: Option<AppendFile>,
    /// The entries that are in no file.
    memory: Vec<u8>,
    has_failed: bool,
    /// It is last, so that a temporary folder's files are closed before it is removed.
    kind: Kind,
}

enum Kind {
    Lasting,
    Cache,
    /// Its folder is made when it is first needed.
    Scratch(Option<TempDir>),
}

impl VectorStore {
    /// The vectors, anywhere under `root`, of the embedder that `fingerprint` names.
    pub fn open(root: &Path, fingerprint: &str) -> Self {
        Self::of_generation(root, fingerprint, 0, Kind::Lasting)
    }

    /// The same for a cache that many commands share, and that may grow far larger than any of them needs.
    pub fn open_cache(root: &Path, fingerprint: &str) -> Self {
        Self::of_generation(root, fingerprint, 0, Kind::Cache)
    }

    /// An empty store, which leaves nothing behind.
    pub fn scratch(fingerprint: &str) -> Self {
        Self::empty(&std::env::temp_dir(), fingerprint, 0, Kind::Scratch(None))
    }

    /// The same as [`open`](Self::open) for a server, whose store may have generations.
    pub fn open_latest(root: &Path, fingerprint: &str) -> Self {
        let later = (1..).map(|generation| Self::of_generation(root, fingerprint, generation, Kind::Lasting));
        later.take_while(|store| !store.is_empty()).last().unwrap_or_else(|| Self::open(root, fingerprint))
    }

    pub fn next_generation(&self) -> Self {
        Self::of_generation(&self.root, &self.fingerprint, self.generation + 1, Kind::Lasting)
    }

    fn of_generation(root: &Path, fingerprint: &str, generation: usize, kind: Kind) -> Self {
        let mut store = Self::empty(root, fingerprint, generation, kind);
        let embedder = store.id();
        store.read(StoredFile::all_under(root).filter(|stored| stored.embedder == embedder).collect());
        store
    }

    fn empty(root: &Path, fingerprint: &str, generation: usize, kind: Kind) -> Self {
        let suffix = if generation == 0 { String::new() } else { format!(" generation {generation}") };
        let embedder = hex::encode(&key_of(&format!("{fingerprint}{suffix}"))[..8]);
        Self {
            root: root.to_owned(),
            fingerprint: fingerprint.to_owned(),
            generation,
            folder: root.join("embeddings").join(embedder),
            dimensions: 0,
            files: Vec::new(),
            index: None,
            places: HashMap::new(),
            own: None,
            memory: Vec::new(),
            has_failed: false,
            kind,
        }
    }

    /// Reads all of the `found` files that an index does not cover.
    fn read(&mut self, found: Vec<StoredFile>) {
        let lengths: HashMap<&Path, u64> = found.iter().map(|stored| (&*stored.path, stored.length())).collect();
        let holds = |index: &Index| index.files.iter().all(|(path, length)| lengths.get(&**path) >= Some(length));
        self.index =
            matches!(self.kind, Kind::Cache).then(|| Index::open(&self.root, &self.folder)).flatten().filter(holds);
        self.files.extend(self.index.iter().flat_map(|index| index.files.clone()));
        let indexed: HashMap<PathBuf, usize> = self.files.iter().map(|(path, _)| path.clone()).zip(0..).collect();
        for stored in &found {
            if ![0, stored.dimensions].contains(&self.dimensions) {
                continue;
            }
            let number = indexed.get(&stored.path).copied().unwrap_or_else(|| {
                self.files.push((stored.path.clone(), 0));
                self.files.len() - 1
            });
            let start = std::mem::replace(&mut self.files[number].1, lengths[&*stored.path]);
            for (key, place) in stored.entries(number as u32, start..self.files[number].1) {
                self.places.entry(key).or_insert(place);
            }
            if start > 0 || !self.places.is_empty() {
                self.dimensions = stored.dimensions;
            }
        }
    }

    fn slot(&self, key: &Key) -> Option<Slot> {
        self.places.get(key).copied().or_else(|| self.index.as_ref()?.find(key))
    }

    /// How many sound vectors, of any embedder, are under `root`. A file and its copies count once.
    pub fn count_under(root: &Path) -> usize {
        let counted = StoredFile::all_under(root).map(|stored| {
            let count = stored.entries(0, 0..stored.length()).count();
            ((stored.embedder, stored.origin), count)
        });
        counted.into_grouping_map().max().values().sum()
    }

    /// Makes sure that vectors can be stored, before any is paid for.
    pub fn require_writable(&self) -> Result<()> {
        let probe = fs::create_dir_all(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder));
        Ok(probe.map(drop).map_err(journal::Error::writing(&self.folder))?)
    }

    /// Those of `texts` that are not here yet, each once.
    pub fn missing<'a>(&self, texts: &[&'a str]) -> Vec<&'a str> {
        let keyed = texts.iter().map(|&text| (key_of(text), text)).filter(|(key, _)| self.slot(key).is_none());
        keyed.unique_by(|&(key, _)| u128::from_ne_bytes(key)).map(|(_, text)| text).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty() && self.index.is_none()
    }

    /// Tells this store from any other.
    pub fn id(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether it has the vector of the whole of `text`.
    pub fn has_whole(&self, text: &str) -> bool {
        self.slot(&key_of(text)).is_some_and(|place| !place.truncated)
    }

    /// Whether it has a vector of `text` that the model which gave `vector` cannot have given.
    pub fn contradicts(&self, text: &str, vector: ArrayView1<f32>) -> bool {
        let differs =
            |stored: Array2<f32>| stored.len() != vector.len() || stored.row(0).dot(&vector) < SAME_MODEL_COSINE;
        self.has_whole(text) && self.vectors(&[text]).is_ok_and(differs)
    }

    /// `truncated` lists the texts that the embedder did not read to their end. A text's first vector stands.
    pub fn insert(&mut self, texts: &[&str], vectors: &Array2<f32>, truncated: &[usize]) -> Result<()> {
        let entries = self.entries_for(texts, vectors, truncated)?;
        let is_scratch = matches!(self.kind, Kind::Scratch(_));
        let (file, start) = if is_scratch && self.memory.len() + entries.len() <= MOST_SCRATCH_MEMORY {
            let start = self.memory.len() as u64;
            self.memory.extend(&entries);
            (None, start)
        } else {
            let start = self.own_file().and_then(|file| file.append(&entries));
            let start = start.map_err(journal::Error::writing(&self.folder))?;
            let own = self.files.len() - 1;
            self.files[own].1 = start + entries.len() as u64;
            (Some(own as u32), start)
        };
        for (key, place) in self.places_of(&entries, file, start) {
            self.places.entry(key).or_insert(place);
        }
        Ok(())
    }

    /// The same in memory, in the place of any earlier vectors. It is for when the disk fails.
    pub fn hold(&mut self, texts: &[&str], vectors: &Array2<f32>, truncated: &[usize]) -> Result<()> {
        let entries = self.entries_for(texts, vectors, truncated)?;
        self.places.extend(self.places_of(&entries, None, self.memory.len() as u64));
        self.memory.extend(entries);
        self.has_failed = true;
        Ok(())
    }

    /// Whether the disk has failed it.
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    fn entries_for(&mut self, texts: &[&str], vectors: &Array2<f32>, truncated: &[usize]) -> Result<Vec<u8>> {
        if ![0, vectors.ncols()].contains(&self.dimensions) {
            let (new, old) = (vectors.ncols(), self.dimensions);
            return Err(Error::Failure(format!("its vectors have {new} dimensions, but its earlier ones have {old}")));
        }
        self.dimensions = vectors.ncols();
        let (mut entries, truncated) = (Vec::new(), HashSet::<&usize>::from_iter(truncated));
        for (index, (text, vector)) in texts.iter().zip(vectors.outer_iter()).enumerate() {
            push_entry(&mut entries, text, truncated.contains(&index), vector);
        }
        Ok(entries)
    }

    fn places_of(&self, entries: &[u8], file: Option<u32>, start: u64) -> Vec<(Key, Slot)> {
        let length = entry_length(self.dimensions);
        entries
            .chunks(length)
            .zip((start..).step_by(length))
            .map(|(entry, offset)| placed(entry, file, offset))
            .collect()
    }

    /// Forces what was inserted to the disk.
    pub fn sync(&mut self) -> Result<()> {
        Ok(self.own.as_mut().map_or(Ok(()), AppendFile::sync).map_err(journal::Error::writing(&self.folder))?)
    }

    pub fn is_truncated(&self, text: &str) -> bool {
        self.slot(&key_of(text)).is_some_and(|place| place.truncated)
    }

    /// One row for each of `texts`, none of which may be missing.
    pub fn vectors(&self, texts: &[&str]) -> Result<Array2<f32>> {
        let failed = |error| Error::Failure(format!("cannot read the vectors in {}: {error}", self.folder.display()));
        self.read_vectors(texts).map_err(failed)
    }

    /// Each file is read from its start towards its end.
    fn read_vectors(&self, texts: &[&str]) -> io::Result<Array2<f32>> {
        let keys = texts.iter().map(|text| key_of(text)).collect_vec();
        let slots: Option<Vec<(Slot, usize)>> =
            keys.iter().zip(0..).map(|(key, row)| Some((self.slot(key)?, row))).collect();
        let mut slots = slots.ok_or(io::ErrorKind::NotFound)?;
        slots.sort_unstable_by_key(|(slot, _)| (slot.file, slot.offset));
        let mut vectors = Array2::zeros((texts.len(), self.dimensions));
        let mut entry = vec![0; entry_length(self.dimensions)];
        for slots in slots.chunk_by(|a, b| a.0.file == b.0.file) {
            let opened = slots[0].0.file.map(|file| File::open(&self.files[file as usize].0));
            let (mut file, mut position) = (opened.transpose()?.map(BufReader::new), 0);
            for &(Slot { offset, .. }, row) in slots {
                match &mut file {
                    Some(file) => {
                        file.seek_relative(offset as i64 - position).and_then(|()| file.read_exact(&mut entry))
                    }
                    None => (&self.memory[offset as usize..]).read_exact(&mut entry),
                }?;
                position = offset as i64 + entry.len() as i64;
                if !entry.starts_with(&keys[row])
                    || !read_vector(&entry, vectors.row_mut(row).into_slice().unwrap_or_default())
                {
                    return Err(io::Error::other("a file has changed"));
                }
            }
        }
        Ok(vectors)
    }

    fn own_file(&mut self) -> io::Result<&mut AppendFile> {
        match &mut self.own {
            Some(file) => Ok(file),
            none => {
                if let Kind::Scratch(folder @ None) = &mut self.kind {
                    self.folder = folder.insert(tempfile::tempdir()?).path().to_owned();
                }
                let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
                let name = format!("{started:020}-{}-{}.vectors", std::process::id(), self.dimensions);
                let file = AppendFile::create(self.folder.join(name))?;
                self.files.push((file.path().to_owned(), 0));
                Ok(none.insert(file))
            }
        }
    }
}

impl Drop for VectorStore {
    /// Without a new index, the next command is only slower.
    fn drop(&mut self) {
        if matches!(self.kind, Kind::Cache) && self.places.len() >= MOST_UNINDEXED && !self.has_failed {
            let slots = self.places.drain().chain(self.index.iter().flat_map(Index::slots)).collect();
            drop(Index::write(&self.root, &self.folder, &self.files, slots));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scratch_store_takes_a_folder_only_when_it_is_large_and_removes_it() {
        let texts = (0..2000).map(|number| number.to_string()).collect_vec();
        let texts = texts.iter().map(String::as_str).collect_vec();
        let vectors = Array2::from_shape_fn((2000, 4096), |(row, column)| f32::from(row == column));
        let mut store = VectorStore::scratch("model");
        for (rows, has_folder) in [(0..1000, false), (1000..2000, true)] {
            store.insert(&texts[rows.clone()], &vectors.slice(ndarray::s![rows, ..]).to_owned(), &[]).unwrap();
            assert_eq!(store.folder.exists(), has_folder);
        }
        assert!(store.vectors(&texts).unwrap() == vectors && !store.has_failed());
        let folder = store.folder.clone();
        drop(store);
        assert!(!folder.exists());
    }
}
