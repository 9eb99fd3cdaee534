//! What every figure is drawn with. plotters writes SVG, from which `render` makes the other formats.

use std::error::Error;
use std::ops::Range;
use std::sync::LazyLock;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use ttf_parser::Face;

/// plotters draws on whole pixels, so they are made small.
const DRAWN_DPI: u32 = 600;

/// How far above its position plotters sets text, as a part of the line height.
const TEXT_RISE: f64 = 0.07;

/// The first is bundled, so that the layout is the same on every machine. Viewers of an SVG may need the others.
const FONT: &str = "DejaVu Sans, Verdana, sans-serif";

static FACE: LazyLock<Option<Face>> = LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).ok());

/// No colour may be translucent, since the PDF would then differ from one run to the next.
pub const GRID: RGBColor = RGBColor(228, 228, 228);

pub type Drawn<T = ()> = Result<T, Box<dyn Error>>;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub trait Figure {
    /// Width and height in points.
    fn size(&self) -> (f64, f64);

    fn draw(&self, page: &Area) -> Drawn;
}

/// A length in points (1/72 inch), as drawn.
pub fn pt(points: f64) -> i32 {
    (points * f64::from(DRAWN_DPI) / 72.0).round() as i32
}

/// Text of `size` points, centred vertically on its position.
pub fn lettering(size: f64, anchor: HPos) -> TextStyle<'static> {
    // plotters takes a font's size to be its line height.
    (FONT, pt(size * 1.24)).into_font().color(&BLACK).pos(Pos::new(anchor, VPos::Center))
}

pub fn write(area: &Area, text: &str, style: &TextStyle, (x, y): (i32, i32)) -> Drawn {
    let drop = (style.font.get_size() * TEXT_RISE).round() as i32;
    let (right, down) = style.font.get_transform().transform(0, drop);
    Ok(area.draw_text(text, style, (x + right, y + down))?)
}

/// Text that is made smaller if it would be wider than `width`.
pub fn write_within(area: &Area, text: &str, (size, anchor): (f64, HPos), at: (i32, i32), width: i32) -> Drawn {
    // XML cannot hold these.
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    let natural = pt(width_of(&text, size));
    write(area, &text, &lettering(size * (f64::from(width) / f64::from(natural.max(1))).min(1.0), anchor), at)
}

/// As [`write_within`], but on two lines if one would have to be much smaller.
pub fn write_wrapped(area: &Area, text: &str, (size, anchor): (f64, HPos), (x, y): (i32, i32), width: i32) -> Drawn {
    if pt(0.9 * width_of(text, size)) <= width {
        return write_within(area, text, (size, anchor), (x, y), width);
    }
    // A break after a space or a hyphen is worth some unevenness.
    let unevenness = |&(at, _): &(usize, char)| {
        let is_inside_word = !text[..at].ends_with([' ', '-', '_', '/']);
        at.abs_diff(text.len() / 2) + usize::from(is_inside_word) * text.len() / 4
    };
    let (first, second) = text.split_at(text.char_indices().min_by_key(unevenness).map_or(0, |(at, _)| at));
    let size =
        (0.9 * size).min(size * f64::from(width) / f64::from(pt(width_of(first, size).max(width_of(second, size)))));
    write_within(area, first.trim(), (size, anchor), (x, y - pt(0.55 * size)), width)?;
    write_within(area, second.trim(), (size, anchor), (x, y + pt(0.55 * size)), width)
}

/// A thin line.
pub fn rule(area: &Area, from: (i32, i32), to: (i32, i32), colour: RGBColor) -> Drawn {
    Ok(area.draw(&PathElement::new([from, to], colour.stroke_width(pt(0.5) as u32)))?)
}

/// A range that holds all `values`, with a margin.
pub fn range_around(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let margin = ((high - low) * 0.07).max(0.03);
    low - margin..high + margin
}

/// Round values along `axis`, each with its label.
pub fn ticks(axis: &RangedCoordf64) -> Vec<(f64, String)> {
    let ticks = axis.key_points(7);
    let decimals =
        (0..3).find(|&decimals| ticks.iter().all(|tick| (tick * 10_f64.powi(decimals) + 1e-6).rem_euclid(1.0) < 1e-4));
    let label =
        |tick: f64| format!("{:.*}", decimals.unwrap_or(3) as usize, if tick.abs() < 1e-9 { 0.0 } else { tick });
    ticks.into_iter().map(|tick| (tick, label(tick).replace('-', "−"))).collect()
}

/// In points, in the bundled font. A character that it lacks counts as a square.
pub fn width_of(text: &str, size: f64) -> f64 {
    let advance = |c: char| {
        let face = FACE.as_ref()?;
        Some(f64::from(face.glyph_hor_advance(face.glyph_index(c)?)?) / f64::from(face.units_per_em()))
    };
    size * text.chars().map(|c| advance(c).unwrap_or(1.0)).sum::<f64>()
}

pub fn svg(figure: &impl Figure) -> Drawn<String> {
    const MAX_PIXELS: i64 = 1 << 30;
    let (width_pt, height_pt) = figure.size();
    let (width, height) = (pt(width_pt), pt(height_pt));
    if i64::from(width) * i64::from(height) > MAX_PIXELS {
        return Err("there are too many panels for one figure".into());
    }
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area();
        page.fill(&WHITE)?;
        figure.draw(&page)?;
        page.present()?;
    }
    let on_paper = format!(r#"width="{width_pt}pt" height="{height_pt}pt""#);
    Ok(svg.replacen(&format!(r#"width="{width}" height="{height}""#), &on_paper, 1))
}
