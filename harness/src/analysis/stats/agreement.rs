//! How far two raters agree.

use statrs::statistics::Statistics;

/// Cohen's κ with quadratic weights, which for two categories is the plain κ. `None` if no rating differs from
/// any other, since agreement cannot then be told from chance.
pub fn kappa(a: &[f64], b: &[f64]) -> Option<f64> {
    let observed = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).mean();
    let by_chance = a.population_variance() + b.population_variance() + (a.mean() - b.mean()).powi(2);
    (by_chance > 1e-12).then(|| 1.0 - observed / by_chance)
}
