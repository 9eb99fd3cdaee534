//! What a dry run says of an embedded model: its download and its memory.

use divlab_local::Memory;
use divlab_runtime::ModelFiles;
use divlab_runtime::ops::Compute;

use crate::config::{Model, Source};
use crate::error::Result;
use crate::terminal;

/// Says nothing of a model on a server. The bill is of use without this, so a failure here is only a warning.
pub fn print(model: &Model) {
    if let Err(error) = try_print(model) {
        terminal::warn(format!("the download and the memory of `{}` are unknown: {error}", model.speaker.name));
    }
}

fn try_print(model: &Model) -> Result<()> {
    let Source::Local { location, revision, device, precision, prompt_cache_bytes } = &model.source else {
        return Ok(());
    };
    let name = &model.speaker.name;
    let bytes = ModelFiles::bytes_to_download(&location.address, revision.as_deref())?;
    let download = match bytes {
        0 => format!("`{name}` is already on this machine."),
        _ => format!("`{name}` needs a download of {}.", gigabytes(bytes as f64)),
    };
    if bytes > 0 && ModelFiles::is_gguf(&location.address) {
        terminal::note(format!("{download} Its memory is known, and checked, once that file is here."));
        return Ok(());
    }

    let files = ModelFiles::open(&location.address, revision.as_deref(), None)?;
    let compute = Compute::new(*device, precision.unwrap_or_default())?;
    let memory = Memory::of(&files, &compute, *prompt_cache_bytes)?;
    terminal::note(format!(
        "{download} It needs {} of {}, or up to {} with its caches full.",
        gigabytes(memory.least()),
        if compute.device().is_cpu() { "memory" } else { "the GPU's memory" },
        gigabytes(memory.most())
    ));
    if let Err(too_large) = memory.check() {
        terminal::warn(format!("`{name}` would not start now: {too_large}"));
    }
    Ok(())
}

fn gigabytes(bytes: f64) -> String {
    format!("{:.1} GB", (bytes / 1e9).max(0.1))
}
