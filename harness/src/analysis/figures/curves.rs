//! Curves with their intervals, in a row of panels for each model and a column for each k.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::{Deserialize, Serialize};

use super::canvas::{
    Area, Drawn, Figure, GRID, lettering, pt, range_around, rule, ticks, write, write_within, write_wrapped,
};
use super::legend::Legend;
use super::names::write_names;
use super::series_style::SeriesStyle;
use crate::analysis::sets::condition_rank;
use crate::analysis::stats::Estimate;
use crate::text::count;

/// In points. Two columns of text in a paper are about 500 wide, and one is about 240.
const PAGE_WIDTH: f64 = 500.0;
const PANEL_WIDTH: Range<f64> = 110.0..240.0;
const CAPTION_HEIGHT: f64 = 26.0;
const AXIS_TITLE_WIDTH: f64 = 12.0;
/// Billionths in a dollar, so that every tick is a whole number.
const NANOS: f64 = 1e9;

/// What the curves run along.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Along {
    Rounds,
    /// On a logarithmic scale.
    Tokens,
    /// Likewise.
    Dollars,
    Answers,
    /// The values of the setting that has this name.
    Setting(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Curves {
    pub title: String,
    pub marks: Vec<Mark>,
    pub along: Along,
    /// What the marks' heights are.
    pub measure: String,
    /// A sentence on which answers a mark covers.
    pub covered: String,
    /// Empty for ready vectors.
    pub embedder: String,
    /// What the means are over, such as "question".
    pub unit: String,
    /// With those that have no mark here, so that each keeps its colour in every figure.
    pub all_series: Vec<String>,
    /// The whole figure's width and height in points, if they are chosen.
    pub size: (Option<f64>, Option<f64>),
    /// Whether to ring the marks that have none above them at the same place or to their left.
    #[serde(default)]
    pub has_frontier: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    /// Outside an experiment, there is no model and no k.
    pub model: String,
    pub k: Option<usize>,
    pub series: String,
    pub x: f64,
    pub y: Estimate,
    pub units: usize,
}

impl Mark {
    fn beats(&self, other: &Self) -> bool {
        let (own, theirs) = ((-self.x, self.y.value), (-other.x, other.y.value));
        own.0 >= theirs.0 && own.1 >= theirs.1 && own != theirs
    }
}

impl Curves {
    /// Each panel as a figure of its own, of this `width`.
    pub(super) fn panels(&self, width: f64) -> Vec<Self> {
        let by_panel = self.marks.iter().cloned().into_group_map_by(|mark| (mark.model.clone(), mark.k));
        let all_series = self.all_series.iter().chain(self.marks.iter().map(|mark| &mark.series)).unique().cloned();
        let empty =
            Self { marks: Vec::new(), all_series: all_series.collect(), size: (Some(width), None), ..self.clone() };
        by_panel.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, marks)| Self { marks, ..empty.clone() }).collect()
    }

    /// Its two lines.
    pub(super) fn caption(&self) -> [String; 2] {
        let Self { covered, embedder, unit, .. } = self;
        let embedder = embedder.rsplit('/').next().unwrap_or(embedder);
        [
            if embedder.is_empty() { covered.clone() } else { format!("{covered} Embedder: {embedder}.") },
            format!("Means over {unit}s, with 95% t intervals."),
        ]
    }
}

/// Curves that have some marks, with their panels and series in order.
pub(super) struct CurveGrid<'a> {
    curves: &'a Curves,
    models: Vec<&'a str>,
    k: Vec<Option<usize>>,
    conditions: Vec<&'a str>,
    rounds: usize,
    caption_height: f64,
}

impl<'a> CurveGrid<'a> {
    pub fn of(curves: &'a Curves) -> Option<Self> {
        let marks = || curves.marks.iter();
        let conditions: BTreeSet<_> = marks().map(|mark| condition_rank(&mark.series)).collect();
        Some(Self {
            curves,
            models: marks().map(|mark| mark.model.as_str()).collect::<BTreeSet<_>>().into_iter().collect(),
            k: marks().map(|mark| mark.k).collect::<BTreeSet<_>>().into_iter().collect(),
            conditions: conditions.into_iter().map(|(_, name)| name).collect(),
            rounds: marks().map(|mark| (mark.x as usize).max(1)).max()?,
            caption_height: CAPTION_HEIGHT,
        })
    }

    pub fn without_caption(self) -> Self {
        Self { caption_height: 0.0, ..self }
    }

    fn panel_width(&self) -> f64 {
        // A frontier needs room for its marks' names.
        let widest = if self.curves.has_frontier { PAGE_WIDTH } else { PANEL_WIDTH.end };
        let width = ((PAGE_WIDTH - AXIS_TITLE_WIDTH) / self.k.len() as f64).clamp(PANEL_WIDTH.start, widest).floor();
        self.curves.size.0.map_or(width, |whole| (whole - AXIS_TITLE_WIDTH) / self.k.len() as f64)
    }

    fn panel_height(&self) -> f64 {
        let of_whole = |whole: f64| (whole - self.legend().height() - self.caption_height) / self.models.len() as f64;
        self.curves.size.1.map_or((60.0 + self.panel_width() / 2.0).floor(), of_whole)
    }

    /// Whether a panel has room for its axes and their labels.
    pub fn fits(&self) -> bool {
        self.panel_width() >= 60.0 && self.panel_height() >= 70.0
    }

    fn style(&self, condition: &str) -> SeriesStyle {
        let all = self.curves.all_series.iter().map(String::as_str).chain(self.conditions.iter().copied());
        SeriesStyle::of(condition, &all.sorted().dedup().collect_vec())
    }

    fn marks_at(&self, k: Option<usize>) -> impl Iterator<Item = &Mark> {
        self.curves.marks.iter().filter(move |mark| mark.k == k)
    }

    /// Panels of one k share a scale, since their sets are of one size.
    fn score_range(&self, k: Option<usize>) -> Range<f64> {
        range_around(self.marks_at(k).flat_map(|Mark { y, .. }| y.interval.map_or([y.value; 2], <[f64; 2]>::from)))
    }

    fn position(&self, mark: &Mark) -> f64 {
        match self.curves.along {
            Along::Tokens => mark.x.max(1.0).log10(),
            Along::Dollars => (mark.x * NANOS).max(1.0).log10(),
            Along::Rounds | Along::Answers | Along::Setting(_) => mark.x,
        }
    }

    /// The axis that the curves of one k run along, and its labels.
    fn axis(&self, k: Option<usize>) -> (Range<f64>, Vec<(f64, String)>) {
        let range = range_around(self.marks_at(k).map(|mark| self.position(mark)));
        match self.curves.along {
            Along::Rounds => {
                let rounds = (1..=self.rounds).step_by(self.rounds.div_ceil(8));
                (0.6..self.rounds as f64 + 0.4, rounds.map(|round| (round as f64, round.to_string())).collect())
            }
            Along::Answers => {
                let whole =
                    RangedCoordf64::from(range.clone()).key_points(6).into_iter().filter(|at| at.fract() == 0.0);
                (range, whole.map(|at| (at, format!("{:.0}", at.abs()))).collect())
            }
            Along::Setting(_) => {
                let values = self.marks_at(k).map(|mark| mark.x).sorted_by(f64::total_cmp).dedup();
                // A label is left out where it would run into the one before.
                let gap = (range.end - range.start) / 10.0;
                let apart = values.coalesce(|a, b| if b - a < gap { Ok(a) } else { Err((a, b)) });
                (range, apart.map(|at| (at, at.to_string())).collect())
            }
            Along::Tokens => logarithmic_axis(range, |tokens| match tokens {
                ..1000 => tokens.to_string(),
                1000..1_000_000 => format!("{}k", tokens / 1000),
                _ => format!("{}M", tokens / 1_000_000),
            }),
            Along::Dollars => logarithmic_axis(range, |nanos| (1000.0 * nanos as f64 / NANOS).to_string()),
        }
    }

    fn width(&self) -> f64 {
        AXIS_TITLE_WIDTH + self.panel_width() * self.k.len() as f64
    }

    fn legend(&self) -> Legend<'a> {
        let legend = Legend::new(if self.names_marks() { &[] } else { &self.conditions }, self.width());
        if self.curves.has_frontier { legend.without_lines() } else { legend }
    }

    /// Whether each mark has its name beside it, in place of a legend.
    fn names_marks(&self) -> bool {
        self.curves.has_frontier && self.panel_width() > PANEL_WIDTH.end + 10.0
    }

    fn draw_panel(&self, area: &Area, model: &str, k: Option<usize>) -> Drawn {
        let Curves { along, unit, .. } = self.curves;
        let points: Vec<&Mark> = self.marks_at(k).filter(|mark| mark.model == model).collect();
        let (width, height) = (area.dim_in_pixel().0 as i32, area.dim_in_pixel().1 as i32);
        let (x, y) = (pt(24.0)..width - pt(6.0), pt(25.0)..height - pt(25.0));
        let centre = x.start.midpoint(x.end);

        let units = points.iter().map(|point| point.units).minmax().into_option();
        let units = units.map_or("no data".to_owned(), |(fewest, most)| {
            if fewest == most { count(most, unit) } else { format!("{fewest} to {}", count(most, unit)) }
        });
        let heading = k.map_or(units.clone(), |k| format!("k = {k}, {units}"));
        write_wrapped(area, model, (7.5, HPos::Center), (centre, pt(8.0)), x.end - x.start)?;
        write_within(area, &heading, (6.5, HPos::Center), (centre, pt(18.0)), x.end - x.start)?;
        if points.is_empty() {
            return Ok(());
        }
        let axis_title = match along {
            Along::Rounds => "Round",
            Along::Tokens if self.curves.has_frontier => "Tokens for one question (log scale)",
            Along::Tokens => "Tokens an episode",
            Along::Dollars => "Dollars for 1,000 questions (log scale)",
            Along::Answers => "Answers",
            Along::Setting(name) => name,
        };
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

        // Tall intervals stand side by side, so that none hides another. Short ones stay in place, since a shift would
        // widen or narrow the gaps between rising curves, and only marks that would cover each other move.
        let tall =
            points.iter().filter_map(|point| point.y.interval).filter(|&(low, high)| y_of(low) - y_of(high) > pt(12.0));
        let is_spread = *along == Along::Rounds && 2 * tall.count() > points.len();
        let room = self.panel_width() / (2.5 * (self.rounds * self.conditions.len()) as f64);
        let spacing = room.min(self.panel_width() / 50.0);
        let place = |mark: &Mark| (x_of(self.position(mark)), y_of(mark.y.value));
        let shift = |mark: &Mark, index: usize| {
            if is_spread {
                return pt((index as f64 - (self.conditions.len() - 1) as f64 / 2.0) * spacing);
            }
            let (x, y) = place(mark);
            let near =
                points.iter().filter(|other| (place(other).0 - x).abs().max((place(other).1 - y).abs()) < pt(1.5));
            let near = near.map(|other| &other.series).unique().collect_vec();
            let turn = near.iter().position(|&series| *series == mark.series).unwrap_or(0);
            pt((turn as f64 - (near.len() - 1) as f64 / 2.0) * (12.0 / near.len() as f64).min(3.0))
        };
        for (index, condition) in self.conditions.iter().enumerate() {
            let style = self.style(condition);
            let mut curve = Vec::new();
            for point in points.iter().filter(|point| point.series == *condition) {
                let at = x_of(self.position(point)) + shift(point, index);
                curve.push((at, y_of(point.y.value)));
                if self.curves.has_frontier && !points.iter().any(|other| other.beats(point)) {
                    area.draw(&Circle::new((at, y_of(point.y.value)), pt(4.5), BLACK.stroke_width(pt(0.6) as u32)))?;
                }
                if let Some((low, high)) = point.y.interval {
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
        let named = points.iter().filter(|_| self.names_marks()).map(|mark| (mark.series.as_str(), place(mark)));
        write_names(area, &named.collect_vec(), x.clone())?;
        Ok(())
    }
}

/// `range` is of logarithms.
fn logarithmic_axis(range: Range<f64>, label: fn(u64) -> String) -> (Range<f64>, Vec<(f64, String)>) {
    // Wide enough for two labels.
    let padding = (0.75 - (range.end - range.start)).max(0.0) / 2.0;
    let range = range.start - padding..range.end + padding;
    let steps: &[u64] = match range.end - range.start {
        ..1.4 => &[1, 2, 5],
        ..2.2 => &[1, 3],
        _ => &[1],
    };
    let ticks = (0..12).flat_map(|power| steps.iter().map(move |step| step * 10_u64.pow(power)));
    let ticks = ticks.map(|tick| ((tick as f64).log10(), label(tick))).filter(|(at, _)| range.contains(at)).collect();
    (range, ticks)
}

impl Figure for CurveGrid<'_> {
    fn size(&self) -> (f64, f64) {
        (self.width(), self.legend().height() + self.panel_height() * self.models.len() as f64 + self.caption_height)
    }

    fn draw(&self, page: &Area) -> Drawn {
        let (legend, rest) = page.split_vertically(pt(self.legend().height()));
        let (panels, caption) = rest.split_vertically(rest.dim_in_pixel().1 as i32 - pt(self.caption_height));
        self.legend().draw(&legend, |condition| self.style(condition))?;

        for (row, model) in panels.split_evenly((self.models.len(), 1)).iter().zip(&self.models) {
            let (title, row) = row.split_horizontally(pt(AXIS_TITLE_WIDTH));
            let upright = lettering(7.0, HPos::Center).transform(FontTransform::Rotate270);
            write(&title, &self.curves.measure, &upright, (pt(7.0), title.dim_in_pixel().1 as i32 / 2))?;
            for (panel, &k) in row.split_evenly((1, self.k.len())).iter().zip(&self.k) {
                self.draw_panel(panel, model, k)?;
            }
        }

        let width = caption.dim_in_pixel().0 as i32;
        for (line, y) in self.curves.caption().into_iter().zip([8.0, 17.0]).filter(|_| self.caption_height > 0.0) {
            write_within(&caption, &line, (6.0, HPos::Center), (width / 2, pt(y)), width - pt(8.0))?;
        }
        Ok(())
    }
}
