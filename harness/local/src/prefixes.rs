//! The caches of recent prompts. An agent's next prompt mostly repeats its last.

use std::collections::VecDeque;

use divlab_runtime::ops::KvCache;

pub(crate) struct Prefixes {
    /// The least recently used first.
    prompts: VecDeque<(Vec<u32>, KvCache)>,
    max_tokens: usize,
}

impl Prefixes {
    pub fn new(max_tokens: usize) -> Self {
        Self { prompts: VecDeque::new(), max_tokens }
    }

    /// The cache of the longest start of `tokens` that is known.
    pub fn longest(&mut self, tokens: &[u32]) -> KvCache {
        let shared = |(prompt, _): &(Vec<u32>, _)| prompt.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        let best = self.prompts.iter().map(shared).enumerate().max_by_key(|&(_, length)| length);
        let Some((entry, length)) = best.and_then(|(index, length)| Some((self.prompts.remove(index)?, length))) else {
            return KvCache::default();
        };
        let cache = entry.1.prefix(length);
        self.prompts.push_back(entry);
        cache
    }

    pub fn remember(&mut self, prompt: &[u32], cache: &KvCache) {
        // One very long prompt must not push out all the others.
        let prompt = &prompt[..prompt.len().min(self.max_tokens / 2)];
        if prompt.is_empty() {
            return;
        }
        self.prompts.push_back((prompt.to_vec(), cache.prefix(prompt.len())));
        while self.prompts.iter().map(|(prompt, _)| prompt.len()).sum::<usize>() > self.max_tokens {
            self.prompts.pop_front();
        }
    }

    pub fn clear(&mut self) {
        self.prompts.clear();
    }
}
