//! Two conditions, compared on the same questions.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::{Estimate, ranks};

/// A spread below this is round-off, since the scores come from 32-bit vectors.
const NO_SPREAD: f64 = 1e-7;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Paired {
    pub pairs: usize,
    pub difference: Estimate,
    /// The standard deviation of the differences, if they vary.
    pub spread: Option<f64>,
    /// Of the two-sided paired t-test. Without a spread there is no test, and no interval.
    pub p: Option<f64>,
    /// Of Wilcoxon's signed-rank test.
    pub p_wilcoxon: Option<f64>,
}

impl Paired {
    /// `None` if there are no `differences`.
    pub fn of(differences: &[f64]) -> Option<Self> {
        let count = differences.len() as f64;
        let spread = Some(differences.std_dev()).filter(|&spread| spread > NO_SPREAD);
        // A few differences that happen to be equal prove nothing, though their t is infinite.
        let mut difference = Estimate::of_mean(differences);
        difference.interval = difference.interval.filter(|_| spread.is_some());
        let p = spread.and_then(|spread| {
            let t = difference.value.abs() / spread * count.sqrt();
            Some(2.0 * StudentsT::new(0.0, 1.0, count - 1.0).ok()?.sf(t))
        });
        let p_wilcoxon = p.and_then(|_| ranks::signed_rank_p(differences));
        (!differences.is_empty()).then_some(Self { pairs: differences.len(), difference, spread, p, p_wilcoxon })
    }

    /// Cohen's d for pairs, d_z.
    pub fn effect_size(&self) -> Option<f64> {
        Some(self.difference.value / self.spread?)
    }
}

/// The difference to expect where `covariate` is 0: the intercept of a least-squares line.
pub fn adjusted_difference(differences: &[f64], covariate: &[f64]) -> Option<Estimate> {
    if differences.std_dev() <= NO_SPREAD {
        return Some(Estimate { value: differences.mean(), interval: None });
    }
    if covariate.iter().all(|x| x.abs() < NO_SPREAD) {
        return Some(Estimate::of_mean(differences));
    }
    let count = covariate.len() as f64;
    let mean_x = covariate.mean();
    let variance_x = covariate.variance();
    if covariate.len() < 3 || variance_x < NO_SPREAD {
        return None;
    }
    let slope = covariate.covariance(differences) / variance_x;
    let intercept = differences.mean() - slope * mean_x;
    let squares: f64 = covariate.iter().zip(differences).map(|(x, y)| (y - intercept - slope * x).powi(2)).sum();
    let variance = squares / (count - 2.0) * (1.0 / count + mean_x.powi(2) / (variance_x * (count - 1.0)));
    Some(Estimate::with_error(intercept, variance.sqrt(), count - 2.0))
}
