//! Rotary positions (Su et al., 2021), in candle's operations.

use candle_core::{DType, Device, Result, Tensor};

use super::{Heads, Norm};

/// The cosine and the sine of each token's angle, in each pair of dimensions.
pub(super) struct Rotation([Tensor; 2]);

/// What one layer does to each head's queries and keys before they meet.
#[derive(Clone, Copy)]
pub struct QueriesAndKeys<'a> {
    /// An RMS norm for the queries, and one with the same epsilon for the keys.
    pub norms: Option<&'a [Norm; 2]>,
    /// Whether they are then turned by their positions.
    pub are_turned: bool,
}

impl Rotation {
    pub fn new(positions: &[usize], frequencies: &[f64], dtype: DType, device: &Device) -> Result<Self> {
        let table = |wave: fn(f64) -> f64| {
            let of =
                |position: usize| frequencies.iter().map(move |frequency| wave(position as f64 * frequency) as f32);
            Tensor::from_iter(positions.iter().copied().flat_map(of), device)?
                .reshape(((), frequencies.len()))?
                .to_dtype(dtype)
        };
        Ok(Self([table(f64::cos)?, table(f64::sin)?]))
    }

    /// The queries, keys and values of `qkv`, each as (tokens, heads, head size).
    pub fn prepare(&self, qkv: &Tensor, heads: Heads, treatment: QueriesAndKeys) -> Result<[Tensor; 3]> {
        let (Self([cos, sin]), Heads { of_queries, of_keys, size, .. }, tokens) = (self, heads, qkv.dim(0)?);
        let qkv = qkv.reshape((tokens, (), size))?;
        let prepared = |which: usize, first: usize, heads: usize| {
            let mut x = qkv.narrow(1, first, heads)?.reshape(((), size))?;
            if let Some(norms) = treatment.norms {
                x = norms[which].forward(&x, None)?;
            }
            x = x.reshape((1, tokens, heads, ()))?;
            if treatment.are_turned {
                x = candle_nn::rotary_emb::rope_thd(&x, cos, sin)?;
            }
            x.squeeze(0)
        };
        Ok([
            prepared(0, 0, of_queries)?,
            prepared(1, of_queries, of_keys)?,
            qkv.narrow(1, of_queries + of_keys, of_keys)?,
        ])
    }
}
