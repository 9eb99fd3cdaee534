//! Tests on ranks.

use statrs::distribution::{ChiSquared, ContinuousCDF};
use statrs::function::erf::erfc;
use statrs::statistics::Statistics;

/// Each value's rank from 1, with equal values sharing their mean rank, and Σ(t³ − t) over groups of t equal values.
pub fn ranks(values: &[f64]) -> (Vec<f64>, f64) {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let mut ranks = vec![0.0; values.len()];
    let mut ties = 0.0;
    let mut below = 0.0;
    for equals in order.chunk_by(|&a, &b| values[a] == values[b]) {
        let count = equals.len() as f64;
        equals.iter().for_each(|&index| ranks[index] = below + (count + 1.0) / 2.0);
        (ties, below) = (ties + count.powi(3) - count, below + count);
    }
    (ranks, ties)
}

/// Spearman's correlation. There is none if either side does not vary.
pub fn spearman(pairs: &[(f64, f64)]) -> Option<f64> {
    let (xs, ys): (Vec<f64>, Vec<f64>) = pairs.iter().copied().unzip();
    let (xs, ys) = (ranks(&xs).0, ranks(&ys).0);
    let correlation = xs.iter().covariance(ys.iter()) / (xs.iter().std_dev() * ys.iter().std_dev());
    correlation.is_finite().then_some(correlation)
}

/// Wilcoxon's two-sided test, which drops zeros. As in SciPy, it is exact for up to 50 differences, or up to 13
/// if there are ties or zeros, and beyond that takes the normal approximation.
pub(super) fn signed_rank_p(differences: &[f64]) -> Option<f64> {
    let signed: Vec<f64> = differences.iter().copied().filter(|&difference| difference != 0.0).collect();
    let (ranks, ties) = ranks(&signed.iter().map(|difference| difference.abs()).collect::<Vec<_>>());
    let n = Some(signed.len() as f64).filter(|&n| n > 0.0)?;
    let positive: f64 =
        ranks.iter().zip(&signed).filter(|(_, difference)| **difference > 0.0).map(|(rank, _)| rank).sum();
    let total = n * (n + 1.0) / 2.0;

    let is_plain = ties == 0.0 && signed.len() == differences.len();
    if differences.len() > if is_plain { 50 } else { 13 } {
        let spread = (total * (2.0 * n + 1.0) / 12.0 - ties / 48.0).sqrt();
        return Some(erfc((positive - total / 2.0).abs() / spread / 2_f64.sqrt()));
    }
    // The chance of each sum of ranks under random signs. Ranks are doubled, since shared ones can be halves.
    let mut chances = vec![0.0; (2.0 * positive.min(total - positive)) as usize + 1];
    chances[0] = 1.0;
    for rank in ranks.iter().map(|rank| (2.0 * rank) as usize) {
        for sum in (0..chances.len()).rev() {
            chances[sum] = (chances[sum] + sum.checked_sub(rank).map_or(0.0, |rest| chances[rest])) / 2.0;
        }
    }
    Some((2.0 * chances.iter().sum::<f64>()).min(1.0))
}

/// Kruskal and Wallis's test of independent groups, and Dunn's of each pair. Both allow for ties.
pub struct RankedGroups {
    /// Each group's size and mean rank.
    groups: Vec<(f64, f64)>,
    /// Of all the ranks.
    variance: f64,
    middle: f64,
}

impl RankedGroups {
    /// `None` unless there are two groups, none is empty, and some values differ.
    pub fn of(groups: &[Vec<f64>]) -> Option<Self> {
        let (ranks, ties) = ranks(&groups.concat());
        let n = ranks.len() as f64;
        let mut ranks = ranks.into_iter();
        let variance = (n.powi(3) - n - ties) / (12.0 * (n - 1.0));
        let can_test = groups.len() > 1 && groups.iter().all(|group| !group.is_empty()) && variance > 0.0;
        let ranked =
            |group: &Vec<f64>| (group.len() as f64, ranks.by_ref().take(group.len()).sum::<f64>() / group.len() as f64);
        can_test.then_some(Self { groups: groups.iter().map(ranked).collect(), variance, middle: (n + 1.0) / 2.0 })
    }

    pub fn h(&self) -> f64 {
        self.groups.iter().map(|(size, rank)| size * (rank - self.middle).powi(2)).sum::<f64>() / self.variance
    }

    /// By the χ² approximation.
    pub fn p(&self) -> Option<f64> {
        Some(ChiSquared::new(self.groups.len() as f64 - 1.0).ok()?.sf(self.h()))
    }

    /// Two-sided, with Bonferroni's adjustment for all the pairs.
    pub fn dunn_p(&self, a: usize, b: usize) -> f64 {
        let ((size_a, rank_a), (size_b, rank_b), count) = (self.groups[a], self.groups[b], self.groups.len() as f64);
        let z = (rank_a - rank_b).abs() / (self.variance * (1.0 / size_a + 1.0 / size_b)).sqrt();
        (erfc(z / 2_f64.sqrt()) * count * (count - 1.0) / 2.0).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::RankedGroups;

    /// The values are those of `scipy.stats.kruskal` and `scikit_posthocs.posthoc_dunn(p_adjust="bonferroni")`.
    #[test]
    fn ranked_groups_with_ties_equal_scipy_and_scikit_posthocs() {
        let test =
            RankedGroups::of(&[vec![3.2, 4.0, 4.0, 4.6, 5.0], vec![2.0, 3.2, 3.2, 4.0], vec![1.0, 2.0, 2.0, 1.4]])
                .unwrap();
        let ours = [test.h(), test.p().unwrap(), test.dunn_p(0, 1), test.dunn_p(0, 2), test.dunn_p(1, 2)];
        let theirs =
            [8.867045454545455, 0.011872592015416603, 0.5570591101515987, 0.008710941327015394, 0.3496527585966417];
        assert!(ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-9), "{ours:?}");
        assert!(RankedGroups::of(&[vec![3.0, 3.0], vec![3.0]]).is_none());
    }
}
