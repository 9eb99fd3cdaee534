//! softmax(q·Kᵀ/√d + bias)·V, for the queries that share one head of keys and values.
//!
//! Keys and values lie in pages of sixteen tokens. Keys are stored transposed, so that one vector holds a
//! query's scores for a whole page and nothing is summed across lanes.

use super::rows::{exp, sum};
use super::simd::{Isa, Kernel, LANES, Line, Simd};

/// Tokens in a page.
pub(crate) const PAGE: usize = LANES;

/// One head's page takes twice as many lines as the head has dimensions, which must be a multiple of
/// [`LANES`]: the keys by dimension, then the values by token.
pub(crate) fn store(page: &mut [Line], slot: usize, key: &[f32], value: &[f32]) {
    let (keys, values) = page.split_at_mut(key.len());
    keys.iter_mut().zip(key).for_each(|(line, &number)| line.0[slot] = number);
    let vectors = value.as_chunks().0;
    values[slot * vectors.len()..].iter_mut().zip(vectors).for_each(|(line, vector)| line.0 = *vector);
}

pub(crate) struct Query<'a> {
    pub vector: &'a [f32],
    /// It attends to the first so many tokens.
    pub visible: usize,
    /// Added to their scores, unless it is empty.
    pub bias: &'a [f32],
    pub out: &'a mut [f32],
}

pub(crate) fn attend(isa: Isa, pages: &[&[Line]], queries: &mut [Query]) {
    isa.run(Attend { pages, queries });
}

struct Attend<'a, 'q> {
    pages: &'a [&'a [Line]],
    queries: &'a mut [Query<'q>],
}

impl Kernel for Attend<'_, '_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let mut scores = Vec::new();
        for queries in self.queries.chunks_mut(if S::IS_WIDE { 12 } else { 4 }) {
            match queries.len() {
                1 => attend_together::<S, 1>(simd, self.pages, queries, &mut scores),
                2..=4 => attend_together::<S, 4>(simd, self.pages, queries, &mut scores),
                5..=8 => attend_together::<S, 8>(simd, self.pages, queries, &mut scores),
                _ => attend_together::<S, 12>(simd, self.pages, queries, &mut scores),
            }
        }
    }
}

/// Up to `ROWS` queries, which share each load of a key or a value.
#[inline(always)]
fn attend_together<S: Simd, const ROWS: usize>(
    simd: S,
    pages: &[&[Line]],
    queries: &mut [Query],
    scores: &mut Vec<[f32; PAGE]>,
) {
    let size = queries[0].vector.len();
    let pages = &pages[..queries.iter().map(|query| query.visible.div_ceil(PAGE)).max().unwrap_or(0)];
    let mut by_dimension = vec![[0.0; ROWS]; size];
    let scale = 1.0 / (size as f32).sqrt();
    for (row, query) in queries.iter().enumerate() {
        by_dimension.iter_mut().zip(query.vector).for_each(|(column, value)| column[row] = value * scale);
    }

    // [page][row]
    scores.clear();
    for (index, page) in pages.iter().enumerate() {
        let next = pages.get(index + 1).unwrap_or(page).as_ptr();
        let mut held = [simd.splat(0.0); ROWS];
        for (dimension, (column, keys)) in by_dimension.iter().zip(*page).enumerate() {
            simd.prefetch(next.wrapping_add(dimension));
            simd.prefetch(page.as_ptr().wrapping_add(size + dimension));
            for row in 0..ROWS {
                held[row] = simd.mul_add(simd.splat(column[row]), simd.load(&keys.0), held[row]);
            }
        }
        for sums in held {
            scores.push(simd.store(sums));
        }
    }
    let scores = scores.as_chunks_mut::<ROWS>().0;
    let mut totals = [1.0; ROWS];
    for (row, query) in queries.iter().enumerate() {
        totals[row] = exponentiate(simd, scores, row, query);
    }

    let vectors = size / LANES;
    for vector in 0..vectors {
        let mut held = [simd.splat(0.0); ROWS];
        for (page, weights) in pages.iter().zip(&*scores) {
            let values = &page[size + vector..];
            for token in 0..PAGE {
                let value = simd.load(&values[token * vectors].0);
                for row in 0..ROWS {
                    held[row] = simd.mul_add(simd.splat(weights[row][token]), value, held[row]);
                }
            }
        }
        for ((query, sums), total) in queries.iter_mut().zip(held).zip(totals) {
            for (out, sum) in query.out.as_chunks_mut::<LANES>().0[vector].iter_mut().zip(simd.store(sums)) {
                *out = sum / total;
            }
        }
    }
}

/// Turns one row's scores into weights, with 0 for the tokens that it cannot see, and returns their sum.
#[inline(always)]
fn exponentiate<S: Simd, const ROWS: usize>(
    simd: S,
    scores: &mut [[[f32; PAGE]; ROWS]],
    row: usize,
    query: &Query,
) -> f32 {
    // So far below the best, a weight cannot change the sum, and its products could be slow subnormals.
    const NEGLIGIBLE: f32 = -40.0;
    for (page, bias) in scores.iter_mut().zip(query.bias.chunks(PAGE)) {
        for (score, bias) in page[row].iter_mut().zip(bias) {
            *score += bias;
        }
    }
    for (index, page) in scores.iter_mut().enumerate().skip(query.visible / PAGE) {
        page[row][query.visible.saturating_sub(index * PAGE)..].fill(f32::NEG_INFINITY);
    }

    let mut best = [f32::NEG_INFINITY; PAGE];
    for page in &*scores {
        for lane in 0..PAGE {
            best[lane] = if page[row][lane] > best[lane] { page[row][lane] } else { best[lane] };
        }
    }
    let best = best.into_iter().fold(f32::NEG_INFINITY, f32::max);
    let mut totals = [0.0; PAGE];
    for page in scores {
        let mut weights = page[row];
        for lane in 0..PAGE {
            let gap = weights[lane] - best;
            let weight = exp(simd, gap);
            weights[lane] = if gap < NEGLIGIBLE { 0.0 } else { weight };
            totals[lane] += weights[lane];
        }
        page[row] = weights;
    }
    sum(&totals, |total| total)
}
