//! The figures, as SVG and PNG. This is the only module that knows plotters.

mod canvas;
mod curves;

use std::path::{Path, PathBuf};

use curves::Curves;

use super::scores::Scope;
use super::summary::Point;
use crate::error::{Error, Result};
use crate::folder::{remove, replace_with};
use crate::terminal;

const PREFIX: &str = "vendi-";

/// Draws one figure for each scope and embedder, and removes those that `points` no longer support.
pub fn write(folder: &Path, points: &[Point]) -> Result<Vec<PathBuf>> {
    let mut embedders: Vec<&str> = Vec::new();
    for point in points {
        if !embedders.contains(&point.embedder.as_str()) {
            embedders.push(&point.embedder);
        }
    }

    if let Some(point) = points.iter().find(|point| !canvas::can_letter(&point.model)) {
        terminal::warn(format!("the PNGs' font lacks some characters of `{}`; use the SVGs", point.model));
    }

    let mut written = Vec::new();
    for (index, embedder) in embedders.into_iter().enumerate() {
        for scope in Scope::ALL {
            let points: Vec<&Point> =
                points.iter().filter(|point| point.scope == scope && point.embedder == embedder).collect();
            let Some(figure) = Curves::new(&points) else { continue };
            let stem =
                if index == 0 { format!("{PREFIX}{scope}") } else { format!("{PREFIX}{scope}-embedder-{}", index + 1) };
            for (extension, image) in [("svg", canvas::svg(&figure)), ("png", canvas::png(&figure))] {
                let path = folder.join(format!("{stem}.{extension}"));
                replace_with(&path, image.map_err(Error::writing(&path))?)?;
                written.push(path);
            }
        }
    }

    for path in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if is_ours(&path) && !written.contains(&path) {
            remove(&path)?;
        }
    }
    Ok(written)
}

/// People keep their own edits of a figure beside it, under other names.
fn is_ours(path: &Path) -> bool {
    let Some((stem, "svg" | "png")) = path.file_name().and_then(|name| name.to_str()?.rsplit_once('.')) else {
        return false;
    };
    let (stem, number) = stem.split_once("-embedder-").unwrap_or((stem, "1"));
    number.parse::<usize>().is_ok() && Scope::ALL.iter().any(|scope| stem == format!("{PREFIX}{scope}"))
}
