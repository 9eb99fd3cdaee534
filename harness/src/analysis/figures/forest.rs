//! The figure of `divlab score --compare`: each level's scores, and the paired differences between levels.

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    Drawn, Figure, GRID, Surface, lettering, pt, range_around, rule, ticks, width_of, write, write_within,
};
use super::look::Look;
use crate::analysis::stats::Estimate;

/// In points.
const PLOT_WIDTH: f64 = 220.0;
const ROW_HEIGHT: f64 = 18.0;
const AXIS_HEIGHT: f64 = 32.0;
const MARGIN: f64 = 8.0;

const DOT: RGBColor = RGBColor(185, 190, 196);
const MOST_DOTS: usize = 300;

/// A label, and one value for each pair.
pub type Series = (String, Vec<f64>);

pub struct Forest {
    /// What the values are.
    pub measure: String,
    pub levels: Vec<Series>,
    pub differences: Vec<Series>,
    pub caption: String,
}

impl Forest {
    fn label_width(&self) -> f64 {
        let widths = self.levels.iter().chain(&self.differences).map(|(label, _)| width_of(label, 7.5));
        widths.fold(30.0, f64::max).min(220.0).ceil() + 2.0 * MARGIN
    }

    /// Returns where the panel ends.
    fn draw_panel<B: Surface>(&self, page: &DrawingArea<B, Shift>, top: f64, is_differences: bool) -> Drawn<f64> {
        let rows = if is_differences { &self.differences } else { &self.levels };
        let (left, bottom) = (self.label_width(), top + ROW_HEIGHT * rows.len() as f64);
        let ends = rows.iter().filter_map(|(_, values)| Estimate::of_mean(values).interval).flat_map(<[f64; 2]>::from);
        let values = rows.iter().flat_map(|(_, values)| values).copied();
        let axis = RangedCoordf64::from(range_around(values.chain(ends).chain(is_differences.then_some(0.0))));
        let x_of = |value: f64| axis.map(&value, (pt(left), pt(left + PLOT_WIDTH)));

        for (tick, label) in ticks(&axis) {
            let colour = if is_differences && tick.abs() < 1e-9 { BLACK } else { GRID };
            rule(page, (x_of(tick), pt(top)), (x_of(tick), pt(bottom)), colour)?;
            write(page, &label, &lettering(6.5, HPos::Center), (x_of(tick), pt(bottom + 7.0)))?;
        }
        rule(page, (pt(left), pt(bottom)), (pt(left + PLOT_WIDTH), pt(bottom)), BLACK)?;
        let title = if is_differences { "Paired difference" } else { &self.measure };
        write(page, title, &lettering(7.0, HPos::Center), (pt(left + PLOT_WIDTH / 2.0), pt(bottom + 17.0)))?;

        let labels: Vec<&str> = rows.iter().map(|(label, _)| label.as_str()).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for (index, (label, values)) in rows.iter().enumerate() {
            let y = top + ROW_HEIGHT * (index as f64 + 0.5);
            write_within(page, label, (7.5, HPos::Right), (pt(left - MARGIN), pt(y)), pt(left - 1.2 * MARGIN))?;
            for &value in values.iter().step_by(values.len().div_ceil(MOST_DOTS).max(1)) {
                let at = (x_of(value), pt(y + (random.f64() - 0.5) * ROW_HEIGHT * 0.6));
                page.draw(&Circle::new(at, pt(0.9), DOT.filled()))?;
            }
            let look = if is_differences { Look::PLAIN } else { Look::of(label, &labels) };
            let Estimate { value, interval } = Estimate::of_mean(values);
            if let Some((low, high)) = interval {
                page.draw(&PathElement::new(
                    [(x_of(low), pt(y)), (x_of(high), pt(y))],
                    look.colour.stroke_width(pt(1.3) as u32),
                ))?;
            }
            look.draw_marker(page, (x_of(value), pt(y)))?;
        }
        Ok(bottom + AXIS_HEIGHT)
    }
}

impl Figure for Forest {
    fn size(&self) -> (f64, f64) {
        let rows = (self.levels.len() + self.differences.len()) as f64;
        (self.label_width() + PLOT_WIDTH + MARGIN, 2.0 * MARGIN + ROW_HEIGHT * rows + 2.0 * AXIS_HEIGHT)
    }

    fn draw<B: Surface>(&self, page: &DrawingArea<B, Shift>) -> Drawn {
        let middle = self.draw_panel(page, MARGIN, false)?;
        let (end, width) = (self.draw_panel(page, middle, true)?, self.size().0);
        write_within(page, &self.caption, (6.0, HPos::Center), (pt(width / 2.0), pt(end)), pt(width - MARGIN))
    }
}
