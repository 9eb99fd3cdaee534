//! Which trials the curves of one model and k rest on.
//!
//! All rest on the same ones. Otherwise a condition that fails on hard questions would be scored on the
//! easy ones, and a curve would bend because questions dropped out.

use std::collections::BTreeMap;

use crate::study::episode::{Episode, EpisodeId};

/// Above this share of lost trials, those that remain may be unlike the rest.
pub const HEAVY_LOSS: f64 = 0.05;

pub struct Panel<'a> {
    /// How far every condition got, by question and replicate.
    reached: BTreeMap<(&'a str, usize), usize>,
    /// The last round shown: the deepest that at least half of the trials with a whole round have reached.
    /// So a few trials that ran ahead in a stopped run do not push out the rest.
    pub rounds: usize,
}

impl<'a> Panel<'a> {
    /// By model and k.
    pub fn all(episodes: &'a [Episode]) -> BTreeMap<(&'a str, usize), Self> {
        let mut panels = BTreeMap::new();
        for Episode { id, rounds, .. } in episodes {
            let panel = panels.entry((id.model.as_str(), id.k)).or_insert(Self { reached: BTreeMap::new(), rounds: 0 });
            let reached = panel.reached.entry((&id.question_id, id.replicate)).or_insert(usize::MAX);
            *reached = rounds.len().min(*reached);
        }
        for panel in panels.values_mut() {
            let mut depths: Vec<usize> = panel.reached.values().copied().filter(|&rounds| rounds > 0).collect();
            depths.sort_unstable();
            panel.rounds = depths.get(depths.len() / 2).copied().unwrap_or(0);
        }
        panels
    }

    pub fn shows(&self, episode: &EpisodeId, round: usize) -> bool {
        round <= self.rounds && self.reached.get(&(&episode.question_id, episode.replicate)) >= Some(&self.rounds)
    }

    /// The share of its trials that the panel leaves out.
    pub fn loss(&self) -> f64 {
        self.reached.values().filter(|&&reached| reached < self.rounds.max(1)).count() as f64
            / self.reached.len() as f64
    }
}
