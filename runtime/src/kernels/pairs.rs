//! x·Wᵀ + b in f32 with a third fewer multiplications, for processors whose adders work beside their multipliers.
//!
//! Winograd (1968) noted that x₀w₀ + x₁w₁ = (x₀ + w₁)(x₁ + w₀) − x₀x₁ − w₀w₁. The last two terms belong to one row each,
//! and so are summed once and not for every output. Of every three inputs, two are paired in this way and the third is
//! multiplied as usual, which gives adders and multipliers the same work.
//!
//! Adding x to w would round away the smaller, so each row of both is first scaled to about the same size.

use std::array::from_fn;

use rayon::prelude::*;

use super::isa::Isa;
use super::output::{Finish, Output, STRIP, StripOut, Sums, TILE, VECTORS};
use super::prefetch::{Ahead, Share};
use super::product::{self, PANEL};
use super::rows::across_lanes;
use super::simd::{Kernel, LANES, Line, Simd};

/// Inputs between two turns of prefetching. Those past the last whole turn are not paired.
const STRIDE: usize = 3 * LANES;

/// Vectors of a strip that are summed at a time. A pair needs too many registers for all four.
const WIDTH: usize = 2;

pub(crate) struct Weights {
    inputs: usize,
    outputs: usize,
    panels: Vec<Panel>,
}

struct Panel {
    weights: product::Weights,
    strips: Vec<Balance<STRIP>>,
}

/// What it takes to get the true products back from `ROWS` scaled rows.
#[derive(Clone, Copy)]
struct Balance<const ROWS: usize> {
    /// The powers of two that they were divided by.
    scales: [f32; ROWS],
    /// For each, the sum of its pairs' products.
    own_terms: [f32; ROWS],
}

impl Weights {
    /// `weights` has a row of `inputs` for each output.
    pub fn pack(isa: Isa, weights: &[f32], inputs: usize) -> Self {
        let pack_panel = |start| {
            let (scaled, strips) = balance(isa, weights, inputs, start);
            Panel { weights: product::Weights::pack(&scaled, PANEL.min(inputs - start)), strips }
        };
        Self { inputs, outputs: weights.len() / inputs, panels: (0..inputs).step_by(PANEL).map(pack_panel).collect() }
    }

    /// The weights of one output.
    pub fn row(&self, output: usize) -> impl Iterator<Item = f32> {
        self.panels.iter().flat_map(move |Panel { weights, strips }| {
            weights.row(output).map(move |weight| weight * strips[output / STRIP].scales[output % STRIP])
        })
    }

    pub fn apply(&self, isa: Isa, x: &[f32], finish: Finish) -> Vec<f32> {
        let mut output = Output::new(x.len() / self.inputs, self.outputs, finish);
        for (number, Panel { weights, strips }) in self.panels.iter().enumerate() {
            let (x, tiles) = balance(isa, x, self.inputs, number * PANEL);
            output.add(number + 1 == self.panels.len(), |index, out| {
                isa.run(Strip { x: &x, tiles: &tiles, weights: weights.strip(0, index), balance: &strips[index], out });
            });
        }
        output.into_values()
    }
}

/// The panel of `rows` that begins at the input `start`, scaled, and the balance of each group of `ROWS`.
fn balance<const ROWS: usize>(isa: Isa, rows: &[f32], inputs: usize, start: usize) -> (Vec<f32>, Vec<Balance<ROWS>>) {
    let depth = PANEL.min(inputs - start);
    let mut scaled = vec![0.0; rows.len() / inputs * depth];
    let balance_group = |(rows, scaled): (&[f32], &mut [f32])| {
        let mut balance = Balance { scales: [0.0; ROWS], own_terms: [0.0; ROWS] };
        for (index, (row, scaled)) in rows.chunks(inputs).zip(scaled.chunks_mut(depth)).enumerate() {
            let (scale, own_term) = (&mut balance.scales[index], &mut balance.own_terms[index]);
            isa.run(Scale { row: &row[start..][..depth], scaled, scale, own_term });
        }
        balance
    };
    let balances = rows.par_chunks(ROWS * inputs).zip(scaled.par_chunks_mut(ROWS * depth)).map(balance_group).collect();
    (scaled, balances)
}

/// Brings a row's root mean square to between 1 and 2.
struct Scale<'a> {
    row: &'a [f32],
    scaled: &'a mut [f32],
    scale: &'a mut f32,
    own_term: &'a mut f32,
}

impl Kernel for Scale<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { row, scaled, scale, own_term } = self;
        // The squares of very large or small values would not fit in f32.
        let mut squares = [0.0; LANES];
        let (vectors, rest) = row.as_chunks::<LANES>();
        for vector in vectors {
            squares = from_fn(|lane| squares[lane] + f64::from(vector[lane]).powi(2));
        }
        let squares: f64 = squares.into_iter().chain(rest.iter().map(|&value| f64::from(value).powi(2))).sum();
        let size = (squares / row.len() as f64).sqrt() as f32;
        *scale = f32::from_bits(size.to_bits() & f32::INFINITY.to_bits());
        let inverse = 1.0 / scale.max(f32::MIN_POSITIVE);
        for (scaled, value) in scaled.iter_mut().zip(row) {
            *scaled = value * inverse;
        }
        let mut terms = [0.0; LANES];
        for turn in scaled.as_chunks::<STRIDE>().0 {
            terms = from_fn(|lane| simd.scalar_mul_add(turn[3 * lane], turn[3 * lane + 1], terms[lane]));
        }
        *own_term = across_lanes(terms, |a, b| a + b);
    }
}

struct Strip<'a, 'out> {
    x: &'a [f32],
    tiles: &'a [Balance<TILE>],
    weights: [&'a [Line]; VECTORS],
    balance: &'a Balance<STRIP>,
    out: &'a mut StripOut<'out>,
}

impl Kernel for Strip<'_, '_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, tiles, weights, balance, out } = self;
        let depth = weights[0].len();
        let next = weights[VECTORS - 1].as_ptr_range().end;
        let mut ahead = Ahead::new(next, tiles.len() * VECTORS / WIDTH, depth / STRIDE, VECTORS * STRIDE);
        let (mut sums, mut paired) = (Sums::default(), Sums::default());
        for (rows, of_tile) in x.chunks(TILE * depth).zip(tiles) {
            // A missing row repeats the last, and its results are dropped.
            let tile = from_fn(|row| &rows[(row * depth).min(rows.len() - depth)..][..depth]);
            for (part, &weights) in weights.as_chunks::<WIDTH>().0.iter().enumerate() {
                for (paired, held) in paired.iter_mut().zip(multiply(simd, tile, weights, ahead.next_share())) {
                    paired.as_chunks_mut().0[part] = held.map(|held| Line(simd.store(held)));
                }
            }
            out.read(&mut sums);
            for row in 0..TILE {
                let sums: &mut [f32; STRIP] = bytemuck::cast_mut(&mut sums[row]);
                let paired: &[f32; STRIP] = bytemuck::cast_ref(&paired[row]);
                for output in 0..STRIP {
                    let product = paired[output] - of_tile.own_terms[row] - balance.own_terms[output];
                    sums[output] += product * balance.scales[output] * of_tile.scales[row];
                }
            }
            out.write(simd, &mut sums);
        }
    }
}

/// The products of each row with each output, plus the own terms of both.
#[inline(always)]
fn multiply<S: Simd>(
    simd: S,
    tile: [&[f32]; TILE],
    weights: [&[Line]; WIDTH],
    mut ahead: Share,
) -> [[S::Floats; WIDTH]; TILE] {
    let depth = weights[0].len();
    let mut held = [[simd.splat(0.0); WIDTH]; TILE];
    for turn in 0..depth / STRIDE {
        ahead.fetch(simd);
        let tile: [_; TILE] = from_fn(|row| &tile[row].as_chunks::<STRIDE>().0[turn]);
        let weights: [_; WIDTH] = from_fn(|vector| &weights[vector].as_chunks::<STRIDE>().0[turn]);
        for three in 0..STRIDE / 3 {
            let first = 3 * three;
            for row in 0..TILE {
                let (x0, x1) = (simd.splat(tile[row][first]), simd.splat(tile[row][first + 1]));
                for vector in 0..WIDTH {
                    let (w0, w1) = (simd.load(&weights[vector][first].0), simd.load(&weights[vector][first + 1].0));
                    held[row][vector] = simd.mul_add(simd.add(x0, w1), simd.add(x1, w0), held[row][vector]);
                }
            }
            product::add_input(simd, &mut held, |row| tile[row][first + 2], |vector| &weights[vector][first + 2]);
        }
    }
    for input in depth - depth % STRIDE..depth {
        product::add_input(simd, &mut held, |row| tile[row][input], |vector| &weights[vector][input]);
    }
    held
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only some processors choose this kernel, so it is run here in every instruction set.
    #[test]
    fn products_are_exact_to_rounding_whatever_the_shape_the_sizes_and_the_batch() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut rows = |count: usize, inputs: usize| -> Vec<f32> {
            let size = |row: usize| [1.0, 1e-15, 0.0, 1e15, 0.03][row % 5];
            let outlier = |input: usize| if input % 97 == 4 { 50.0 } else { 1.0 };
            (0..count * inputs).map(|at| (random.f32() - 0.4) * size(at / inputs) * outlier(at % inputs)).collect()
        };
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
        for (count, inputs, outputs) in [(1, 7, 1), (6, 48, 64), (13, 100, 70), (8, 768, 33), (7, 1571, 130)] {
            let (x, weights, bias) = (rows(count, inputs), rows(outputs, inputs), vec![0.0; outputs]);
            for isa in Isa::all() {
                let (packed, finish) = (Weights::pack(isa, &weights, inputs), Finish { bias: &bias, gelu: false });
                assert!((0..outputs).flat_map(|output| packed.row(output)).eq(weights.iter().copied()));
                for (x, found) in x.chunks(inputs).zip(packed.apply(isa, &x, finish).chunks(outputs)) {
                    assert_eq!(packed.apply(isa, x, finish), found, "{isa:?}");
                    for (weights, &found) in weights.chunks(inputs).zip(found) {
                        let error = (f64::from(found) - dot(x, weights)).abs();
                        assert!(error <= 1e-6 * (dot(x, x) * dot(weights, weights)).sqrt(), "{isa:?}: {error}");
                    }
                }
            }
        }
    }
}
