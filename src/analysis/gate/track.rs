//! One measure through a series.

use super::Measure;

/// With fewer earlier entries, a spread is a guess.
pub const FEWEST: usize = 5;
/// A better level is the usual one after this many entries: a week of nights, which outlasts a weekend.
pub(crate) const SETTLED: usize = 7;
/// One entry's value of a measure.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub value: f64,
    /// Measured under conditions that distort it. It can show a regression, but no recovery.
    pub doubtful: bool,
}

/// One measure through a series, oldest first.
#[derive(Debug, Clone)]
pub struct Track {
    pub measure: Measure,
    pub samples: Vec<Sample>,
    /// The sample whose level the user made the usual one.
    pub accepted: Option<usize>,
}
