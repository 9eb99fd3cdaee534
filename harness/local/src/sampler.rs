//! Draws the next token from those that the grammar allows.

use divlab_llm::Sampling;
use llguidance::toktrie::SimpleVob;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde::Deserialize;

/// Below this temperature, the likeliest token is always taken.
const COLDEST: f32 = 1e-4;

/// What the embedded model takes in `extra`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Extra {
    top_k: Option<std::num::NonZeroUsize>,
    /// Drops tokens less than this many times as likely as the likeliest.
    #[serde(default)]
    min_p: f64,
    /// Ends a sentence as soon as the schema allows it, and the end is this many times as likely as the likeliest token.
    end_p: Option<f64>,
}

/// Says what is wrong with `sampling` for the embedded model, if anything.
pub fn check_sampling(sampling: &Sampling) -> Result<(), String> {
    Sampler::new(sampling, 0).map(drop)
}

pub(crate) struct Sampler {
    random: StdRng,
    temperature: f32,
    top_k: Option<usize>,
    top_p: Option<f32>,
    /// How far below the best logit a token may lie.
    min_p_margin: f32,
    /// How far below the best logit the end of a sentence may lie, and still be taken.
    end_margin: Option<f32>,
}

impl Sampler {
    pub fn new(sampling: &Sampling, seed: u32) -> Result<Self, String> {
        let Extra { top_k, min_p, end_p } =
            Extra::deserialize(&sampling.extra).map_err(|error| format!("in `extra`: {error}"))?;
        let margin = |name: &str, share: f64| match share {
            0.0..=1.0 => Ok(-share.ln() as f32),
            _ => Err(format!("in `extra`: {name} is {share}, but must be from 0 to 1")),
        };
        let temperature = sampling.temperature.unwrap_or(1.0) as f32;
        Ok(Self {
            random: StdRng::seed_from_u64(seed.into()),
            temperature: temperature.max(COLDEST),
            top_k: if temperature < COLDEST { Some(1) } else { top_k.map(usize::from) },
            top_p: sampling.top_p.map(|share| share as f32).filter(|&share| share < 1.0),
            // Both come before temperature, as min_p does in llama.cpp.
            min_p_margin: margin("min_p", min_p)?,
            end_margin: end_p.map(|share| margin("end_p", share)).transpose()?,
        })
    }

    /// The logit from which the end of a sentence is taken without a draw, if there is one. The best token counts even
    /// if the grammar forbids it, or a model that is kept from its word would stop in mid-sentence.
    pub fn least_to_end(&self, logits: &[f32], is_pause: impl Fn(u32) -> bool) -> Option<f32> {
        let margin = self.end_margin?;
        let (token, best) = (0..).zip(logits).max_by(|a, b| a.1.total_cmp(b.1))?;
        // Where the model would pause, it has finished a phrase, so the square of `end_p` is enough.
        Some(best - if is_pause(token) { 2.0 * margin } else { margin })
    }

    pub fn draw(&mut self, logits: &[f32], allowed: &SimpleVob) -> Result<u32, String> {
        let mut candidates = Vec::new();
        allowed.iter_set_entries(|token| candidates.extend(logits.get(token).map(|&logit| (token as u32, logit))));
        if candidates.iter().any(|(_, logit)| logit.is_nan()) {
            return Err("the model gave NaN; if it runs in f16, use bf16 or f32".to_owned());
        }
        let best = candidates.iter().fold(f32::NEG_INFINITY, |best, &(_, logit)| best.max(logit));
        candidates.retain(|&(_, logit)| logit >= best - self.min_p_margin);
        let mut weights: Vec<f32> =
            candidates.iter().map(|(_, logit)| ((logit - best) / self.temperature).exp()).collect();
        self.drop_unlikely(&mut weights);
        let choice = WeightedIndex::new(weights).map_err(|error| format!("no token can be drawn: {error}"))?;
        Ok(candidates[self.random.sample(choice)].0)
    }

    /// Leaves weight only to the `top_k` likeliest tokens, and to no more of those than make up `top_p` of the whole.
    fn drop_unlikely(&self, weights: &mut [f32]) {
        if self.top_k.is_none() && self.top_p.is_none() {
            return;
        }
        let mut wanted = self.top_p.map_or(f32::INFINITY, |share| share * weights.iter().sum::<f32>());
        let mut likeliest_first: Vec<&mut f32> = weights.iter_mut().collect();
        likeliest_first.sort_by(|a, b| b.total_cmp(a));
        for (rank, weight) in likeliest_first.into_iter().enumerate() {
            if rank > 0 && (wanted <= 0.0 || self.top_k.is_some_and(|most| rank >= most)) {
                *weight = 0.0;
            }
            wanted -= *weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;

    /// The tokens seen in many draws. Token 0 is the likeliest, but the grammar forbids it.
    fn drawn(temperature: f64, extra: serde_json::Value) -> Vec<u32> {
        let sampling = Sampling {
            temperature: Some(temperature),
            extra: extra.as_object().unwrap().clone(),
            ..Sampling::default()
        };
        let mut sampler = Sampler::new(&sampling, 7).unwrap();
        let allowed = SimpleVob::from_slice(&[false, true, true, true]);
        let tokens = (0..300).map(|_| sampler.draw(&[9.0, 2.0, 1.5, 0.0], &allowed).unwrap());
        tokens.collect::<BTreeSet<_>>().into_iter().collect()
    }

    #[test]
    fn the_grammar_applies_first_and_then_each_setting() {
        assert_eq!(drawn(1.0, json!({})), [1, 2, 3]);
        assert_eq!(drawn(1.0, json!({"min_p": 0.2})), [1, 2]);
        assert_eq!(drawn(1.0, json!({"top_k": 2})), [1, 2]);
        assert_eq!(drawn(0.0, json!({})), [1]);
    }

    #[test]
    fn tokens_are_drawn_as_often_as_temperature_and_top_p_say() {
        let logits = [0.1_f32, 0.6, 0.3].map(f32::ln);
        for (temperature, top_p, expected) in [
            (1.0, None, [0.1, 0.6, 0.3]),
            (0.5, None, [1.0 / 46.0, 36.0 / 46.0, 9.0 / 46.0]),
            (1.0, Some(0.7), [0.0, 2.0 / 3.0, 1.0 / 3.0]),
        ] {
            let sampling = Sampling { temperature: Some(temperature), top_p, ..Sampling::default() };
            let (mut sampler, mut shares) = (Sampler::new(&sampling, 7).unwrap(), [0.0_f64; 3]);
            for _ in 0..10_000 {
                shares[sampler.draw(&logits, &SimpleVob::from_slice(&[true; 3])).unwrap() as usize] += 1e-4;
            }
            assert!(shares.iter().zip(expected).all(|(found, share)| (found - share).abs() < 0.015), "{shares:?}");
        }
    }
}
