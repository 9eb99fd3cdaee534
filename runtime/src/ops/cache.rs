//! The keys and values that a sequence has read, in pages that other sequences can share.

use std::collections::HashSet;
use std::sync::Arc;

use candle_core::{Result, Tensor};

use crate::kernels::Line;
use crate::kernels::attention::PAGE;

/// The keys and values of the tokens that a sequence has read.
#[derive(Clone, Default)]
pub struct KvCache {
    pub(super) length: usize,
    /// For the kernels: [page][layer][head], each page copied only when a sharer writes to it.
    pub(super) pages: Vec<Arc<Vec<Line>>>,
    /// For candle's operations: each layer's keys and values, as (heads, tokens, head size).
    pub(super) tensors: Vec<[Tensor; 2]>,
}

/// The keys and values of up to [`Page::TOKENS`] tokens in a row, in every layer.
#[derive(Clone)]
pub struct Page(Form);

#[derive(Clone)]
enum Form {
    Kernel(Arc<Vec<Line>>),
    /// (layers × 2, heads, tokens, head size)
    Plain(Tensor),
}

impl Page {
    /// The tokens in a full page.
    pub const TOKENS: usize = PAGE;
}

impl KvCache {
    /// The first `tokens` of `pages`, which are all full but for the last.
    pub fn from_pages(pages: impl IntoIterator<Item = Page>, tokens: usize) -> Result<Self> {
        let mut cache = Self { length: tokens, ..Self::default() };
        let mut parts = Vec::new();
        for Page(form) in pages {
            match form {
                Form::Kernel(lines) => cache.pages.push(lines),
                Form::Plain(part) => parts.push(part),
            }
        }
        if !parts.is_empty() {
            let whole = Tensor::cat(&parts, 2)?;
            let layers = (0..whole.dim(0)? / 2).map(|layer| Ok([whole.get(2 * layer)?, whole.get(2 * layer + 1)?]));
            cache.tensors = layers.collect::<Result<_>>()?;
        }
        Ok(cache)
    }

    /// The page of that number, which keeps no other page's memory alive.
    pub fn page(&self, index: usize) -> Result<Page> {
        if let Some(lines) = self.pages.get(index) {
            return Ok(Page(Form::Kernel(lines.clone())));
        }
        let start = index * PAGE;
        let count = PAGE.min(self.length.saturating_sub(start));
        let parts = self.tensors.as_flattened().iter().map(|tensor| tensor.narrow(1, start, count));
        Ok(Page(Form::Plain(Tensor::stack(&parts.collect::<Result<Vec<_>>>()?, 0)?)))
    }

    /// How many tokens it holds.
    pub fn tokens(&self) -> usize {
        self.length
    }

    /// How many tokens' memory `caches` take together, with each shared page counted once.
    pub fn tokens_in_memory<'a>(caches: impl IntoIterator<Item = &'a Self>) -> usize {
        let mut pages = HashSet::new();
        let mut unshared = 0;
        for cache in caches {
            pages.extend(cache.pages.iter().map(Arc::as_ptr));
            unshared += if cache.pages.is_empty() { cache.length } else { 0 };
        }
        pages.len() * PAGE + unshared
    }

    /// Counts the tokens that every layer has just stored. Until then, a failed step leaves no trace.
    pub fn advance(&mut self, tokens: usize) {
        self.length += tokens;
    }
}
