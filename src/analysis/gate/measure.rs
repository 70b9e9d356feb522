//! What a series follows, which way each gets worse, and how large a change has to be to count.

use crate::analysis::metric::{Better, Metric, Scale};

/// Accuracy moves by less than this when sums are merely done in another order.
const ROUNDING: f64 = 1e-5;

/// Something that a series follows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Measure {
    Time,
    Size,
    Memory,
    Accuracy(&'static Metric),
}

impl Measure {
    /// `None` for a figure that is neither better nor worse for being larger, or that only repeats another.
    pub fn of_figure(metric: &'static Metric) -> Option<Self> {
        Some(metric)
            .filter(|metric| !matches!(metric.scale, Scale::Neutral | Scale::Change | Scale::Factor))
            .map(Self::Accuracy)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Size => "size",
            Self::Memory => "memory",
            Self::Accuracy(metric) => metric.name,
        }
    }

    /// On a scale where noise is about symmetric, and more is worse.
    pub(super) fn badness(self, value: f64) -> f64 {
        match self {
            Self::Accuracy(Metric { scale: Scale::Score { .. }, .. }) => 1.0 - value,
            Self::Accuracy(Metric { scale: Scale::Errors | Scale::Own(Better::Lower), .. }) => value,
            Self::Accuracy(Metric { scale: Scale::Distance, .. }) => value.max(ROUNDING).ln(),
            Self::Accuracy(Metric { scale: Scale::Length | Scale::Own(Better::Higher), .. }) => -value,
            _ => value.ln(),
        }
    }

    /// The least change of badness that counts, however steady the series is.
    pub(super) fn floor(self, level: f64) -> f64 {
        match self {
            // The default margin of a verdict.
            Self::Time => 0.02,
            // More than a file's metadata.
            Self::Size => 0.005,
            // Peaks of memory jump by whole arenas.
            Self::Memory => 0.05,
            // The largest of many differences is the least steady figure.
            Self::Accuracy(Metric { scale: Scale::Distance, .. }) => 0.1,
            Self::Accuracy(..) => ROUNDING.max(level.abs() * 0.01),
        }
    }

    /// A change of badness that noise does not give, however few entries there are to say so.
    pub(super) fn gross(self, level: f64) -> f64 {
        if let Self::Accuracy(..) = self { 10.0 * self.floor(level) } else { 0.2 }
    }

    /// Its part of a series' false alarms. Time is the noisiest, so it needs the most.
    pub(super) fn share(self, figures: usize) -> f64 {
        match self {
            Self::Time => 0.6,
            Self::Memory => 0.25,
            Self::Size => 0.05,
            Self::Accuracy(..) => 0.1 / figures as f64,
        }
    }
}
