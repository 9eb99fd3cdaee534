//! Causal attention for several sequences at once, each with its own past.

use std::ops::Range;
use std::sync::Arc;

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::attention::plain_attention;
use super::{Compute, KvCache, from_values, with_values};
use crate::Precision;
use crate::kernels::attention::{PAGE, Query, Stored, attend, store};
use crate::kernels::{HalfLine, Isa, LANES, Line};

/// Queries in one core's share of a long prompt.
const QUERIES_PER_TASK: usize = 96;

/// Each token sees itself and those before it. Query heads may share heads of keys and values.
pub struct CausalAttention {
    kernels: Option<Isa>,
    layers: usize,
    /// Beside 8-bit weights, half precision loses nothing that counts, and halves the memory to keep and to read.
    keeps_halves: bool,
    bytes_per_value: usize,
}

impl Compute {
    /// For a model of that many layers.
    pub fn causal_attention(&self, layers: usize, head_size: usize) -> CausalAttention {
        let kernels = self.kernels.filter(|_| head_size.is_multiple_of(LANES));
        let keeps_halves = kernels.is_some() && self.precision == Precision::Int8;
        let bytes_per_value = if keeps_halves { size_of::<HalfLine>() / LANES } else { self.dtype().size_in_bytes() };
        CausalAttention { kernels, layers, keeps_halves, bytes_per_value }
    }
}

impl CausalAttention {
    /// The memory that each number of a key or a value takes.
    pub fn bytes_per_value(&self) -> usize {
        self.bytes_per_value
    }

    /// Queries, keys and values are (tokens, heads, head size), with the sequences' new tokens end to end.
    /// Each sequence comes with its number of those.
    pub fn forward(&self, layer: usize, qkv: [&Tensor; 3], sequences: &mut [(&mut KvCache, usize)]) -> Result<Tensor> {
        match self.kernels {
            None => plain(layer, qkv, sequences),
            Some(isa) if self.keeps_halves => self.paged::<HalfLine>(isa, layer, qkv, sequences),
            Some(isa) => self.paged::<Line>(isa, layer, qkv, sequences),
        }
    }

    fn paged<L: Stored>(
        &self,
        isa: Isa,
        layer: usize,
        [q, k, v]: [&Tensor; 3],
        sequences: &mut [(&mut KvCache, usize)],
    ) -> Result<Tensor> {
        let ((tokens, heads, size), kv_heads) = (q.dims3()?, k.dim(1)?);
        let lines_per_head = 2 * size * size_of::<L>() / size_of::<Line>();
        let place = |head: usize| -> Range<usize> {
            let start = (layer * kv_heads + head) * lines_per_head;
            start..start + lines_per_head
        };

        with_values(k, |k| {
            with_values(v, |v| {
                let mut entries = k.chunks(size).zip(v.chunks(size));
                for (cache, count) in sequences.iter_mut() {
                    let blank = || Arc::new(vec![Line::default(); self.layers * kv_heads * lines_per_head]);
                    cache.pages.resize_with((cache.length + *count).div_ceil(PAGE), blank);
                    for position in cache.length..cache.length + *count {
                        let page = Arc::make_mut(&mut cache.pages[position / PAGE]);
                        for (head, (key, value)) in entries.by_ref().take(kv_heads).enumerate() {
                            store(
                                bytemuck::cast_slice_mut::<_, L>(&mut page[place(head)]),
                                position % PAGE,
                                key,
                                value,
                            );
                        }
                    }
                }
                Ok(())
            })
        })?;

        with_values(q, |q| {
            let mut out = vec![0.0; q.len()];
            let mut entries = q.chunks(size).zip(out.chunks_mut(size));
            // By head and then by sequence, so that the pages which sequences share stay in a core's cache.
            let mut tasks: Vec<Vec<Query>> = (0..kv_heads * sequences.len()).map(|_| Vec::new()).collect();
            for (sequence, (cache, count)) in sequences.iter().enumerate() {
                for (index, (vector, out)) in entries.by_ref().take(count * heads).enumerate() {
                    let query = Query { vector, visible: cache.length + index / heads + 1, bias: &[], out };
                    tasks[index % heads / (heads / kv_heads) * sequences.len() + sequence].push(query);
                }
            }
            tasks.into_par_iter().enumerate().with_max_len(1).for_each(|(task, mut queries)| {
                let (head, (cache, _)) = (task / sequences.len(), &sequences[task % sequences.len()]);
                let pages: Vec<&[L]> =
                    cache.pages.iter().map(|page| bytemuck::cast_slice(&page[place(head)])).collect();
                queries.par_chunks_mut(QUERIES_PER_TASK).for_each(|queries| attend(isa, &pages, queries));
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
