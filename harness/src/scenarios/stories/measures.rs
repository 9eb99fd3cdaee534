//! The parts from which a story's measures are made.

use crate::analysis::measures::rarefied_score;
use crate::error::Result;

/// The value of one measure in one story.
pub struct Observation {
    pub measure: &'static str,
    pub condition: String,
    pub story: String,
    /// The turn or the day.
    pub step: Option<usize>,
    pub value: f64,
}

impl Observation {
    pub fn of(
        measure: &'static str,
        condition: impl ToString,
        story: String,
        step: Option<usize>,
        value: Option<f64>,
    ) -> Option<Self> {
        Some(Self { measure, condition: condition.to_string(), story, step, value: value? })
    }
}

/// A unit vector for each text.
pub type Vectors<'a> = &'a dyn Fn(&[&str]) -> Result<ndarray::Array2<f32>>;

/// The mean Vendi Score of `size` of the `texts`, or `None` if there are fewer.
pub fn vendi_at(size: usize, texts: &[&str], vectors: Vectors) -> Result<Option<f64>> {
    if texts.len() < size.max(2) {
        return Ok(None);
    }
    rarefied_score(&vectors(texts)?, size)
}

/// With a row for each of `rows`, and a column for each of `columns`.
pub fn cosines(rows: &[&str], columns: &[&str], vectors: Vectors) -> Result<ndarray::Array2<f64>> {
    Ok(vectors(rows)?.dot(&vectors(columns)?.t()).mapv(f64::from))
}

/// Texts that begin with the same of `a` to `d` are alike, and all others unrelated.
#[cfg(test)]
pub fn by_first_letter(texts: &[&str]) -> Result<ndarray::Array2<f32>> {
    Ok(ndarray::Array2::from_shape_fn((texts.len(), 4), |(row, column)| {
        f32::from(texts[row].starts_with(['a', 'b', 'c', 'd'][column]))
    }))
}
