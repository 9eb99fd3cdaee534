//! The keys and values that a sequence has read, in pages that other sequences can share.

use std::collections::HashSet;
use std::sync::Arc;

use super::page_pool::Slot;
use crate::kernels::Line;
use crate::kernels::attention::PAGE;

/// The keys and values of the tokens that a sequence has read.
#[derive(Clone, Default)]
pub struct KvCache {
    pub(super) length: usize,
    pub(super) pages: Vec<Page>,
}

/// The keys and values of up to [`Page::TOKENS`] tokens in a row, in every layer. It is copied only when one of its
/// sharers writes to it.
#[derive(Clone)]
pub struct Page(pub(super) Storage);

#[derive(Clone)]
pub(super) enum Storage {
    /// For the kernels: [layer][head].
    Lines(Arc<Vec<Line>>),
    /// For candle's operations.
    Pooled(Arc<Slot>),
}

impl Page {
    /// The tokens in a full page.
    pub const TOKENS: usize = PAGE;

    fn address(&self) -> usize {
        match &self.0 {
            Storage::Lines(lines) => Arc::as_ptr(lines).addr(),
            Storage::Pooled(slot) => Arc::as_ptr(slot).addr(),
        }
    }
}

impl KvCache {
    /// The first `tokens` of `pages`, which are all full but for the last.
    pub fn from_pages(pages: Vec<Page>, tokens: usize) -> Self {
        Self { length: tokens, pages }
    }

    /// Its pages, in order.
    pub fn pages(&self) -> &[Page] {
        &self.pages
    }

    /// How many tokens it holds.
    pub fn tokens(&self) -> usize {
        self.length
    }

    /// How many tokens' memory `caches` take together, with each shared page counted once.
    pub fn tokens_in_memory<'a>(caches: impl IntoIterator<Item = &'a Self>) -> usize {
        caches.into_iter().flat_map(|cache| &cache.pages).map(Page::address).collect::<HashSet<_>>().len() * PAGE
    }
}
