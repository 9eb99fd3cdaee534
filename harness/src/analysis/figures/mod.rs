//! The figures, as SVG, PNG and PDF. This is the only module that knows plotters.

mod canvas;
pub mod curves;
pub mod custom;
pub mod forest;
pub mod grouped;
mod legend;
pub mod matrix;
mod names;
mod render;
pub mod scatter;
mod series_style;

use std::path::Path;

use canvas::Figure;
use curves::{Along, CurveGrid, Curves, Mark};
use forest::Forest;
use grouped::Grouped;
use itertools::Itertools;
use matrix::Matrix;
use rayon::prelude::*;
use render::{Rendered, render};
use scatter::Scatter;
use serde::{Deserialize, Serialize};

use super::points::{Point, Scope};
use crate::analysis::measures::Measure;
use crate::error::{Error, Result};
use crate::events::Events;
use crate::files::create_with;

pub const FORMATS: [&str; 3] = ["svg", "png", "pdf"];

/// In points. Spread over a phone's screen, a figure of this width has letters of 10 pixels or more.
const PHONE_WIDTH: f64 = 216.0;

/// A figure's name, what it shows, and its caption.
const KINDS: [(&str, Scope, Along, &str); 3] = [
    ("vendi-cumulative", Scope::Cumulative, Along::Rounds, "Vendi Score of all answers up to each round"),
    ("vendi-round", Scope::Round, Along::Rounds, "Vendi Score of each round's own answers"),
    ("vendi-tokens", Scope::Cumulative, Along::Tokens, "Vendi Score against tokens spent"),
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Chart {
    Grouped(Grouped),
    Matrix(Matrix),
    Scatter(Scatter),
}

#[derive(Serialize)]
pub struct Drawing {
    pub caption: String,
    pub svg: String,
    /// The same in narrow parts, to stand one above another. Empty if it has no such form.
    pub for_phone: Vec<String>,
    /// What the parts leave out of their drawing: how to read them.
    pub note: String,
}

/// Draws each kind of figure for each embedder.
pub fn write_curves(folder: &Path, points: &[Point], events: &Events) -> Result<Vec<Drawing>> {
    let embedders: Vec<&str> = points.iter().map(|point| point.embedder.as_str()).unique().collect();

    let draw = |(index, &embedder): (usize, &&str), (name, scope, along, title): (&str, Scope, Along, &str)| {
        let (name, title) = match index {
            0 => (name.to_owned(), title.to_owned()),
            _ => (format!("{name}-embedder-{}", index + 1), format!("{title}, by {embedder}")),
        };
        let curves = Curves { title, ..curves_of(points, (scope, along), embedder, Measure::Vendi) };
        write_one(folder, &name, &curves, events).transpose()
    };
    let wanted: Vec<_> = embedders.iter().enumerate().flat_map(|embedder| KINDS.map(|kind| (embedder, kind))).collect();
    // A large figure takes a hundred megabytes while it is drawn.
    let in_turn = wanted.len().div_ceil(4).max(1);
    (wanted.into_par_iter().with_min_len(in_turn)).filter_map(|(embedder, kind)| draw(embedder, kind)).collect()
}

/// Those of `points` that have the scope and the embedder.
pub fn curves_of(points: &[Point], (scope, along): (Scope, Along), embedder: &str, measure: Measure) -> Curves {
    let mark = |point: &Point| {
        Some(Mark {
            model: point.model.clone(),
            k: Some(point.k),
            series: point.condition.clone(),
            x: if along == Along::Tokens { point.mean(Measure::Tokens)? } else { point.round as f64 },
            y: point.estimate(measure)?,
            units: point.questions,
        })
    };
    let covered = match scope {
        _ if along == Along::Tokens => "One mark for each round, with all answers and tokens so far.",
        Scope::Cumulative => "All answers up to each round (n = k × round).",
        Scope::Round => "Each round's own answers (n = k).",
    };
    let shown = points.iter().filter(|point| point.scope == scope && point.embedder == embedder);
    Curves {
        title: String::new(),
        marks: shown.filter_map(mark).collect(),
        along,
        measure: measure.title(),
        covered: covered.to_owned(),
        embedder: embedder.to_owned(),
        unit: "question".to_owned(),
        all_series: points.iter().map(|point| point.condition.clone()).unique().collect(),
        size: (None, None),
        has_frontier: false,
    }
}

/// Draws nothing if there are no marks.
pub fn write_one(folder: &Path, name: &str, curves: &Curves, events: &Events) -> Result<Option<Drawing>> {
    let Some(grid) = CurveGrid::of(curves) else { return Ok(None) };
    let for_phone = curves.panels(PHONE_WIDTH);
    let for_phone =
        for_phone.iter().filter_map(CurveGrid::of).map(|it| canvas::svg(&it.without_caption())).try_collect();
    Ok(Some(Drawing {
        for_phone: for_phone.map_err(Error::writing(folder))?,
        note: curves.caption().join(" "),
        ..save(&grid, folder, name, curves.title.clone(), events)?
    }))
}

pub fn write_forest(folder: &Path, name: &str, forest: &Forest, events: &Events) -> Result<Drawing> {
    let narrow = Forest { panels: forest.panels.clone(), caption: String::new(), size: (Some(PHONE_WIDTH), None) };
    Ok(Drawing {
        for_phone: vec![canvas::svg(&narrow).map_err(Error::writing(folder))?],
        note: forest.caption.clone(),
        ..save(forest, folder, name, forest.caption.clone(), events)?
    })
}

pub fn write_chart(folder: &Path, name: &str, chart: &Chart, events: &Events) -> Result<Drawing> {
    match chart {
        Chart::Grouped(grouped) => save(grouped, folder, name, grouped.caption.clone(), events),
        Chart::Matrix(matrix) => save(matrix, folder, name, matrix.caption.clone(), events),
        Chart::Scatter(scatter) => {
            let drawing = save(scatter, folder, name, scatter.caption.clone(), events)?;
            Ok(Drawing { svg: scatter.with_texts(&drawing.svg), ..drawing })
        }
    }
}

fn save(figure: &impl Figure, folder: &Path, name: &str, caption: String, events: &Events) -> Result<Drawing> {
    let paths = FORMATS.map(|extension| folder.join(format!("{name}.{extension}")));
    let svg = canvas::svg(figure).map_err(Error::writing(&paths[0]))?;
    let Rendered { png, pdf, missing } = render(&svg).map_err(Error::writing(&paths[1]))?;
    for (path, content) in paths.iter().zip([svg.as_bytes(), &png, &pdf]) {
        create_with(path, content)?;
    }
    if !missing.is_empty() {
        events.warn(format!(
            "no font here has `{missing}`, so the PNG and PDF of {name} lack those; install one, such as Noto Sans"
        ));
    }
    Ok(Drawing { caption, svg, for_phone: Vec::new(), note: String::new() })
}
