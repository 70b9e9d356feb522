//! Holds an arm's figures against the plan's requirements.

use super::frames::{self, Mode};
use super::intervals::{Interval, Losses};
use super::metric::{Metric, Scale};
use super::{Check, Estimate, Finding, Outcome, Ratio};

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
    FirstToken,
    NextToken,
    Size,
    Memory,
    /// The worst frame of the frame-budget test. It also binds a baseline that is the only arm.
    FrameWorst,
    /// One of the task's figures of accuracy.
    Figure(&'static Metric),
}

impl Subject {
    /// Whether it is a ratio of times, which is judged by its interval.
    pub(crate) fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::FirstToken | Self::NextToken)
    }

    pub(crate) fn time(self, outcome: &Outcome) -> Option<Estimate> {
        match self {
            Self::Time => outcome.time,
            Self::FirstToken => outcome.first_token,
            Self::NextToken => outcome.next_token,
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Min,
    Max,
}

/// `modes` are those of the frame-budget test.
pub fn check(requirement: &Requirement, outcome: &Outcome, modes: &[Mode]) -> Check {
    let time = requirement.subject.time(outcome);
    let value = match requirement.subject {
        Subject::Time => {
            let total = outcome.findings.iter().find_map(|finding| match finding {
                Finding::TotalDisagrees { total, .. } => Some(total.get()),
                _ => None,
            });
            time.and_then(|time| time.high).map(|high| high.get().max(total.unwrap_or(0.0)))
        }
        Subject::FirstToken | Subject::NextToken => time.and_then(|time| time.high).map(Ratio::get),
        Subject::Size => outcome.size_ratio.map(Ratio::get),
        Subject::Memory => outcome.memory_ratio.map(Ratio::get),
        Subject::FrameWorst => frames::worst(&outcome.frames, modes),
        Subject::Figure(metric) => outcome.accuracy.get(metric.name).and_then(|figure| figure.get()),
    };
    let mut check = judge(requirement, value);
    if requirement.subject.is_time() {
        check.decided = Some(check.holds || time.and_then(|time| time.low).is_some_and(|low| low.get() > check.limit));
    }
    check
}

/// A figure that could not be measured fails: nothing shows that it holds.
pub fn judge(requirement: &Requirement, value: Option<f64>) -> Check {
    let holds = value.is_some_and(|value| match requirement.bound {
        Bound::Min => value >= requirement.limit,
        Bound::Max => value <= requirement.limit,
    });
    Check::new(&requirement.key, requirement.limit, value, holds)
}

/// Says whether the inputs settle a `check` on accuracy. With `is_strict`, it holds only if they do.
pub(crate) fn weigh(check: &mut Check, requirement: &Requirement, losses: &Losses, confidence: f64, is_strict: bool) {
    let (Subject::Figure(metric), Some(_)) = (requirement.subject, check.value) else { return };
    let Interval { low, high } = metric.interval(losses, confidence);
    let worse = if requirement.bound == Bound::Min { low } else { high };
    let at_worst = judge(requirement, Some(worse));
    let limit = metric.loss(requirement.limit);
    let surely_fails = match metric.is_higher_better() == (requirement.bound == Bound::Min) {
        true => losses.is_surely_over(limit, confidence),
        false => losses.interval(confidence).high < limit,
    };
    if is_strict {
        (check.value, check.holds) = (at_worst.value, at_worst.holds);
    }
    check.decided = Some(at_worst.holds || surely_fails);
    check.inputs_needed = losses.inputs_to_decide(limit, confidence).filter(|_| check.decided == Some(false));
}

impl Requirement {
    /// How far `value` is from the best that a figure can be ÷ how far it may be.
    pub(crate) fn used(&self, value: f64) -> f64 {
        match (self.subject, self.bound) {
            (Subject::Figure(metric), Bound::Min) if matches!(metric.scale, Scale::Score { .. }) => {
                (1.0 - value) / (1.0 - self.limit).max(f64::EPSILON)
            }
            (_, Bound::Min) => self.limit / value.max(f64::EPSILON),
            (_, Bound::Max) => 1.0 + (value - self.limit) / self.limit.abs().max(f64::EPSILON),
        }
    }
}
