//! The Vendi Score of each episode, round by round.

use std::fmt;

use rayon::prelude::*;
use vendi::Sample;

use super::encoder::Encoder;
use super::repeats;
use crate::episode::{Episode, EpisodeId};
use crate::error::{Error, Result};

/// Which answers a round's score covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// Those of this round and all before it.
    Cumulative,
    /// Those of this round alone.
    Round,
}

impl Scope {
    pub const ALL: [Self; 2] = [Self::Cumulative, Self::Round];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cumulative => "cumulative",
            Self::Round => "round",
        })
    }
}

/// A row of `scores.csv`.
#[derive(Debug, Clone)]
pub struct Score<'a> {
    pub episode: &'a EpisodeId,
    pub round: usize,
    pub scope: Scope,
    pub embedder: &'a str,
    pub n: usize,
    pub vendi: f64,
    /// How many of the `n` answers repeat an earlier one of the episode.
    pub repeats: usize,
}

/// `encoders` have embedded `episodes`.
pub fn of_episodes<'a>(episodes: &'a [Episode], encoders: &'a [Encoder]) -> Result<Vec<Score<'a>>> {
    let by_episode: Result<Vec<_>> = episodes.par_iter().map(|episode| of_episode(episode, encoders)).collect();
    Ok(by_episode?.concat())
}

fn of_episode<'a>(episode: &'a Episode, encoders: &'a [Encoder]) -> Result<Vec<Score<'a>>> {
    let texts: Vec<&str> = episode.rounds.iter().flatten().map(String::as_str).collect();
    let is_repeat = repeats::find(&texts);
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    // One similarity matrix serves every round and scope.
    let sample = |encoder: &Encoder| Sample::from_vectors(&encoder.cache.vectors(&texts)?).map_err(Error::failure);
    let samples = encoders.iter().map(sample).collect::<Result<Vec<_>>>()?;

    let mut scores = Vec::new();
    for round in 1..=episode.rounds.len() {
        let end = round * episode.id.k;
        for (scope, start) in [(Scope::Cumulative, 0), (Scope::Round, end - episode.id.k)] {
            let repeats = is_repeat[start..end].iter().filter(|&&is_repeat| is_repeat).count();
            for (Encoder { label: embedder, .. }, sample) in encoders.iter().zip(&samples) {
                let vendi = sample.part(start..end).and_then(|part| part.spectrum()).map_err(Error::failure)?.score();
                scores.push(Score { episode: &episode.id, round, scope, embedder, n: end - start, vendi, repeats });
            }
        }
    }
    Ok(scores)
}
