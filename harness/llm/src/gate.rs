//! When a model's next request may start: concurrency that adapts, and rates per minute.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::{Policy, lock};

/// What remains of the concurrency after the server reports a rate limit.
const BACK_OFF: f64 = 0.7;

/// How late a paced request may start without delaying the next, since timers fire late.
const PACE_SLACK: Duration = Duration::from_millis(20);

pub(crate) struct Gate {
    most: f64,
    per_request: Duration,
    per_token: Duration,
    /// Held by the request that is next, so that requests start in the order they came.
    queue: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    limit: f64,
    in_flight: usize,
    /// Counts back-offs, so that one burst of refusals causes only one.
    epoch: u64,
    next_by_requests: Instant,
    next_by_tokens: Instant,
}

/// One request's place among those in flight.
pub(crate) struct Permit<'a> {
    gate: &'a Gate,
    epoch: u64,
    tokens: u64,
}

impl Gate {
    pub fn new(policy: &Policy) -> Self {
        let interval =
            |rate: Option<u32>| rate.and_then(|rate| Duration::from_secs(60).checked_div(rate)).unwrap_or_default();
        let (most, now) = (policy.concurrency.max(1) as f64, Instant::now());
        Self {
            most,
            per_request: interval(policy.requests_per_minute),
            per_token: interval(policy.tokens_per_minute),
            queue: tokio::sync::Mutex::default(),
            state: Mutex::new(State {
                limit: most,
                in_flight: 0,
                epoch: 0,
                next_by_requests: now,
                next_by_tokens: now,
            }),
            changed: Notify::new(),
        }
    }

    /// Waits for room for a request that may use `tokens`.
    pub async fn enter(&self, tokens: u64) -> Permit<'_> {
        let _turn = self.queue.lock().await;
        loop {
            let changed = self.changed.notified();
            let opens = {
                let mut state = lock(&self.state);
                let (now, opens) = (Instant::now(), state.next_by_requests.max(state.next_by_tokens));
                let has_room = state.in_flight < state.limit as usize;
                if has_room && opens <= now {
                    let start = opens.max(now.checked_sub(PACE_SLACK).unwrap_or(now));
                    state.in_flight += 1;
                    state.next_by_requests = start + self.per_request;
                    state.next_by_tokens = start + self.time_for(tokens);
                    return Permit { gate: self, epoch: state.epoch, tokens };
                }
                has_room.then_some(opens)
            };
            match opens {
                Some(opens) => drop(tokio::time::timeout_at(opens, changed).await),
                None => changed.await,
            }
        }
    }

    fn time_for(&self, tokens: u64) -> Duration {
        self.per_token * u32::try_from(tokens).unwrap_or(u32::MAX)
    }
}

impl Permit<'_> {
    /// Regains one place for each full wave of replies, and corrects the estimate of tokens.
    pub fn succeeded(self, tokens: u64) {
        let mut state = lock(&self.gate.state);
        state.limit = (state.limit + 1.0 / state.limit).min(self.gate.most);
        let next = state.next_by_tokens + self.gate.time_for(tokens);
        state.next_by_tokens = next.checked_sub(self.gate.time_for(self.tokens)).unwrap_or(next);
    }

    /// Lowers the concurrency, and holds back every request for as long as the server asked.
    pub fn throttled(self, retry_after: Option<Duration>) {
        let mut state = lock(&self.gate.state);
        if state.epoch == self.epoch {
            state.epoch += 1;
            state.limit = (state.limit * BACK_OFF).max(1.0);
        }
        state.next_by_requests = state.next_by_requests.max(Instant::now() + retry_after.unwrap_or_default());
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.gate.state).in_flight -= 1;
        self.gate.changed.notify_waiters();
    }
}
