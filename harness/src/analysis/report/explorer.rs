//! The answers that the report shows, and where each lies on its question's map.

use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::analysis::comparison::Within;
use crate::analysis::measures::ideas::{Idea, members};
use crate::analysis::measures::{nearest, repeats, say_the_same};
use crate::config::Edition;
use crate::embedding::Embedder;
use crate::error::{Error, Result};

/// What the answers may add to the page.
const MAX_BYTES: usize = 4 << 20;
const BYTES_BESIDE_TEXT: usize = 70;

/// A panel with more answers could not be read anyway.
const MAX_PANEL_ANSWERS: usize = 3000;
const POWER_STEPS: usize = 100;

pub struct Page<'a> {
    pub id: String,
    /// Empty if it is unknown.
    pub text: &'a str,
    pub panels: Vec<SideBySide<'a>>,
}

/// Sets that are shown side by side.
pub struct SideBySide<'a> {
    /// An object with its `label`, or with its `model`, `k` and `replicate`.
    pub heading: Value,
    pub within: Within<'a>,
    pub columns: Vec<ShownSet<'a>>,
}

/// One set.
pub struct ShownSet<'a> {
    pub name: &'a str,
    pub texts: Vec<&'a str>,
    /// What stands above each text. A shorter list starts over.
    pub captions: Vec<&'a str>,
    /// Empty if the texts were not sorted.
    pub ideas: &'a [Option<Idea>],
    /// For each text that a judge has rated, why it was rejected, or else nothing. Empty without a judge.
    pub rejections: Vec<Option<&'static str>>,
}

/// The beginning of `questions` must be a fair sample. `sampled` ends the sentence that says that it is one.
pub(super) fn explorer(questions: &[Page], sampled: &str, embedder: &Embedder, edition: Edition) -> Result<Value> {
    let mut room = MAX_BYTES;
    let mut shown = Vec::new();
    let mut is_whole = true;
    for question in questions {
        let mut fitting = Vec::new();
        for panel in &question.panels {
            let answers = || panel.columns.iter().flat_map(|column| &column.texts);
            let captions = panel.columns.iter().flat_map(|column| &column.captions);
            let bytes =
                answers().chain(captions).chain([&question.text]).map(|text| text.len() + BYTES_BESIDE_TEXT).sum();
            if let Some(left) = room.checked_sub(bytes).filter(|_| answers().count() <= MAX_PANEL_ANSWERS) {
                room = left;
                fitting.push(panel);
            }
        }
        let fits = fitting.len() == question.panels.len();
        if fits || shown.is_empty() && !fitting.is_empty() {
            is_whole = fits;
            shown.push((question, fitting));
        }
        if !fits {
            break;
        }
    }

    shown.sort_by_key(|(question, _)| &question.id);
    let (some, all, part) = (shown.len(), questions.len(), if is_whole { "" } else { "part of " });
    let is_sample = some < all || !is_whole;
    let note = match is_sample {
        true => format!("This is a sample: {part}{some} of the {all} questions, {sampled}"),
        false => "Every answer is here.".to_owned(),
    };
    let question = |(Page { id, text, .. }, panels): &(&Page, Vec<&SideBySide>)| {
        let panels = panels.iter().map(|panel| draw(panel, embedder, edition)).collect::<Result<Vec<_>>>()?;
        Ok(json!({"id": id, "text": text, "panels": panels}))
    };
    let questions = shown.par_iter().map(question).collect::<Result<Vec<_>>>()?;
    Ok(json!({"note": note, "is_sample": is_sample, "questions": questions}))
}

fn draw(SideBySide { heading, columns, .. }: &SideBySide, embedder: &Embedder, edition: Edition) -> Result<Value> {
    let texts: Vec<&str> = columns.iter().flat_map(|column| &column.texts).copied().collect();
    let ideas: Vec<Option<Idea>> = columns.iter().flat_map(|column| column.ideas).copied().collect();
    let vectors = embedder.vectors(&texts)?;
    let cosines = vectors.dot(&vectors.t());
    let (places, explained) = principal_plane(&cosines);
    let mut conditions = Vec::new();
    let mut start = 0;
    for column in columns {
        let own = start..start + column.texts.len();
        let is_repeat = repeats::find(&column.texts, edition);
        let nearest = nearest(cosines.slice(s![own.clone(), own.clone()]), |index| index);
        // Each is its text, its place on the map, the earlier answer that it duplicates, its idea and its rejection.
        let answers = own.clone().zip(nearest).zip(is_repeat).map(|((index, nearest), is_repeat)| {
            let original = nearest
                .filter(|&(other, cosine)| {
                    is_repeat || say_the_same([column.texts[other], texts[index]], cosine, edition)
                })
                .map(|(original, _)| original);
            let [x, y] = places.each_ref().map(|axis| (1000.0 * axis[index]).round() as i32);
            let idea = ideas.get(index).copied().flatten().map(|idea| idea.number);
            json!([texts[index], x, y, original, idea, column.rejections.get(index - start)])
        });
        let vendi = vendi::score(&vectors.slice(s![own.clone(), ..])).map_err(Error::failure)?;
        conditions.push(json!({
            "name": column.name,
            "vendi": format!("{vendi:.2}"),
            "perspectives": column.captions,
            "answers": answers.collect::<Vec<_>>(),
        }));
        start = own.end;
    }
    let mut panel = heading.clone();
    panel["explained"] = json!((100.0 * explained).round() as u32);
    panel["conditions"] = json!(conditions);
    // For each idea, the place of its most typical answer among all of the panel's.
    panel["typical"] = members(&ideas).iter().map(|(_, members)| members[0]).collect();
    Ok(panel)
}

/// The items' coordinates on their first two principal components, and the share of the variance that those carry.
pub fn principal_plane(cosines: &Array2<f32>) -> ([Array1<f32>; 2], f32) {
    let means = (cosines.sum_axis(Axis(1)) / cosines.nrows() as f32).insert_axis(Axis(1));
    let mut rest = cosines - &means - means.t() + means.mean().unwrap_or(0.0);
    let total = rest.diag().sum();
    let mut random = fastrand::Rng::with_seed(1);
    let axes = [(); 2].map(|()| {
        let mut direction = Array1::from_shape_simple_fn(rest.nrows(), || random.f32());
        let mut variance = 0.0;
        for _ in 0..POWER_STEPS {
            direction = rest.dot(&direction);
            variance = direction.dot(&direction).sqrt();
            direction /= variance.max(f32::MIN_POSITIVE.sqrt());
        }
        let axis = direction * variance.sqrt();
        let column = axis.view().insert_axis(Axis(1));
        rest -= &(&column * &column.t());
        axis
    });
    let explained = axes.iter().map(|axis| axis.dot(axis)).sum::<f32>();
    (axes, if total > 1e-4 { (explained / total).min(1.0) } else { 1.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_that_lie_in_a_plane_keep_their_distances() {
        let vectors = ndarray::array![[1.0, 0.0], [0.0, 1.0], [0.6, 0.8], [-1.0, 0.0_f32]];
        let ([x, y], explained) = principal_plane(&vectors.dot(&vectors.t()));
        assert!(explained > 0.999);
        assert!(((x[0] - x[1]).hypot(y[0] - y[1]) - 2_f32.sqrt()).abs() < 1e-3);
        assert!(((x[0] - x[3]).hypot(y[0] - y[3]) - 2.0).abs() < 1e-3);
    }
}
