//! How much of the study is under way at once.

use crate::study::Study;

/// About what an answer adds to later prompts, and what a prompt holds besides.
const TOKENS_PER_ANSWER: usize = 30;
const TOKENS_PER_PROMPT: usize = 200;

/// With fewer, a batch is so empty that reading prompts again costs less.
const FEWEST_EPISODES: usize = 4;

/// The next trial starts when fewer than `trials` trials, and fewer than `episodes` episodes, are unfinished.
#[derive(Debug, Clone, Copy)]
pub(super) struct OpenWork {
    pub trials: usize,
    pub episodes: usize,
}

impl OpenWork {
    /// An open trial always has a call to make, so as many as there are slots keep each one busy. More would only
    /// leave a stopped run with more partial trials.
    pub fn for_slots(study: &Study, slots: usize) -> Self {
        Self { trials: slots, episodes: slots * study.episodes_per_trial() }
    }

    /// An open episode has a call to make too, so an embedded model's batch is full with as many as it has slots. It
    /// gets fewer if their histories would push each other out of its prompt cache.
    pub fn for_embedded_model(study: &Study, slots: usize, cached_tokens: usize) -> Self {
        let answers = study.rounds * study.k.iter().copied().max().unwrap_or(1);
        let fitting = cached_tokens / (TOKENS_PER_PROMPT + TOKENS_PER_ANSWER * answers);
        Self { trials: slots, episodes: fitting.max(FEWEST_EPISODES).min(slots) }
    }
}
