//! What many series together show of the noise in each: the moderated t of empirical Bayes.
//!
//! Five nights say little about a spread, so Student's t at a rate that 200 series share is too wide to see a 25% step.
//! The more alike the spreads of all series are, the more degrees of freedom each can borrow from the others.

use statrs::function::gamma::digamma;
use statrs::statistics::Statistics;

use super::Measure;
use super::moments::Moments;

/// However alike the others are, this series may be the exception.
const MOST_FREEDOM: f64 = 10.0;
/// With this many degrees of freedom, Student's t is as good as normal.
const KNOWN: f64 = 1000.0;
/// A spread under this part of the floor is taken to be that large, since zero has no logarithm.
const LEAST_SPREAD: f64 = 0.25;

/// A scaled inverse chi-squared distribution of the series' variances.
pub(crate) struct Pool {
    variance: f64,
    freedom: f64,
}

/// The variance of ln s² where s² has `freedom` degrees of freedom: trigamma of half of them, by its series.
fn scatter(freedom: f64) -> f64 {
    let inverse = 2.0 / freedom;
    inverse + inverse.powi(2) / 2.0 + inverse.powi(3) / 6.0
}

/// The mean of ln s² − ln σ².
fn bias(freedom: f64) -> f64 {
    digamma(freedom / 2.0) - (freedom / 2.0).ln()
}

impl Pool {
    /// Matches the mean and variance of ln s². `None` for a lone series.
    pub(crate) fn of<'a>(measure: Measure, all: impl Iterator<Item = &'a Moments>) -> Option<Self> {
        let (logs, chance): (Vec<f64>, Vec<f64>) = all
            .map(|one| {
                let variance = f64::max(one.variance(), (LEAST_SPREAD * measure.floor(one.mean)).powi(2));
                (variance.ln() - bias(one.freedom), scatter(one.freedom))
            })
            .unzip();
        let others = logs.len().checked_sub(1).filter(|&others| others > 0)?;
        // What chance does not explain is how much the series really differ. Trigamma's inverse is near 1/y + 1/2.
        let freedom = 1.0 + 2.0 / f64::max((&logs).variance() - chance.mean(), 0.001);
        let variance = (logs.mean() + bias(freedom)).exp();
        Some(Self { variance, freedom: f64::min(freedom, f64::min(MOST_FREEDOM, others as f64)) })
    }

    /// A series' moments as if its spread were known: the larger of its own and the pool's.
    pub(crate) fn settle(&self, own: &Moments) -> Moments {
        Moments { squares: KNOWN * f64::max(self.variance, own.variance()), freedom: KNOWN, ..*own }
    }

    /// A series' moments with the pool's evidence added. It never makes a series quieter than it has been.
    pub(crate) fn lend(&self, own: &Moments) -> Moments {
        let squares = own.squares + self.freedom * f64::max(self.variance, own.variance());
        Moments { squares, freedom: own.freedom + self.freedom, ..*own }
    }
}
