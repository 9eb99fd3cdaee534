//! Narrows a search for close vectors to a few cells of a partition (an inverted file).

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use crate::partition::{centres, greatest, map_cosines};

/// Up to this many vectors, comparing every two takes about as long as a partition would.
const MOST_IN_ONE_CELL: usize = 20_000;
/// This many cells times the square root of the vectors' number balances finding a cell against searching it.
const CELLS_PER_ROOT: f64 = 1.5;
const TRAINING_ROWS_PER_CELL: usize = 32;
const TRAINING_STEPS: usize = 5;
const TRIAL_PAIRS: usize = 2000;
/// The share that is found of the hardest pairs, whose cosine is just the least that counts.
const FOUND_AT_THE_EDGE: f64 = 0.97;
/// With more, the lists of visitors would take more memory than the vectors do.
const MOST_MEAN_VISITS: usize = 64;

pub(crate) struct Cells {
    centres: Array2<f32>,
    /// A vector visits each cell whose cosine to it is within this of its own cell's.
    margin: f32,
}

impl Cells {
    /// Cells in which nearly all pairs of the unit `vectors` meet, if their cosine is `least` or more.
    pub fn fitting(vectors: ArrayView2<f32>, least: f32) -> Self {
        let rows = vectors.nrows();
        if rows <= MOST_IN_ONE_CELL {
            return Self { centres: Array2::zeros((1, vectors.ncols())), margin: 0.0 };
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut sample = |size: usize| {
            let mut places = random.choose_multiple(0..rows, size);
            random.shuffle(&mut places);
            vectors.select(Axis(0), &places)
        };
        let originals = sample(TRIAL_PAIRS);
        let partners = turned(&originals, &sample(TRIAL_PAIRS), least);
        let mut count = (CELLS_PER_ROOT * (rows as f64).sqrt()) as usize;
        loop {
            let centres = centres(sample(TRAINING_ROWS_PER_CELL * count).view(), count, TRAINING_STEPS, 1);
            let cells = Self { margin: margin(&originals, &partners, &centres), centres };
            let visits: usize = cells.places(originals.view()).iter().map(|(_, visited)| visited.len()).sum();
            if visits <= MOST_MEAN_VISITS * TRIAL_PAIRS {
                return cells;
            }
            count /= 4;
        }
    }

    pub fn len(&self) -> usize {
        self.centres.nrows()
    }

    /// Each vector's own cell, and the cells that it visits, of which that is one.
    pub fn places(&self, vectors: ArrayView2<f32>) -> Vec<(usize, Vec<usize>)> {
        map_cosines(vectors, &self.centres, |cosines: ArrayView1<f32>| {
            let (own, best) = greatest(cosines);
            (own, (0..cosines.len()).filter(|&cell| cosines[cell] >= best - self.margin).collect())
        })
    }
}

/// Each of `vectors`, turned towards its row of `others` until its cosine to what it was is `cosine`.
fn turned(vectors: &Array2<f32>, others: &Array2<f32>, cosine: f32) -> Array2<f32> {
    let mut turned = others.clone();
    for (vector, mut other) in vectors.outer_iter().zip(turned.outer_iter_mut()) {
        let shared = other.dot(&vector);
        other.scaled_add(-shared, &vector);
        other *= ((1.0 - cosine * cosine).max(0.0) / (1.0 - shared * shared).max(1e-4)).sqrt();
        other.scaled_add(cosine, &vector);
    }
    turned
}

/// The margin at which nearly each of the `partners` visits the cell of its original.
fn margin(originals: &Array2<f32>, partners: &Array2<f32>, centres: &Array2<f32>) -> f32 {
    let homes = map_cosines(originals.view(), centres, |cosines| greatest(cosines).0);
    let cosines = partners.dot(&centres.t());
    let mut needed: Vec<f32> = cosines.outer_iter().zip(homes).map(|(row, home)| greatest(row).1 - row[home]).collect();
    needed.sort_by(f32::total_cmp);
    needed[(FOUND_AT_THE_EDGE * needed.len() as f64) as usize]
}
