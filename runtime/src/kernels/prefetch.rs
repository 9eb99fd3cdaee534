//! Fetches the next strip of weights from main memory a little at a time, while this one is worked on.

use super::simd::{Line, Simd};

/// What is still to be fetched.
pub(super) struct Ahead {
    next: *const Line,
    turns: usize,
    lines_per_turn: usize,
    left_per_turn: usize,
}

/// One tile's share. The default fetches nothing.
#[derive(Default)]
pub(super) struct Share {
    next: *const Line,
    lines_per_turn: usize,
}

impl Ahead {
    /// Each of `tiles` takes that many `turns`, and a strip has `lines` for each turn.
    #[inline(always)]
    pub fn new(next: *const Line, tiles: usize, turns: usize, lines: usize) -> Self {
        Self { next, turns, lines_per_turn: lines.div_ceil(tiles.max(1)), left_per_turn: lines }
    }

    #[inline(always)]
    pub fn next_share(&mut self) -> Share {
        let share = Share { next: self.next, lines_per_turn: self.lines_per_turn.min(self.left_per_turn) };
        self.left_per_turn -= share.lines_per_turn;
        self.next = self.next.wrapping_add(self.turns * share.lines_per_turn);
        share
    }
}

impl Share {
    #[inline(always)]
    pub fn fetch<S: Simd>(&mut self, simd: S) {
        for _ in 0..self.lines_per_turn {
            simd.prefetch(self.next);
            self.next = self.next.wrapping_add(1);
        }
    }
}
