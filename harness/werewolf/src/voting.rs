//! The voting meta-agent of Tanaka and Matsuzawa: every member proposes an action, and the weightiest proposal is played.

use serde::{Deserialize, Serialize};

/// How a member's win rate in the present role becomes its weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weighting {
    /// 1.
    Unweighted,
    /// The rate.
    Weighted,
    /// Its square.
    SquareWeighted,
}

impl Weighting {
    /// Each of them.
    pub const ALL: [Self; 3] = [Self::Unweighted, Self::Weighted, Self::SquareWeighted];

    /// The weight of a member that wins so often.
    pub fn weight(self, win_rate: f64) -> f64 {
        win_rate.powi(self as i32)
    }
}

impl std::fmt::Display for Weighting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The proposal whose supporters weigh most. Ties are drawn.
pub fn winner<'a, T: PartialEq>(
    proposals: &'a [T],
    weight: impl Fn(usize) -> f64,
    random: &mut fastrand::Rng,
) -> Option<&'a T> {
    let support = |proposal: &T| {
        proposals
            .iter()
            .enumerate()
            .filter(|(_, other)| *other == proposal)
            .map(|(member, _)| weight(member))
            .sum::<f64>()
    };
    let distinct = proposals.iter().enumerate().filter(|&(index, proposal)| !proposals[..index].contains(proposal));
    // Rounded, so that the order of adding breaks no tie.
    let ranked = distinct.map(|(_, proposal)| ((1e9 * support(proposal)).round() as u64, random.u32(..), proposal));
    ranked.max_by_key(|&(support, lot, _)| (support, lot)).map(|(.., proposal)| proposal)
}

/// How often each two members have proposed the same.
#[derive(Debug, Clone, Default)]
pub struct Agreement {
    calls: u64,
    /// Row by row.
    same: Vec<u64>,
}

impl Agreement {
    /// Counts one call, which has a proposal from each member.
    pub fn add<T: PartialEq>(&mut self, proposals: &[T]) {
        self.calls += 1;
        self.same.resize(proposals.len().pow(2), 0);
        for (row, a) in self.same.chunks_mut(proposals.len().max(1)).zip(proposals) {
            row.iter_mut().zip(proposals).for_each(|(same, b)| *same += u64::from(a == b));
        }
    }

    /// Adds the counts of `other`, which is of the same members.
    pub fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.same.resize(self.same.len().max(other.same.len()), 0);
        self.same.iter_mut().zip(&other.same).for_each(|(same, more)| *same += more);
    }

    /// The shares of calls. It is a mean of matrices that sort members into equal groups, and so is positive
    /// semi-definite with 1 on its diagonal, as the Vendi Score requires.
    pub fn matrix(&self) -> Vec<Vec<f64>> {
        let rows = self.same.chunks(self.same.len().isqrt().max(1));
        rows.map(|row| row.iter().map(|&same| same as f64 / self.calls as f64).collect()).collect()
    }
}

/// For each member, the stronger member that it is dropped for, if it agrees with one that stays at least as often as
/// `threshold`.
pub fn prune(agreement: &[Vec<f64>], strengths: &[f64], threshold: f64) -> Vec<Option<usize>> {
    let mut strongest_first: Vec<usize> = (0..strengths.len()).collect();
    strongest_first.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
    let (mut dropped_for, mut kept) = (vec![None; strengths.len()], Vec::new());
    for member in strongest_first {
        let agrees = |other: &usize| agreement.get(member).and_then(|row| row.get(*other)) >= Some(&threshold);
        dropped_for[member] = kept.iter().copied().find(agrees);
        kept.extend(dropped_for[member].is_none().then_some(member));
    }
    dropped_for
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The win rates are Tanaka and Matsuzawa's, as the werewolf.
    #[test]
    fn each_weighting_can_have_its_own_winner() {
        let rates = [0.474, 0.452, 0.368, 0.386, 0.343, 0.341, 0.248, 0.241, 0.202];
        let proposals = ["a", "a", "b", "b", "b", "c", "c", "c", "c"];
        let winners = Weighting::ALL
            .map(|weighting| winner(&proposals, |member| weighting.weight(rates[member]), &mut crate::random(&[1])));
        assert_eq!(winners, [Some(&"c"), Some(&"b"), Some(&"a")]);
    }

    #[test]
    fn a_tie_is_drawn_fairly_among_its_proposals() {
        let weight = |member| [0.1, 0.2, 0.3, 0.1][member];
        let wins =
            (0..1000).filter(|&seed| winner(&["a", "a", "b", "c"], weight, &mut crate::random(&[seed])) == Some(&"a"));
        assert!((450..550).contains(&wins.count()));
    }

    #[test]
    fn of_near_copies_only_the_strongest_stays() {
        let mut agreement = Agreement::default();
        [[1, 1, 2], [3, 3, 3], [1, 1, 2], [1, 2, 3]].iter().for_each(|proposals| agreement.add(proposals));
        assert_eq!(agreement.matrix()[0], [1.0, 0.75, 0.25]);
        assert_eq!(prune(&agreement.matrix(), &[0.5, 0.6, 0.1], 0.75), [Some(1), None, None]);
    }
}
