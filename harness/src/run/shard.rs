//! The share of a run's work that one process does.

use std::fmt;
use std::str::FromStr;

use divlab_llm::Address;
use itertools::Itertools;

use super::Axis;

const MAX_SHARDS: u32 = 10_000;

/// One of `count` processes that run side by side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    /// From 0.
    pub index: u32,
    pub count: u32,
}

#[derive(Clone)]
pub enum WorkShare {
    Whole,
    Shard {
        shard: Shard,
        /// The parts of an address that decide its shard.
        parts: Vec<&'static str>,
        /// How many units of work each shard has.
        units: Vec<f64>,
    },
    /// Only the episode at this address is wanted.
    Episode(Address),
}

impl WorkShare {
    pub fn of_shard(shard: Shard, axes: &[Axis]) -> Self {
        let axes: Vec<&Axis> = axes.iter().filter(|axis| axis.is_sharded).collect();
        let parts: Vec<&str> = axes.iter().map(|axis| axis.part).collect();
        let mut units = vec![0.0; shard.count as usize];
        for values in axes.iter().map(|axis| &axis.values).multi_cartesian_product() {
            let unit =
                parts.iter().zip(values).fold(Address::default(), |unit, (part, value)| unit.with(part, value.clone()));
            units[shard.index_of(&unit, &parts)] += 1.0;
        }
        Self::Shard { shard, parts, units }
    }

    /// Whether this process is to do the work at `address`.
    pub fn holds(&self, address: &Address) -> bool {
        match self {
            Self::Whole => true,
            Self::Shard { shard, .. } => self.shard_of(address) == shard.index as usize,
            Self::Episode(wanted) => {
                wanted.parts().all(|(name, part)| address.parts().all(|own| own.0 != name || own.1 == part))
            }
        }
    }

    pub fn shards(&self) -> usize {
        if let Self::Shard { units, .. } = self { units.len() } else { 1 }
    }

    pub fn shard_of(&self, address: &Address) -> usize {
        if let Self::Shard { shard, parts, .. } = self { shard.index_of(address, parts) } else { 0 }
    }

    /// What this process may still spend of `limit`, given what each shard has `spent`.
    pub fn allowance(&self, limit: f64, spent: &[f64]) -> f64 {
        match self {
            Self::Shard { shard, units, .. } => shard.allowance(limit, units, spent),
            _ => (limit - spent.iter().sum::<f64>()).max(0.0),
        }
    }

    /// How much of its own part of `limit` this process's work has used, from 0 to 1.
    pub fn part_spent(&self, limit: f64, spent: &[f64]) -> f64 {
        let own = spent[if let Self::Shard { shard, .. } = self { shard.index as usize } else { 0 }];
        if own > 0.0 { own / (own + self.allowance(limit, spent)) } else { 0.0 }
    }
}

impl Shard {
    /// It goes by the address alone, so that adding work moves none.
    fn index_of(self, address: &Address, parts: &[&str]) -> usize {
        let deciding = address.parts().filter(|(name, _)| parts.contains(name));
        let unit = deciding.fold(Address::default(), |unit, (name, part)| unit.with(name, part.clone()));
        (unit.seed(0) % self.count) as usize
    }

    /// What this shard may still spend of `limit`, given each shard's number of units and spending.
    ///
    /// Each is due a part in proportion to its units. If some have already gone beyond theirs, as under
    /// another split, the others get less, so that all together never pass the limit.
    fn allowance(self, limit: f64, units: &[f64], spent: &[f64]) -> f64 {
        let total: f64 = units.iter().sum();
        let unspent: Vec<f64> =
            units.iter().zip(spent).map(|(own, spent)| (limit * (own / total) - spent).max(0.0)).collect();
        let left = (limit - spent.iter().sum::<f64>()).max(0.0);
        let claimed = unspent.iter().sum::<f64>();
        unspent[self.index as usize] * if claimed > left { left / claimed } else { 1.0 }
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index, count)) if index < count && count <= MAX_SHARDS => Ok(Self { index, count }),
            _ => Err(format!("write it as I/N, with I from 0 to N-1 and N at most {MAX_SHARDS}, as in 0/4")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_shards_together_may_spend_what_is_left_and_no_more(
            limit in 0.0..100.0,
            shards in prop::collection::vec((1.0..50.0, 0.0..30.0), 1..6),
        ) {
            let (units, spent): (Vec<f64>, Vec<f64>) = shards.into_iter().unzip();
            let count = units.len() as u32;
            let allowed: f64 = (0..count).map(|index| Shard { index, count }.allowance(limit, &units, &spent)).sum();
            prop_assert!((allowed - (limit - spent.iter().sum::<f64>()).max(0.0)).abs() < 1e-9);
        }
    }
}
