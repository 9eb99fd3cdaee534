//! One `.vectors` file.
//!
//! It is a row of entries: 16 bytes of the text's SHA-256, a byte that says whether the text was truncated, and the
//! vector as little-endian f32. Its name ends in the vectors' length.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use ndarray::ArrayView1;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const _: () = assert!(cfg!(target_endian = "little"), "vectors are copied just as they lie in memory");

pub type Key = [u8; 16];
const VECTOR_OFFSET: usize = size_of::<Key>() + 1;

/// Where an entry is.
#[derive(Clone, Copy)]
pub struct Slot {
    /// `None` stands for the memory.
    pub file: Option<u32>,
    pub offset: u64,
    pub truncated: bool,
}

pub struct StoredFile {
    pub path: PathBuf,
    /// The hash of its embedder's fingerprint.
    pub embedder: String,
    /// The time and the process that made it, which its copies share.
    pub origin: String,
    pub dimensions: usize,
}

impl StoredFile {
    /// Oldest first. Copying easily makes a subfolder, or adds something like ` (1)` to a name.
    pub fn all_under(root: &Path) -> impl Iterator<Item = Self> {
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

    /// The length of its whole entries. Another process may be adding to it.
    pub fn length(&self) -> u64 {
        let bytes = self.path.metadata().map_or(0, |metadata| metadata.len());
        bytes - bytes % entry_length(self.dimensions) as u64
    }

    /// The sound entries among these `bytes`, up to the first that cannot be read. `file` is its number in its store.
    pub fn entries(&self, file: u32, bytes: Range<u64>) -> impl Iterator<Item = (Key, Slot)> + use<> {
        let opened =
            || File::open(&self.path).and_then(|mut it| it.seek(SeekFrom::Start(bytes.start)).and(Ok(it))).ok();
        let mut reader = (!bytes.is_empty()).then(opened).flatten().map(BufReader::new);
        let (mut entry, mut vector) = (vec![0; entry_length(self.dimensions)], vec![0.0; self.dimensions]);
        let read = bytes.step_by(entry.len()).map_while(move |offset| {
            reader.as_mut()?.read_exact(&mut entry).ok()?;
            Some(read_vector(&entry, &mut vector).then(|| placed(&entry, Some(file), offset)))
        });
        read.flatten()
    }
}

pub fn push_entry(entries: &mut Vec<u8>, text: &str, is_truncated: bool, vector: ArrayView1<f32>) {
    entries.extend(key_of(text));
    entries.push(is_truncated.into());
    entries.extend_from_slice(bytemuck::cast_slice(&vector.to_vec()));
}

/// Returns whether the `entry` is sound. A vector's unit length serves as its checksum.
pub fn read_vector(entry: &[u8], vector: &mut [f32]) -> bool {
    bytemuck::cast_slice_mut(vector).copy_from_slice(&entry[VECTOR_OFFSET..]);
    let vector = ArrayView1::from(&*vector);
    (vector.dot(&vector) - 1.0).abs() < 1e-4
}

pub fn placed(entry: &[u8], file: Option<u32>, offset: u64) -> (Key, Slot) {
    (std::array::from_fn(|index| entry[index]), Slot { file, offset, truncated: entry[VECTOR_OFFSET - 1] != 0 })
}

pub fn entry_length(dimensions: usize) -> usize {
    VECTOR_OFFSET + dimensions * size_of::<f32>()
}

pub fn key_of(text: &str) -> Key {
    let hash = Sha256::digest(text);
    std::array::from_fn(|index| hash[index])
}
