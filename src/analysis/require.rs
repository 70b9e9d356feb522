//! Holds an arm's figures against the plan's requirements.

use super::Finding;
use super::{Check, Outcome, Ratio};
use crate::plan::{Bound, Requirement, Subject};

/// `None` for the worst frame, which is measured and judged later.
pub fn check(requirement: &Requirement, outcome: &Outcome) -> Option<Check> {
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
        Subject::FrameWorst => return None,
        Subject::Figure(name) => outcome.accuracy.get(name).and_then(|figure| figure.get()),
    };
    Some(judge(requirement, value))
}

/// A figure that could not be measured fails: nothing shows that it holds.
pub fn judge(requirement: &Requirement, value: Option<f64>) -> Check {
    let holds = value.is_some_and(|value| match requirement.bound {
        Bound::Min => value >= requirement.limit,
        Bound::Max => value <= requirement.limit,
    });
    Check { key: requirement.key.clone(), limit: requirement.limit, value, holds }
}
