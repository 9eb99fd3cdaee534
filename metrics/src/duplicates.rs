//! Finds the vectors that nearly repeat an earlier one.

use std::sync::{Mutex, PoisonError};

use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

use crate::Error;
use crate::cells::Cells;
use crate::input::to_unit_rows;
use crate::partition::BLOCK;

/// Only so many of a vector's earliest neighbours are noted, so that a million alike ones take little time or memory.
const NOTED: usize = 8;
/// How many of a cell's vectors are multiplied at a time.
const PANEL: usize = 512;
/// How many vectors find their cells between two reports of progress.
const STEP: usize = 64 * BLOCK;
/// The part of the work that finding the cells takes, roughly.
const PLACING: f64 = 0.4;

/// A search for near-duplicates.
///
/// It goes through the vectors in their order, and keeps each unless it is close to one that was kept. So every other
/// vector is close to its original itself, and groups never grow by chains.
///
/// Up to 20,000 vectors, it compares every two. Above that, it compares only those in nearby cells of a partition. It
/// fits those to the vectors so as to miss about 3% of the pairs right at the threshold, and far fewer of closer ones.
///
/// ```
/// let vectors = ndarray::array![[1.0, 0.0], [0.0, 1.0], [1.0, 0.1]];
/// let found = vendi::DuplicateSearch::from_cosine(0.9).run(vectors)?;
/// assert_eq!(Vec::from_iter(found.originals.iter().map(|it| it.map(|it| it.row))), [None, None, Some(0)]);
/// # Ok::<(), vendi::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct DuplicateSearch<'a> {
    least: f32,
    may_match: &'a (dyn Fn(usize, usize) -> bool + Sync),
    advance: &'a (dyn Fn(f64) -> bool + Sync),
}

/// What a [`DuplicateSearch`] has found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Duplicates {
    /// For each vector, the earliest kept one that it nearly repeats. It is `None` for those that are kept.
    pub originals: Vec<Option<Original>>,
    /// Whether every two vectors were compared.
    pub is_exact: bool,
}

/// The vector that another nearly repeats.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Original {
    /// Its place, from 0.
    pub row: usize,
    /// The cosine of the two.
    pub cosine: f32,
}

/// The places of the vectors that lie in a cell, and of those that search it, in ascending order.
#[derive(Clone, Default)]
struct Cell {
    members: Vec<usize>,
    visitors: Vec<usize>,
}

impl<'a> DuplicateSearch<'a> {
    /// Two vectors are near-duplicates if their cosine is `least` or more.
    pub fn from_cosine(least: f32) -> Self {
        Self { least, may_match: &|_, _| true, advance: &|_| true }
    }

    /// They must also pass `may_match`, which gets the earlier one's place and the later one's.
    pub fn only_if(self, may_match: &'a (dyn Fn(usize, usize) -> bool + Sync)) -> Self {
        Self { may_match, ..self }
    }

    /// `advance` gets each further share of the work as it is done, and returns whether to go on.
    pub fn on_progress(self, advance: &'a (dyn Fn(f64) -> bool + Sync)) -> Self {
        Self { advance, ..self }
    }

    /// Searches `vectors`, one per row, on every core.
    ///
    /// # Errors
    ///
    /// Those of [`Sample::from_vectors`](crate::Sample::from_vectors), and [`Error::Stopped`].
    pub fn run(self, vectors: Array2<f32>) -> Result<Duplicates, Error> {
        let vectors = to_unit_rows(vectors)?;
        let partition = Cells::fitting(vectors.view(), self.least);
        let cells = self.fill(&partition, vectors.view())?;
        let neighbours = self.earliest_neighbours(&cells, vectors.view())?;

        let mut originals = Vec::with_capacity(vectors.nrows());
        let mut kept_in = vec![Vec::new(); cells.len()];
        let mut homes = vec![0; vectors.nrows()];
        cells.iter().enumerate().for_each(|(home, cell)| cell.members.iter().for_each(|&row| homes[row] = home));
        for (row, earlier) in neighbours.into_iter().enumerate() {
            let cosine = |other: usize| vectors.row(other).dot(&vectors.row(row));
            let mut original = earlier.iter().copied().find(|&other| Option::is_none(&originals[other]));
            if original.is_none() && earlier.len() == NOTED {
                let visited = partition.places(vectors.slice(s![row..=row, ..])).into_iter().flat_map(|it| it.1);
                let is_close = |other: &usize| cosine(*other) >= self.least && (self.may_match)(*other, row);
                original = visited.filter_map(|cell| kept_in[cell].iter().copied().find(is_close)).min();
            }
            kept_in[homes[row]].extend(original.is_none().then_some(row));
            originals.push(original.map(|other| Original { row: other, cosine: cosine(other).min(1.0) }));
        }
        Ok(Duplicates { originals, is_exact: cells.len() == 1 })
    }

    fn fill(self, partition: &Cells, vectors: ArrayView2<f32>) -> Result<Vec<Cell>, Error> {
        let mut cells = vec![Cell::default(); partition.len()];
        for (start, step) in (0..).step_by(STEP).zip(vectors.axis_chunks_iter(Axis(0), STEP)) {
            for (row, (own, visited)) in (start..).zip(partition.places(step)) {
                cells[own].members.push(row);
                visited.into_iter().for_each(|cell| cells[cell].visitors.push(row));
            }
            self.report(PLACING * step.nrows() as f64 / vectors.nrows() as f64)?;
        }
        Ok(cells)
    }

    /// For each vector, up to [`NOTED`] of the earlier ones that it matches, from the first on.
    fn earliest_neighbours(self, cells: &[Cell], vectors: ArrayView2<f32>) -> Result<Vec<Vec<usize>>, Error> {
        let neighbours: Vec<Mutex<Vec<usize>>> = (0..vectors.nrows()).map(|_| Mutex::default()).collect();
        let tasks: Vec<(&[usize], &[usize])> = (cells.iter())
            .flat_map(|cell| cell.visitors.chunks(BLOCK).map(move |visitors| (&cell.members, visitors)))
            .map(|(members, visitors)| (&members[..members.partition_point(|it| Some(it) < visitors.last())], visitors))
            .collect();
        let all_members: usize = tasks.iter().map(|(members, _)| members.len()).sum();
        tasks.into_par_iter().with_max_len(1).try_for_each(|(members, visitors)| {
            let found = visitors.iter().zip(self.earliest_among(members, visitors, vectors));
            for (&visitor, found) in found.filter(|(_, found)| !found.is_empty()) {
                let mut noted = neighbours[visitor].lock().unwrap_or_else(PoisonError::into_inner);
                noted.extend(found);
                noted.sort_unstable();
                noted.truncate(NOTED);
            }
            self.report((1.0 - PLACING) * members.len() as f64 / all_members.max(1) as f64)
        })?;
        Ok(neighbours.into_iter().map(|noted| noted.into_inner().unwrap_or_else(PoisonError::into_inner)).collect())
    }

    /// The same for each of `visitors`, among the `members` of one cell.
    fn earliest_among(self, members: &[usize], visitors: &[usize], vectors: ArrayView2<f32>) -> Vec<Vec<usize>> {
        let mut found = vec![Vec::new(); visitors.len()];
        let visiting = gathered(vectors, visitors);
        for panel in members.chunks(PANEL) {
            let cosines = visiting.dot(&gathered(vectors, panel).t());
            for ((&visitor, cosines), found) in visitors.iter().zip(cosines.outer_iter()).zip(&mut found) {
                // Most rows have none, and this check vectorises.
                if !cosines.fold(false, |is_any, &cosine| is_any | (cosine >= self.least)) {
                    continue;
                }
                let close = panel.iter().zip(cosines).filter(|&(_, &cosine)| cosine >= self.least);
                let earlier = close.map(|(&member, _)| member).take_while(|&member| member < visitor);
                let room = NOTED - found.len();
                found.extend(earlier.filter(|&member| (self.may_match)(member, visitor)).take(room));
            }
            if found.iter().all(|found| found.len() == NOTED) {
                break;
            }
        }
        found
    }

    fn report(self, share: f64) -> Result<(), Error> {
        if (self.advance)(share) { Ok(()) } else { Err(Error::Stopped) }
    }
}

/// As `select`, which takes longer than the products do.
fn gathered(vectors: ArrayView2<f32>, rows: &[usize]) -> Array2<f32> {
    let mut values = Vec::with_capacity(rows.len() * vectors.ncols());
    rows.iter().for_each(|&row| values.extend_from_slice(vectors.row(row).to_slice().unwrap_or_default()));
    Array2::from_shape_vec((rows.len(), vectors.ncols()), values).unwrap_or_else(|_| vectors.select(Axis(0), rows))
}
