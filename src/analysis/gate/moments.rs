//! The mean and spread of a level, and the tests of a value against it.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Measure;

/// An entry this unlikely is held back until the next shows whether it starts a new level.
const SUSPECT_RATE: f64 = 0.01;
/// An entry or a run this unlikely is a stray, and stays out so that it does not widen the limit.
pub(crate) const STRAY_RATE: f64 = 0.00005;
/// No test here has a rate over 1%, so a smaller t passes without the cost of finding its tail.
const LEAST_T: f64 = 2.3;

/// Whether Student's t gives `gap` ÷ `error` a one-sided chance under `rate`.
pub(crate) fn is_unlikely(gap: f64, error: f64, freedom: f64, rate: f64) -> bool {
    let t = gap / error.max(f64::EPSILON);
    t > LEAST_T && StudentsT::new(0.0, 1.0, freedom).is_ok_and(|curve| curve.sf(t) < rate)
}

/// The running mean and variance of some badnesses, by Welford's method.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Moments {
    pub count: f64,
    pub mean: f64,
    /// These two may also hold what an earlier level showed of the spread.
    pub squares: f64,
    pub freedom: f64,
}

impl Moments {
    pub(crate) fn add(&mut self, value: f64) {
        let gap = value - self.mean;
        self.freedom += self.count.min(1.0);
        self.count += 1.0;
        self.mean += gap / self.count;
        self.squares += gap * (value - self.mean);
    }

    pub(crate) fn with(mut self, places: &[usize], values: &[f64]) -> Self {
        places.iter().for_each(|&place| self.add(values[place]));
        self
    }

    pub(crate) fn variance(&self) -> f64 {
        self.squares / self.freedom
    }

    /// Whether the mean of `count` new values, `gap` from this mean, is over the floor and outside the prediction limit
    /// t · s · √(1/count + 1/n).
    pub(crate) fn excludes(&self, measure: Measure, gap: f64, count: f64, rate: f64) -> bool {
        let error = || (self.variance() * (1.0 / count + 1.0 / self.count)).sqrt();
        gap > measure.floor(self.mean) && is_unlikely(gap, error(), self.freedom, rate)
    }

    /// Whether a value is unlikely here, or is nearer to the `run` of such values just before it.
    pub(crate) fn is_apart(&self, measure: Measure, value: f64, run: &Self) -> bool {
        let gap = (value - self.mean).abs();
        self.excludes(measure, gap, 1.0, SUSPECT_RATE)
            || (run.count > 0.0 && gap > measure.floor(self.mean) && (value - run.mean).abs() < gap)
    }

    pub(crate) fn is_stray(&self, measure: Measure, value: f64) -> bool {
        self.excludes(measure, (value - self.mean).abs(), 1.0, STRAY_RATE)
    }

    pub(crate) fn is_gross(&self, measure: Measure, value: f64) -> bool {
        let gap = (value - self.mean).abs();
        gap > measure.gross(self.mean) && self.excludes(measure, gap, 1.0, SUSPECT_RATE)
    }
}
