//! Causal attention for several sequences at once, each with its own past.

use std::sync::Arc;

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::attention::plain_attention;
use super::{Compute, from_values, with_values};
use crate::kernels::attention::{PAGE, Query, attend, store};
use crate::kernels::{Isa, LANES, Line};

/// The keys and values of the tokens that a sequence has read.
///
/// A clone shares its memory with the original, which is how sequences share a prefix.
#[derive(Clone, Default)]
pub struct KvCache {
    length: usize,
    /// For the kernels: [page][layer][head], each page copied only when a sharer writes to it.
    pages: Vec<Arc<Vec<Line>>>,
    /// For candle's operations: each layer's keys and values, as (heads, tokens, head size).
    tensors: Vec<[Tensor; 2]>,
}

impl KvCache {
    /// How many tokens it holds.
    pub fn tokens(&self) -> usize {
        self.length
    }

    /// Counts the tokens that every layer has just stored. Until then, a failed step leaves no trace.
    pub fn advance(&mut self, tokens: usize) {
        self.length += tokens;
    }

    /// The cache of the first `tokens` alone.
    pub fn prefix(&self, tokens: usize) -> Self {
        let length = tokens.min(self.length);
        Self {
            length,
            pages: self.pages.iter().take(length.div_ceil(PAGE)).cloned().collect(),
            tensors: self.tensors.clone(),
        }
    }
}

/// Each token sees itself and those before it. Query heads may share heads of keys and values.
pub struct CausalAttention {
    kernels: Option<Isa>,
    layers: usize,
}

impl Compute {
    /// For a model of that many layers.
    pub fn causal_attention(&self, layers: usize, head_size: usize) -> CausalAttention {
        CausalAttention { kernels: self.kernels.filter(|_| head_size.is_multiple_of(LANES)), layers }
    }
}

impl CausalAttention {
    /// Queries, keys and values are (tokens, heads, head size), with the sequences' new tokens end to end.
    /// Each sequence comes with its number of those.
    pub fn forward(
        &self,
        layer: usize,
        [q, k, v]: [&Tensor; 3],
        sequences: &mut [(&mut KvCache, usize)],
    ) -> Result<Tensor> {
        let Some(isa) = self.kernels else { return plain(layer, [q, k, v], sequences) };
        let ((tokens, heads, size), kv_heads) = (q.dims3()?, k.dim(1)?);
        let place = |head: usize| (layer * kv_heads + head) * 2 * size..(layer * kv_heads + head + 1) * 2 * size;

        with_values(k, |k| {
            with_values(v, |v| {
                let mut entries = k.chunks(size).zip(v.chunks(size));
                for (cache, count) in sequences.iter_mut() {
                    let blank = || Arc::new(vec![Line::default(); self.layers * kv_heads * 2 * size]);
                    cache.pages.resize_with((cache.length + *count).div_ceil(PAGE), blank);
                    for position in cache.length..cache.length + *count {
                        let page = Arc::make_mut(&mut cache.pages[position / PAGE]);
                        for (head, (key, value)) in entries.by_ref().take(kv_heads).enumerate() {
                            store(&mut page[place(head)], position % PAGE, key, value);
                        }
                    }
                }
                Ok(())
            })
        })?;

        with_values(q, |q| {
            let mut out = vec![0.0; q.len()];
            let mut entries = q.chunks(size).zip(out.chunks_mut(size));
            let mut tasks: Vec<(&KvCache, usize, Vec<Query>)> = Vec::new();
            for (cache, count) in sequences.iter() {
                let first = tasks.len();
                tasks.extend((0..kv_heads).map(|head| (&**cache, head, Vec::new())));
                for (index, (vector, out)) in entries.by_ref().take(count * heads).enumerate() {
                    let query = Query { vector, visible: cache.length + index / heads + 1, bias: &[], out };
                    tasks[first + index % heads / (heads / kv_heads)].2.push(query);
                }
            }
            tasks.into_par_iter().with_max_len(1).for_each(|(cache, head, mut queries)| {
                let pages: Vec<&[Line]> = cache.pages.iter().map(|page| &page[place(head)]).collect();
                queries.par_chunks_mut(96).for_each(|queries| attend(isa, &pages, queries));
            });
            from_values(out, tokens)
        })
    }
}

fn plain(layer: usize, qkv: [&Tensor; 3], sequences: &mut [(&mut KvCache, usize)]) -> Result<Tensor> {
    let mut start = 0;
    let attend = |(cache, count): &mut (&mut KvCache, usize)| {
        let (past, count) = (cache.length, *count);
        let [q, k, v] = qkv.map(|x| x.narrow(0, start, count)?.transpose(0, 1)?.contiguous());
        start += count;
        let (q, mut stored) = (q?, [k?, v?]);
        if let Some(earlier) = cache.tensors.get(layer).filter(|_| past > 0) {
            for (new, earlier) in stored.iter_mut().zip(earlier) {
                *new = Tensor::cat(&[&earlier.narrow(1, 0, past)?, &*new], 1)?.contiguous()?;
            }
        }
        let [k, v] = &stored;

        // The queries that share a head of keys are stacked, so that no key is copied.
        let ((heads, _, size), kv_heads) = (q.dims3()?, k.dim(0)?);
        let rows = heads / kv_heads * count;
        let mask = (0..rows).flat_map(|row| {
            (0..past + count).map(move |key| if key > past + row % count { f32::NEG_INFINITY } else { 0.0 })
        });
        let mask = (count > 1).then(|| Tensor::from_iter(mask, q.device())?.reshape((rows, ()))).transpose()?;
        let mixed = plain_attention(&q.reshape((kv_heads, rows, size))?, k, v, mask.as_ref())?;

        match cache.tensors.get_mut(layer) {
            Some(slot) => *slot = stored,
            None => cache.tensors.push(stored),
        }
        mixed.reshape((heads, count, size))?.transpose(0, 1)?.reshape((count, ()))
    };
    Tensor::cat(&sequences.iter_mut().map(attend).collect::<Result<Vec<_>>>()?, 0)
}
