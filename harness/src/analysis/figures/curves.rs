//! The main figure: Vendi Score by round or by tokens spent, with a row of panels for each model and a column for each
//! k.

use std::collections::BTreeSet;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{
    Drawn, Figure, GRID, Surface, lettering, pt, range_around, rule, ticks, width_of, write, write_within,
};
use super::series_style::SeriesStyle;
use crate::analysis::compare::condition_rank;
use crate::analysis::points::{Point, Scope};
use crate::config::Measure;
use crate::text::count;

/// In points. Two columns of text in a paper are about 500 wide, and one is about 240.
const PAGE_WIDTH: f64 = 500.0;
const PANEL_WIDTH: Range<f64> = 110.0..240.0;
const LEGEND_LINE: f64 = 12.0;
const LEGEND_SAMPLE: f64 = 22.0;
const CAPTION_HEIGHT: f64 = 26.0;
const AXIS_TITLE_WIDTH: f64 = 12.0;

/// What the curves run along.
#[derive(Clone, Copy, PartialEq)]
pub enum Along {
    Rounds,
    /// On a logarithmic scale.
    Tokens,
}

pub struct Curves<'a> {
    points: &'a [&'a Point],
    models: Vec<&'a str>,
    k: Vec<usize>,
    conditions: Vec<&'a str>,
    rounds: usize,
    along: Along,
}

impl<'a> Curves<'a> {
    /// `points` are of one scope and one embedder.
    pub fn new(points: &'a [&'a Point], along: Along) -> Option<Self> {
        let conditions: BTreeSet<_> = points.iter().map(|point| condition_rank(&point.condition)).collect();
        Some(Self {
            points,
            along,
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
        range_around(points.flat_map(|Point { vendi, .. }| vendi.interval.map_or([vendi.value; 2], <[f64; 2]>::from)))
    }

    fn position(&self, point: &Point) -> f64 {
        match self.along {
            Along::Rounds => point.round as f64,
            Along::Tokens => point.mean(Measure::Tokens).unwrap_or(1.0).max(1.0).log10(),
        }
    }

    /// The axis that the curves of one k run along, and its labels.
    fn axis(&self, k: usize) -> (Range<f64>, Vec<(f64, String)>) {
        if self.along == Along::Rounds {
            let rounds = (1..=self.rounds).step_by(self.rounds.div_ceil(8));
            return (0.6..self.rounds as f64 + 0.4, rounds.map(|round| (round as f64, round.to_string())).collect());
        }
        let mut range = range_around(self.points.iter().filter(|point| point.k == k).map(|point| self.position(point)));
        // Wide enough for two labels.
        let padding = (0.75 - (range.end - range.start)).max(0.0) / 2.0;
        range = range.start - padding..range.end + padding;
        let steps: &[u64] = match range.end - range.start {
            ..1.4 => &[1, 2, 5],
            ..2.2 => &[1, 3],
            _ => &[1],
        };
        let label = |tokens: u64| match tokens {
            ..1000 => tokens.to_string(),
            1000..1_000_000 => format!("{}k", tokens / 1000),
            _ => format!("{}M", tokens / 1_000_000),
        };
        let ticks = (0..12).flat_map(|power| steps.iter().map(move |step| step * 10_u64.pow(power)));
        let ticks =
            ticks.map(|tokens| ((tokens as f64).log10(), label(tokens))).filter(|(at, _)| range.contains(at)).collect();
        (range, ticks)
    }

    fn width(&self) -> f64 {
        AXIS_TITLE_WIDTH + self.panel_size().0 * self.k.len() as f64
    }

    /// Line by line, the conditions and their widths.
    fn legend(&self) -> Vec<Vec<(&str, f64)>> {
        let mut lines: Vec<Vec<(&str, f64)>> = Vec::new();
        for condition in &self.conditions {
            let width = (LEGEND_SAMPLE + 14.0 + width_of(condition, 7.5)).min(self.width());
            match lines
                .last_mut()
                .filter(|line| line.iter().map(|(_, width)| width).sum::<f64>() + width <= self.width())
            {
                Some(line) => line.push((condition, width)),
                None => lines.push(vec![(condition, width)]),
            }
        }
        lines
    }

    fn legend_height(&self) -> f64 {
        LEGEND_LINE * (self.legend().len() as f64 + 0.5)
    }

    fn draw_legend<B: Surface>(&self, area: &DrawingArea<B, Shift>) -> Drawn {
        for (index, line) in self.legend().into_iter().enumerate() {
            let y = pt(LEGEND_LINE * (index as f64 + 0.75));
            let mut x = (self.width() - line.iter().map(|(_, width)| width).sum::<f64>()) / 2.0 + 5.0;
            for (condition, width) in line {
                let style = SeriesStyle::of(condition, &self.conditions);
                style.draw_line(area, &[(pt(x), y), (pt(x + LEGEND_SAMPLE), y)])?;
                style.draw_marker(area, (pt(x + LEGEND_SAMPLE / 2.0), y))?;
                write_within(
                    area,
                    condition,
                    (7.5, HPos::Left),
                    (pt(x + LEGEND_SAMPLE + 4.0), y),
                    pt(width - LEGEND_SAMPLE - 6.0),
                )?;
                x += width;
            }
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
        write_within(area, model, (7.5, HPos::Center), (centre, pt(8.0)), x.end - x.start)?;
        write_within(area, &format!("k = {k}, {questions}"), (6.5, HPos::Center), (centre, pt(18.0)), x.end - x.start)?;
        if points.is_empty() {
            return Ok(());
        }
        let axis_title = if self.along == Along::Rounds { "Round" } else { "Tokens an episode" };
        write(area, axis_title, &lettering(7.0, HPos::Center), (centre, y.end + pt(17.0)))?;

        let (range, labels) = self.axis(k);
        let axis = RangedCoordf64::from(range);
        let score_axis = RangedCoordf64::from(self.score_range(k));
        let x_of = |position: f64| axis.map(&position, (x.start, x.end));
        let y_of = |score: f64| score_axis.map(&score, (y.end, y.start));
        let rule = |from, to, colour| rule(area, from, to, colour);

        for (tick, label) in ticks(&score_axis) {
            rule((x.start, y_of(tick)), (x.end, y_of(tick)), GRID)?;
            rule((x.start - pt(2.0), y_of(tick)), (x.start, y_of(tick)), BLACK)?;
            write(area, &label, &lettering(6.5, HPos::Right), (x.start - pt(4.0), y_of(tick)))?;
        }
        for (position, label) in labels {
            let at = x_of(position);
            rule((at, y.end), (at, y.end + pt(2.0)), BLACK)?;
            write(area, &label, &lettering(6.5, HPos::Center), (at, y.end + pt(8.0)))?;
        }
        rule((x.start, y.start), (x.start, y.end), BLACK)?;
        rule((x.start, y.end), (x.end, y.end), BLACK)?;

        // Tall intervals stand side by side, so that none hides another. Short ones stay in place, since a
        // shift would widen or narrow the gaps between rising curves.
        let tall = points
            .iter()
            .filter_map(|point| point.vendi.interval)
            .filter(|&(low, high)| y_of(low) - y_of(high) > pt(12.0));
        let is_spread = self.along == Along::Rounds && 2 * tall.count() > points.len();
        let room = self.panel_size().0 / (2.5 * (self.rounds * self.conditions.len()) as f64);
        let spacing = if is_spread { room.min(self.panel_size().0 / 50.0) } else { 0.0 };
        for (index, condition) in self.conditions.iter().enumerate() {
            let style = SeriesStyle::of(condition, &self.conditions);
            let shift = pt((index as f64 - (self.conditions.len() - 1) as f64 / 2.0) * spacing);
            let mut curve = Vec::new();
            for point in points.iter().filter(|point| point.condition == *condition) {
                let at = x_of(self.position(point)) + shift;
                curve.push((at, y_of(point.vendi.value)));
                if let Some((low, high)) = point.vendi.interval {
                    rule((at, y_of(low)), (at, y_of(high)), style.colour)?;
                    [low, high].iter().try_for_each(|&end| {
                        rule((at - pt(1.5), y_of(end)), (at + pt(1.5), y_of(end)), style.colour)
                    })?;
                }
            }
            curve.sort_unstable();
            style.draw_line(area, &curve)?;
            curve.iter().try_for_each(|&at| style.draw_marker(area, at))?;
        }
        Ok(())
    }
}

impl Figure for Curves<'_> {
    fn size(&self) -> (f64, f64) {
        (self.width(), self.legend_height() + self.panel_size().1 * self.models.len() as f64 + CAPTION_HEIGHT)
    }

    fn draw<B: Surface>(&self, page: &DrawingArea<B, Shift>) -> Drawn {
        let (legend, rest) = page.split_vertically(pt(self.legend_height()));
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
            _ if self.along == Along::Tokens => "One mark for each round, with all answers and tokens so far.",
            Scope::Cumulative => "All answers up to each round (n = k × round).",
            Scope::Round => "Each round's own answers (n = k).",
        };
        let embedder = embedder.rsplit('/').next().unwrap_or(embedder);
        let width = caption.dim_in_pixel().0 as i32;
        for (line, y) in [
            (format!("{covered} Embedder: {embedder}."), 8.0),
            ("Means over questions, with 95% t intervals.".to_owned(), 17.0),
        ] {
            write_within(&caption, &line, (6.0, HPos::Center), (width / 2, pt(y)), width - pt(8.0))?;
        }
        Ok(())
    }
}
