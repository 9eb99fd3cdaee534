//! Writes marks' names beside them, where each covers the least.

use std::ops::Range;

use itertools::{Itertools, iproduct};
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{Area, Drawn, pt, rule, width_of, write_within};

/// In points.
const SIZE: f64 = 6.5;
const GAP: f64 = 7.0;
const MOST_WIDTH: f64 = 140.0;
/// How far a name may move up or down, the least first.
const SHIFTS: [f64; 7] = [0.0, -8.0, 8.0, -16.0, 16.0, -24.0, 24.0];

type Place = (i32, i32);
type Patch = (Range<i32>, Range<i32>);

/// The names stay `within` these horizontal bounds.
pub fn write_names(area: &Area, marks: &[(&str, Place)], within: Range<i32>) -> Drawn {
    let around = |(x, y): Place, reach: i32| (x - reach..x + reach, y - reach..y + reach);
    let mut taken: Vec<Patch> = marks.iter().map(|&(_, at)| around(at, pt(4.5))).collect();
    for &(name, (x, y)) in marks.iter().sorted_by_key(|(_, (_, y))| *y) {
        let width = pt(width_of(name, SIZE).min(MOST_WIDTH));
        let patch =
            |(shift, left): (f64, i32)| (left..left + width, y + pt(shift - SIZE / 2.0)..y + pt(shift + SIZE / 2.0));
        let trouble = |patch: &Patch| {
            let is_outside = patch.0.start < within.start || patch.0.end > within.end;
            (is_outside, taken.iter().filter(|other| meet(&patch.0, &other.0) && meet(&patch.1, &other.1)).count())
        };
        let choices = iproduct!(SHIFTS, [x + pt(GAP), x - pt(GAP) - width]).map(patch);
        let Some((across, down)) = choices.min_by_key(trouble) else { continue };
        let middle = down.start.midpoint(down.end);
        area.draw(&Rectangle::new([(across.start, down.start), (across.end, down.end)], WHITE.filled()))?;
        write_within(area, name, (SIZE, HPos::Left), (across.start, middle), width)?;
        if middle.abs_diff(y) > 1 {
            rule(
                area,
                (x, y),
                (if across.start > x { across.start } else { across.end }, middle),
                RGBColor(150, 150, 150),
            )?;
        }
        taken.push((across, down));
    }
    Ok(())
}

fn meet(a: &Range<i32>, b: &Range<i32>) -> bool {
    a.start < b.end && b.start < a.end
}
