//! The key above a figure, which tells its series apart.

use plotters::style::text_anchor::HPos;

use super::canvas::{Area, Drawn, pt, width_of, write_within};
use super::series_style::SeriesStyle;

/// In points.
const LINE: f64 = 12.0;
const SAMPLE: f64 = 22.0;

pub struct Legend<'a> {
    /// Line by line, the names and their widths.
    lines: Vec<Vec<(&'a str, f64)>>,
    width: f64,
    has_lines: bool,
}

impl<'a> Legend<'a> {
    /// `width` is the figure's, in points.
    pub fn new(names: &[&'a str], width: f64) -> Self {
        let mut lines: Vec<Vec<(&str, f64)>> = Vec::new();
        for name in names {
            let own = (SAMPLE + 14.0 + width_of(name, 7.5)).min(width);
            match lines.last_mut().filter(|line| width_of_line(line) + own <= width) {
                Some(line) => line.push((name, own)),
                None => lines.push(vec![(name, own)]),
            }
        }
        Self { lines, width, has_lines: true }
    }

    /// For a figure whose marks are not joined.
    pub fn without_lines(self) -> Self {
        Self { has_lines: false, ..self }
    }

    pub fn height(&self) -> f64 {
        LINE * (self.lines.len() as f64 + 0.5)
    }

    pub fn draw(&self, area: &Area, style_of: impl Fn(&str) -> SeriesStyle) -> Drawn {
        for (index, line) in self.lines.iter().enumerate() {
            let y = pt(LINE * (index as f64 + 0.75));
            let mut x = (self.width - width_of_line(line)) / 2.0 + 5.0;
            for &(name, width) in line {
                let style = style_of(name);
                if self.has_lines {
                    style.draw_line(area, &[(pt(x), y), (pt(x + SAMPLE), y)])?;
                }
                style.draw_marker(area, (pt(x + SAMPLE / 2.0), y))?;
                write_within(area, name, (7.5, HPos::Left), (pt(x + SAMPLE + 4.0), y), pt(width - SAMPLE - 6.0))?;
                x += width;
            }
        }
        Ok(())
    }
}

fn width_of_line(line: &[(&str, f64)]) -> f64 {
    line.iter().map(|(_, width)| width).sum()
}
