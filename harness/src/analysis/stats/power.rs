//! How many pairs a difference needs.

use statrs::function::erf::erfc;

use super::{CRITICAL_Z, critical_t};

const POWER: f64 = 0.8;
const POWER_Z: f64 = 0.841_621_233_572_914_4;
const MOST_PAIRS: f64 = 1e7;

/// The fewest pairs at which the paired t-test finds an effect of this size (d_z) four times in five.
pub fn pairs_needed(effect_size: f64) -> Option<u64> {
    // A known variance would need this many, less what the far tail adds.
    let fewest = ((CRITICAL_Z + POWER_Z) / effect_size).powi(2) * (1.0 - 1e-5);
    let fewest = Some(fewest).filter(|&fewest| fewest < MOST_PAIRS)?.max(2.0) as u64;
    (fewest..fewest + 200).find(|&pairs| power(effect_size.abs(), pairs as f64) >= Some(POWER))
}

/// The chance that |Z + δ| > t·S, where S² is χ² over its freedom, by the midpoint rule over S.
fn power(effect_size: f64, pairs: f64) -> Option<f64> {
    const STEPS: u32 = 400;
    let freedom = pairs - 1.0;
    let shift = effect_size * pairs.sqrt();
    let critical = critical_t(freedom)?;
    let reach = 8.0 / (2.0 * freedom).sqrt();
    let (low, high) = ((1.0 - reach).max(0.0), 1.0 + reach);
    let above = |z: f64| erfc(z / 2_f64.sqrt()) / 2.0;
    let (mut chance, mut total) = (0.0, 0.0);
    for s in (0..STEPS).map(|step| low + (high - low) * (f64::from(step) + 0.5) / f64::from(STEPS)) {
        let density = ((freedom - 1.0) * s.ln() - freedom * (s * s - 1.0) / 2.0).exp();
        chance += density * (above(critical * s - shift) + above(critical * s + shift));
        total += density;
    }
    Some(chance / total)
}
