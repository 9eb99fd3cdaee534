//! Estimates with their intervals, side by side in named groups, in a grid of panels.

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::{Deserialize, Serialize};

use super::canvas::{
    Area, Drawn, Figure, GRID, lettering, pt, range_around, rule, ticks, write, write_within, write_wrapped,
};
use super::legend::Legend;
use super::series_style::SeriesStyle;
use crate::analysis::stats::Estimate;

/// In points.
const WIDTH: f64 = 500.0;
const PANEL_HEIGHT: f64 = 125.0;
const CAPTION_HEIGHT: f64 = 16.0;
const GROUP_WIDTH: f64 = 24.0;
const MOST_COLUMNS: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Grouped {
    pub series: Vec<String>,
    /// They stand along each panel's axis.
    pub groups: Vec<String>,
    pub panels: Vec<GroupedPanel>,
    pub caption: String,
}

#[derive(Serialize, Deserialize)]
pub struct GroupedPanel {
    pub title: String,
    /// The ends of a fixed scale. Intervals are cut off there.
    pub range: Option<(f64, f64)>,
    /// By series, and then by group.
    pub estimates: Vec<Vec<Option<Estimate>>>,
}

impl Grouped {
    fn names(&self) -> Vec<&str> {
        self.series.iter().map(String::as_str).collect()
    }

    /// Rows and columns. The rows are filled evenly.
    fn grid(&self) -> (usize, usize) {
        let fitting = (WIDTH / (30.0 + GROUP_WIDTH * self.groups.len() as f64)).round() as usize;
        let rows = self.panels.len().div_ceil(fitting.clamp(1, MOST_COLUMNS)).max(1);
        (rows, self.panels.len().div_ceil(rows).max(1))
    }

    fn draw_panel(&self, area: &Area, GroupedPanel { title, range, estimates }: &GroupedPanel) -> Drawn {
        let (width, height) = area.dim_in_pixel();
        let (left, right) = (pt(24.0), width as i32 - pt(6.0));
        let (top, bottom) = (pt(18.0), height as i32 - pt(22.0));
        write_wrapped(area, title, (7.5, HPos::Center), (left.midpoint(right), pt(9.0)), right - left)?;
        let ends = |estimate: &Estimate| estimate.interval.map_or([estimate.value; 2], <[f64; 2]>::from);
        let all_ends: Vec<f64> = estimates.iter().flatten().flatten().flat_map(ends).collect();
        if all_ends.is_empty() {
            return write(area, "no data", &lettering(6.5, HPos::Center), (left.midpoint(right), top.midpoint(bottom)));
        }

        let range = range.map_or_else(|| range_around(all_ends.into_iter()), |(low, high)| low..high);
        let axis = RangedCoordf64::from(range.clone());
        let y_of = |value: f64| axis.map(&value.max(range.start).min(range.end), (bottom, top));
        for (tick, label) in ticks(&axis) {
            rule(area, (left, y_of(tick)), (right, y_of(tick)), GRID)?;
            write(area, &label, &lettering(6.5, HPos::Right), (left - pt(3.0), y_of(tick)))?;
        }
        rule(area, (left, top), (left, bottom), BLACK)?;
        rule(area, (left, bottom), (right, bottom), BLACK)?;

        let group_width = (right - left) / self.groups.len().max(1) as i32;
        let centre = |group: usize| left + group_width * group as i32 + group_width / 2;
        for (group, name) in self.groups.iter().enumerate() {
            write_wrapped(area, name, (6.5, HPos::Center), (centre(group), bottom + pt(9.0)), group_width - pt(2.0))?;
        }
        let names = self.names();
        let spacing = (group_width / (names.len() as i32 + 1)).min(pt(12.0));
        for (index, (name, estimates)) in names.iter().zip(estimates).enumerate() {
            let style = SeriesStyle::of(name, &names);
            let shift = spacing * (2 * index as i32 + 1 - names.len() as i32) / 2;
            for (group, estimate) in estimates.iter().enumerate() {
                let Some(estimate) = estimate else { continue };
                let x = centre(group) + shift;
                let [low, high] = ends(estimate);
                rule(area, (x, y_of(low)), (x, y_of(high)), style.colour)?;
                style.draw_marker(area, (x, y_of(estimate.value)))?;
            }
        }
        Ok(())
    }
}

impl Figure for Grouped {
    fn size(&self) -> (f64, f64) {
        (WIDTH, Legend::new(&self.names(), WIDTH).height() + PANEL_HEIGHT * self.grid().0 as f64 + CAPTION_HEIGHT)
    }

    fn draw(&self, page: &Area) -> Drawn {
        let names = self.names();
        let legend = Legend::new(&names, WIDTH);
        let (top, rest) = page.split_vertically(pt(legend.height()));
        let (panels, caption) = rest.split_vertically(rest.dim_in_pixel().1 as i32 - pt(CAPTION_HEIGHT));
        legend.draw(&top, |name| SeriesStyle::of(name, &names))?;
        for (area, panel) in panels.split_evenly(self.grid()).iter().zip(&self.panels) {
            self.draw_panel(area, panel)?;
        }
        write_within(&caption, &self.caption, (6.0, HPos::Center), (pt(WIDTH / 2.0), pt(7.0)), pt(WIDTH - 8.0))
    }
}
