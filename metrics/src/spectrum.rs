//! Eigenvalues, and the scores that follow from them.

use ndarray::Array2;

use crate::Error;
use crate::eigen::eigenvalues;

/// The eigenvalues λ of a [`Sample`](crate::Sample). Every order's score is a cheap function of them.
#[derive(Debug, Clone, PartialEq)]
pub struct Spectrum {
    /// Never empty.
    eigenvalues: Vec<f64>,
}

impl Spectrum {
    /// The spectrum of a matrix whose trace is 1, and of which only the lower triangle is read. It is
    /// indefinite if an eigenvalue is below −`tolerance`.
    pub(crate) fn of(matrix: &Array2<f64>, input_noise: f64, tolerance: f64) -> Result<Self, Error> {
        // No entry of a semi-definite matrix exceeds its trace, and a huge one could overflow in the solver.
        if let Some(entry) = matrix.iter().find(|entry| entry.abs() > 2.0) {
            return Err(Error::Indefinite { eigenvalue: 1.0 - entry.abs() });
        }
        let mut eigenvalues = eigenvalues(matrix);
        let lowest = eigenvalues.iter().copied().fold(0.0, f64::min);
        if lowest < -tolerance {
            return Err(Error::Indefinite { eigenvalue: lowest });
        }

        // Round-off would inflate every order below 1, where λ^q is far larger than λ. It falls on both
        // sides of zero, so a negative eigenvalue measures it directly.
        let solver_noise = 16.0 * f64::EPSILON * matrix.nrows() as f64;
        let noise = input_noise.max(solver_noise).max(-2.0 * lowest);
        eigenvalues.sort_by(|a, b| b.total_cmp(a));
        eigenvalues.truncate(eigenvalues.partition_point(|&value| value > noise).max(1));
        let total: f64 = eigenvalues.iter().sum();
        eigenvalues.iter_mut().for_each(|value| *value /= total);
        Ok(Self { eigenvalues })
    }

    /// The positive eigenvalues, largest first. They sum to 1.
    pub fn eigenvalues(&self) -> &[f64] {
        &self.eigenvalues
    }

    /// The Vendi Score, exp(−Σ λ ln λ): from 1, if all items are the same, to n, if all are unrelated.
    pub fn score(&self) -> f64 {
        self.effective_number(-self.sum(|value| value * value.ln()))
    }

    /// The Vendi Score of order `q`: (Σ λ^q)^(1/(1−q)).
    ///
    /// Low orders count rare items more. Order 0 is the rank, order 1 is [`score`](Self::score), and
    /// [`f64::INFINITY`] gives 1/max λ. The score never rises with `q`.
    ///
    /// ```
    /// let spectrum = vendi::Sample::from_vectors(&[[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])?.spectrum()?;
    /// assert_eq!(spectrum.score_of_order(0.0)?, 2.0);
    /// assert!((spectrum.score_of_order(2.0)? - 1.8).abs() < 1e-12);
    /// assert!((spectrum.score_of_order(f64::INFINITY)? - 1.5).abs() < 1e-12);
    /// # Ok::<(), vendi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidOrder`], if `q` is negative or NaN.
    pub fn score_of_order(&self, q: f64) -> Result<f64, Error> {
        let largest = self.eigenvalues[0];
        let entropy = match q {
            _ if q.is_nan() || q < 0.0 => return Err(Error::InvalidOrder { q }),
            0.0 => return Ok(self.eigenvalues.len() as f64),
            1.0 => return Ok(self.score()),
            f64::INFINITY => -largest.ln(),
            // Near order 1 the formula is 0/0, so sum λ^q − λ directly.
            0.5..1.5 => self.sum(|value| value * ((q - 1.0) * value.ln()).exp_m1()).ln_1p() / (1.0 - q),
            // At high orders λ^q underflows, so factor out the largest.
            _ => q / (1.0 - q) * largest.ln() + self.sum(|value| (value / largest).powf(q)).ln() / (1.0 - q),
        };
        Ok(self.effective_number(entropy))
    }

    fn sum(&self, term: impl Fn(f64) -> f64) -> f64 {
        self.eigenvalues.iter().copied().map(term).sum()
    }

    /// Round-off must not carry a score past its bounds.
    fn effective_number(&self, entropy: f64) -> f64 {
        entropy.exp().clamp(1.0, self.eigenvalues.len() as f64)
    }
}
