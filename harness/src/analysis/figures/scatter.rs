//! A map of texts, with no axes. Each series has its number where its dots are thickest.

use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::{Deserialize, Serialize};

use super::canvas::{Area, Drawn, Figure, lettering, pt, range_around, write, write_within};
use super::legend::Legend;
use super::series_style::SeriesStyle;

/// In points.
const WIDTH: f64 = 500.0;
const MAP_HEIGHT: f64 = 320.0;
const CAPTION_HEIGHT: f64 = 16.0;
const LABEL_RADIUS: f64 = 6.0;

#[derive(Serialize, Deserialize)]
pub struct Scatter {
    pub series: Vec<String>,
    pub dots: Vec<Dot>,
    pub caption: String,
}

#[derive(Serialize, Deserialize)]
pub struct Dot {
    pub x: f32,
    pub y: f32,
    /// Its place among the series.
    pub series: usize,
    pub text: String,
}

impl Scatter {
    /// The figure's `svg` for a page, on which pointing at a dot shows its text. The dots are its first polygons.
    pub(super) fn with_texts(&self, svg: &str) -> String {
        let mut dots = self.dots.iter();
        let titled = |element: &str| match element.strip_suffix("/>").filter(|_| element.starts_with("<polygon")) {
            Some(start) if let Some(dot) = dots.next() => {
                format!("{start}><title>{}</title></polygon>", dot.text.replace('&', "&amp;").replace('<', "&lt;"))
            }
            _ => element.to_owned(),
        };
        svg.lines().map(titled).join("\n")
    }

    fn names(&self) -> Vec<&str> {
        self.series.iter().map(String::as_str).collect()
    }
}

impl Figure for Scatter {
    fn size(&self) -> (f64, f64) {
        (WIDTH, Legend::new(&self.names(), WIDTH).height() + MAP_HEIGHT + CAPTION_HEIGHT)
    }

    fn draw(&self, page: &Area) -> Drawn {
        let names = self.names();
        let legend = Legend::new(&names, WIDTH).without_lines();
        let (top, rest) = page.split_vertically(pt(legend.height()));
        let (map, caption) = rest.split_vertically(pt(MAP_HEIGHT));
        let axis = |value: fn(&Dot) -> f32, length: f64| {
            let range = range_around(self.dots.iter().map(|dot| value(dot).into()));
            move |dot: &Dot| pt(length * (f64::from(value(dot)) - range.start) / (range.end - range.start))
        };
        let (x_of, y_of) = (axis(|dot| dot.x, WIDTH), axis(|dot| dot.y, MAP_HEIGHT));
        for dot in &self.dots {
            let name = names.get(dot.series).copied().unwrap_or_default();
            SeriesStyle::of(name, &names).draw_marker(&map, (x_of(dot), y_of(dot)))?;
        }
        for series in 0..names.len() {
            let places =
                self.dots.iter().filter(|dot| dot.series == series).map(|it| (x_of(it), y_of(it))).collect_vec();
            let remoteness = |(x, y): &(i32, i32)| {
                places.iter().map(|it| ((it.0 - x).abs() + (it.1 - y).abs()).isqrt()).sum::<i32>()
            };
            let Some(at) = places.iter().copied().min_by_key(remoteness) else { continue };
            map.draw(&Circle::new(at, pt(LABEL_RADIUS), WHITE.filled()))?;
            map.draw(&Circle::new(at, pt(LABEL_RADIUS), BLACK.stroke_width(pt(0.5) as u32)))?;
            write(&map, &(series + 1).to_string(), &lettering(7.0, HPos::Center), at)?;
        }
        legend.draw(&top, |name| SeriesStyle::of(name, &names))?;
        write_within(&caption, &self.caption, (6.0, HPos::Center), (pt(WIDTH / 2.0), pt(7.0)), pt(WIDTH - 8.0))
    }
}
