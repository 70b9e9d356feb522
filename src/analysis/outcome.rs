//! What a comparison found for one arm. No field here can hold a measured duration.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::budget::BudgetCheck;
use super::frames::{FrameCost, Mode};
use super::intervals::Interval;
use super::metric::Metric;
use super::{Estimate, Fallback, Figure, Finding, Operators, Ratio, Shares, Verdict};
use crate::text::Redactable;

/// Ratios are this arm ÷ the baseline, so the baseline has none but `cold_ratio` and `new_shape_ratio`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub name: String,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Redactable>,
    /// Passes in the replicates, warm-up and dropped ones included.
    pub passes: u64,
    /// How many replicates it took part in, if it had lost before the others were done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_after: Option<usize>,
    /// From the medians of bursts. It carries the verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Estimate>,
    /// From the minima of bursts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub best: Option<Estimate>,
    /// Of a decode loop: the time to its first token, any encoder included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_token: Option<Estimate>,
    /// Of a decode loop: the time for each later token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_token: Option<Estimate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size_ratio: Option<Ratio>,
    /// From the loads of the replicates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_ratio: Option<Estimate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_ratio: Option<Ratio>,
    /// The arm's first pass in a new process ÷ its own warm pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cold_ratio: Option<Ratio>,
    /// Its first pass at a shape that its session has not seen ÷ a warm pass at that shape.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_shape_ratio: Option<Ratio>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operators: Option<Operators>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub accuracy: IndexMap<String, Figure>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub accuracy_intervals: IndexMap<String, Interval>,
    /// On another device: its outputs against the host's, for the same files.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub parity: IndexMap<String, Figure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shares: Option<Shares>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub frames: IndexMap<Mode, FrameCost>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Check>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub budget: Vec<BudgetCheck>,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

impl Outcome {
    /// An arm about which nothing is known but its verdict.
    pub fn new(name: &str, verdict: Verdict) -> Self {
        Self {
            name: name.to_owned(),
            verdict,
            error: None,
            passes: 0,
            left_after: None,
            load_ratio: None,
            accuracy_intervals: IndexMap::new(),
            budget: Vec::new(),
            time: None,
            best: None,
            first_token: None,
            next_token: None,
            size_ratio: None,
            memory_ratio: None,
            cold_ratio: None,
            new_shape_ratio: None,
            operators: None,
            fallback: None,
            accuracy: IndexMap::new(),
            parity: IndexMap::new(),
            shares: None,
            frames: IndexMap::new(),
            requirements: Vec::new(),
            findings: Vec::new(),
        }
    }
}

/// One `require` key, judged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub key: String,
    pub limit: f64,
    /// What was held against the limit: for `time_max` and under `confidence`, the worse end of the interval. `None` where it
    /// could not be measured, which fails the requirement.
    pub value: Option<f64>,
    pub holds: bool,
    /// False while the figure's interval holds the limit. Absent in entries of 0.2.0 and before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided: Option<bool>,
    /// About how many inputs would decide it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs_needed: Option<usize>,
}

impl Check {
    pub fn new(key: &str, limit: f64, value: Option<f64>, holds: bool) -> Self {
        Self { key: key.into(), limit, value, holds, decided: Some(value.is_some()), inputs_needed: None }
    }

    /// Whether it bounds a ratio of times.
    pub(crate) fn is_on_time(&self) -> bool {
        ["time_max", "first_token_max", "next_token_max"].contains(&&*self.key)
    }

    /// The figure of accuracy that it bounds, if it bounds one.
    pub(crate) fn metric(&self, among: &[&'static Metric]) -> Option<&'static Metric> {
        let bare = self.key.rsplit_once('_').map(|(bare, _)| bare);
        let is_named = |metric: &&Metric| metric.name == self.key || Some(metric.name) == bare;
        among.iter().copied().find(is_named)
    }
}
