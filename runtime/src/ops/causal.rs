//! Causal attention for several sequences at once, each with its own past.

use std::ops::Range;
use std::sync::Arc;

use candle_core::{Context, Result, Tensor, bail};
use rayon::prelude::*;

use super::cache::{Page, Storage};
use super::page_pool::{PagePool, PooledStep};
use super::{Compute, KvCache, from_values, with_values};
use crate::Precision;
use crate::kernels::attention::{PAGE, Query, Stored, attend, store};
use crate::kernels::{HalfLine, Isa, LANES, Line};

/// Queries in one core's share of a long prompt.
const QUERIES_PER_TASK: usize = 96;

/// The sizes of a model's keys and values.
#[derive(Debug, Clone, Copy)]
pub struct Heads {
    /// How many layers have them.
    pub layers: usize,
    /// How many heads of keys a layer has. Query heads may share them.
    pub of_keys: usize,
    /// The dimensions of one head.
    pub size: usize,
}

/// Each token sees itself and those before it.
pub struct CausalAttention {
    heads: Heads,
    form: Form,
    bytes_per_value: usize,
}

enum Form {
    Floats(Isa),
    /// Beside 8-bit weights, half precision loses nothing that counts, and halves the memory to keep and to read.
    Halves(Isa),
    Plain(PagePool),
}

/// One pass of some new tokens through every layer. Until it is [finished](Self::finish), no cache has advanced.
pub struct Step<'a> {
    attention: &'a CausalAttention,
    sequences: Vec<(&'a mut KvCache, usize)>,
    pooled: Option<PooledStep>,
}

impl Compute {
    /// For a model with those `heads`.
    pub fn causal_attention(&self, heads: Heads) -> CausalAttention {
        let (form, bytes_per_value) = match self.kernels.filter(|_| heads.size.is_multiple_of(LANES)) {
            Some(isa) if self.precision == Precision::Int8 => (Form::Halves(isa), size_of::<HalfLine>() / LANES),
            Some(isa) => (Form::Floats(isa), size_of::<f32>()),
            None => {
                (Form::Plain(PagePool::new(heads, self.dtype(), self.device.clone())), self.dtype().size_in_bytes())
            }
        };
        CausalAttention { heads, form, bytes_per_value }
    }
}

impl CausalAttention {
    /// The memory that each number of a key or a value takes.
    pub fn bytes_per_value(&self) -> usize {
        self.bytes_per_value
    }

    /// Each sequence comes with its number of new tokens.
    pub fn step<'a>(&'a self, mut sequences: Vec<(&'a mut KvCache, usize)>) -> Result<Step<'a>> {
        let pooled = if let Form::Plain(pool) = &self.form { Some(pool.begin(&mut sequences)?) } else { None };
        Ok(Step { attention: self, sequences, pooled })
    }
}

impl Step<'_> {
    /// Queries, keys and values are (tokens, heads, head size), with the sequences' new tokens end to end.
    pub fn attend(&mut self, layer: usize, qkv: [&Tensor; 3]) -> Result<Tensor> {
        match (&self.attention.form, &self.pooled) {
            (Form::Floats(isa), _) => self.paged::<Line>(*isa, layer, qkv),
            (Form::Halves(isa), _) => self.paged::<HalfLine>(*isa, layer, qkv),
            (Form::Plain(_), pooled) => pooled.as_ref().context("the step has no pages")?.attend(layer, qkv),
        }
    }

    /// Counts the tokens that every layer has stored.
    pub fn finish(self) {
        self.sequences.into_iter().for_each(|(cache, count)| cache.length += count);
    }

    fn paged<L: Stored>(&mut self, isa: Isa, layer: usize, [q, k, v]: [&Tensor; 3]) -> Result<Tensor> {
        let (sequences, layers) = (&mut self.sequences, self.attention.heads.layers);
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
                    let blank =
                        || Page(Storage::Lines(Arc::new(vec![Line::default(); layers * kv_heads * lines_per_head])));
                    cache.pages.resize_with((cache.length + *count).div_ceil(PAGE), blank);
                    for position in cache.length..cache.length + *count {
                        let Page(Storage::Lines(page)) = &mut cache.pages[position / PAGE] else {
                            bail!("this page belongs to another model");
                        };
                        let page = Arc::make_mut(page);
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
                    cache.pages.iter().map(|page| bytemuck::cast_slice(&page.lines()[place(head)])).collect();
                queries.par_chunks_mut(QUERIES_PER_TASK).for_each(|queries| attend(isa, &pages, queries));
            });
            from_values(out, tokens)
        })
    }
}

impl Page {
    /// A page of another kind has none, and only a mistake in the engine could bring one here.
    fn lines(&self) -> &[Line] {
        if let Storage::Lines(lines) = &self.0 { lines } else { &[] }
    }
}
