//! Prices, and limits on what a run may spend.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{Usage, estimated_tokens, lock};

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// Of the prompt.
    pub input: f64,
    /// Of a prompt that the provider has cached, if that is cheaper.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_input: Option<f64>,
    /// Of the reply.
    pub output: f64,
}

impl Prices {
    /// The most that a request could cost. Its prompt counts double, as in a script that tokenises badly.
    pub fn most_cost(&self, prompt_bytes: u64, max_tokens: u32) -> f64 {
        self.cost(Usage { input: 2 * estimated_tokens(prompt_bytes), cached: 0, output: max_tokens.into() })
    }

    /// In dollars.
    pub fn cost(&self, usage: Usage) -> f64 {
        let cached = usage.cached.min(usage.input);
        let input =
            (usage.input - cached) as f64 * self.input + cached as f64 * self.cached_input.unwrap_or(self.input);
        (input + usage.output as f64 * self.output) / 1e6
    }
}

/// Calls that got a reply, and what they cost.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Amount {
    /// Replies, usable or not.
    pub calls: u64,
    /// Dollars.
    pub cost: f64,
}

/// A call starts only if the most that it can cost still fits, so calls in flight cannot overshoot.
#[derive(Debug, Default)]
pub struct Budget {
    max_calls: Option<u64>,
    max_cost: Option<f64>,
    state: Mutex<State>,
    settled: Notify,
}

#[derive(Debug, Default)]
struct State {
    spent: Amount,
    reserved: Amount,
}

/// Room for one call, given back when dropped.
pub(crate) struct Reservation<'a> {
    budget: &'a Budget,
    most: f64,
}

impl Budget {
    /// Limits on what is spent from now on.
    pub fn new(max_calls: Option<u64>, max_cost: Option<f64>) -> Self {
        Self { max_calls, max_cost, ..Self::default() }
    }

    /// Waits until a call that costs at `most` fits, or names the limit that it never will fit.
    pub(crate) async fn reserve(&self, most: f64) -> Result<Reservation<'_>, &'static str> {
        loop {
            let settled = self.settled.notified();
            {
                let State { spent, reserved } = &mut *lock(&self.state);
                if self.max_calls.is_some_and(|max| spent.calls + reserved.calls >= max) {
                    if reserved.calls == 0 {
                        return Err("max_calls");
                    }
                } else if most > 0.0 && self.max_cost.is_some_and(|max| spent.cost + reserved.cost + most > max) {
                    if reserved.calls == 0 {
                        return Err("max_cost");
                    }
                } else {
                    reserved.calls += 1;
                    reserved.cost += most;
                    return Ok(Reservation { budget: self, most });
                }
            }
            settled.await;
        }
    }
}

impl Reservation<'_> {
    pub fn spend(self, cost: f64) {
        let spent = &mut lock(&self.budget.state).spent;
        spent.calls += 1;
        spent.cost += cost;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let reserved = &mut lock(&self.budget.state).reserved;
        reserved.calls -= 1;
        reserved.cost -= self.most;
        self.budget.settled.notify_waiters();
    }
}
