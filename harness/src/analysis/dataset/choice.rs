//! Picks varied rows from any number of them.

use itertools::Itertools;
use vendi::VariedSubset;

use super::{Dataset, sample};
use crate::error::{Error, Result};

/// Rows are offered in random batches of up to this many, each of which gives its share.
const BATCH: usize = 4096;
/// The row of the lowest merit crowds a subset this many times as much as that of the highest.
const WEIGHT_OF_THE_WORST: f64 = 4.0;

pub struct Choice<'a> {
    dataset: Dataset<'a>,
    /// For each row, from 0 for the worst to 1 for the best. It is empty if none is preferred.
    merits: &'a [f64],
    subset: VariedSubset,
    wanted: usize,
    /// In no order.
    pub picked: Vec<usize>,
}

impl<'a> Choice<'a> {
    /// The `wanted` rows are to differ from the `held` ones too.
    pub fn new(dataset: Dataset<'a>, merits: &'a [f64], wanted: usize, held: &[usize]) -> Result<Self> {
        let mut subset = VariedSubset::new();
        if !held.is_empty() {
            // If the held rows outweighed the new ones, those would all be alike in being far from them.
            let some = sample(held, BATCH);
            let weight = wanted.min(held.len()) as f64 / some.len() as f64;
            subset.add(&dataset.vectors(&some)?, weight).map_err(Error::failure)?;
        }
        Ok(Self { dataset, merits, subset, wanted, picked: Vec::new() })
    }

    /// Picks as many of `rows` as are still wanted. `advance` hears how many each batch has given.
    pub fn pick_from(&mut self, mut rows: Vec<usize>, advance: impl Fn(usize) -> Result<()>) -> Result<()> {
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
        let (count, batches) = (rows.len().min(self.wanted - self.picked.len()), rows.len().div_ceil(BATCH));
        for bounds in (0..=batches).map(|batch| batch * rows.len() / batches.max(1)).collect_vec().windows(2) {
            let share = count * bounds[1] / rows.len() - count * bounds[0] / rows.len();
            let batch = rows[bounds[0]..bounds[1]].iter().copied().sorted_unstable().collect_vec();
            if share > 0 {
                let picked = self.pick(&batch, share)?;
                self.picked.extend(picked);
                advance(share)?;
            }
        }
        Ok(())
    }

    fn pick(&mut self, batch: &[usize], count: usize) -> Result<Vec<usize>> {
        let weight = |&row: &usize| self.merits.get(row).map_or(1.0, |merit| WEIGHT_OF_THE_WORST.powf(1.0 - merit));
        let (vectors, weights) = (self.dataset.vectors(batch)?, batch.iter().map(weight).collect_vec());
        let places = self.subset.pick_weighted(&vectors, count, &weights).map_err(Error::failure)?;
        Ok(places.into_iter().map(|place| batch[place]).collect())
    }
}
