//! The one way in which conditions are compared: pair by pair, with Holm's adjustment over a family of tests.

use std::collections::BTreeMap;

use itertools::Itertools;
use statrs::statistics::Statistics;

use super::stats::{ALPHA, Estimate, TTest, adjusted_difference, holm, pairs_needed};
use crate::config::Measure;

/// The paper's conditions, from the most varied to the least by its finding.
pub const PAPER_CONDITIONS: [&str; 3] = ["single", "sequential", "parallel"];

/// With fewer pairs, an interval says more about the sample than about what is compared.
pub const FEW_PAIRS: usize = 20;

/// Texts that differ this much in length may differ in score for that alone.
pub const UNEQUAL_LENGTH: f64 = 1.5;

/// Goes wherever an interval stands beside an adjusted p.
pub const INTERVAL_AND_P: &str = "An interval is for one difference alone, while p allows for the other tests, so an interval can exclude 0 while p is above 0.05.";

/// The paper's conditions come first, in the paper's order.
pub fn condition_rank(condition: &str) -> (usize, &str) {
    (PAPER_CONDITIONS.iter().take_while(|&&name| name != condition).count(), condition)
}

/// How far `a` lies above `b`.
#[derive(Debug, Clone)]
pub struct Comparison<'a> {
    pub a: &'a str,
    pub b: &'a str,
    pub test: TTest,
    pub p_holm: Option<f64>,
    /// How many more words `a`'s texts have, on average.
    pub length_difference: Option<f64>,
    /// The difference to expect if the answers were equally long.
    pub adjusted: Option<Estimate>,
    pub pairs_needed: Option<u64>,
}

/// A condition or a system, with its observation in each pair. A pair is what levels have in common, such as a
/// question.
pub struct Level<'a> {
    pub name: &'a str,
    pub observations: BTreeMap<&'a str, Observed>,
}

/// A value, and the mean length of the texts behind it. It may be a level's own, or the gap between two levels.
#[derive(Debug, Clone, Copy)]
pub struct Observed {
    pub value: f64,
    pub length: Option<f64>,
}

/// What a set of texts is compared by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compared {
    Vendi,
    /// The measure at this place among the set's values.
    Measure(usize),
}

impl Compared {
    pub fn value(self, vendi: f64, values: &[Option<f64>]) -> Option<f64> {
        match self {
            Self::Vendi => Some(as_written(vendi)),
            Self::Measure(place) => values[place].map(as_written),
        }
    }

    /// Which of `measures` it is, if any.
    pub fn among(self, measures: &[Measure]) -> Option<Measure> {
        if let Self::Measure(place) = self { Some(measures[place]) } else { None }
    }

    /// The answers' length, unless that is itself what is compared.
    pub fn length(self, measures: &[Measure]) -> Option<Self> {
        let length = measures.iter().position(|&measure| measure == Measure::Words).map(Self::Measure);
        length.filter(|&length| length != self)
    }
}

/// A value as the tables give it, so that anyone who tests those gets the very same result.
pub fn as_written(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

impl<'a> Comparison<'a> {
    /// `target` is the difference that [`pairs_needed`](Self::pairs_needed) is for, if not the one found.
    pub fn of(a: &'a str, b: &'a str, gaps: &[Observed], target: Option<f64>) -> Option<Self> {
        let values: Vec<f64> = gaps.iter().map(|gap| gap.value).collect();
        let lengths: Option<Vec<f64>> = gaps.iter().map(|gap| gap.length).collect();
        let test = TTest::of(&values)?;
        Some(Self {
            a,
            b,
            test,
            p_holm: None,
            length_difference: lengths.as_ref().map(Statistics::mean),
            adjusted: lengths.and_then(|lengths| adjusted_difference(&values, &lengths)),
            pairs_needed: test.spread.and_then(|spread| pairs_needed(target.unwrap_or(test.difference.value) / spread)),
        })
    }

    /// Of two levels whose observations have nothing to do with each other.
    pub fn unpaired(a: &Level<'a>, b: &Level<'a>) -> Option<Self> {
        let length =
            |level: &Level| Some(level.observations.values().map(|it| it.length).collect::<Option<Vec<_>>>()?.mean());
        Some(Self {
            a: a.name,
            b: b.name,
            test: TTest::unpaired(&a.values(), &b.values())?,
            p_holm: None,
            length_difference: length(a).zip(length(b)).map(|(a, b)| a - b),
            adjusted: None,
            pairs_needed: None,
        })
    }

    /// How far `b` lies above `a`.
    pub fn reversed(&self) -> Self {
        let mut test = self.test;
        test.difference = test.difference.negated();
        let (length_difference, adjusted) =
            (self.length_difference.map(|gap| -gap), self.adjusted.map(Estimate::negated));
        Self { a: self.b, b: self.a, test, length_difference, adjusted, ..*self }
    }

    /// Itself or its reverse, whichever subtracts `b`. `None` if it is not about `b`.
    pub fn minus(&self, b: &str) -> Option<Self> {
        (self.b == b).then(|| self.clone()).or_else(|| (self.a == b).then(|| self.reversed()))
    }

    pub fn label(&self) -> String {
        format!("{} − {}", self.a, self.b)
    }

    /// Compares every two of `levels` that have a pair in common.
    pub fn of_levels(levels: &[Level<'a>]) -> Vec<Self> {
        levels.iter().tuple_combinations().filter_map(|(a, b)| Self::of(a.name, b.name, &a.gaps_to(b), None)).collect()
    }

    /// Applies Holm's adjustment to one family of tests.
    pub fn adjust_family<'m>(family: impl IntoIterator<Item = &'m mut Self>)
    where
        'a: 'm,
    {
        let mut family: Vec<&mut Self> = family.into_iter().collect();
        let adjusted = holm(&family.iter().map(|member| member.test.p).collect::<Vec<_>>());
        family.iter_mut().zip(adjusted).for_each(|(member, p)| member.p_holm = p);
    }

    /// Whether `a` is the higher, if the difference is significant after Holm's adjustment.
    pub fn finding(&self) -> Option<bool> {
        (self.p_holm? < ALPHA).then_some(self.test.difference.value > 0.0)
    }

    /// If this comparison by the Vendi Score and that by `vendi_adjusted` point opposite ways, and either is
    /// significant, says how.
    pub fn disagreement(&self, adjusted: &Self) -> Option<String> {
        let (own, other) = (self.test.difference, adjusted.test.difference);
        (own.value * other.value < 0.0 && self.finding().or(adjusted.finding()).is_some()).then(|| {
            let (own, other) = (own.signed(2), other.signed(2));
            format!("{} is {own} by the Vendi Score, but {other} by vendi_adjusted", self.label())
        })
    }
}

impl Level<'_> {
    /// This level minus `other`, in each pair that both have.
    pub fn gaps_to(&self, other: &Self) -> Vec<Observed> {
        let gap = |(pair, own): (&&str, &Observed)| {
            let other = other.observations.get(pair)?;
            let length = own.length.zip(other.length).map(|(own, other)| own - other);
            Some(Observed { value: own.value - other.value, length })
        };
        self.observations.iter().filter_map(gap).collect()
    }

    pub fn values(&self) -> Vec<f64> {
        self.observations.values().map(|observed| observed.value).collect()
    }
}
