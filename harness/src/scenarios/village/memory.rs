//! A resident's memory stream, retrieved as in Park et al.'s *Generative Agents* (2023).

use serde_json::json;

use crate::scenarios::stories::agent::{Agent, Asked, typed};

/// What is left of a memory's recency after each hour since it was last retrieved.
const DECAY: f64 = 0.995;

/// The cosine of each text to a query, or `None` if there is no embedder to ask.
pub type Relevance<'a> = &'a dyn Fn(&str, &[&str]) -> Option<Vec<f64>>;

#[derive(Debug, Clone, serde::Serialize)]
pub struct Memory {
    pub kind: &'static str,
    pub text: String,
    /// From 1 to 10.
    pub importance: u64,
    /// Minutes since the first day began.
    pub created: usize,
    #[serde(skip)]
    accessed: usize,
    /// The place of the memory that it rests on.
    pub link: Option<usize>,
}

#[derive(Default)]
pub struct Stream {
    pub memories: Vec<Memory>,
    /// The importance of all that has been lived through since the last reflection.
    pub unreflected: u64,
}

impl Stream {
    /// Returns its place.
    pub fn add(&mut self, kind: &'static str, text: String, importance: u64, now: usize, link: Option<usize>) -> usize {
        self.unreflected += importance;
        self.memories.push(Memory { kind, text, importance, created: now, accessed: now, link });
        self.memories.len() - 1
    }

    /// The places of the `count` best for `query`, in the order in which they were made. The choice rests on floats, so
    /// the journal keeps it.
    pub fn retrieve(
        &mut self,
        agent: &Agent,
        relevance: Relevance,
        query: &str,
        count: usize,
        now: usize,
    ) -> Asked<Vec<usize>> {
        let mut chosen: Vec<usize> = (0..self.memories.len()).collect();
        if chosen.len() > count {
            let noted = agent.once("retrieval", || {
                let texts: Vec<&str> = self.memories.iter().map(|memory| memory.text.as_str()).collect();
                let hours = self.memories.iter().map(|memory| (now - memory.accessed) as f64 / 60.0).collect();
                let importance = self.memories.iter().map(|memory| memory.importance as f64).collect();
                let scores = scores(hours, relevance(query, &texts)?, importance);
                chosen.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]).then(b.cmp(&a)));
                Some(json!(chosen[..count]))
            })?;
            chosen = typed(&noted)?;
            chosen.retain(|&place| place < self.memories.len());
            chosen.sort_unstable();
        }
        for &place in &chosen {
            self.memories[place].accessed = now;
        }
        Ok(chosen)
    }
}

/// The sum of recency, relevance and importance, each scaled from 0 to 1 over the memories.
fn scores(hours: Vec<f64>, relevance: Vec<f64>, importance: Vec<f64>) -> Vec<f64> {
    let mut sums = vec![0.0; hours.len()];
    for values in [hours.into_iter().map(|hours| DECAY.powf(hours)).collect(), relevance, importance] {
        let (low, high) =
            values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum += if high > low { (value - low) / (high - low) } else { 0.5 };
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_score_sums_three_scaled_parts_and_a_constant_part_is_a_half() {
        let rounded = |scores: Vec<f64>| scores.iter().map(|score| format!("{score:.3}")).collect::<Vec<_>>();
        assert_eq!(
            rounded(super::scores(vec![0.0, 24.0, 48.0], vec![0.2, 0.8, 0.5], vec![2.0, 5.0, 8.0])),
            ["1.000", "1.970", "1.500"]
        );
        assert_eq!(rounded(super::scores(vec![3.0, 3.0], vec![0.1, 0.2], vec![4.0, 4.0])), ["1.000", "2.000"]);
    }
}
