//! Sums over the journal's records: what was used, what failed, and what it cost.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use divlab_llm::journal::{Outcome, Record};
use divlab_llm::{Amount, Budget, Kind, Prices, Usage};

use super::Shard;
use crate::config::Setup;
use crate::episode::Episode;
use crate::study::{Study, answerer};
use crate::terminal::count;

/// Stands in the `condition` column for the calls that all conditions share.
const PERSPECTIVES: &str = "perspectives";

/// A row of usage.csv.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub model: String,
    pub condition: String,
    /// 0 for ratings and vectors, which serve every k.
    pub k: usize,
    /// The model that was called.
    pub agent_model: String,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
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
    /// Calls with no known price.
    pub unpriced_calls: u64,
    known_cost: f64,
}

pub struct Ledger {
    setup: Setup,
    /// A scenario has none.
    study: Option<Study>,
    questions: HashSet<String>,
    pub groups: BTreeMap<Group, Tally>,
    spent_by_question: HashMap<String, Amount>,
    /// Accepted replies that the config asks for, by model and question.
    accepted: HashMap<String, HashMap<String, usize>>,
    /// By the address of an episode's round.
    tokens: HashMap<u64, u64>,
    /// Accepted replies that it does not ask for, by the part that excludes them.
    left_out: BTreeMap<&'static str, BTreeSet<String>>,
}

impl Tally {
    /// In dollars, if every call's is known.
    pub fn cost(&self) -> Option<f64> {
        (self.unpriced_calls == 0).then_some(self.known_cost)
    }

    /// What the cost leaves out, if anything.
    pub fn doubt(&self) -> Option<String> {
        let timeouts = count(*self.failures.get(&Kind::Timeout)?, "request");
        Some(format!("{timeouts} timed out, and may have been billed beyond the cost shown"))
    }

    pub fn sum<'a>(tallies: impl IntoIterator<Item = &'a Self>) -> Self {
        tallies.into_iter().fold(Self::default(), |mut sum, tally| {
            sum.calls += tally.calls;
            sum.reasks += tally.reasks;
            sum.retries += tally.retries;
            tally.failures.iter().for_each(|(&kind, count)| *sum.failures.entry(kind).or_default() += count);
            sum.usage += tally.usage;
            sum.estimated_calls += tally.estimated_calls;
            sum.unpriced_calls += tally.unpriced_calls;
            sum.known_cost += tally.known_cost;
            sum
        })
    }
}

impl Ledger {
    pub fn new(setup: &Setup, study: Option<&Study>) -> Self {
        Self {
            questions: study.iter().flat_map(|study| &study.questions).map(|question| question.id.clone()).collect(),
            setup: setup.clone(),
            study: study.cloned(),
            groups: BTreeMap::new(),
            spent_by_question: HashMap::new(),
            accepted: HashMap::new(),
            tokens: HashMap::new(),
            left_out: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, record: &Record) {
        let address = &record.address;
        let (model, question) =
            (address.text("model").unwrap_or_default(), address.text("question").unwrap_or_default());
        let prices = self.prices(answerer(address));
        let condition = address.text("condition").or(address.text("player")).unwrap_or(PERSPECTIVES);
        let k = address.number("k").unwrap_or(0);
        let group = Group {
            model: model.to_owned(),
            condition: condition.to_owned(),
            k,
            agent_model: answerer(address).to_owned(),
        };
        let tally = self.groups.entry(group).or_default();

        if let Some(failure) = record.outcome.failure() {
            *tally.failures.entry(failure.kind).or_default() += 1;
        }
        tally.retries += u64::from(matches!(record.outcome, Outcome::Error(_)));
        let spent = self.spent_by_question.entry(question.to_owned()).or_default();
        if record.outcome.failure().is_some_and(|failure| failure.kind == Kind::Timeout) {
            // It may have been billed, so limits count it in full.
            spent.calls += 1;
            spent.cost += prices.map_or(0.0, |prices| prices.most_cost(record.prompt_bytes, record.max_tokens));
        }
        let Some(reply) = &record.reply else { return };
        // Today's prices stand in only for calls that were made without any.
        let cost = reply.cost.or(prices.map(|prices| prices.cost(record.usage())));
        tally.calls += 1;
        tally.reasks += u64::from(address.number("attempt") > Some(1));
        tally.usage += record.usage();
        tally.estimated_calls += u64::from(reply.usage.is_none());
        tally.unpriced_calls += u64::from(cost.is_none());
        tally.known_cost += cost.unwrap_or(0.0);
        spent.calls += 1;
        spent.cost += cost.unwrap_or(0.0);

        if let (Some(replicate), Some(round)) = (address.number("replicate"), address.number("round")) {
            let Usage { input, output, .. } = record.usage();
            let tokens = self.tokens.entry(round_key([model, condition, question], [k, replicate, round])).or_default();
            *tokens = tokens.saturating_add(input).saturating_add(output);
        }

        if matches!(record.outcome, Outcome::Accepted { .. }) && k > 0 {
            match self.excluded_by(record) {
                Some((part, value)) => drop(self.left_out.entry(part).or_default().insert(value)),
                None => {
                    *self.accepted.entry(model.to_owned()).or_default().entry(question.to_owned()).or_default() += 1
                }
            }
        }
    }

    /// The sum of the calls that one model answered.
    pub fn of_model(&self, model: &str) -> Tally {
        Tally::sum(self.groups.iter().filter(|(group, _)| group.agent_model == model).map(|(_, tally)| tally))
    }

    /// Notes in each episode what its rounds took, unusable replies included.
    pub fn add_tokens_to(&self, episodes: &mut [Episode]) {
        for Episode { id, rounds, tokens, .. } in episodes {
            let key = |round| round_key([&id.model, &id.condition, &id.question_id], [id.k, id.replicate, round]);
            *tokens = (1..=rounds.len()).map_while(|round| self.tokens.get(&key(round)).copied()).collect();
        }
    }

    /// How many calls `model` still has to make in `shard`, if none fails.
    pub fn calls_left(&self, model: &str, shard: Shard) -> usize {
        let Some(study) = &self.study else { return 0 };
        let accepted =
            |question: &str| self.accepted.get(model).and_then(|accepted| accepted.get(question)).copied().unwrap_or(0);
        let left =
            |question| (study.replicates * study.calls_per_trial(question)).saturating_sub(accepted(&question.id));
        study.questions.iter().filter(|question| shard.holds(&question.id)).map(left).sum()
    }

    /// What `shard` may still spend under the config's limits.
    pub fn budget(&self, shard: Shard) -> Budget {
        let [mut questions, mut calls, mut cost] = [(); 3].map(|()| vec![0.0; shard.count as usize]);
        self.questions.iter().for_each(|question| questions[shard.index_of(question)] += 1.0);
        if shard == Shard::WHOLE {
            questions.fill(1.0);
        }
        for (question, spent) in &self.spent_by_question {
            calls[shard.index_of(question)] += spent.calls as f64;
            cost[shard.index_of(question)] += spent.cost;
        }
        Budget::new(
            // The nudge keeps round-off from costing a whole call.
            self.setup.max_calls.map(|limit| (shard.allowance(limit as f64, &questions, &calls) + 1e-6) as u64),
            self.setup.max_cost.map(|limit| shard.allowance(limit, &questions, &cost)),
        )
    }

    /// What the journal holds beyond the config, in words.
    pub fn left_out(&self) -> Option<String> {
        let describe = |(part, values): (&&str, &BTreeSet<String>)| match values.len() {
            ..=4 => format!("{part} {}", values.iter().map(String::as_str).collect::<Vec<_>>().join(", ")),
            many => count(many, if *part == "k" { "k value" } else { part }),
        };
        (!self.left_out.is_empty()).then(|| self.left_out.iter().map(describe).collect::<Vec<_>>().join("; "))
    }

    fn prices(&self, model: &str) -> Option<Prices> {
        self.setup.called_models().find(|known| known.speaker.name == model)?.policy.prices
    }

    fn excluded_by(&self, record: &Record) -> Option<(&'static str, String)> {
        let (address, study) = (&record.address, self.study.as_ref()?);
        let text = |part, is_planned: &dyn Fn(&str) -> bool| {
            address.text(part).filter(|text| !is_planned(text)).map(|text| (part, text.to_owned()))
        };
        let number = |part, is_planned: &dyn Fn(usize) -> bool| {
            address.number(part).filter(|&n| !is_planned(n)).map(|n| (part, n.to_string()))
        };
        text("model", &|name| self.setup.models.iter().any(|model| model.has_episodes && model.speaker.name == name))
            .or_else(|| text("question", &|id| self.questions.contains(id)))
            .or_else(|| number("k", &|k| study.k.contains(&k)))
            .or_else(|| {
                text("condition", &|name| {
                    study.conditions.iter().any(|condition| condition.name == name && condition.plan().is_some())
                })
            })
            .or_else(|| number("replicate", &|replicate| replicate <= study.replicates))
            .or_else(|| number("round", &|round| round <= study.rounds))
    }
}

/// A hash takes a tenth of the memory that the names would.
fn round_key(names: [&str; 3], numbers: [usize; 3]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((names, numbers))
}
