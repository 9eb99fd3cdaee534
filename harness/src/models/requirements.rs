//! What a dry run says of an embedded model: its download and its memory.

use divlab_local::Memory;
use divlab_runtime::ModelFiles;
use divlab_runtime::ops::Compute;

use super::open_files;
use crate::config::LocalModel;
use crate::error::Result;
use crate::events::Events;

/// Returns a note and a warning. The estimate is of use without these, so a failure here is only a warning.
pub fn describe(name: &str, model: &LocalModel) -> (Option<String>, Option<String>) {
    match try_describe(name, model) {
        Ok((note, warning)) => (Some(note), warning),
        Err(error) => (None, Some(format!("the download and the memory of `{name}` are unknown: {error}"))),
    }
}

fn try_describe(name: &str, model: &LocalModel) -> Result<(String, Option<String>)> {
    let address = &model.location.address;
    let bytes = ModelFiles::bytes_to_download(address, model.revision.as_deref())?;
    let download = match bytes {
        0 => format!("`{name}` is already on this machine."),
        _ => format!("`{name}` needs a download of {}.", gigabytes(bytes as f64)),
    };
    if bytes > 0 && ModelFiles::is_gguf(address) {
        return Ok((format!("{download} Its memory is known, and checked, once that file is here."), None));
    }

    let compute = Compute::new(model.device, model.precision.unwrap_or_default())?;
    let memory = Memory::of(&open_files(model, &Events::default())?, &compute, model.prompt_cache_bytes)?;
    let note = format!(
        "{download} It needs {} of {}, or up to {} with its caches full.",
        gigabytes(memory.least()),
        if compute.device().is_cpu() { "memory" } else { "the GPU's memory" },
        gigabytes(memory.most())
    );
    Ok((note, memory.check().err().map(|too_large| format!("`{name}` would not start now: {too_large}"))))
}

fn gigabytes(bytes: f64) -> String {
    format!("{:.1} GB", (bytes / 1e9).max(0.1))
}
