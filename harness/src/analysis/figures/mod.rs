//! The figures, as SVG and PNG. This is the only module that knows plotters.

mod canvas;
mod curves;
pub mod forest;
mod series_style;

use std::path::{Path, PathBuf};

use canvas::Figure;
use curves::{Along, Curves};
use forest::Forest;
use itertools::Itertools;
use rayon::prelude::*;

use super::points::{Point, Scope};
use crate::config::Measure;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::{remove, replace_with};

/// A figure's name, what it shows, and its caption.
const KINDS: [(&str, Scope, Along, &str); 3] = [
    ("vendi-cumulative", Scope::Cumulative, Along::Rounds, "Vendi Score of all answers up to each round"),
    ("vendi-round", Scope::Round, Along::Rounds, "Vendi Score of each round's own answers"),
    ("vendi-tokens", Scope::Cumulative, Along::Tokens, "Vendi Score against tokens spent"),
];

pub struct Drawing {
    pub caption: String,
    pub svg: String,
    pub paths: [PathBuf; 2],
}

/// Draws each kind of figure for each embedder, and removes those that `points` no longer support.
pub fn write_curves(folder: &Path, points: &[Point], events: &Events) -> Result<Vec<Drawing>> {
    let embedders: Vec<&str> = points.iter().map(|point| point.embedder.as_str()).unique().collect();
    warn_of_missing_letters(points.iter().flat_map(|point| [&point.model, &point.condition]), events);

    let draw = |(index, &embedder): (usize, &&str), (name, scope, along, caption): (&str, Scope, Along, &str)| {
        let shown = points.iter().filter(|point| point.scope == scope && point.embedder == embedder);
        let shown: Vec<&Point> =
            shown.filter(|point| along == Along::Rounds || point.mean(Measure::Tokens).is_some()).collect();
        let (name, caption) = match index {
            0 => (name.to_owned(), caption.to_owned()),
            _ => (format!("{name}-embedder-{}", index + 1), format!("{caption}, by {embedder}")),
        };
        Some(save(&Curves::new(&shown, along)?, folder, &name, caption))
    };
    let wanted: Vec<_> = embedders.iter().enumerate().flat_map(|embedder| KINDS.map(|kind| (embedder, kind))).collect();
    // A large figure takes a hundred megabytes while it is drawn.
    let drawings: Vec<Drawing> = (wanted.par_iter().with_min_len(wanted.len().div_ceil(4).max(1)))
        .filter_map(|&(embedder, kind)| draw(embedder, kind))
        .collect::<Result<_>>()?;

    remove_curves(folder, &drawings)?;
    Ok(drawings)
}

/// Removes the curves in `folder` that are not among the `kept`.
pub fn remove_curves(folder: &Path, kept: &[Drawing]) -> Result<()> {
    for path in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if is_ours(&path) && !kept.iter().any(|drawing| drawing.paths.contains(&path)) {
            remove(&path)?;
        }
    }
    Ok(())
}

pub fn write_forest(folder: &Path, name: &str, forest: &Forest, events: &Events) -> Result<Drawing> {
    warn_of_missing_letters(forest.labels(), events);
    save(forest, folder, name, forest.caption.clone())
}

fn save(figure: &impl Figure, folder: &Path, name: &str, caption: String) -> Result<Drawing> {
    let paths = ["svg", "png"].map(|extension| folder.join(format!("{name}.{extension}")));
    let svg = canvas::svg(figure).map_err(Error::writing(&paths[0]))?;
    replace_with(&paths[0], &svg)?;
    replace_with(&paths[1], canvas::png(figure).map_err(Error::writing(&paths[1]))?)?;
    Ok(Drawing { caption, svg, paths })
}

fn warn_of_missing_letters<'a>(mut labels: impl Iterator<Item = &'a String>, events: &Events) {
    if let Some(label) = labels.find(|label| !canvas::can_letter(label)) {
        events.warn(format!("the PNGs' font lacks some characters of `{label}`; use the SVGs"));
    }
}

/// People keep their own edits of a figure beside it, under other names.
fn is_ours(path: &Path) -> bool {
    let Some((stem, "svg" | "png")) = path.file_name().and_then(|name| name.to_str()?.rsplit_once('.')) else {
        return false;
    };
    let (stem, number) = stem.split_once("-embedder-").unwrap_or((stem, "1"));
    number.parse::<usize>().is_ok() && KINDS.iter().any(|(name, ..)| stem == *name)
}
