//! One share of a run's questions, for one process of a cluster.

use std::fmt;
use std::str::FromStr;

use divlab_llm::Address;

const MAX_SHARDS: u32 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    /// From 0.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// The shard that holds a question. It goes by the id alone, so adding questions moves none.
    pub fn index_of(self, question_id: &str) -> usize {
        (Address::default().with("question", question_id).seed(0) % self.count) as usize
    }

    pub fn holds(self, question_id: &str) -> bool {
        self.index_of(question_id) == self.index as usize
    }

    /// What this shard may still spend of `limit`, given each shard's number of questions and spending.
    ///
    /// Each is due a part in proportion to its questions. If some have already gone beyond theirs, as under
    /// another split, the others get less, so that all together never pass the limit.
    pub fn allowance(self, limit: f64, questions: &[f64], spent: &[f64]) -> f64 {
        let total: f64 = questions.iter().sum();
        let unspent: Vec<f64> =
            questions.iter().zip(spent).map(|(own, spent)| (limit * (own / total) - spent).max(0.0)).collect();
        let (left, claimed) = ((limit - spent.iter().sum::<f64>()).max(0.0), unspent.iter().sum::<f64>());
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
            let (questions, spent): (Vec<f64>, Vec<f64>) = shards.into_iter().unzip();
            let count = questions.len() as u32;
            let allowed: f64 = (0..count).map(|index| Shard { index, count }.allowance(limit, &questions, &spent)).sum();
            prop_assert!((allowed - (limit - spent.iter().sum::<f64>()).max(0.0)).abs() < 1e-9);
        }
    }
}
