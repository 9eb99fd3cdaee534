//! Texts' unit vectors, on disk.
//!
//! A file is a row of entries: 16 bytes of the text's SHA-256, a byte that says whether the text was
//! truncated, and the vector as little-endian f32. Its name ends in the vectors' length. As in the journal,
//! each process writes its own file.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use divlab_llm::journal::{self, AppendFile};
use itertools::Itertools;
use ndarray::{Array2, s};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::error::{Error, Result};

type Key = [u8; 16];
const VECTOR_OFFSET: usize = size_of::<Key>() + 1;

pub struct VectorStore {
    folder: PathBuf,
    /// 0 until there is a vector.
    dimensions: usize,
    files: Vec<PathBuf>,
    places: HashMap<Key, Place>,
    /// The last of `files`, if it is this process's.
    own: Option<AppendFile>,
}

#[derive(Clone, Copy)]
struct Place {
    file: usize,
    offset: u64,
    truncated: bool,
}

/// A `.vectors` file that was found.
struct StoredFile {
    path: PathBuf,
    /// The hash of its embedder's fingerprint.
    embedder: String,
    /// The time and the process that made it, which its copies share.
    origin: String,
    dimensions: usize,
}

impl VectorStore {
    /// The vectors, anywhere under `root`, of the embedder that `fingerprint` names.
    pub fn open(root: &Path, fingerprint: &str) -> Self {
        let embedder = hex::encode(&key_of(fingerprint)[..8]);
        let folder = root.join("embeddings").join(&embedder);
        let mut store = Self { folder, dimensions: 0, files: Vec::new(), places: HashMap::new(), own: None };
        for stored in StoredFile::all_under(root).filter(|stored| stored.embedder == embedder) {
            if ![0, stored.dimensions].contains(&store.dimensions) {
                continue;
            }
            for (key, place) in stored.entries(store.files.len()) {
                store.places.entry(key).or_insert(place);
                store.dimensions = stored.dimensions;
            }
            store.files.push(stored.path);
        }
        store
    }

    /// How many sound vectors, of any embedder, are under `root`. A file and its copies count once.
    pub fn count_under(root: &Path) -> usize {
        let counted = StoredFile::all_under(root).map(|stored| {
            let count = stored.entries(0).count();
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
        texts.iter().copied().filter(|text| !self.places.contains_key(&key_of(text))).unique().collect()
    }

    /// `truncated` lists the texts that the embedder did not read to their end.
    pub fn insert(&mut self, texts: &[&str], vectors: &Array2<f32>, truncated: &[usize]) -> Result<()> {
        if ![0, vectors.ncols()].contains(&self.dimensions) {
            let (new, old) = (vectors.ncols(), self.dimensions);
            return Err(Error::Failure(format!("its vectors have {new} dimensions, but its earlier ones have {old}")));
        }
        self.dimensions = vectors.ncols();
        let mut entries = Vec::new();
        for (index, (text, vector)) in texts.iter().zip(vectors.outer_iter()).enumerate() {
            entries.extend(key_of(text));
            entries.push(truncated.contains(&index).into());
            entries.extend(vector.iter().flat_map(|value| value.to_le_bytes()));
        }
        let written = self.own_file().and_then(|file| file.append(&entries));
        let offsets =
            (written.map_err(journal::Error::writing(&self.folder))?..).step_by(entry_length(self.dimensions));
        for (index, (text, offset)) in texts.iter().zip(offsets).enumerate() {
            let place = Place { file: self.files.len() - 1, offset, truncated: truncated.contains(&index) };
            self.places.insert(key_of(text), place);
        }
        Ok(())
    }

    /// Forces what was inserted to the disk.
    pub fn sync(&mut self) -> Result<()> {
        Ok(self.own.as_mut().map_or(Ok(()), AppendFile::sync).map_err(journal::Error::writing(&self.folder))?)
    }

    pub fn is_truncated(&self, text: &str) -> bool {
        self.places.get(&key_of(text)).is_some_and(|place| place.truncated)
    }

    /// One row for each of `texts`, none of which may be missing.
    pub fn vectors(&self, texts: &[&str]) -> Result<Array2<f32>> {
        let read = || {
            let mut vectors = Array2::zeros((texts.len(), self.dimensions));
            let mut entry = vec![0; entry_length(self.dimensions)];
            let mut first_rows = HashMap::new();
            for (index, text) in texts.iter().enumerate() {
                let first = *first_rows.entry(text).or_insert(index);
                if first < index {
                    let (known, mut row) = vectors.multi_slice_mut((s![first, ..], s![index, ..]));
                    row.assign(&known);
                    continue;
                }
                let place = self.places.get(&key_of(text)).ok_or(io::ErrorKind::NotFound)?;
                let mut file = File::open(&self.files[place.file])?;
                file.seek(SeekFrom::Start(place.offset))?;
                file.read_exact(&mut entry)?;
                vectors.row_mut(index).iter_mut().zip(vector_in(&entry)).for_each(|(cell, value)| *cell = value);
            }
            io::Result::Ok(vectors)
        };
        read().map_err(|error| {
            Error::Failure(format!("cannot read the vectors in {}: {error}; run again", self.folder.display()))
        })
    }

    fn own_file(&mut self) -> io::Result<&mut AppendFile> {
        match &mut self.own {
            Some(file) => Ok(file),
            none => {
                let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
                let name = format!("{started:020}-{}-{}.vectors", std::process::id(), self.dimensions);
                let file = AppendFile::create(self.folder.join(name))?;
                self.files.push(file.path().to_owned());
                Ok(none.insert(file))
            }
        }
    }
}

impl StoredFile {
    /// Oldest first. Copying easily makes a subfolder, or adds something like ` (1)` to a name.
    fn all_under(root: &Path) -> impl Iterator<Item = Self> {
        let paths = WalkDir::new(root).follow_links(true).into_iter().flatten().map(|entry| entry.into_path());
        paths.filter_map(Self::at).sorted_by(|a, b| (&a.origin, &a.path).cmp(&(&b.origin, &b.path)))
    }

    fn at(path: PathBuf) -> Option<Self> {
        let (stem, _) = path.file_name()?.to_str()?.split_once(".vectors")?;
        let (time, process, rest) = stem.splitn(3, '-').collect_tuple()?;
        let dimensions: u16 = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        let embedder = path.parent()?.file_name()?.to_str()?.get(..16)?.to_owned();
        Some(Self { embedder, origin: format!("{time}-{process}"), dimensions: dimensions.into(), path })
    }

    /// Its sound entries, up to the first that cannot be read.
    fn entries(&self, file: usize) -> impl Iterator<Item = (Key, Place)> + use<> {
        let mut reader = File::open(&self.path).ok().map(BufReader::new);
        let mut entry = vec![0; entry_length(self.dimensions)];
        let read = (0..).step_by(entry.len()).map_while(move |offset| {
            reader.as_mut()?.read_exact(&mut entry).ok()?;
            // A vector's unit length serves as its checksum.
            let is_sound = (vector_in(&entry).map(|value| f64::from(value).powi(2)).sum::<f64>() - 1.0).abs() < 1e-5;
            let place = Place { file, offset, truncated: entry[VECTOR_OFFSET - 1] != 0 };
            Some(is_sound.then(|| (std::array::from_fn(|index| entry[index]), place)))
        });
        read.flatten()
    }
}

fn entry_length(dimensions: usize) -> usize {
    VECTOR_OFFSET + dimensions * size_of::<f32>()
}

fn key_of(text: &str) -> Key {
    let hash = Sha256::digest(text);
    std::array::from_fn(|index| hash[index])
}

fn vector_in(entry: &[u8]) -> impl Iterator<Item = f32> {
    entry[VECTOR_OFFSET..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
}
