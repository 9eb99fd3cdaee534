//! Statistics, each equal to SciPy's or statsmodels' (`scripts/analysis_reference.py`).

mod agreement;
mod power;
mod ranks;
mod t_test;
#[cfg(test)]
mod tests;

pub use agreement::kappa;
pub use power::pairs_needed;
pub use ranks::{RankedGroups, ranks, spearman};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;
pub use t_test::{TTest, adjusted_difference};

/// The level of every test, and 1 minus that of every interval.
pub const ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Estimate {
    pub value: f64,
    /// The 95% t interval. One observation gives none.
    pub interval: Option<(f64, f64)>,
}

impl Estimate {
    pub fn of_mean(values: &[f64]) -> Self {
        let count = values.len() as f64;
        Self::with_error(values.mean(), values.std_dev() / count.sqrt(), count - 1.0)
    }

    fn with_error(value: f64, standard_error: f64, freedom: f64) -> Self {
        let half_width = critical_t(freedom).map(|t| t * standard_error);
        Self { value, interval: half_width.map(|half_width| (value - half_width, value + half_width)) }
    }

    /// The value, and half the width of its interval.
    pub fn plus_minus(self) -> String {
        let half_width = self.interval.map(|(_, high)| format!(" ± {:.2}", high - self.value));
        format!("{:.2}{}", self.value, half_width.unwrap_or_default())
    }

    /// The value and its interval, each with its sign.
    pub fn signed(self, decimals: usize) -> String {
        let signed = |value: f64| format!("{:+.decimals$}", value + 0.0).replace('-', "−");
        let interval = self.interval.map(|(low, high)| format!(" [{}, {}]", signed(low), signed(high)));
        signed(self.value) + &interval.unwrap_or_default()
    }

    pub fn negated(self) -> Self {
        Self { value: -self.value, interval: self.interval.map(|(low, high)| (-high, -low)) }
    }
}

const CRITICAL_Z: f64 = 1.959_963_984_540_054;

fn critical_t(freedom: f64) -> Option<f64> {
    // statrs loses digits here, where the series in 1/freedom (Fisher, 1925) is exact.
    if freedom > 1000.0 {
        let z = CRITICAL_Z;
        return Some(
            z + (z.powi(3) + z) / (4.0 * freedom)
                + (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / (96.0 * freedom.powi(2)),
        );
    }
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - ALPHA / 2.0))
}

/// Holm's adjustment of one family. What could not be tested is no member of it.
pub fn holm(p_values: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut ranked: Vec<(usize, f64)> =
        p_values.iter().enumerate().filter_map(|(index, p)| Some((index, (*p)?))).collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut adjusted = vec![None; p_values.len()];
    let mut highest = 0.0_f64;
    for (rank, &(index, p)) in ranked.iter().enumerate() {
        highest = highest.max(p * (ranked.len() - rank) as f64).min(1.0);
        adjusted[index] = Some(highest);
    }
    adjusted
}

/// The mean of `values`, or `None` if there are none.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Some(values.mean()).filter(|mean| !mean.is_nan())
}
