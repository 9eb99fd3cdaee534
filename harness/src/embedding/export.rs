//! Turns a file of texts into a NumPy file of vectors. It always computes, and never uses a cache.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use divlab_embed::Embedder;
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};

use super::{EmbedderFlags, load, texts_per_step};
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::replace;
use crate::input::{NUMPY_MAGIC, read_text};
use crate::text::count;

const MAX_MIB: u64 = 1024;

#[derive(clap::Args)]
pub struct Arguments {
    /// A text file, with one text on each line
    file: PathBuf,
    /// The NumPy file to write: float32, one row for each line
    #[arg(long, value_name = "X.npy")]
    out: PathBuf,
    #[command(flatten)]
    model: EmbedderFlags,
}

pub fn run(arguments: &Arguments, events: &Events) -> Result<()> {
    let Arguments { file, out, model: EmbedderFlags { embedder, revision, prefix, device, precision } } = arguments;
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

    let embedder = load(embedder, revision.as_deref(), prefix.as_deref(), *device, *precision, events)?;
    let mut truncated = 0;
    replace(out, |file| write_vectors(&embedder, &lines, file, events).map(|count| truncated = count))?;
    if truncated > 0 {
        events.warn(format!(
            "the embedder read only the first {} tokens of {}",
            embedder.max_tokens(),
            count(truncated, "line")
        ));
    }
    if let Some(script) = lines.iter().find_map(|line| embedder.unknown_script(line)) {
        events.warn(format!("the embedder does not know the {script} script; use a multilingual one"));
    }
    events.note(format!("Written: {} ({} × {})", out.display(), lines.len(), embedder.dimensions()));
    Ok(())
}

/// Writes each step's vectors as they come, keeping only those whose text comes again. Returns how many
/// lines were truncated.
fn write_vectors(embedder: &Embedder, lines: &[&str], file: &mut dyn Write, events: &Events) -> io::Result<usize> {
    let shape = vec![lines.len(), embedder.dimensions()];
    let header = Header { type_descriptor: f32::type_descriptor(), layout: Layout::Standard, shape };
    header.write(&mut *file).map_err(io::Error::other)?;

    let last_line: HashMap<&str, usize> = lines.iter().copied().zip(0..).collect();
    let mut known: HashMap<&str, (Vec<u8>, bool)> = HashMap::new();
    let mut progress = events.progress("embedding", lines.len(), "texts");
    let mut truncated = 0;
    for (start, lines) in (0..).step_by(texts_per_step()).zip(lines.chunks(texts_per_step())) {
        let new: Vec<&str> = lines.iter().copied().filter(|line| !known.contains_key(line)).collect();
        let embeddings = embedder.embed(&new).map_err(io::Error::other)?;
        for (index, (line, vector)) in new.iter().zip(embeddings.vectors.outer_iter()).enumerate() {
            let bytes = vector.iter().flat_map(|value| value.to_ne_bytes()).collect();
            known.insert(line, (bytes, embeddings.truncated.contains(&index)));
        }
        for (bytes, is_truncated) in lines.iter().map(|line| &known[line]) {
            file.write_all(bytes)?;
            truncated += usize::from(*is_truncated);
        }
        known.retain(|line, _| last_line[line] >= start + lines.len());
        progress.advance(lines.len());
    }
    Ok(truncated)
}

/// Whether `path` is absent, empty, or an earlier array.
fn is_replaceable(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = path.is_file()
        && File::open(path).and_then(|file| file.take(NUMPY_MAGIC.len() as u64).read_to_end(&mut start)).is_ok();
    !path.exists() || read && NUMPY_MAGIC.starts_with(&start)
}
