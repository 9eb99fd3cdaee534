//! What sets MPNet (Song et al., 2020) apart from RoBERTa: one learned bias on the distance
//! between tokens, which every layer adds to its attention scores.

use candle_core::{Result, Tensor};
use candle_nn::{Module, VarBuilder, embedding};

const BUCKETS: usize = 32;
const MAX_DISTANCE: usize = 128;

/// For each head, the bias at each distance.
pub(crate) fn attention_bias(heads: usize, max_tokens: usize, weights: VarBuilder) -> Result<Tensor> {
    let buckets = Tensor::from_iter((0..2 * max_tokens - 1).map(|key| bucket(max_tokens - 1, key)), weights.device())?;
    embedding(BUCKETS, heads, weights)?.forward(&buckets)?.t()
}

/// Half of the buckets look back and half ahead. In each half, near distances have a bucket each, and
/// far ones share buckets that widen geometrically.
fn bucket(query: usize, key: usize) -> u32 {
    let (half, exact) = (BUCKETS / 2, BUCKETS / 4);
    let distance = query.abs_diff(key);
    // With 8 buckets from 8 to 128, each starts √2 further out; squaring keeps that in whole numbers.
    let per_doubling = (half - exact) as u32 / (MAX_DISTANCE / exact).ilog2();
    let within_half = match distance {
        _ if distance < exact => distance,
        _ => (exact + (distance.pow(per_doubling) / exact.pow(per_doubling)).ilog2() as usize).min(half - 1),
    };
    (within_half + if key > query { half } else { 0 }) as u32
}
