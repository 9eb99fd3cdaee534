//! Estimates with their intervals, one on each line, in panels one above another.

use std::collections::BTreeSet;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::{Deserialize, Serialize};

use super::canvas::{
    Area, Drawn, Figure, GRID, lettering, pt, range_around, rule, ticks, width_of, write, write_within, write_wrapped,
};
use super::series_style::SeriesStyle;
use crate::analysis::stats::Estimate;

/// In points.
const PLOT_WIDTH: f64 = 220.0;
const ROW_HEIGHT: f64 = 18.0;
const AXIS_HEIGHT: f64 = 32.0;
const MARGIN: f64 = 8.0;
const BRACKET_WIDTH: f64 = 34.0;

const DOT: RGBColor = RGBColor(185, 190, 196);
const MOST_DOTS: usize = 300;

#[derive(Serialize, Deserialize)]
pub struct Forest {
    pub panels: Vec<ForestPanel>,
    pub caption: String,
    /// The width and the height in points, where a user has chosen them.
    #[serde(skip)]
    pub size: (Option<f64>, Option<f64>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ForestPanel {
    /// What the values are.
    pub axis: String,
    /// Differences are drawn in black, with a line at 0.
    pub is_differences: bool,
    pub rows: Vec<ForestRow>,
    /// The ends of a fixed scale. Intervals are cut off there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<(f64, f64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub brackets: Vec<Bracket>,
}

/// It joins two rows, to the right of the plot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bracket {
    pub rows: [usize; 2],
    pub label: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ForestRow {
    pub label: String,
    pub estimate: Estimate,
    /// What the estimate rests on, drawn as dots.
    pub values: Vec<f64>,
}

impl ForestPanel {
    pub fn of_means(axis: String, rows: Vec<ForestRow>) -> Self {
        Self { axis, is_differences: false, rows, range: None, brackets: Vec::new() }
    }

    pub fn of_differences(axis: String, rows: Vec<ForestRow>) -> Self {
        Self { is_differences: true, ..Self::of_means(axis, rows) }
    }
}

impl ForestRow {
    /// A difference, without the dots behind it.
    pub fn of(label: String, estimate: Estimate) -> Self {
        Self { label, estimate, values: Vec::new() }
    }

    pub fn mean_of(label: String, values: Vec<f64>) -> Self {
        Self { label, estimate: Estimate::of_mean(&values), values }
    }
}

impl Forest {
    pub fn new(panels: Vec<ForestPanel>, caption: String) -> Self {
        Self { panels, caption, size: (None, None) }
    }

    /// Whether its chosen size leaves room to read it.
    pub fn fits(&self) -> bool {
        self.plot_width() >= PLOT_WIDTH / 4.0 && self.row_height() >= ROW_HEIGHT / 2.0
    }

    fn plot_width(&self) -> f64 {
        self.size.0.map_or(PLOT_WIDTH, |width| width - self.label_width() - self.right_margin())
    }

    fn right_margin(&self) -> f64 {
        MARGIN + BRACKET_WIDTH * self.panels.iter().map(|panel| panel.brackets.len()).max().unwrap_or(0) as f64
    }

    fn row_height(&self) -> f64 {
        self.size.1.map_or(ROW_HEIGHT, |height| (height - self.height_without_rows()) / self.labels().count() as f64)
    }

    fn height_without_rows(&self) -> f64 {
        2.0 * MARGIN + AXIS_HEIGHT * self.panels.len() as f64
    }

    fn labels(&self) -> impl Iterator<Item = &String> {
        self.panels.iter().flat_map(|panel| &panel.rows).map(|row| &row.label)
    }

    fn label_width(&self) -> f64 {
        self.labels()
            .map(|label| width_of(label, 7.5))
            .fold(30.0, f64::max)
            .min(self.size.0.map_or(150.0, |width| width * 0.4))
            .ceil()
            + 2.0 * MARGIN
    }

    /// Returns where the panel ends.
    fn draw_panel(&self, page: &Area, top: f64, panel: &ForestPanel) -> Drawn<f64> {
        let ForestPanel { axis: title, is_differences, rows, range, brackets } = panel;
        let (plot_width, row_height) = (self.plot_width(), self.row_height());
        let (left, bottom) = (self.label_width(), top + row_height * rows.len() as f64);
        let ends = rows
            .iter()
            .flat_map(|ForestRow { estimate, .. }| estimate.interval.map_or([estimate.value; 2], <[f64; 2]>::from));
        let values = rows.iter().flat_map(|row| &row.values).copied();
        let fitted = || range_around(values.chain(ends).chain((*is_differences || rows.is_empty()).then_some(0.0)));
        let range = range.map_or_else(fitted, |(low, high)| low..high);
        let axis = RangedCoordf64::from(range.clone());
        let x_of = |value: f64| axis.map(&value.max(range.start).min(range.end), (pt(left), pt(left + plot_width)));
        let y_of = |row: usize| top + row_height * (row as f64 + 0.5);

        let ticks = ticks(&axis);
        let is_crowded = ticks.iter().map(|(_, label)| width_of(label, 6.5) + 5.0).sum::<f64>() > 0.85 * plot_width;
        let zero = ticks.iter().position(|(tick, _)| tick.abs() < 1e-9).unwrap_or(0);
        for (index, (tick, label)) in ticks.into_iter().enumerate() {
            let colour = if *is_differences && tick.abs() < 1e-9 { BLACK } else { GRID };
            rule(page, (x_of(tick), pt(top)), (x_of(tick), pt(bottom)), colour)?;
            if !is_crowded || index % 2 == zero % 2 {
                write(page, &label, &lettering(6.5, HPos::Center), (x_of(tick), pt(bottom + 7.0)))?;
            }
        }
        rule(page, (pt(left), pt(bottom)), (pt(left + plot_width), pt(bottom)), BLACK)?;
        // A long title may reach under the labels.
        let title_width = width_of(title, 7.0).min(left + plot_width);
        let centre = (left + plot_width / 2.0).min(left + plot_width + MARGIN / 2.0 - title_width / 2.0);
        write_within(page, title, (7.0, HPos::Center), (pt(centre), pt(bottom + 17.0)), pt(title_width))?;

        // Sorted, so that a label keeps its style from figure to figure.
        let labels = self.panels.iter().filter(|panel| !panel.is_differences).flat_map(|panel| &panel.rows);
        let labels = Vec::from_iter(BTreeSet::from_iter(labels.map(|row| row.label.as_str())));
        let mut random = fastrand::Rng::with_seed(1);
        for (index, ForestRow { label, estimate, values }) in rows.iter().enumerate() {
            let y = y_of(index);
            write_wrapped(page, label, (7.5, HPos::Right), (pt(left - MARGIN), pt(y)), pt(left - 1.2 * MARGIN))?;
            for &value in values.iter().step_by(values.len().div_ceil(MOST_DOTS).max(1)) {
                let at = (x_of(value), pt(y + (random.f64() - 0.5) * row_height * 0.6));
                page.draw(&Circle::new(at, pt(0.9), DOT.filled()))?;
            }
            let style = if *is_differences { SeriesStyle::PLAIN } else { SeriesStyle::of(label, &labels) };
            if let Some((low, high)) = estimate.interval {
                page.draw(&PathElement::new(
                    [(x_of(low), pt(y)), (x_of(high), pt(y))],
                    style.colour.stroke_width(pt(1.3) as u32),
                ))?;
            }
            style.draw_marker(page, (x_of(estimate.value), pt(y)))?;
        }
        for (index, Bracket { rows, label }) in brackets.iter().enumerate() {
            let x = pt(left + plot_width + MARGIN + BRACKET_WIDTH * index as f64);
            let [upper, lower] = rows.map(|row| pt(y_of(row)));
            let corners = [(x - pt(3.0), upper), (x, upper), (x, lower), (x - pt(3.0), lower)];
            page.draw(&PathElement::new(corners, BLACK.stroke_width(pt(0.5) as u32)))?;
            write_within(
                page,
                label,
                (6.0, HPos::Left),
                (x + pt(2.0), upper.midpoint(lower)),
                pt(BRACKET_WIDTH - 7.0),
            )?;
        }
        Ok(bottom + AXIS_HEIGHT)
    }
}

impl Figure for Forest {
    fn size(&self) -> (f64, f64) {
        let height = self.row_height() * self.labels().count() as f64 + self.height_without_rows();
        (self.label_width() + self.plot_width() + self.right_margin(), height)
    }

    fn draw(&self, page: &Area) -> Drawn {
        let end = self.panels.iter().try_fold(MARGIN, |top, panel| self.draw_panel(page, top, panel))?;
        let width = self.size().0;
        write_within(page, &self.caption, (6.0, HPos::Center), (pt(width / 2.0), pt(end)), pt(width - MARGIN))
    }
}
