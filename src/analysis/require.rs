//! Holds an arm's figures against the plan's requirements.

use super::frames::{self, Mode};
use super::metric::Metric;
use super::{Check, Finding, Outcome, Ratio};

/// A bound on a figure, which binds every arm but the baseline.
#[derive(Debug, Clone, PartialEq)]
pub struct Requirement {
    /// As written: `cosine_min`, `time_max`, `max_abs_diff_max`.
    pub key: String,
    pub subject: Subject,
    pub bound: Bound,
    pub limit: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Time,
    Size,
    Memory,
    /// The worst frame of the frame-budget test. It also binds a baseline that is the only arm.
    FrameWorst,
    /// One of the task's figures of accuracy.
    Figure(&'static Metric),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Min,
    Max,
}

/// `modes` are those of the frame-budget test.
pub fn check(requirement: &Requirement, outcome: &Outcome, modes: &[Mode]) -> Check {
    let value = match requirement.subject {
        Subject::Time => {
            let total = outcome.findings.iter().find_map(|finding| match finding {
                Finding::TotalDisagrees { total, .. } => Some(total.get()),
                _ => None,
            });
            outcome.time.and_then(|time| time.high).map(|high| high.get().max(total.unwrap_or(0.0)))
        }
        Subject::Size => outcome.size_ratio.map(Ratio::get),
        Subject::Memory => outcome.memory_ratio.map(Ratio::get),
        Subject::FrameWorst => frames::worst(&outcome.frames, modes),
        Subject::Figure(metric) => outcome.accuracy.get(metric.name).and_then(|figure| figure.get()),
    };
    judge(requirement, value)
}

/// A figure that could not be measured fails: nothing shows that it holds.
pub fn judge(requirement: &Requirement, value: Option<f64>) -> Check {
    let holds = value.is_some_and(|value| match requirement.bound {
        Bound::Min => value >= requirement.limit,
        Bound::Max => value <= requirement.limit,
    });
    Check { key: requirement.key.clone(), limit: requirement.limit, value, holds }
}
