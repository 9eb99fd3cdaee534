//! The one loop that sends a request until it gets a reply, for every backend.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use crate::gate::Gate;
use crate::journal::{Outcome, Record, Verdict};
use crate::judge::{Check, usable_json};
use crate::run::Latch;
use crate::{Address, Backend, Class, Failure, Halt, Kind, Policy, Request, Run, Usage};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A server that asks for a longer wait than this is better resumed later.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

/// A server that has never answered is more likely misnamed than busy.
const RETRIES_AT_FIRST_CONTACT: u32 = 2;

/// With this many unusable replies and no good one, the settings are wrong and more calls are waste.
const UNUSABLE_BEFORE_ANY_GOOD: u32 = 30;

pub(crate) struct Caller {
    run: Arc<Run>,
    backend: Box<dyn Backend>,
    policy: Policy,
    gate: Gate,
    stop: Latch<Failure>,
    replies: AtomicU64,
    unusable: AtomicU32,
    /// Whether these settings have ever given a usable reply, in this run or an earlier one.
    proven: AtomicBool,
}

impl Caller {
    pub fn new(run: Arc<Run>, backend: Box<dyn Backend>, policy: Policy) -> Self {
        Self {
            run,
            backend,
            gate: Gate::new(&policy),
            policy,
            stop: Latch::default(),
            replies: AtomicU64::new(0),
            unusable: AtomicU32::new(0),
            proven: AtomicBool::new(false),
        }
    }

    pub fn stopped(&self) -> Option<&Failure> {
        self.stop.get()
    }

    pub fn note_accepted(&self) {
        self.proven.store(true, Relaxed);
    }

    /// One attempt, after `earlier` ones that were unusable. `None` leaves it for a later run.
    pub async fn attempt(
        &self,
        address: &Address,
        digest: &str,
        request: &Request,
        check: Check<'_>,
        earlier: u32,
    ) -> Option<Verdict> {
        let most = Usage { input: request.estimated_prompt_tokens(), cached: 0, output: request.max_tokens.into() };
        // The estimate is for English, and other scripts can take twice the tokens.
        let most_cost = self.policy.prices.map_or(0.0, |prices| prices.cost(Usage { input: 2 * most.input, ..most }));
        let mut replies_before_trouble = None;

        for retries in 0.. {
            let permit = self.unless_stopped(self.gate.enter(most.input + most.output)).await?;
            let reservation = self.unless_stopped(self.run.budget.reserve(most_cost)).await?;
            let reservation = reservation.map_err(|limit| self.run.halt(Halt::Budget(limit))).ok()?;

            // From here to the journal nothing is cancelled, since the call is being paid for.
            let result = self.backend.complete(request, address.seed(self.run.seed)).await;
            let record = |outcome, reply| Record::new(address, digest, request, outcome, reply);

            let failure = match result {
                Ok(reply) => {
                    let outcome = match usable_json(&reply, request.max_tokens, check) {
                        Ok(json) => Outcome::Accepted { json: (json != reply.text).then(|| json.to_owned()) },
                        Err(failure) => self.reject(failure, earlier),
                    };
                    let mut record = record(outcome, Some(reply));
                    let (usage, cost) = record.settle(self.policy.prices);
                    let verdict = self.write(&record);
                    self.replies.fetch_add(1, Relaxed);
                    reservation.spend(cost);
                    permit.succeeded(usage.input.saturating_add(usage.output));
                    return verdict;
                }
                Err(failure) => failure,
            };

            let class = self.class_of(&failure);
            if class == Class::ThisRequest {
                return self.write(&record(self.reject(failure, earlier), None));
            }
            self.write(&record(Outcome::Error(failure.clone()), None));
            if class == Class::Fatal {
                self.stop.set(failure);
                return None;
            }

            let replies = self.replies.load(Relaxed);
            let is_first_contact = replies == 0 && failure.kind == Kind::Unreachable;
            let is_silent = *replies_before_trouble.get_or_insert(replies) == replies;
            if retries >= self.policy.max_retries || is_first_contact && retries >= RETRIES_AT_FIRST_CONTACT {
                // If other requests got through meanwhile, the trouble is this one's alone.
                if is_silent && (retries > 0 || replies == 0) {
                    self.stop.set(failure);
                }
                break;
            }
            drop(reservation);
            match failure.kind {
                Kind::RateLimit => permit.throttled(failure.retry_after),
                _ => drop(permit),
            }
            self.unless_stopped(tokio::time::sleep(wait(retries, failure.retry_after))).await?;
        }
        None
    }

    fn class_of(&self, failure: &Failure) -> Class {
        let is_bad_setting = failure.kind == Kind::BadRequest && !self.proven.load(Relaxed);
        let is_long_wait = failure.retry_after.is_some_and(|wait| wait > LONGEST_RETRY_AFTER);
        if is_bad_setting || is_long_wait { Class::Fatal } else { failure.kind.class() }
    }

    fn reject(&self, failure: Failure, earlier: u32) -> Outcome {
        // Asking again after a refusal would keep only the answers that slip past it.
        let is_bad_luck = matches!(failure.kind, Kind::Malformed | Kind::Truncated);
        if is_bad_luck
            && self.unusable.fetch_add(1, Relaxed) + 1 >= UNUSABLE_BEFORE_ANY_GOOD
            && !self.proven.load(Relaxed)
        {
            let reason = format!("none of its first {UNUSABLE_BEFORE_ANY_GOOD} replies was usable: {failure}");
            self.stop.set(Failure::new(failure.kind, reason));
        }
        if is_bad_luck && earlier + 1 < self.policy.max_attempts {
            Outcome::Rejected(failure)
        } else {
            Outcome::Failed(failure)
        }
    }

    fn write(&self, record: &Record) -> Option<Verdict> {
        let written = self.run.journal.append(&self.run.inputs, record);
        written.map_err(|error| self.run.halt(Halt::Journal(error.to_string()))).ok()?
    }

    async fn unless_stopped<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.run.halt.wait() => None,
            () = self.stop.wait() => None,
            value = wait => Some(value),
        }
    }
}

/// Doubles with each retry, and is jittered so that requests that failed together do not return together.
fn wait(retries: u32, retry_after: Option<Duration>) -> Duration {
    let back_off = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(retries)).min(LONGEST_WAIT);
    back_off.mul_f64(0.5 + fastrand::f64() / 2.0).max(retry_after.unwrap_or_default())
}
