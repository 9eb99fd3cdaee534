//! Measures of the game master's games and of the village's lives.

mod comparison;
pub mod games;
mod lives;

pub use comparison::{Comparison, Observation};
use divlab_llm::AskError;

use super::Encoder;
use super::measures::Set;
use crate::error::{Error, Result};
use crate::measure::Measure;
use crate::scenarios::script::Line;
use crate::scenarios::trpg::Game;
use crate::scenarios::village::Life;
use crate::terminal::count;

pub enum Stories {
    Games(Vec<Game>),
    Lives(Vec<Life>),
}

/// What a game and a life have in common.
pub struct Story<'a> {
    /// Stories of one name make a pair across conditions.
    pub name: String,
    pub condition: String,
    pub lines: &'a [Line],
    pub stop: Option<&'a AskError>,
}

impl Story<'_> {
    /// Each speaker and text, in order.
    pub fn speeches(&self) -> impl Iterator<Item = (&str, &str)> {
        self.lines.iter().filter_map(|line| match line {
            Line::Speech { speaker, text, .. } => Some((speaker.as_str(), text.as_str())),
            _ => None,
        })
    }

    pub fn title(&self) -> String {
        format!("{}, {}{}", self.name, self.condition, if self.stop.is_some() { " (unfinished)" } else { "" })
    }
}

impl Stories {
    pub fn all(&self) -> Vec<Story<'_>> {
        match self {
            Self::Games(games) => games
                .iter()
                .map(|it| Story {
                    name: it.name(),
                    condition: it.condition.to_string(),
                    lines: &it.lines,
                    stop: it.stop.as_ref(),
                })
                .collect(),
            Self::Lives(lives) => lives
                .iter()
                .map(|it| Story {
                    name: it.name(),
                    condition: it.condition.to_string(),
                    lines: &it.lines,
                    stop: it.stop.as_ref(),
                })
                .collect(),
        }
    }

    pub fn noun(&self) -> &'static str {
        if matches!(self, Self::Games(_)) { "game" } else { "visit" }
    }

    pub fn summary(&self) -> String {
        let all = self.all();
        format!(
            "{} of {} finished",
            all.iter().filter(|story| story.stop.is_none()).count(),
            count(all.len(), self.noun())
        )
    }

    /// All that the measures need vectors for.
    pub fn texts(&self) -> Vec<&str> {
        match self {
            Self::Games(all) => games::finished(all).flat_map(games::texts).collect(),
            Self::Lives(all) => lives::finished(all)
                .flat_map(|life| &life.days)
                .flat_map(|day| day.events.iter().chain(&day.replies))
                .map(String::as_str)
                .collect(),
        }
    }

    /// Sets of utterances are scored at `size`.
    pub fn observe(&self, encoder: &Encoder, size: usize) -> Result<Vec<Observation>> {
        let vectors = |texts: &[&str]| encoder.vectors(texts);
        match self {
            Self::Games(all) => games::observe(all, &vectors, size),
            Self::Lives(all) => lives::observe(all, &vectors, size),
        }
    }

    pub fn method(&self, size: usize) -> String {
        if matches!(self, Self::Games(_)) { games::method(size) } else { lives::method(size) }
    }
}

/// A unit vector for each text.
type Vectors<'a> = &'a dyn Fn(&[&str]) -> Result<ndarray::Array2<f32>>;

/// The mean Vendi Score of `size` of the `texts`, or `None` if there are fewer.
fn vendi_at(size: usize, texts: &[&str], vectors: Vectors) -> Result<Option<f64>> {
    if texts.len() < size.max(2) {
        return Ok(None);
    }
    let vectors = vectors(texts)?;
    let spectrum =
        vendi::Sample::from_vectors(&vectors).and_then(|sample| sample.spectrum()).map_err(Error::failure)?;
    Set { texts: &[], words: &[], vectors: vectors.view(), spectrum }.measure(Measure::Rarefied(size))
}

/// With a row for each of `rows`, and a column for each of `columns`.
fn cosines(rows: &[&str], columns: &[&str], vectors: Vectors) -> Result<ndarray::Array2<f64>> {
    Ok(vectors(rows)?.dot(&vectors(columns)?.t()).mapv(f64::from))
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// Texts that begin with the same of `a` to `d` are alike, and all others unrelated.
#[cfg(test)]
fn by_first_letter(texts: &[&str]) -> Result<ndarray::Array2<f32>> {
    Ok(ndarray::Array2::from_shape_fn((texts.len(), 4), |(row, column)| {
        f32::from(texts[row].starts_with(['a', 'b', 'c', 'd'][column]))
    }))
}
