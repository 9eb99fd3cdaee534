//! A GPU's keys and values. All pages lie in one tensor for each layer, and are written in place.
//!
//! In candle's operations, whose number must not depend on the number of sequences, a step's queries attend together to
//! all the pages that the step uses. A mask keeps each query to its own past.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::{DType, Device, Result, Tensor, bail};

use super::cache::{KvCache, Page, Storage};
use super::causal::Heads;
use super::plain_attention::{HIDDEN, plain_attention};
use crate::cuda::Gpu;
use crate::cuda::attention::{Plan, Sequence};
use crate::kernels::attention::PAGE;

/// This page stays blank. For candle's operations every new one starts as a copy of it, since an old page's infinities
/// would spoil even the sums that give them no weight.
const BLANK: u32 = 0;

/// Stands for the position of a page in a sequence that does not hold it.
const NEVER: f32 = 1e8;

pub(super) struct PagePool {
    heads: Heads,
    dtype: DType,
    device: Device,
    /// For each layer, (2 × heads of keys, pages, tokens in a page × head size): the keys, and then the values.
    layers: Mutex<Vec<Tensor>>,
    numbers: Arc<Mutex<Numbers>>,
}

#[derive(Default)]
struct Numbers {
    highest: u32,
    free: Vec<u32>,
}

/// A page's place in the pool, which is freed when this is dropped.
pub(super) struct Slot {
    number: u32,
    numbers: Arc<Mutex<Numbers>>,
}

/// What all layers of one step share.
pub(super) struct PooledStep {
    layers: Vec<Tensor>,
    /// Where each new key and value goes, among the pool's tokens.
    places: Tensor,
    /// The numbers of the pages that are attended to.
    pages: Tensor,
    /// (new tokens, 1, tokens of those pages)
    mask: Tensor,
}

impl PagePool {
    pub fn new(heads: Heads, dtype: DType, device: Device) -> Self {
        Self { heads, dtype, device, layers: Mutex::default(), numbers: Arc::default() }
    }

    /// Makes room for each sequence's number of new tokens, for our kernels. Also returns the layers.
    pub fn plan(&self, gpu: &Gpu, sequences: &mut [(&mut KvCache, usize)]) -> Result<(Plan, Vec<Tensor>)> {
        let layers = self.make_writable(sequences, None)?;
        let describe = |(cache, tokens): &(&mut KvCache, usize)| {
            let pages = page_numbers(cache, *tokens)?.into_iter().map(|number| number as usize * PAGE).collect();
            Ok(Sequence { past: cache.length, tokens: *tokens, pages })
        };
        let sequences = sequences.iter().map(describe).collect::<Result<Vec<_>>>()?;
        Ok((Plan::new(gpu, &self.device, self.heads.of_queries / self.heads.of_keys, sequences.into_iter())?, layers))
    }

    /// Likewise, for candle's operations.
    pub fn begin(&self, sequences: &mut [(&mut KvCache, usize)]) -> Result<PooledStep> {
        let layers = self.make_writable(sequences, Some(BLANK))?;
        let tables = sequences.iter().map(|(cache, count)| page_numbers(cache, *count)).collect::<Result<Vec<_>>>()?;
        let mut pages = tables.concat();
        pages.sort_unstable();
        pages.dedup();
        let column: HashMap<u32, usize> = pages.iter().copied().zip(0..).collect();

        let mut starts = vec![NEVER; sequences.len() * pages.len()];
        let (mut owners, mut positions, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (owner, ((cache, count), table)) in sequences.iter().zip(&tables).enumerate() {
            for (index, number) in table.iter().enumerate() {
                starts[owner * pages.len() + column[number]] = (index * PAGE) as f32;
            }
            for position in cache.length..cache.length + count {
                owners.push(owner as u32);
                positions.push(position as f32);
                places.push(table[position / PAGE] * PAGE as u32 + (position % PAGE) as u32);
            }
        }

        let (device, tokens) = (&self.device, owners.len());
        let starts = Tensor::from_vec(starts, (sequences.len(), pages.len(), 1), device)?;
        let of_keys = starts.broadcast_add(&Tensor::arange(0.0, PAGE as f32, device)?)?.flatten_from(1)?;
        let of_queries = Tensor::from_vec(positions, (tokens, 1), device)?;
        let is_ahead = of_keys.index_select(&Tensor::new(owners, device)?, 0)?.broadcast_gt(&of_queries)?;
        let mask = (is_ahead.to_dtype(DType::F32)? * f64::from(HIDDEN))?.unsqueeze(1)?;
        let places = spread(places, self.heads.of_keys, self.heads.size, device)?;
        Ok(PooledStep { layers, places, pages: Tensor::new(pages, device)?, mask })
    }

    /// Gives each sequence pages of its own for its new tokens, and returns the layers. A page that replaces a shared
    /// one is a copy of it. Any other is a copy of `blank`, if that is given.
    fn make_writable(&self, sequences: &mut [(&mut KvCache, usize)], blank: Option<u32>) -> Result<Vec<Tensor>> {
        let (mut copies, mut fresh) = (Vec::new(), Vec::new());
        for (owner, (cache, count)) in sequences.iter().enumerate() {
            for index in cache.length / PAGE..(cache.length + count).div_ceil(PAGE) {
                let old = cache.pages.get(index).map(slot).transpose()?;
                if old.is_none_or(|old| Arc::strong_count(old) > 1) {
                    let new = self.take_slot();
                    copies.extend(old.map(|old| old.number).or(blank).map(|source| (source, new.number)));
                    fresh.push((owner, index, new));
                }
            }
        }
        let layers = self.grown()?;
        if !copies.is_empty() {
            let (sources, targets): (Vec<u32>, _) = copies.into_iter().unzip();
            let targets = spread(targets, self.heads.of_keys, PAGE * self.heads.size, &self.device)?;
            let sources = Tensor::new(sources, &self.device)?;
            layers.iter().try_for_each(|layer| layer.scatter_set(&targets, &layer.index_select(&sources, 1)?, 1))?;
        }
        // Only now that nothing can fail do the sequences let go of their old pages.
        for (owner, index, slot) in fresh {
            let (pages, page) = (&mut sequences[owner].0.pages, Page(Storage::Pooled(Arc::new(slot))));
            match pages.get_mut(index) {
                Some(old) => *old = page,
                None => pages.push(page),
            }
        }
        Ok(layers)
    }

    fn take_slot(&self) -> Slot {
        let numbers = &mut *self.numbers.lock().unwrap_or_else(PoisonError::into_inner);
        let number = numbers.free.pop().unwrap_or_else(|| {
            numbers.highest += 1;
            numbers.highest
        });
        Slot { number, numbers: self.numbers.clone() }
    }

    /// The layers, with room for every slot. They grow one at a time, so that little is held twice.
    fn grown(&self) -> Result<Vec<Tensor>> {
        let Heads { layers: count, of_keys, size, .. } = self.heads;
        let needed = 1 + self.numbers.lock().unwrap_or_else(PoisonError::into_inner).highest as usize;
        let blank = |pages| Tensor::zeros((2 * of_keys, pages, PAGE * size), self.dtype, &self.device);
        let layers = &mut *self.layers.lock().unwrap_or_else(PoisonError::into_inner);
        for index in 0..count {
            match layers.get_mut(index) {
                None => layers.push(blank(needed)?),
                Some(layer) if layer.dim(1)? < needed => {
                    let larger = blank(needed + needed / 2)?;
                    larger.slice_set(layer, 1, 0)?;
                    *layer = larger;
                }
                Some(_) => {}
            }
        }
        Ok(layers.clone())
    }
}

impl PooledStep {
    pub fn attend(&self, layer: usize, [q, k, v]: &[Tensor; 3]) -> Result<Tensor> {
        let ((tokens, _, size), kv_heads, pool) = (q.dims3()?, k.dim(1)?, &self.layers[layer]);
        let new = Tensor::cat(&[k, v], 1)?.transpose(0, 1)?.contiguous()?;
        pool.reshape((2 * kv_heads, (), size))?.scatter_set(&self.places, &new, 1)?;
        let seen = pool.index_select(&self.pages, 1)?.reshape((2, kv_heads, (), size))?;

        // The queries that share a head of keys are stacked, so that no key is copied for each.
        let q = q.reshape((tokens, kv_heads, (), size))?.transpose(0, 1)?;
        let with_mask = |scores: Tensor, first| scores.broadcast_add(&self.mask.narrow(0, first, scores.dim(1)?)?);
        plain_attention([&q, &seen.get(0)?, &seen.get(1)?], with_mask)?.transpose(0, 1)?.reshape((tokens, ()))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.numbers.lock().unwrap_or_else(PoisonError::into_inner).free.push(self.number);
    }
}

/// Of the pages that hold what `cache` has read and `count` more tokens. A step that failed may have left it with more.
fn page_numbers(cache: &KvCache, count: usize) -> Result<Vec<u32>> {
    cache.pages.iter().take((cache.length + count).div_ceil(PAGE)).map(|page| Ok(slot(page)?.number)).collect()
}

fn slot(page: &Page) -> Result<&Arc<Slot>> {
    match &page.0 {
        Storage::Pooled(slot) => Ok(slot),
        Storage::Lines(_) => bail!("this page belongs to another model"),
    }
}

/// `scatter_set` wants an index for every value that it writes.
fn spread(indices: Vec<u32>, kv_heads: usize, width: usize, device: &Device) -> Result<Tensor> {
    let count = indices.len();
    Tensor::from_vec(indices, (1, count, 1), device)?.broadcast_as((2 * kv_heads, count, width))?.contiguous()
}
