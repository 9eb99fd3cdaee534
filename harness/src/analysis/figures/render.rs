//! From SVG to PNG and PDF, with shaped text, and the machine's own fonts for what the bundled one lacks.

use std::sync::{Arc, LazyLock};

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::fontdb::Database;
use resvg::usvg::{Options, Tree};
use svg2pdf::{ConversionOptions, PageOptions};
use ttf_parser::Face;

use super::canvas::Drawn;

const PNG_DPI: f32 = 300.0;
const POINTS_PER_INCH: f32 = 72.0;

static BUNDLED: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::new();
    fonts.load_font_data(dejavu::sans::regular().to_vec());
    fonts.into()
});

/// These are loaded only when they are needed, since that takes time, and they differ between machines.
static WITH_SYSTEM: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::clone(&BUNDLED);
    fonts.load_system_fonts();
    fonts.into()
});

pub struct Rendered {
    pub png: Vec<u8>,
    pub pdf: Vec<u8>,
    /// The characters that no font has.
    pub missing: String,
}

pub fn render(svg: &str) -> Drawn<Rendered> {
    let fonts = if missing_from(&BUNDLED, svg).is_empty() { &BUNDLED } else { &WITH_SYSTEM };
    let tree = Tree::from_str(svg, &Options { dpi: POINTS_PER_INCH, fontdb: Arc::clone(fonts), ..Options::default() })?;
    let pdf = svg2pdf::to_pdf(&tree, ConversionOptions::default(), PageOptions { dpi: POINTS_PER_INCH });
    Ok(Rendered { png: png(&tree)?, pdf: pdf.map_err(|error| error.to_string())?, missing: missing_from(fonts, svg) })
}

fn png(tree: &Tree) -> Drawn<Vec<u8>> {
    let scale = PNG_DPI / POINTS_PER_INCH;
    // Rounding down leaves no half-covered pixels at the edge.
    let (width, height) = ((tree.size().width() * scale) as u32, (tree.size().height() * scale) as u32);
    let mut pixels = Pixmap::new(width, height).ok_or("the figure has no size")?;
    pixels.fill(resvg::tiny_skia::Color::WHITE);
    resvg::render(tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    let per_metre = (PNG_DPI / 0.0254).round() as u32;
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.data())?;
    writer.finish()?;
    Ok(file)
}

fn missing_from(fonts: &Database, text: &str) -> String {
    let mut missing: Vec<char> = text.chars().filter(|c| !c.is_ascii()).collect();
    missing.sort_unstable();
    missing.dedup();
    for font in fonts.faces() {
        fonts.with_face_data(font.id, |data, index| {
            if let Ok(face) = Face::parse(data, index) {
                missing.retain(|&c| face.glyph_index(c).is_none());
            }
        });
    }
    missing.into_iter().collect()
}
