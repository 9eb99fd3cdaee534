//! Texts' unit vectors, on disk.
//!
//! A file is a row of entries: 16 bytes of the text's SHA-256, a byte that says whether the text was
//! truncated, and the vector as little-endian f32. Its name ends in the vectors' length. As in the journal,
//! each process writes its own file.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use itertools::Itertools;
use ndarray::Array2;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

type Key = [u8; 16];
const VECTOR_OFFSET: usize = size_of::<Key>() + 1;

pub struct VectorStore {
    folder: PathBuf,
    /// 0 until there is a vector.
    dimensions: usize,
    files: Vec<PathBuf>,
    places: HashMap<Key, Place>,
    /// The last of `files`, if it is this process's, and its length.
    own: Option<(File, u64)>,
}

#[derive(Clone, Copy)]
struct Place {
    file: usize,
    offset: u64,
    truncated: bool,
}

impl VectorStore {
    /// The vectors of the embedder that `fingerprint` names.
    pub fn open(root: &Path, fingerprint: &str) -> Self {
        let folder = root.join(hex::encode(&key_of(fingerprint)[..8]));
        let mut paths: Vec<PathBuf> =
            fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|end| end == "vectors"));
        paths.sort();
        let mut store = Self { folder, dimensions: 0, files: Vec::new(), places: HashMap::new(), own: None };
        for path in paths {
            // The end of a file, or any trouble with it, only means that the rest is computed again.
            drop(store.index(path));
        }
        store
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
        // Taken, so that a file whose write has failed is never written to again.
        let (mut file, offset) = self.own.take().map_or_else(|| self.create().map(|file| (file, 0)), Ok)?;
        let mut entries = Vec::new();
        let mut places = Vec::new();
        for (index, (text, vector)) in texts.iter().zip(vectors.outer_iter()).enumerate() {
            let key = key_of(text);
            let truncated = truncated.contains(&index);
            places.push((key, Place { file: self.files.len() - 1, offset: offset + entries.len() as u64, truncated }));
            entries.extend(
                key.into_iter().chain([truncated.into()]).chain(vector.iter().flat_map(|value| value.to_le_bytes())),
            );
        }
        file.write_all(&entries).map_err(Error::writing(&self.folder))?;
        self.places.extend(places);
        self.own = Some((file, offset + entries.len() as u64));
        Ok(())
    }

    /// Forces what was inserted to the disk.
    pub fn sync(&self) -> Result<()> {
        self.own.iter().try_for_each(|(file, _)| file.sync_data()).map_err(Error::writing(&self.folder))
    }

    pub fn is_truncated(&self, text: &str) -> bool {
        self.places.get(&key_of(text)).is_some_and(|place| place.truncated)
    }

    /// One row for each of `texts`, none of which may be missing.
    pub fn vectors(&self, texts: &[&str]) -> Result<Array2<f32>> {
        let read = || {
            let mut vectors = Array2::zeros((texts.len(), self.dimensions));
            let mut entry = self.blank_entry();
            for (text, mut row) in texts.iter().zip(vectors.outer_iter_mut()) {
                let place = self.places.get(&key_of(text)).ok_or(io::ErrorKind::NotFound)?;
                let mut file = File::open(&self.files[place.file])?;
                file.seek(SeekFrom::Start(place.offset))?;
                file.read_exact(&mut entry)?;
                row.iter_mut().zip(vector_in(&entry)).for_each(|(cell, value)| *cell = value);
            }
            io::Result::Ok(vectors)
        };
        read().map_err(|error| {
            Error::Failure(format!("cannot read the vectors in {}: {error}; run again", self.folder.display()))
        })
    }

    fn create(&mut self) -> Result<File> {
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let path = self.folder.join(format!("{started:020}-{}-{}.vectors", std::process::id(), self.dimensions));
        let file =
            fs::create_dir_all(&self.folder).and_then(|()| File::create_new(&path)).map_err(Error::writing(&path))?;
        self.files.push(path);
        Ok(file)
    }

    fn index(&mut self, path: PathBuf) -> io::Result<()> {
        let dimensions = path.file_stem().and_then(|stem| stem.to_str()?.split('-').nth(2)?.parse::<u16>().ok());
        let dimensions = dimensions.map(usize::from).filter(|dimensions| [0, *dimensions].contains(&self.dimensions));
        self.dimensions = dimensions.ok_or(io::ErrorKind::InvalidData)?;
        let mut file = BufReader::new(File::open(&path)?);
        self.files.push(path);
        let mut entry = self.blank_entry();
        for offset in (0..).step_by(entry.len()) {
            file.read_exact(&mut entry)?;
            // A vector's unit length serves as its checksum.
            if (vector_in(&entry).map(|value| f64::from(value).powi(2)).sum::<f64>() - 1.0).abs() < 1e-5 {
                let place = Place { file: self.files.len() - 1, offset, truncated: entry[VECTOR_OFFSET - 1] != 0 };
                self.places.entry(std::array::from_fn(|index| entry[index])).or_insert(place);
            }
        }
        Ok(())
    }

    fn blank_entry(&self) -> Vec<u8> {
        vec![0; VECTOR_OFFSET + self.dimensions * size_of::<f32>()]
    }
}

fn key_of(text: &str) -> Key {
    let hash = Sha256::digest(text);
    std::array::from_fn(|index| hash[index])
}

fn vector_in(entry: &[u8]) -> impl Iterator<Item = f32> {
    entry[VECTOR_OFFSET..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
}
