//! The answers that the report shows, and where each lies on its question's map.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::analysis::measures::ideas::{Idea, members};
use crate::analysis::measures::{NEAR_DUPLICATE, nearest, repeats};
use crate::embedding::Embedder;
use crate::error::{Error, Result};
use crate::study::episode::Episode;

/// What the answers may add to the page.
const MAX_BYTES: usize = 4 << 20;
const BYTES_BESIDE_TEXT: usize = 70;

/// A panel with more answers could not be read anyway.
const MAX_PANEL_ANSWERS: usize = 3000;
const POWER_STEPS: usize = 100;

/// An episode, and its answers' ideas.
type Shown<'a> = (&'a Episode, &'a [Option<Idea>]);

/// `questions` are ids and texts, in an order whose beginning is a fair sample.
pub fn explorer(
    episodes: &[Episode],
    ideas: &[Vec<Option<Idea>>],
    questions: &[(&str, &str)],
    embedder: &Embedder,
) -> Result<Value> {
    let mut by_question: BTreeMap<&str, BTreeMap<_, Vec<Shown>>> = BTreeMap::new();
    for (episode, ideas) in episodes.iter().zip(ideas).filter(|(episode, _)| !episode.rounds.is_empty()) {
        let id = &episode.id;
        by_question
            .entry(&id.question_id)
            .or_default()
            .entry((&id.model, id.k, id.replicate))
            .or_default()
            .push((episode, ideas));
    }
    let mut room = MAX_BYTES;
    let mut shown = Vec::new();
    let mut is_whole = true;
    for (id, text) in questions {
        let Some(panels) = by_question.get(id) else { continue };
        let mut fitting = Vec::new();
        for panel in panels.values() {
            let answers = || panel.iter().flat_map(|(episode, _)| episode.answers());
            let agents = panel.iter().flat_map(|(episode, _)| &episode.agents).map(|agent| agent.perspective.as_str());
            let bytes = answers().chain(agents).chain([*text]).map(|text| text.len() + BYTES_BESIDE_TEXT).sum();
            if let Some(left) = room.checked_sub(bytes).filter(|_| answers().count() <= MAX_PANEL_ANSWERS) {
                room = left;
                fitting.push(panel);
            }
        }
        let fits = fitting.len() == panels.len();
        if fits || shown.is_empty() && !fitting.is_empty() {
            is_whole = fits;
            shown.push((id, text, fitting));
        }
        if !fits {
            break;
        }
    }

    shown.sort_by_key(|(id, ..)| *id);
    let note = match (shown.len(), by_question.len()) {
        (some, all) if some == all && is_whole => "Every answer of the run is here.".to_owned(),
        (some, all) => format!(
            "This is a sample: {}{some} of the {all} questions, drawn by the run's seed from the categories in turn. \
             answers.jsonl has them all.",
            if is_whole { "" } else { "part of " }
        ),
    };
    let question = |(id, text, panels): &(&&str, &&str, Vec<&Vec<Shown>>)| {
        let panels = panels.iter().map(|episodes| panel(episodes, embedder)).collect::<Result<Vec<_>>>()?;
        Ok(json!({"id": id, "text": text, "panels": panels}))
    };
    Ok(json!({"note": note, "questions": shown.par_iter().map(question).collect::<Result<Vec<_>>>()?}))
}

/// One question, model, k and replicate, under every condition.
fn panel(episodes: &[Shown], embedder: &Embedder) -> Result<Value> {
    let texts: Vec<&str> = episodes.iter().flat_map(|(episode, _)| episode.answers()).collect();
    let ideas: Vec<Option<Idea>> = episodes.iter().flat_map(|&(_, ideas)| ideas).copied().collect();
    let vectors = embedder.vectors(&texts)?;
    let cosines = vectors.dot(&vectors.t());
    let (places, explained) = principal_plane(&cosines);
    let mut conditions = Vec::new();
    let mut start = 0;
    for (episode, _) in episodes {
        let own = start..start + episode.rounds.len() * episode.id.k;
        let is_repeat = repeats::find(&texts[own.clone()]);
        let nearest = nearest(cosines.slice(s![own.clone(), own.clone()]), |index| index);
        // Each is its text, its place on the map, the earlier answer that it duplicates, and its idea.
        let answers = own.clone().zip(nearest).zip(is_repeat).map(|((index, nearest), is_repeat)| {
            let original =
                nearest.filter(|&(_, cosine)| is_repeat || cosine >= NEAR_DUPLICATE).map(|(original, _)| original);
            let [x, y] = places.each_ref().map(|axis| (1000.0 * axis[index]).round() as i32);
            json!([texts[index], x, y, original, ideas.get(index).copied().flatten().map(|idea| idea.number)])
        });
        let vendi = vendi::score(&vectors.slice(s![own.clone(), ..])).map_err(Error::failure)?;
        conditions.push(json!({
            "name": episode.id.condition,
            "vendi": format!("{vendi:.2}"),
            "perspectives": episode.agents.iter().map(|agent| &agent.perspective).collect::<Vec<_>>(),
            "answers": answers.collect::<Vec<_>>(),
        }));
        start = own.end;
    }
    let id = &episodes[0].0.id;
    // For each idea, the place of its most typical answer among all of the panel's.
    let typical: Vec<usize> = members(&ideas).iter().map(|(_, members)| members[0]).collect();
    let explained = (100.0 * explained).round() as u32;
    Ok(json!({
        "model": id.model, "k": id.k, "replicate": id.replicate, "explained": explained, "conditions": conditions,
        "typical": typical,
    }))
}

/// The items' coordinates on their first two principal components, and the share of the variance that those carry.
fn principal_plane(cosines: &Array2<f32>) -> ([Array1<f32>; 2], f32) {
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
