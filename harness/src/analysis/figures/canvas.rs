//! Turns a drawing into SVG or PNG of the same size on paper.

use std::error::Error;
use std::ops::Range;

use ab_glyph::{Font, FontRef};
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// plotters draws on whole pixels and does not smooth wide lines, so it draws at twice the PNG's resolution.
const DRAWN_DPI: u32 = 600;
const PNG_DPI: u32 = 300;

/// The first is bundled, so that the layout is the same on every machine. Viewers of an SVG may need the others.
const FONT: &str = "DejaVu Sans, Verdana, sans-serif";

pub const GRID: RGBColor = RGBColor(228, 228, 228);

pub type Drawn<T = ()> = Result<T, Box<dyn Error>>;

/// A backend of plotters.
pub trait Surface: DrawingBackend<ErrorType: 'static> {
    /// How far above its position the backend sets text, as a part of the line height.
    const TEXT_RISE: f64;
}

impl Surface for SVGBackend<'_> {
    const TEXT_RISE: f64 = 0.07;
}

impl Surface for BitMapBackend<'_> {
    const TEXT_RISE: f64 = 0.19;
}

pub trait Figure {
    /// Width and height in points.
    fn size(&self) -> (f64, f64);

    fn draw<B: Surface>(&self, page: &DrawingArea<B, Shift>) -> Drawn;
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

pub fn write<B: Surface>(area: &DrawingArea<B, Shift>, text: &str, style: &TextStyle, (x, y): (i32, i32)) -> Drawn {
    let drop = (style.font.get_size() * B::TEXT_RISE).round() as i32;
    let (right, down) = style.font.get_transform().transform(0, drop);
    Ok(area.draw_text(text, style, (x + right, y + down))?)
}

/// Text that is made smaller if it would be wider than `width`.
pub fn write_within<B: Surface>(
    area: &DrawingArea<B, Shift>,
    text: &str,
    (size, anchor): (f64, HPos),
    at: (i32, i32),
    width: i32,
) -> Drawn {
    let text = text.replace(char::is_control, " ");
    let natural = area.estimate_text_size(&text, &lettering(size, anchor))?.0;
    write(area, &text, &lettering(size * (f64::from(width) / f64::from(natural.max(1))).min(1.0), anchor), at)
}

/// A thin line.
pub fn rule<B: Surface>(area: &DrawingArea<B, Shift>, from: (i32, i32), to: (i32, i32), colour: RGBColor) -> Drawn {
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

/// In points, in the bundled font.
pub fn width_of(text: &str, size: f64) -> f64 {
    let Ok(font) = FontRef::try_from_slice(dejavu::sans::regular()) else { return 0.0 };
    let units: f32 = text
        .chars()
        .map(|c| if font.glyph_id(c).0 == 0 { 2048.0 } else { font.h_advance_unscaled(font.glyph_id(c)) })
        .sum();
    size * f64::from(units / font.units_per_em().unwrap_or(2048.0))
}

/// Whether the bundled font has every character of `text`.
pub fn can_letter(text: &str) -> bool {
    FontRef::try_from_slice(dejavu::sans::regular()).is_ok_and(|font| text.chars().all(|c| font.glyph_id(c).0 != 0))
}

pub fn svg(figure: &impl Figure) -> Drawn<String> {
    let (width, height) = prepare(figure)?;
    let mut svg = String::new();
    paint(figure, SVGBackend::with_string(&mut svg, (width, height)))?;
    let (width_pt, height_pt) = figure.size();
    let on_paper = format!(r#"width="{width_pt}pt" height="{height_pt}pt""#);
    Ok(svg.replacen(&format!(r#"width="{width}" height="{height}""#), &on_paper, 1))
}

pub fn png(figure: &impl Figure) -> Drawn<Vec<u8>> {
    let (width, height) = prepare(figure)?;
    let row_bytes = width as usize * 3;
    let mut drawn = vec![0; row_bytes * height as usize];
    paint(figure, BitMapBackend::with_buffer(&mut drawn, (width, height)))?;

    let mut pixels = Vec::with_capacity(drawn.len() / 4);
    for rows in drawn.chunks_exact(2 * row_bytes) {
        let (upper, lower) = rows.split_at(row_bytes);
        for (a, b) in upper.as_chunks::<6>().0.iter().zip(lower.as_chunks::<6>().0) {
            pixels.extend(
                [0, 1, 2].map(|c| {
                    ((u16::from(a[c]) + u16::from(a[c + 3]) + u16::from(b[c]) + u16::from(b[c + 3])) / 4) as u8
                }),
            );
        }
    }

    let mut file = Vec::new();
    let mut embedder = png::Encoder::new(&mut file, width / 2, height / 2);
    embedder.set_color(png::ColorType::Rgb);
    let per_metre = (f64::from(PNG_DPI) / 0.0254).round() as u32;
    embedder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
    let mut writer = embedder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}

/// Loads the font, and gives the size to draw at.
fn prepare(figure: &impl Figure) -> Drawn<(u32, u32)> {
    const MAX_PIXELS: i64 = 1 << 30;
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| "the bundled font is damaged")?;
    let (width, height) = (pt(figure.size().0), pt(figure.size().1));
    if i64::from(width) * i64::from(height) > MAX_PIXELS {
        return Err("there are too many panels for one figure".into());
    }
    Ok((width as u32 / 2 * 2, height as u32 / 2 * 2))
}

fn paint<B: Surface>(figure: &impl Figure, backend: B) -> Drawn {
    let page = backend.into_drawing_area();
    page.fill(&WHITE)?;
    figure.draw(&page)?;
    Ok(page.present()?)
}
