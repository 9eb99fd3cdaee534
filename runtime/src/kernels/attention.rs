//! softmax(q·Kᵀ/√d + bias)·V, for the queries that share one head of keys and values.
//!
//! Keys and values lie in pages of sixteen tokens. Keys are stored transposed, so that one vector holds a
//! query's scores for a whole page and nothing is summed across lanes.

use half::f16;

use super::isa::Isa;
use super::rows::{across_lanes, exp};
use super::simd::{HalfLine, Kernel, LANES, Line, Simd};

/// Tokens in a page.
pub(crate) const PAGE: usize = LANES;

/// A vector of keys or values, in the precision that they are kept in.
pub(crate) trait Stored: bytemuck::Pod + Sync {
    fn set(&mut self, lane: usize, value: f32);
    fn load<S: Simd>(&self, simd: S) -> S::Floats;
}

impl Stored for Line {
    #[inline(always)]
    fn set(&mut self, lane: usize, value: f32) {
        self.0[lane] = value;
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> S::Floats {
        simd.load(&self.0)
    }
}

impl Stored for HalfLine {
    /// An infinity would spoil even the sums that give it no weight.
    #[inline(always)]
    fn set(&mut self, lane: usize, value: f32) {
        const LARGEST: f32 = f16::MAX.to_f32_const();
        self.0[lane] = f16::from_f32(value.clamp(-LARGEST, LARGEST));
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> S::Floats {
        simd.load_halves(self)
    }
}

/// One head's page takes twice as many lines as the head has dimensions, which must be a multiple of
/// [`LANES`]: the keys by dimension, then the values by token.
#[inline]
pub(crate) fn store(page: &mut [impl Stored], slot: usize, key: &[f32], value: &[f32]) {
    let (keys, values) = page.split_at_mut(key.len());
    keys.iter_mut().zip(key).for_each(|(line, &number)| line.set(slot, number));
    let vectors = value.as_chunks::<LANES>().0;
    for (line, vector) in values[slot * vectors.len()..].iter_mut().zip(vectors) {
        vector.iter().enumerate().for_each(|(lane, &number)| line.set(lane, number));
    }
}

pub(crate) struct Query<'a> {
    pub vector: &'a [f32],
    /// It attends to the first so many tokens.
    pub visible: usize,
    /// Added to their scores, unless it is empty.
    pub bias: &'a [f32],
    pub out: &'a mut [f32],
}

pub(crate) fn attend(isa: Isa, pages: &[&[impl Stored]], queries: &mut [Query]) {
    isa.run(Attend { pages, queries });
}

struct Attend<'a, 'q, L> {
    pages: &'a [&'a [L]],
    queries: &'a mut [Query<'q>],
}

impl<L: Stored> Kernel for Attend<'_, '_, L> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let mut scratch = Default::default();
        for queries in self.queries.chunks_mut(if S::IS_WIDE { 12 } else { 4 }) {
            match queries.len() {
                1 => attend_together::<S, L, 1, 4>(simd, self.pages, queries, &mut scratch),
                _ if !S::IS_WIDE => attend_together::<S, L, 4, 1>(simd, self.pages, queries, &mut scratch),
                2..=4 => attend_together::<S, L, 4, 4>(simd, self.pages, queries, &mut scratch),
                5..=8 => attend_together::<S, L, 8, 2>(simd, self.pages, queries, &mut scratch),
                _ => attend_together::<S, L, 12, 2>(simd, self.pages, queries, &mut scratch),
            }
        }
    }
}

/// Up to `ROWS` queries, which share each load of a key or a value. Each works on `WIDTH` sums at once, since a
/// multiply-add must wait for the one before it in its own sum.
#[inline(always)]
fn attend_together<S: Simd, L: Stored, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    pages: &[&[L]],
    queries: &mut [Query],
    [scaled, scores]: &mut [Vec<[f32; LANES]>; 2],
) {
    let size = queries[0].vector.len();
    let pages = &pages[..queries.iter().map(|query| query.visible.div_ceil(PAGE)).max().unwrap_or(0)];
    // [vector][row]
    scaled.resize(size / LANES * ROWS, [0.0; LANES]);
    let scaled = scaled.as_chunks_mut::<ROWS>().0;
    let scale = 1.0 / (size as f32).sqrt();
    for (row, query) in queries.iter().enumerate() {
        for (scaled, vector) in scaled.iter_mut().zip(query.vector.as_chunks::<LANES>().0) {
            scaled[row] = simd.store(simd.mul_add(simd.load(vector), simd.splat(scale), simd.splat(0.0)));
        }
    }

    // [page][row]
    scores.clear();
    for first in (0..pages.len()).step_by(WIDTH) {
        // A missing page repeats the last, and its scores are dropped.
        let page = |index: usize| &pages[index.min(pages.len() - 1)][..2 * size];
        let group: [_; WIDTH] = std::array::from_fn(|index| page(first + index));
        let next: [_; WIDTH] = std::array::from_fn(|index| page(first + WIDTH + index).as_ptr());
        let mut held = [[simd.splat(0.0); ROWS]; WIDTH];
        for (vector, scaled) in scaled.iter().enumerate() {
            let keys: [_; WIDTH] = std::array::from_fn(|index| &group[index].as_chunks::<LANES>().0[vector]);
            for lane in 0..LANES {
                for index in 0..WIDTH {
                    simd.prefetch(next[index].wrapping_add(vector * LANES + lane));
                    simd.prefetch(keys[index].as_ptr().wrapping_add(size + lane));
                    let keys = keys[index][lane].load(simd);
                    for row in 0..ROWS {
                        held[index][row] = simd.mul_add(simd.splat(scaled[row][lane]), keys, held[index][row]);
                    }
                }
            }
        }
        let mut found = [[[0.0; PAGE]; ROWS]; WIDTH];
        for index in 0..WIDTH {
            for row in 0..ROWS {
                found[index][row] = simd.store(held[index][row]);
            }
        }
        scores.extend_from_slice(found.as_flattened());
    }
    let scores = &mut scores.as_chunks_mut::<ROWS>().0[..pages.len()];
    let mut shares = [1.0; ROWS];
    for (row, query) in queries.iter().enumerate() {
        shares[row] = 1.0 / exponentiate(simd, scores, row, query);
    }

    let vectors = size / LANES;
    for first in (0..vectors).step_by(WIDTH) {
        let group: [_; WIDTH] = std::array::from_fn(|index| (first + index).min(vectors - 1));
        let mut held = [[simd.splat(0.0); ROWS]; WIDTH];
        for (page, weights) in pages.iter().zip(&*scores) {
            for token in 0..PAGE {
                for index in 0..WIDTH {
                    let value = page[size + token * vectors + group[index]].load(simd);
                    for row in 0..ROWS {
                        held[index][row] = simd.mul_add(simd.splat(weights[row][token]), value, held[index][row]);
                    }
                }
            }
        }
        for (vector, held) in group.into_iter().zip(held) {
            for ((query, sums), share) in queries.iter_mut().zip(held).zip(shares) {
                let mean = simd.mul_add(sums, simd.splat(share), simd.splat(0.0));
                query.out.as_chunks_mut().0[vector] = simd.store(mean);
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
        // A bias may run on past the visible tokens, so that whole vectors of it can be added.
        match bias.as_array() {
            Some(bias) => page[row] = simd.store(simd.mul_add(simd.load(bias), simd.splat(1.0), simd.load(&page[row]))),
            None => page[row].iter_mut().zip(bias).for_each(|(score, bias)| *score += bias),
        }
    }
    for (index, page) in scores.iter_mut().enumerate().skip(query.visible / PAGE) {
        let visible = query.visible.saturating_sub(index * PAGE) as u32;
        for (lane, score) in (0..).zip(&mut page[row]) {
            *score = if lane < visible { *score } else { f32::NEG_INFINITY };
        }
    }

    let mut best = [f32::NEG_INFINITY; PAGE];
    for page in &*scores {
        for lane in 0..PAGE {
            best[lane] = if page[row][lane] > best[lane] { page[row][lane] } else { best[lane] };
        }
    }
    let best = across_lanes(best, |a, b| if a > b { a } else { b });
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
    across_lanes(totals, |a, b| a + b)
}
