//! The exit status that a result calls for.

use crate::analysis::Verdict;
use crate::ledger::Measurement;

/// How a command ended. A later one outranks an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Done = 0,
    /// Done, and a requirement, gate or check failed.
    CheckFailed = 1,
    /// Bad input, or something could not be measured. Any `Err` ends so too.
    NotMeasured = 2,
}

impl Status {
    pub fn of(measurement: &Measurement) -> Self {
        let arms = measurement.arms.iter().map(|arm| &arm.outcome);
        let status = arms.map(|arm| match arm.verdict {
            Verdict::Failed => Self::NotMeasured,
            _ if arm.scorer_error().is_some() => Self::NotMeasured,
            _ if measurement.lacks_candidate() => Self::CheckFailed,
            _ if measurement.is_choosing() => Self::Done,
            _ if arm.is_broken() || arm.requirements.iter().any(|check| !check.holds) => Self::CheckFailed,
            _ => Self::Done,
        });
        status.fold(Self::Done, Self::max)
    }
}
