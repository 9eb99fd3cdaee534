//! The pages of recent prompts, as a tree. An episode's prompts mostly start alike, and that start is kept once.

use std::collections::BTreeMap;
use std::ops::Bound;

use divlab_runtime::ops::Page;

/// The number of the page before, and this page's tokens. Sorting by it puts the pages that start alike side by side.
type Place = (u64, Vec<u32>);

/// The number of what comes before a first page.
const ROOT: u64 = 0;

pub(crate) struct Prefixes<P = Page> {
    nodes: BTreeMap<Place, Node<P>>,
    /// A page always counts as used later than those after it, so the first here has none after it.
    by_last_use: BTreeMap<u64, Place>,
    clock: u64,
    max_pages: usize,
}

struct Node<P> {
    number: u64,
    last_use: u64,
    page: P,
}

impl<P: Clone> Prefixes<P> {
    pub fn new(max_tokens: usize) -> Self {
        Self { nodes: BTreeMap::new(), by_last_use: BTreeMap::new(), clock: ROOT, max_pages: max_tokens / Page::TOKENS }
    }

    /// The pages of the longest start of `tokens` that is known, and its length.
    pub fn longest(&mut self, tokens: &[u32]) -> (Vec<P>, usize) {
        let (mut path, mut pages) = (Vec::new(), Vec::new());
        let (mut parent, mut length) = (ROOT, 0);
        for chunk in tokens.chunks(Page::TOKENS) {
            let Some((place, node, shared)) = self.closest(parent, chunk) else { break };
            path.push(place.clone());
            pages.push(node.page.clone());
            parent = node.number;
            length += shared;
            if shared < Page::TOKENS {
                break;
            }
        }
        self.mark_used(path);
        (pages, length)
    }

    /// Keeps those of the `pages` of `prompt` that are new.
    pub fn remember(&mut self, prompt: &[u32], pages: &[P]) {
        let mut path = Vec::new();
        let mut parent = ROOT;
        // One very long prompt must not push out all the others.
        for (chunk, page) in prompt.chunks(Page::TOKENS).zip(pages).take(self.max_pages / 2) {
            if let Some((place, node, _)) = self.closest(parent, chunk).filter(|&(.., shared)| shared == chunk.len()) {
                path.push(place.clone());
                parent = node.number;
            } else {
                let place = (parent, chunk.to_vec());
                self.clock += 1;
                self.nodes.insert(place.clone(), Node { number: self.clock, last_use: self.clock, page: page.clone() });
                path.push(place);
                parent = self.clock;
            }
        }
        self.mark_used(path);
        while self.nodes.len() > self.max_pages
            && let Some((_, place)) = self.by_last_use.pop_first()
        {
            self.nodes.remove(&place);
        }
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.by_last_use.clear();
    }

    /// Of the pages after `parent`, the one that shares the longest start with `chunk`, and the length of that.
    fn closest(&self, parent: u64, chunk: &[u32]) -> Option<(&Place, &Node<P>, usize)> {
        let wanted = (parent, chunk.to_vec());
        let before = self.nodes.range(..&wanted).next_back();
        let after = self.nodes.range((Bound::Included(&wanted), Bound::Unbounded)).next();
        let neighbours = before.into_iter().chain(after).filter(|(place, _)| place.0 == parent);
        neighbours
            .map(|(place, node)| (place, node, shared_start(&place.1, chunk)))
            .filter(|&(.., shared)| shared > 0)
            .max_by_key(|&(.., shared)| shared)
    }

    fn mark_used(&mut self, path: Vec<Place>) {
        for place in path.into_iter().rev() {
            let Some(node) = self.nodes.get_mut(&place) else { continue };
            self.by_last_use.remove(&node.last_use);
            self.clock += 1;
            node.last_use = self.clock;
            self.by_last_use.insert(self.clock, place);
        }
    }
}

/// How many tokens two sequences have in common before they first differ.
pub(crate) fn shared_start(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each page stands in as all the tokens up to its end, which are what its keys depend on.
    fn remember(prefixes: &mut Prefixes<Vec<u32>>, prompt: &[u32]) {
        let page = |index: usize| prompt[..prompt.len().min((index + 1) * Page::TOKENS)].to_vec();
        prefixes.remember(prompt, &(0..prompt.len().div_ceil(Page::TOKENS)).map(page).collect::<Vec<_>>());
    }

    #[test]
    fn a_shared_start_is_counted_once_and_the_least_recently_used_end_goes_first() {
        let prompt = |end: u32| [vec![0; 4 * Page::TOKENS], vec![end; Page::TOKENS]].concat();
        let mut prefixes = Prefixes::new(10 * Page::TOKENS);
        (1..=6).for_each(|end| remember(&mut prefixes, &prompt(end)));
        assert_eq!(prefixes.longest(&prompt(1)).1, 5 * Page::TOKENS);
        remember(&mut prefixes, &prompt(7));
        let pages_known = [1, 2, 3, 4, 5, 6, 7].map(|end| prefixes.longest(&prompt(end)).1 / Page::TOKENS);
        assert_eq!(pages_known, [5, 4, 5, 5, 5, 5, 5]);
    }

    #[test]
    fn any_prompt_gets_the_right_pages_and_with_room_the_longest_start() {
        for (seed, max_pages) in (0..40).zip([0, 5, 24, 10_000].into_iter().cycle()) {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut prefixes = Prefixes::<Vec<u32>>::new(max_pages * Page::TOKENS);
            let mut prompts = vec![Vec::new()];
            for _ in 0..100 {
                let earlier = &prompts[random.usize(..prompts.len())];
                let mut prompt = earlier[..random.usize(..=earlier.len())].to_vec();
                prompt.extend((0..random.usize(..50)).map(|_| random.u32(..3)));

                let (pages, length) = prefixes.longest(&prompt);
                assert_eq!(pages.len(), length.div_ceil(Page::TOKENS));
                for (index, page) in pages.iter().enumerate() {
                    assert!(page.starts_with(&prompt[..length.min((index + 1) * Page::TOKENS)]));
                }
                if max_pages == 10_000 {
                    assert_eq!(Some(length), prompts.iter().map(|earlier| shared_start(earlier, &prompt)).max());
                }
                remember(&mut prefixes, &prompt);
                assert!(prefixes.nodes.len() <= max_pages);
                let is_reachable = |parent| parent == ROOT || prefixes.nodes.values().any(|node| node.number == parent);
                assert!(prefixes.nodes.keys().all(|(parent, _)| is_reachable(*parent)));
                prompts.push(prompt);
            }
        }
    }
}
