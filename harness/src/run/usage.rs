//! Sums over the journal's records: what was used, what failed, and what it cost.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use divlab_llm::journal::{Outcome, Record};
use divlab_llm::{Amount, Budget, Kind, Prices, Usage};
use indicatif::HumanCount;

use super::shard::WorkShare;
use crate::analysis::sets::condition_rank;
use crate::analysis::{Frame, TextTable, cells};
use crate::config::Setup;
use crate::error::Result;
use crate::models::answerer;
use crate::text::{count, dollars};

/// Stands in the `condition` column for the calls that all conditions share.
const PERSPECTIVES: &str = "perspectives";

/// A row of usage.csv.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct UsageKey {
    pub model: String,
    pub condition: String,
    /// It is 0 where there is no k, as for ratings and vectors.
    pub k: usize,
    /// The model that was called.
    pub agent_model: String,
}

#[derive(Debug, Clone, Default)]
pub struct Totals {
    /// Requests that got a reply, and so were paid for.
    pub calls: u64,
    /// Those that followed an unusable reply.
    pub reasks: u64,
    /// Requests that did not get through.
    pub retries: u64,
    pub failures: BTreeMap<Kind, u64>,
    pub usage: Usage,
    /// Calls whose tokens the server did not count.
    pub estimated_calls: u64,
    /// A program's replies that gave no tokens, which `usage` therefore leaves out.
    pub uncounted_calls: u64,
    /// Requests that may have been billed, though the server did not say for what.
    pub unknown_bills: u64,
    /// Calls with no known price.
    pub unpriced_calls: u64,
    known_cost: f64,
}

pub struct UsageTable {
    pub groups: BTreeMap<UsageKey, Totals>,
    prices: BTreeMap<String, Prices>,
    max_calls: Option<u64>,
    max_cost: Option<f64>,
    share: WorkShare,
    /// What counts against the limits.
    spent_by_shard: Vec<Amount>,
    /// The programs whose latest answers have a cost that nobody knows.
    without_usage: BTreeSet<String>,
}

impl Totals {
    /// The cost in dollars, if every call's is known.
    pub fn cost(&self) -> Option<f64> {
        (self.unpriced_calls == 0).then_some(self.known_cost)
    }

    /// Says what the cost leaves out, if anything.
    pub fn warning(&self) -> Option<String> {
        let only_timeouts = self.failures.get(&Kind::Timeout) == Some(&self.unknown_bills);
        let fate = if only_timeouts { "timed out" } else { "got no readable reply" };
        let requests = count(self.unknown_bills, "request");
        (self.unknown_bills > 0).then(|| format!("{requests} {fate}, and may have been billed beyond the cost shown"))
    }

    fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.calls += part.calls;
            sum.reasks += part.reasks;
            sum.retries += part.retries;
            for (&kind, count) in &part.failures {
                *sum.failures.entry(kind).or_default() += count;
            }
            sum.usage += part.usage;
            sum.estimated_calls += part.estimated_calls;
            sum.uncounted_calls += part.uncounted_calls;
            sum.unknown_bills += part.unknown_bills;
            sum.unpriced_calls += part.unpriced_calls;
            sum.known_cost += part.known_cost;
        }
        sum
    }
}

/// A sum of tokens for people. It is not whole if some program has left its own out.
pub(super) fn tokens(sum: u64, is_whole: bool) -> String {
    match (sum, is_whole) {
        (_, true) => HumanCount(sum).to_string(),
        (0, false) => "unknown".to_owned(),
        (_, false) => format!("over {}", HumanCount(sum)),
    }
}

impl UsageTable {
    pub fn new(setup: &Setup, share: &WorkShare) -> Self {
        let prices = setup.called_models().filter_map(|model| Some((model.speaker.name.clone(), model.policy.prices?)));
        Self {
            groups: BTreeMap::new(),
            prices: prices.collect(),
            max_calls: setup.max_calls,
            max_cost: setup.max_cost,
            share: share.clone(),
            spent_by_shard: vec![Amount::default(); share.shards()],
            without_usage: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, record: &Record) {
        let address = &record.address;
        let prices = self.prices.get(answerer(address)).copied();
        let k = address.number("k").unwrap_or(0);
        let unnamed = if k > 0 { PERSPECTIVES } else { "" };
        let condition = address.text("condition").or(address.text("player")).unwrap_or(unnamed);
        let group = UsageKey {
            model: address.text("model").unwrap_or_default().to_owned(),
            condition: condition.to_owned(),
            k,
            agent_model: answerer(address).to_owned(),
        };
        let totals = self.groups.entry(group).or_default();

        if let Some(failure) = record.outcome.failure() {
            *totals.failures.entry(failure.kind).or_default() += 1;
        }
        totals.retries += u64::from(matches!(record.outcome, Outcome::Error(_)));
        totals.unknown_bills += u64::from(record.has_unknown_bill());
        self.spent_by_shard[self.share.shard_of(address)] += record.spending(prices);
        if record.billed_reply().is_none() {
            return;
        }
        if record.hides_its_cost(prices) {
            self.without_usage.insert(answerer(address).to_owned());
        } else if record.outcome.failure().is_none() {
            self.without_usage.remove(answerer(address));
        }
        let cost = record.cost(prices);
        totals.calls += 1;
        totals.reasks += u64::from(address.number("attempt") > Some(1));
        totals.usage += record.usage();
        totals.estimated_calls += u64::from(record.is_estimated());
        totals.uncounted_calls += u64::from(record.is_uncounted());
        totals.unpriced_calls += u64::from(cost.is_none());
        totals.known_cost += cost.unwrap_or(0.0);
    }

    /// What the call would cost at the config's prices, so that calls made before and after a change of price compare.
    pub fn cost_today(&self, record: &Record) -> Option<f64> {
        let prices = self.prices.get(answerer(&record.address)).filter(|_| !record.is_uncounted());
        prices.map(|prices| prices.cost(record.usage())).or(record.cost(None))
    }

    /// What the user should know about the cost.
    pub fn warnings(&self) -> Vec<String> {
        let total = self.total();
        let passed = self.max_cost.filter(|&limit| total.known_cost > limit).map(|limit| {
            let [cost, limit] = [total.known_cost, limit].map(|amount| dollars(Some(amount)));
            let why =
                if self.overrun() > 0.0 { ", as calls were billed above their `prices` and token cap" } else { "" };
            format!("the run has cost {cost}, and so has passed its `max_cost` of {limit}{why}")
        });
        let uncounted = (self.max_cost.is_some() && total.uncounted_calls > 0).then(|| {
            let rounds = count(total.uncounted_calls, "round");
            format!("a program gave no `usage` for {rounds}, so `max_cost` rests on a guess, and may have been passed")
        });
        total.warning().into_iter().chain(passed).chain(uncounted).collect()
    }

    fn overrun(&self) -> f64 {
        self.spent_by_shard.iter().map(|spent| spent.overrun).fold(0.0, f64::max)
    }

    pub fn total(&self) -> Totals {
        Totals::sum(self.groups.values())
    }

    /// The sum of the calls that one model answered.
    pub fn of_model(&self, model: &str) -> Totals {
        Totals::sum(self.groups.iter().filter(|(group, _)| group.agent_model == model).map(|(_, totals)| totals))
    }

    /// What this process may still spend under the config's limits. A program that `is_edited` may now give its usage.
    pub fn budget(&self, is_edited: impl Fn(&str) -> bool) -> Budget {
        let (calls, cost) = self.spent();
        Budget::new(
            // The nudge keeps round-off from costing a whole call.
            self.max_calls.map(|limit| (self.share.allowance(limit as f64, &calls) + 1e-6) as u64),
            self.max_cost.map(|limit| self.share.allowance(limit, &cost)),
            self.overrun(),
            self.without_usage.iter().any(|name| !is_edited(name)),
        )
    }

    /// The part of the nearest limit that is spent, or `None` if there is no limit.
    pub fn part_spent(&self) -> Option<f64> {
        let (calls, cost) = self.spent();
        let of_calls = self.max_calls.map(|limit| self.share.part_spent(limit as f64, &calls));
        let of_cost = self.max_cost.map(|limit| self.share.part_spent(limit, &cost));
        of_calls.into_iter().chain(of_cost).reduce(f64::max)
    }

    /// The calls and the dollars of each shard.
    fn spent(&self) -> (Vec<f64>, Vec<f64>) {
        self.spent_by_shard.iter().map(|spent| (spent.calls as f64, spent.most_cost())).unzip()
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut rows: Vec<_> = self.groups.iter().collect();
        rows.sort_by_key(|(group, _)| (&group.model, condition_rank(&group.condition), group.k));
        Frame::of(&rows)
            .text("model", |(group, _)| &group.model)
            .text("condition", |(group, _)| &group.condition)
            .optional_integer("k", |(group, _)| Some(group.k as u64).filter(|&k| k > 0))
            .integer("calls", |(_, totals)| totals.calls)
            .integer("reasks", |(_, totals)| totals.reasks)
            .integer("retries", |(_, totals)| totals.retries)
            .integer("input_tokens", |(_, totals)| totals.usage.input)
            .integer("cached_tokens", |(_, totals)| totals.usage.cached)
            .integer("output_tokens", |(_, totals)| totals.usage.output)
            .integer("estimated_calls", |(_, totals)| totals.estimated_calls)
            .float("cost", |(_, totals)| totals.cost())
            .each(Kind::ALL, |csv, kind| {
                csv.integer(&format!("failed_{kind}"), |(_, totals)| totals.failures.get(&kind).copied().unwrap_or(0))
            })
            .text("agent_model", |(group, _)| &group.agent_model)
            .integer("cache_write_tokens", |(_, totals)| totals.usage.cache_writes)
            .integer("uncounted_calls", |(_, totals)| totals.uncounted_calls)
            .write(path)
    }

    /// What each model has been paid for.
    pub fn by_purpose(&self) -> TextTable {
        let mut groups: BTreeMap<(&str, &str), Vec<&Totals>> = BTreeMap::new();
        for (group, totals) in &self.groups {
            groups.entry((&group.agent_model, &group.condition)).or_default().push(totals);
        }
        let total = (("total", ""), self.groups.values().collect());
        let row = |((model, purpose), parts): ((&str, &str), Vec<&Totals>)| {
            let totals = Totals::sum(parts);
            cells![
                "model" => model,
                "for" => purpose,
                "calls" => HumanCount(totals.calls),
                "failed requests" => HumanCount(totals.failures.values().sum()),
                "input tokens" => tokens(totals.usage.input, totals.uncounted_calls == 0),
                "output tokens" => tokens(totals.usage.output, totals.uncounted_calls == 0),
                "cost" => dollars(totals.cost()),
            ]
        };
        let note = "All that the journal holds. Failed requests include those that later succeeded. A cost is unknown \
            without `prices`.";
        TextTable::new("Cost", note, 2, groups.into_iter().chain([total]).map(row))
    }
}
