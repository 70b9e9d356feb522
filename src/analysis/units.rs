//! Numbers without units: the only measured figures that an entry can hold.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::number::Rounded;

/// One amount divided by another of the same kind.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Ratio(f64);

impl Ratio {
    /// `None` where either amount is zero, since no ratio describes that.
    pub(crate) fn of_durations(this: Duration, other: Duration) -> Option<Self> {
        Self::divide(this.as_secs_f64(), other.as_secs_f64())
    }

    pub(crate) fn of_counts(this: u64, other: u64) -> Option<Self> {
        Self::divide(this as f64, other as f64)
    }

    /// From a difference of natural logarithms.
    pub(crate) fn from_log(difference: f64) -> Self {
        Self(difference.exp())
    }

    fn divide(this: f64, other: f64) -> Option<Self> {
        (this > 0.0 && other > 0.0).then(|| Self(this / other))
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

impl From<Ratio> for f64 {
    fn from(ratio: Ratio) -> Self {
        ratio.0
    }
}

/// A part of a whole, from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Share(f64);

impl Share {
    pub(super) fn percent(self) -> String {
        format!("{:.0}%", self.get() * 100.0)
    }

    pub fn of(part: f64, whole: f64) -> Self {
        Self(if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 })
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

/// A ratio and its interval, whose ends are `None` when there were too few replicates.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub ratio: Ratio,
    pub low: Option<Ratio>,
    pub high: Option<Ratio>,
}

impl Estimate {
    /// Whether its interval lies within this fraction of its ratio.
    pub(crate) fn is_within(self, precision: f64) -> bool {
        let ratio = self.ratio.get();
        self.interval().is_some_and(|(low, high)| low >= ratio * (1.0 - precision) && high <= ratio * (1.0 + precision))
    }

    pub fn interval(&self) -> Option<(f64, f64)> {
        Some((self.low?.get(), self.high?.get()))
    }

    pub fn rounded(&self, margin: f64) -> Rounded {
        Rounded::new(self.ratio.get(), self.interval(), margin)
    }
}

/// A figure of accuracy.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Figure {
    Flag(bool),
    Count(u64),
    Number(f64),
    /// It could not be computed, and is `null` in JSON. A finding says why.
    Unknown,
}

impl Figure {
    pub fn number(value: f64) -> Self {
        if value.is_finite() { Self::Number(value) } else { Self::Unknown }
    }

    pub fn get(self) -> Option<f64> {
        match self {
            Self::Flag(flag) => Some(f64::from(u8::from(flag))),
            Self::Count(count) => Some(count as f64),
            Self::Number(value) => Some(value),
            Self::Unknown => None,
        }
    }
}
