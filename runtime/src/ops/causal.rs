//! Causal attention for several sequences at once, each with its own past.

use std::ops::Range;
use std::sync::Arc;

use candle_core::{Result, Tensor, bail};
use rayon::prelude::*;

use super::cache::{Page, Storage};
use super::page_pool::{PagePool, PooledStep};
use super::rotation::Rotation;
use super::{Compute, Kernels, KvCache, QueriesAndKeys, from_values, with_values};
use crate::Precision;
use crate::cuda::Gpu;
use crate::cuda::attention::{Plan, Preparation, takes_heads_of};
use crate::kernels::attention::{PAGE, Query, Stored, attend, store};
use crate::kernels::{HalfLine, Isa, LANES, Line};

/// Queries in one core's share of a long prompt.
const QUERIES_PER_TASK: usize = 96;

/// The sizes of a model's attention.
#[derive(Debug, Clone, Copy)]
pub struct Heads {
    /// How many layers have them.
    pub layers: usize,
    /// How many heads of queries a layer has.
    pub of_queries: usize,
    /// How many heads of keys a layer has. Query heads may share them.
    pub of_keys: usize,
    /// The dimensions of one head.
    pub size: usize,
}

/// Each token sees itself and those before it.
pub struct CausalAttention {
    heads: Heads,
    compute: Compute,
    form: Form,
}

enum Form {
    Floats(Isa),
    /// Beside 8-bit weights, half precision loses nothing that counts, and halves the memory to keep and to read.
    Halves(Isa),
    Cuda(Gpu, PagePool),
    Plain(PagePool),
}

/// One pass of some new tokens through every layer. Until it is [finished](Self::finish), no cache has advanced.
pub struct Step<'a> {
    attention: &'a CausalAttention,
    sequences: Vec<(&'a mut KvCache, usize)>,
    form: StepForm,
}

enum StepForm {
    Floats(Isa, Rotation),
    Halves(Isa, Rotation),
    Cuda { plan: Plan, layers: Vec<Tensor>, frequencies: Tensor },
    Plain(PooledStep, Rotation),
}

impl Compute {
    /// For a model with those `heads`.
    pub fn causal_attention(&self, heads: Heads) -> CausalAttention {
        let pool = || PagePool::new(heads, self.dtype(), self.device.clone());
        let form = match &self.kernels {
            Kernels::Cpu(isa) if heads.size.is_multiple_of(LANES) => {
                if self.precision == Precision::Int8 {
                    Form::Halves(*isa)
                } else {
                    Form::Floats(*isa)
                }
            }
            Kernels::Cuda(gpu) if takes_heads_of(heads.size) => Form::Cuda(gpu.clone(), pool()),
            _ => Form::Plain(pool()),
        };
        CausalAttention { heads, compute: self.clone(), form }
    }
}

impl CausalAttention {
    /// The memory that each number of a key or a value takes.
    pub fn bytes_per_value(&self) -> usize {
        match self.form {
            Form::Halves(_) => size_of::<HalfLine>() / LANES,
            _ => self.compute.dtype().size_in_bytes(),
        }
    }

    /// Each sequence comes with its number of new tokens. `frequencies` has the angle that each pair of a head's
    /// dimensions turns by, for each position.
    pub fn step<'a>(&'a self, mut sequences: Vec<(&'a mut KvCache, usize)>, frequencies: &[f64]) -> Result<Step<'a>> {
        let device = &self.compute.device;
        let positions: Vec<usize> = sequences.iter().flat_map(|(cache, count)| (cache.length..).take(*count)).collect();
        let rotation = || Rotation::new(&positions, frequencies, self.compute.dtype(), device);
        let form = match &self.form {
            Form::Floats(isa) => StepForm::Floats(*isa, rotation()?),
            Form::Halves(isa) => StepForm::Halves(*isa, rotation()?),
            Form::Cuda(gpu, pool) => {
                let (plan, layers) = pool.plan(gpu, &mut sequences)?;
                StepForm::Cuda { plan, layers, frequencies: Tensor::new(frequencies, device)? }
            }
            Form::Plain(pool) => StepForm::Plain(pool.begin(&mut sequences)?, rotation()?),
        };
        Ok(Step { attention: self, sequences, form })
    }
}

impl Step<'_> {
    /// `qkv` has each token's queries, keys and values side by side, with the sequences' new tokens end to end.
    pub fn attend(&mut self, layer: usize, qkv: &Tensor, treatment: QueriesAndKeys) -> Result<Tensor> {
        let prepared = |rotation: &Rotation| rotation.prepare(qkv, self.attention.heads, treatment);
        match &self.form {
            StepForm::Floats(isa, rotation) => self.paged::<Line>(*isa, layer, &prepared(rotation)?),
            StepForm::Halves(isa, rotation) => self.paged::<HalfLine>(*isa, layer, &prepared(rotation)?),
            StepForm::Cuda { plan, layers, frequencies } => {
                let norms = treatment.norms.map(|[queries, keys]| ([&queries.weight, &keys.weight], keys.epsilon));
                let frequencies = treatment.are_turned.then_some(frequencies);
                plan.attend_to_past(qkv, &layers[layer], Preparation { norms, frequencies })
            }
            StepForm::Plain(pooled, rotation) => pooled.attend(layer, &prepared(rotation)?),
        }
    }

    /// Counts the tokens that every layer has stored.
    pub fn finish(self) {
        self.sequences.into_iter().for_each(|(cache, count)| cache.length += count);
    }

    fn paged<L: Stored>(&mut self, isa: Isa, layer: usize, [q, k, v]: &[Tensor; 3]) -> Result<Tensor> {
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
