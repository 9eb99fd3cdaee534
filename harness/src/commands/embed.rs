//! `divlab embed`. It always computes, and never uses a cache.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use divlab_embed::{DEFAULT_MODEL, Device};
use ndarray::{Array2, Axis};
use ndarray_npy::WriteNpyExt;

use crate::analysis::{load_embedder, texts_per_step};
use crate::error::{Error, Result};
use crate::folder::replace;
use crate::input::read_text;
use crate::terminal::{self, Progress, count};

const MAX_MIB: u64 = 1024;

#[derive(clap::Args)]
pub struct Arguments {
    /// A text file, with one text on each line
    file: PathBuf,
    /// The NumPy file to write: float32, one row for each line
    #[arg(long, value_name = "X.npy")]
    out: PathBuf,
    /// A hub id or a folder
    #[arg(long, value_name = "ID", default_value = DEFAULT_MODEL)]
    embedder: String,
    /// auto, cpu, cuda or metal
    #[arg(long, default_value = "auto")]
    device: Device,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { file, out, embedder, device } = arguments;
    let text = read_text(file, MAX_MIB)?;
    let lines: Vec<&str> = text.trim_end().lines().collect();
    if lines.is_empty() {
        return Err(Error::in_file(file, "the file has no text; put one text on each line"));
    }
    // Skipping it would shift every later row away from its line.
    if let Some(index) = lines.iter().position(|line| line.trim().is_empty()) {
        return Err(Error::at_line(file, index + 1, "the line is empty, and so has no vector; remove it"));
    }
    if !is_replaceable(out) {
        return Err(Error::in_file(
            out,
            "this exists and is no NumPy file; --out must name a new file, such as vectors.npy",
        ));
    }

    let embedder = load_embedder(embedder, *device)?;
    let mut vectors = Array2::zeros((lines.len(), embedder.dimensions()));
    let mut truncated = 0;
    let progress = Progress::new("embedding", lines.len() as u64, "texts");
    for (lines, mut rows) in lines.chunks(texts_per_step()).zip(vectors.axis_chunks_iter_mut(Axis(0), texts_per_step()))
    {
        let embeddings = embedder.embed(lines).map_err(Error::failure)?;
        rows.assign(&embeddings.vectors);
        truncated += embeddings.truncated.len();
        progress.advance(lines.len() as u64);
    }
    drop(progress);

    replace(out, |file| vectors.write_npy(file).map_err(io::Error::other))?;
    if truncated > 0 {
        terminal::warn(format!(
            "the embedder read only the first {} tokens of {}",
            embedder.max_tokens(),
            count(truncated, "line")
        ));
    }
    terminal::note(format!("Written: {} ({} × {})", out.display(), lines.len(), embedder.dimensions()));
    Ok(())
}

/// Whether `path` is absent, empty, or an earlier array.
fn is_replaceable(path: &Path) -> bool {
    const MAGIC: &[u8] = b"\x93NUMPY";
    let mut start = Vec::new();
    let read = path.is_file()
        && File::open(path).and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start)).is_ok();
    !path.exists() || read && MAGIC.starts_with(&start)
}
