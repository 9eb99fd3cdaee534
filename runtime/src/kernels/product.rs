//! x·Wᵀ + b in f32, with W packed once.
//!
//! W is cut into strips of outputs, and x into tiles of rows. A tile's sums stay in registers while it passes over a
//! strip. Wide layers are done in panels of inputs, so that a strip and a panel of every row stay in the L2 cache.

use std::array::from_fn;

use super::isa::Isa;
use super::large::Large;
use super::output::{Finish, Output, STRIP, StripOut, Sums, TILE, VECTORS};
use super::prefetch::{Ahead, Share};
use super::simd::{Kernel, LANES, Line, Simd};

/// The most inputs in a panel.
pub(super) const PANEL: usize = 768;

/// Inputs between two turns of prefetching.
const STRIDE: usize = 16;

pub(crate) struct Weights {
    inputs: usize,
    outputs: usize,
    /// [panel][strip][vector][input], which is the order that they are read in.
    panels: Vec<Large<Line>>,
}

impl Weights {
    /// `weights` has a row of `inputs` for each output.
    pub fn pack(weights: &[f32], inputs: usize) -> Self {
        let outputs = weights.len() / inputs;
        let pack_panel = |start: usize| {
            let depth = PANEL.min(inputs - start);
            let mut panel = Large::<Line>::zeros(outputs.div_ceil(STRIP) * VECTORS * depth);
            for (lines, rows) in panel.chunks_mut(depth).zip(weights.chunks(LANES * inputs)) {
                // A few lines at a time, so that they stay in the nearest cache until they are full.
                for (lines, start) in lines.chunks_mut(LANES).zip((start..).step_by(LANES)) {
                    for (lane, row) in rows.chunks_exact(inputs).enumerate() {
                        lines.iter_mut().zip(&row[start..]).for_each(|(line, &weight)| line.0[lane] = weight);
                    }
                }
            }
            panel
        };
        Self { inputs, outputs, panels: (0..inputs).step_by(PANEL).map(pack_panel).collect() }
    }

    /// The weights of one output.
    pub fn row(&self, output: usize) -> impl Iterator<Item = f32> {
        let lines = move |panel| self.strip(panel, output / STRIP)[output % STRIP / LANES];
        (0..self.panels.len()).flat_map(lines).map(move |line| line.0[output % LANES])
    }

    pub fn apply(&self, isa: Isa, x: &[f32], finish: Finish) -> Vec<f32> {
        let mut output = Output::new(x.len() / self.inputs, self.outputs, finish);
        for panel in 0..self.panels.len() {
            let x = x.get(panel * PANEL..).unwrap_or_default();
            output.add(panel + 1 == self.panels.len(), |index, out| {
                isa.run(Strip { x, inputs: self.inputs, weights: self.strip(panel, index), out });
            });
        }
        output.into_values()
    }

    pub(super) fn strip(&self, panel: usize, index: usize) -> [&[Line]; VECTORS] {
        let panel = &self.panels[panel];
        let depth = panel.len() / (self.outputs.div_ceil(STRIP) * VECTORS);
        from_fn(|vector| &panel[(index * VECTORS + vector) * depth..][..depth])
    }
}

struct Strip<'a, 'out> {
    /// From the panel's first input on.
    x: &'a [f32],
    inputs: usize,
    weights: [&'a [Line]; VECTORS],
    out: &'a mut StripOut<'out>,
}

impl Kernel for Strip<'_, '_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, inputs, weights, out } = self;
        let depth = weights[0].len();
        let mut ahead = Ahead::new(
            weights[VECTORS - 1].as_ptr_range().end,
            x.len().div_ceil(TILE * inputs),
            depth / STRIDE,
            VECTORS * STRIDE,
        );
        let mut sums = Sums::default();
        for rows in x.chunks(TILE * inputs) {
            let count = rows.len().div_ceil(inputs);
            // A missing row repeats the last, and its results are dropped.
            let tile = from_fn(|row| &rows[row.min(count - 1) * inputs..][..depth]);
            let ahead = ahead.next_share();
            out.read(&mut sums);
            match (S::IS_WIDE, count) {
                (true, ..=2) => add_in_parts::<S, 2, VECTORS>(simd, tile, weights, &mut sums, ahead),
                (true, 3..=4) => add_in_parts::<S, 4, VECTORS>(simd, tile, weights, &mut sums, ahead),
                (true, _) => add_in_parts::<S, TILE, VECTORS>(simd, tile, weights, &mut sums, ahead),
                (false, ..=3) => add_in_parts::<S, 3, 2>(simd, tile, weights, &mut sums, ahead),
                (false, _) => add_in_parts::<S, TILE, 1>(simd, tile, weights, &mut sums, ahead),
            }
            out.write(simd, &mut sums);
        }
    }
}

/// Adds to `ROWS` of `sums`, `WIDTH` vectors at a time.
#[inline(always)]
fn add_in_parts<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    tile: [&[f32]; TILE],
    weights: [&[Line]; VECTORS],
    sums: &mut Sums,
    mut ahead: Share,
) {
    for part in 0..VECTORS / WIDTH {
        add_tile::<S, ROWS, WIDTH>(simd, tile, weights, part * WIDTH, sums, std::mem::take(&mut ahead));
    }
}

/// Adds to `ROWS` by `WIDTH` of `sums`, from the vector `left` on.
#[inline(always)]
fn add_tile<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    tile: [&[f32]; TILE],
    weights: [&[Line]; VECTORS],
    left: usize,
    sums: &mut Sums,
    mut ahead: Share,
) {
    let (left, depth) = (left.min(VECTORS - WIDTH), weights[0].len());
    let mut held = [[simd.splat(0.0); WIDTH]; ROWS];
    for row in 0..ROWS {
        for vector in 0..WIDTH {
            held[row][vector] = simd.load(&sums[row][left + vector].0);
        }
    }
    let tile: [_; ROWS] = from_fn(|row| &tile[row][..depth]);
    let weights: [_; WIDTH] = from_fn(|vector| &weights[left + vector][..depth]);
    for turn in 0..depth / STRIDE {
        ahead.fetch(simd);
        let tile: [_; ROWS] = from_fn(|row| &tile[row].as_chunks::<STRIDE>().0[turn]);
        let weights: [_; WIDTH] = from_fn(|vector| &weights[vector].as_chunks::<STRIDE>().0[turn]);
        for input in 0..STRIDE {
            add_input(simd, &mut held, |row| tile[row][input], |vector| &weights[vector][input]);
        }
    }
    for input in depth - depth % STRIDE..depth {
        add_input(simd, &mut held, |row| tile[row][input], |vector| &weights[vector][input]);
    }
    for row in 0..ROWS {
        for vector in 0..WIDTH {
            sums[row][left + vector] = Line(simd.store(held[row][vector]));
        }
    }
}

#[inline(always)]
pub(super) fn add_input<'a, S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    held: &mut [[S::Floats; WIDTH]; ROWS],
    x: impl Fn(usize) -> f32,
    weights: impl Fn(usize) -> &'a Line,
) {
    for (row, held) in held.iter_mut().enumerate() {
        let x = simd.splat(x(row));
        for (vector, held) in held.iter_mut().enumerate() {
            *held = simd.mul_add(x, simd.load(&weights(vector).0), *held);
        }
    }
}
