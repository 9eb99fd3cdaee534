//! Rows that are unlike the rest. Junk lies far from everything, so a search for variety would pick it first.
//!
//! Distance alone does not find it, since gibberish is close to other gibberish. Its spelling gives it away.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, Axis};
use rayon::prelude::*;

use super::{Dataset, sample};
use crate::error::Result;

/// Fewer rows do not show what is usual.
pub const FEWEST_ROWS: usize = 12;
const ROWS_FOR_SPELLING: usize = 10_000;
const ROWS_FOR_TOPIC: usize = 1000;
/// A row's distance is that to the last of this nearest share of the rows, so that a little junk is no company.
const COMPANY: f64 = 0.03;
/// Only so much of a text's start is read for its spelling, and of its end for a loop.
const BYTES_READ: usize = 400;
/// In robust standard deviations: the limit for spelling, and for spelling and distance together.
const FENCE: f64 = 3.3;
const FENCE_FOR_BREVITY: f64 = 5.0;
/// A loop has this share of repeated letter triples, and is halfway from the usual share to all.
const LOOP: f64 = 0.7;
/// More odd rows than this share are a part of the data, such as a second language.
const MOST_ODD: f64 = 0.1;
/// How many rows a core takes at a time.
const BLOCK: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Oddity {
    Loop,
    Brevity,
    Spelling,
    Topic,
}

/// What is measured of one row. More is odder.
struct Signs {
    rarity: f64,
    distance: f64,
    brevity: f64,
    repetition: f64,
}

/// How many of some texts have each triple of bytes.
struct Spelling {
    texts: f64,
    counts: Vec<u16>,
}

impl Oddity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Loop => "repeats itself",
            Self::Brevity => "very short",
            Self::Spelling => "odd spelling",
            Self::Topic => "far from the rest",
        }
    }
}

/// The outliers among `rows`, which have no copies, with the oddest first.
pub fn find(dataset: Dataset, rows: &[usize]) -> Result<Vec<(usize, Oddity)>> {
    if rows.len() < FEWEST_ROWS {
        return Ok(Vec::new());
    }
    let signs = signs(dataset, rows)?;
    let scale = |sign: fn(&Signs) -> f64| Scale::of(signs.iter().map(sign));
    let [rarity, distance] = [scale(|it| it.rarity), scale(|it| it.distance)];
    let [brevity, repetition] = [scale(|it| it.brevity), scale(|it| it.repetition)];
    let (mut loops, mut strange) = (Vec::new(), Vec::new());
    for (&row, signs) in rows.iter().zip(&signs) {
        let (spelling, topic) = (rarity.deviations(signs.rarity), distance.deviations(signs.distance));
        let strangeness = spelling + topic.max(0.0);
        if signs.repetition > LOOP.max(repetition.median.midpoint(1.0)) {
            loops.push((f64::MAX, row, Oddity::Loop));
        } else if brevity.deviations(signs.brevity) > FENCE_FOR_BREVITY {
            strange.push((strangeness.max(brevity.deviations(signs.brevity)), row, Oddity::Brevity));
        } else if strangeness > FENCE {
            strange.push((strangeness, row, if spelling > topic { Oddity::Spelling } else { Oddity::Topic }));
        }
    }
    let oddest_first = |a: &(f64, usize, Oddity), b: &(f64, usize, Oddity)| b.0.total_cmp(&a.0);
    let strange = strange.into_iter().sorted_by(oddest_first).take((MOST_ODD * rows.len() as f64).ceil() as usize);
    Ok(strange.chain(loops).sorted_by(oddest_first).map(|(_, row, oddity)| (row, oddity)).collect())
}

fn signs(dataset: Dataset, rows: &[usize]) -> Result<Vec<Signs>> {
    // Both samples are in ascending order, so that a row can be looked for in them.
    let drawn = |size| sample(rows, size).into_iter().sorted_unstable().collect_vec();
    let (spellers, company) = (drawn(ROWS_FOR_SPELLING), drawn(ROWS_FOR_TOPIC));
    let (spelling, company_vectors) = (Spelling::of(&dataset.texts(&spellers)), dataset.vectors(&company)?);
    let of_row = |(&row, cosines): (&usize, ArrayView1<f32>)| {
        let text = dataset.texts[row].as_bytes();
        // A row of a sample has itself in that.
        let rank = (COMPANY * company.len() as f64) as usize + usize::from(company.binary_search(&row).is_ok());
        let end = &text[text.len().saturating_sub(BYTES_READ)..];
        Signs {
            rarity: spelling.rarity(text, spellers.binary_search(&row).is_err()),
            distance: -f64::from(*cosines.to_vec().select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1),
            brevity: -(text.len() as f64).ln(),
            repetition: 1.0 - triples(end).len() as f64 / end.len() as f64,
        }
    };
    let of_block = |rows: &[usize]| {
        let cosines: Array2<f32> = dataset.vectors(rows)?.dot(&company_vectors.t());
        Ok(rows.iter().zip(cosines.axis_iter(Axis(0))).map(of_row).collect_vec())
    };
    Ok(rows.par_chunks(BLOCK).map(of_block).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

impl Spelling {
    fn of(texts: &[&str]) -> Self {
        let mut counts = vec![0; 1 << 24];
        texts.iter().flat_map(|text| triples(text.as_bytes())).for_each(|triple| counts[triple] += 1);
        Self { texts: texts.len() as f64, counts }
    }

    /// The mean surprise at the text's triples. One that `is_new` is counted in first.
    fn rarity(&self, text: &[u8], is_new: bool) -> f64 {
        let triples = triples(text);
        let surprise = |&triple: &usize| (self.texts / f64::from(self.counts[triple] + u16::from(is_new))).ln();
        triples.iter().map(surprise).sum::<f64>() / triples.len() as f64
    }
}

/// The distinct runs of three bytes at a text's start, whatever their case.
fn triples(text: &[u8]) -> Vec<usize> {
    let mut triple = 0x2020;
    let next = |byte: &u8| {
        triple = (triple << 8 | usize::from(byte.to_ascii_lowercase())) & 0xff_ffff;
        triple
    };
    let mut triples = text.iter().take(BYTES_READ).map(next).collect_vec();
    triples.sort_unstable();
    triples.dedup();
    triples
}

/// The middle and the spread of some values, which outliers among them do not move.
struct Scale {
    median: f64,
    deviation: f64,
}

impl Scale {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        /// The upper quartile of a normal distribution.
        const QUARTILE: f64 = 0.6745;
        /// Texts from one template barely differ, and that must not make outliers of slight differences.
        const LEAST_DEVIATION: f64 = 0.03;
        let values = values.sorted_unstable_by(f64::total_cmp).collect_vec();
        let (median, upper) = (values[values.len() / 2], values[values.len() * 3 / 4]);
        Self { median, deviation: ((upper - median) / QUARTILE).max(LEAST_DEVIATION) }
    }

    fn deviations(&self, value: f64) -> f64 {
        (value - self.median) / self.deviation
    }
}
