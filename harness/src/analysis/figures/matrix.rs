//! A share for each two of some names, as shaded squares.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::{Deserialize, Serialize};

use super::canvas::{Area, Drawn, Figure, lettering, pt, width_of, write, write_within};

/// In points.
const CELL: f64 = 22.0;
const MARGIN: f64 = 8.0;
const HEADER_HEIGHT: f64 = 18.0;
const CAPTION_HEIGHT: f64 = 18.0;
const LEAST_WIDTH: f64 = 220.0;

const DARKEST: [f64; 3] = [0.0, 80.0, 135.0];

#[derive(Serialize, Deserialize)]
pub struct Matrix {
    pub names: Vec<String>,
    /// Row by row, from 0 to 1. The diagonal is not drawn.
    pub shares: Vec<Vec<f64>>,
    pub caption: String,
}

impl Matrix {
    /// The columns go by the rows' numbers, since names would not fit above them.
    fn labels(&self) -> impl Iterator<Item = String> {
        (1..).zip(&self.names).map(|(number, name)| format!("{name}  {number}"))
    }

    fn label_width(&self) -> f64 {
        self.labels().map(|label| width_of(&label, 7.5)).fold(0.0, f64::max).min(150.0).ceil() + 2.0 * MARGIN
    }
}

impl Figure for Matrix {
    fn size(&self) -> (f64, f64) {
        let side = CELL * self.names.len() as f64;
        ((self.label_width() + side + MARGIN).max(LEAST_WIDTH), HEADER_HEIGHT + side + CAPTION_HEIGHT)
    }

    fn draw(&self, page: &Area) -> Drawn {
        let left = self.label_width();
        let x_of = |column: usize| pt(left + CELL * (column as f64 + 0.5));
        let half = pt(CELL / 2.0 - 0.4);
        for (row, (label, shares)) in self.labels().zip(&self.shares).enumerate() {
            let y = pt(HEADER_HEIGHT + CELL * (row as f64 + 0.5));
            write_within(page, &label, (7.5, HPos::Right), (pt(left - MARGIN / 2.0), y), pt(left - MARGIN))?;
            write(page, &(row + 1).to_string(), &lettering(7.5, HPos::Center), (x_of(row), pt(HEADER_HEIGHT - 6.0)))?;
            for (column, &share) in shares.iter().enumerate().filter(|&(column, _)| column != row) {
                let x = x_of(column);
                let [red, green, blue] = DARKEST.map(|darkest| (255.0 + share * (darkest - 255.0)) as u8);
                page.draw(&Rectangle::new(
                    [(x - half, y - half), (x + half, y + half)],
                    RGBColor(red, green, blue).filled(),
                ))?;
                let ink = if share > 0.62 { &WHITE } else { &BLACK };
                write(page, &format!("{share:.2}"), &lettering(6.5, HPos::Center).color(ink), (x, y))?;
            }
        }
        let (width, height) = self.size();
        write_within(
            page,
            &self.caption,
            (6.0, HPos::Center),
            (pt(width / 2.0), pt(height - MARGIN)),
            pt(width - MARGIN),
        )
    }
}
