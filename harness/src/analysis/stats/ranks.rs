//! Tests on ranks.

use statrs::function::erf::erfc;

/// Each value's rank from 1, with equal values sharing their mean rank, and Σ(t³ − t) over groups of t equal values.
fn ranks(values: &[f64]) -> (Vec<f64>, f64) {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut ranks, mut ties, mut below) = (vec![0.0; values.len()], 0.0, 0.0);
    for equals in order.chunk_by(|&a, &b| values[a] == values[b]) {
        let count = equals.len() as f64;
        equals.iter().for_each(|&index| ranks[index] = below + (count + 1.0) / 2.0);
        (ties, below) = (ties + count.powi(3) - count, below + count);
    }
    (ranks, ties)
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
