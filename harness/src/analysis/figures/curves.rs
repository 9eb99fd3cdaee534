//! The main figure: Vendi Score by round, with a row of panels for each model and a column for each k.

use std::collections::BTreeSet;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{Drawn, Figure, Surface, lettering, pt, write};
use crate::analysis::{Point, Scope};
use crate::episode::condition_rank;
use crate::terminal::count;

/// In points. Two columns of text in a paper are about 500 wide, and one is about 240.
const PAGE_WIDTH: f64 = 500.0;
const PANEL_WIDTH: Range<f64> = 110.0..240.0;
const LEGEND_HEIGHT: f64 = 18.0;
const CAPTION_HEIGHT: f64 = 26.0;
const AXIS_TITLE_WIDTH: f64 = 12.0;

const GRID: RGBColor = RGBColor(228, 228, 228);

pub struct Curves<'a> {
    points: &'a [&'a Point],
    models: Vec<&'a str>,
    k: Vec<usize>,
    conditions: Vec<&'a str>,
    rounds: usize,
}

/// Colours are Okabe and Ito's, which suit colour-blind readers. Markers and dashes survive greyscale.
struct Look {
    colour: RGBColor,
    /// The marker is a regular polygon.
    corners: u32,
    /// Dash and gap, in points.
    dashes: Option<(f64, f64)>,
}

impl<'a> Curves<'a> {
    /// `points` are of one scope and one embedder.
    pub fn new(points: &'a [&'a Point]) -> Option<Self> {
        let conditions: BTreeSet<_> = points.iter().map(|point| condition_rank(&point.condition)).collect();
        Some(Self {
            points,
            models: points.iter().map(|point| point.model.as_str()).collect::<BTreeSet<_>>().into_iter().collect(),
            k: points.iter().map(|point| point.k).collect::<BTreeSet<_>>().into_iter().collect(),
            conditions: conditions.into_iter().map(|(_, name)| name).collect(),
            rounds: points.iter().map(|point| point.round).max()?,
        })
    }

    fn panel_size(&self) -> (f64, f64) {
        let width =
            ((PAGE_WIDTH - AXIS_TITLE_WIDTH) / self.k.len() as f64).clamp(PANEL_WIDTH.start, PANEL_WIDTH.end).floor();
        (width, (60.0 + width / 2.0).floor())
    }

    /// Panels of one k share a scale, since their sets are of one size.
    fn score_range(&self, k: usize) -> Range<f64> {
        let points = self.points.iter().filter(|point| point.k == k);
        let values =
            points.flat_map(|point| point.interval.map_or([point.mean; 3], |(low, high)| [low, point.mean, high]));
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let margin = ((high - low) * 0.07).max(0.03);
        low - margin..high + margin
    }

    fn draw_legend<B: Surface>(&self, area: &DrawingArea<B, Shift>) -> Drawn {
        let (font, sample, gap, y) = (lettering(7.5, HPos::Left), pt(22.0), pt(4.0), pt(LEGEND_HEIGHT / 2.0));
        let mut widths = Vec::new();
        for condition in &self.conditions {
            widths.push(sample + 3 * gap + area.estimate_text_size(condition, &font)?.0 as i32 * 11 / 10);
        }
        let mut x = (area.dim_in_pixel().0 as i32 - widths.iter().sum::<i32>()) / 2 + gap;
        for (condition, width) in self.conditions.iter().zip(widths) {
            let look = Look::of(condition);
            look.draw_line(area, &[(x, y), (x + sample, y)])?;
            look.draw_marker(area, (x + sample / 2, y))?;
            write(area, condition, &font, (x + sample + gap, y))?;
            x += width;
        }
        Ok(())
    }

    fn draw_panel<B: Surface>(&self, area: &DrawingArea<B, Shift>, model: &str, k: usize) -> Drawn {
        let points: Vec<&Point> =
            self.points.iter().copied().filter(|point| point.model == model && point.k == k).collect();
        let (width, height) = (area.dim_in_pixel().0 as i32, area.dim_in_pixel().1 as i32);
        let (x, y) = (pt(24.0)..width - pt(6.0), pt(25.0)..height - pt(25.0));
        let centre = x.start.midpoint(x.end);

        let questions = points.first().map_or("no data".to_owned(), |point| count(point.questions, "question"));
        write_within(area, model, 7.5, (centre, pt(8.0)), x.end - x.start)?;
        write_within(area, &format!("k = {k}, {questions}"), 6.5, (centre, pt(18.0)), x.end - x.start)?;
        if points.is_empty() {
            return Ok(());
        }
        write(area, "Round", &lettering(7.0, HPos::Center), (centre, y.end + pt(17.0)))?;

        let round_axis = RangedCoordf64::from(0.6..self.rounds as f64 + 0.4);
        let score_axis = RangedCoordf64::from(self.score_range(k));
        let x_of = |round: f64| round_axis.map(&round, (x.start, x.end));
        let y_of = |score: f64| score_axis.map(&score, (y.end, y.start));
        let rule =
            |from, to, colour: RGBColor| area.draw(&PathElement::new([from, to], colour.stroke_width(pt(0.5) as u32)));

        let ticks = score_axis.key_points(7);
        let decimals = (0..3)
            .find(|&decimals| ticks.iter().all(|tick| (tick * 10_f64.powi(decimals) + 1e-6).rem_euclid(1.0) < 1e-4));
        for tick in ticks {
            rule((x.start, y_of(tick)), (x.end, y_of(tick)), GRID)?;
            rule((x.start - pt(2.0), y_of(tick)), (x.start, y_of(tick)), BLACK)?;
            let label = format!("{:.*}", decimals.unwrap_or(3) as usize, tick + 0.0);
            write(area, &label, &lettering(6.5, HPos::Right), (x.start - pt(4.0), y_of(tick)))?;
        }
        for round in (1..=self.rounds).step_by(self.rounds.div_ceil(8)) {
            let at = x_of(round as f64);
            rule((at, y.end), (at, y.end + pt(2.0)), BLACK)?;
            write(area, &round.to_string(), &lettering(6.5, HPos::Center), (at, y.end + pt(8.0)))?;
        }
        rule((x.start, y.start), (x.start, y.end), BLACK)?;
        rule((x.start, y.end), (x.end, y.end), BLACK)?;

        // Tall intervals stand side by side, so that none hides another. Short ones stay in place, since a
        // shift would widen or narrow the gaps between rising curves.
        let tall =
            points.iter().filter_map(|point| point.interval).filter(|&(low, high)| y_of(low) - y_of(high) > pt(12.0));
        let spacing = if 2 * tall.count() > points.len() { self.panel_size().0 / 50.0 } else { 0.0 };
        for (index, condition) in self.conditions.iter().enumerate() {
            let look = Look::of(condition);
            let shift = pt((index as f64 - (self.conditions.len() - 1) as f64 / 2.0) * spacing);
            let mut curve = Vec::new();
            for point in points.iter().filter(|point| point.condition == *condition) {
                let at = x_of(point.round as f64) + shift;
                curve.push((at, y_of(point.mean)));
                if let Some((low, high)) = point.interval {
                    rule((at, y_of(low)), (at, y_of(high)), look.colour)?;
                    [low, high]
                        .iter()
                        .try_for_each(|&end| rule((at - pt(1.5), y_of(end)), (at + pt(1.5), y_of(end)), look.colour))?;
                }
            }
            curve.sort_unstable();
            look.draw_line(area, &curve)?;
            curve.iter().try_for_each(|&at| look.draw_marker(area, at))?;
        }
        Ok(())
    }
}

impl Figure for Curves<'_> {
    fn size(&self) -> (f64, f64) {
        let (width, height) = self.panel_size();
        (
            AXIS_TITLE_WIDTH + width * self.k.len() as f64,
            LEGEND_HEIGHT + height * self.models.len() as f64 + CAPTION_HEIGHT,
        )
    }

    fn draw<B: Surface>(&self, page: &DrawingArea<B, Shift>) -> Drawn {
        let (legend, rest) = page.split_vertically(pt(LEGEND_HEIGHT));
        let (panels, caption) = rest.split_vertically(rest.dim_in_pixel().1 as i32 - pt(CAPTION_HEIGHT));
        self.draw_legend(&legend)?;

        for (row, model) in panels.split_evenly((self.models.len(), 1)).iter().zip(&self.models) {
            let (title, row) = row.split_horizontally(pt(AXIS_TITLE_WIDTH));
            let upright = lettering(7.0, HPos::Center).transform(FontTransform::Rotate270);
            write(&title, "Vendi Score", &upright, (pt(7.0), title.dim_in_pixel().1 as i32 / 2))?;
            for (panel, &k) in row.split_evenly((1, self.k.len())).iter().zip(&self.k) {
                self.draw_panel(panel, model, k)?;
            }
        }

        let Point { scope, embedder, .. } = self.points[0];
        let covered = match scope {
            Scope::Cumulative => "All answers up to each round (n = k × round).",
            Scope::Round => "Each round's own answers (n = k).",
        };
        let embedder = embedder.rsplit('/').next().unwrap_or(embedder);
        let width = caption.dim_in_pixel().0 as i32;
        for (line, y) in [
            (format!("{covered} Embedder: {embedder}."), 8.0),
            ("Means over questions, with 95% t intervals.".to_owned(), 17.0),
        ] {
            write_within(&caption, &line, 6.0, (width / 2, pt(y)), width - pt(8.0))?;
        }
        Ok(())
    }
}

/// Centred text, made smaller if it would be wider than `width`.
fn write_within<B: Surface>(area: &DrawingArea<B, Shift>, text: &str, size: f64, at: (i32, i32), width: i32) -> Drawn {
    let text = text.replace(char::is_control, " ");
    let natural = area.estimate_text_size(&text, &lettering(size, HPos::Center))?.0;
    let size = size * (f64::from(width) / f64::from(natural.max(1))).min(1.0);
    write(area, &text, &lettering(size, HPos::Center), at)
}

impl Look {
    fn of(condition: &str) -> Self {
        match condition {
            "single" => Self { colour: RGBColor(0, 114, 178), corners: 24, dashes: None },
            "sequential" => Self { colour: RGBColor(0, 158, 115), corners: 4, dashes: Some((4.0, 2.0)) },
            "parallel" => Self { colour: RGBColor(230, 159, 0), corners: 3, dashes: Some((1.2, 1.4)) },
            _ => Self { colour: RGBColor(90, 90, 90), corners: 5, dashes: Some((7.0, 2.0)) },
        }
    }

    fn draw_line<B: Surface>(&self, area: &DrawingArea<B, Shift>, path: &[(i32, i32)]) -> Drawn {
        let style = self.colour.stroke_width(pt(1.1) as u32);
        Ok(match self.dashes {
            Some((dash, gap)) => {
                area.draw(&plotters::element::DashedPathElement::new(path.to_vec(), pt(dash), pt(gap), style))
            }
            None => area.draw(&PathElement::new(path, style)),
        }?)
    }

    /// Standing on a side, and of the same area whatever its shape.
    fn draw_marker<B: Surface>(&self, area: &DrawingArea<B, Shift>, (x, y): (i32, i32)) -> Drawn {
        const AREA: f64 = 13.0;
        let step = std::f64::consts::TAU / f64::from(self.corners);
        let radius = (2.0 * AREA / (f64::from(self.corners) * step.sin())).sqrt();
        let corner = |index| {
            let (sin, cos) = (step * (f64::from(index) + 0.5)).sin_cos();
            (x + pt(radius * sin), y + pt(radius * cos))
        };
        Ok(area.draw(&Polygon::new((0..self.corners).map(corner).collect::<Vec<_>>(), self.colour.filled()))?)
    }
}
