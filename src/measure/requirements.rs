//! Holds each arm against the plan's requirements and budgets, and a player's arms against the host's outputs too. Pure.

use super::arm::Arm;
use super::comparison::Comparison;
use super::runner::Runner;
use super::timing::Timing;
use crate::analysis::broken::PARITY_GATE;
use crate::analysis::budget::Resource;
use crate::analysis::metric::Against;
use crate::analysis::require::{self, Bound, Requirement, Subject};
use crate::analysis::timing::Bursts;
use crate::analysis::{Check, Finding};

/// Sentis computes in 32 bits as the host does, so an output that is off by this much is wrong.
const MOST_PARITY_ERROR: f64 = 0.05;

pub(crate) fn check(runner: &mut Runner, timing: &Timing) {
    let comparison = runner.comparison;
    let mut required = Vec::from_iter(comparison.model.require.iter().filter(|one| !is_skipped(one, comparison)));
    required.sort_by_key(|requirement| requirement.subject == Subject::FrameWorst);
    for index in runner.live() {
        let budgets = comparison.model.budget.iter().filter(|_| !comparison.protocol.only_accuracy);
        let (budget, used) = budgets.map(|budget| budget.check(spent(runner, timing, index, budget.resource))).unzip();
        let arm = &mut runner.arms[index];
        arm.outcome.budget = budget;
        if let Some(clock) = &mut arm.clock {
            clock.used = used;
        }
        // A plan with one arm can only bound its frames.
        if index > 0 || comparison.arms.len() == 1 {
            required.iter().for_each(|requirement| hold(arm, requirement, comparison));
        }
        if let Some(value) = arm.parity_error.filter(|_| arm.planned.backend.is_in_player()) {
            let holds = value.is_some_and(|error| error <= MOST_PARITY_ERROR);
            arm.outcome.requirements.push(Check::new(PARITY_GATE, MOST_PARITY_ERROR, value, holds));
        }
    }
}

fn is_skipped(requirement: &Requirement, comparison: &Comparison) -> bool {
    comparison.protocol.only_accuracy && (requirement.subject.is_time() || requirement.subject == Subject::FrameWorst)
}

/// The keys that are not judged, since nothing is timed.
pub(crate) fn skipped(comparison: &Comparison) -> Vec<String> {
    let required = comparison.model.require.iter().filter(|one| is_skipped(one, comparison)).map(|one| one.key.clone());
    let budgets = comparison.model.budget.iter().filter(|_| comparison.protocol.only_accuracy);
    required.chain(budgets.map(|budget| format!("budget.{}", budget.resource))).collect()
}

/// The ends of an interval for what an arm takes, in nanoseconds or bytes.
fn spent(runner: &Runner, timing: &Timing, arm: usize, resource: Resource) -> Option<(f64, f64)> {
    let arm = &runner.arms[arm];
    let ns = |bursts: &Bursts| bursts.typical().as_nanos() as f64;
    let values: Vec<f64> = match resource {
        Resource::Size => return Some(arm.bytes(&runner.hello) as f64).map(|bytes| (bytes, bytes)),
        Resource::Memory => return arm.memory().map(|bytes| (bytes as f64, bytes as f64)),
        Resource::Time => arm.bursts.iter().map(ns).collect(),
        Resource::Load => arm.loads.clone(),
        Resource::FirstToken => arm.bursts.iter().filter_map(|bursts| Some(ns(&bursts.part(0)?))).collect(),
        Resource::NextToken => runner.ns_a_token(arm, 1),
    };
    timing.look(arm.bursts.len()).median(&values)
}

fn judge(arm: &Arm, requirement: &Requirement, comparison: &Comparison) -> Check {
    let modes = comparison.protocol.frames.as_ref().map_or(&[][..], |frames| &frames.modes);
    let mut check = require::check(requirement, &arm.outcome, modes);
    let (Subject::Figure(metric), is_strict) = (requirement.subject, comparison.model.confidence.is_some()) else {
        return check;
    };
    match arm.accuracy.losses(metric) {
        Some(losses) => require::weigh(&mut check, requirement, &losses, comparison.confidence(), is_strict),
        // The inputs are too few for an interval.
        None if metric.can_have_interval() && check.value.is_some() => {
            (check.holds, check.decided) = (check.holds && !is_strict, Some(false));
        }
        None => {}
    }
    check
}

/// As a candidate, the baseline has ratios of 1, perfect agreement, and its own figures against the truth.
pub(crate) fn of_baseline(baseline: &Arm, requirement: &Requirement, comparison: &Comparison) -> Check {
    let value = match requirement.subject {
        Subject::Time | Subject::FirstToken | Subject::NextToken | Subject::Size | Subject::Memory => Some(1.0),
        Subject::Figure(metric) if metric.perfect().is_some() => metric.perfect(),
        Subject::Figure(metric) if !baseline.outcome.accuracy.contains_key(metric.name) => {
            let own = baseline.accuracy.tally.figures().find(|(own, _)| *own == metric);
            own.filter(|_| metric.against != Against::Truth).and_then(|(_, figure)| figure.get())
        }
        _ => return judge(baseline, requirement, comparison),
    };
    require::judge(requirement, value)
}

fn hold(arm: &mut Arm, requirement: &Requirement, comparison: &Comparison) {
    if matches!(requirement.subject, Subject::Figure(_)) && arm.leaves_unscored() {
        return arm.outcome.requirements.push(require::judge(requirement, None));
    }
    let check = judge(arm, requirement, comparison);
    // Under `confidence`, too few inputs fail an arm that has lost nothing.
    let has_lost = !require::check(requirement, &arm.outcome, &[]).holds;
    if let (true, Subject::Figure(metric)) = (has_lost, requirement.subject) {
        let extremes = arm.accuracy.tally.extremes(metric).filter(|_| check.value.is_some());
        let worst = extremes.map(|(lowest, highest)| if requirement.bound == Bound::Min { lowest } else { highest });
        let worst_input = worst.map(|input| comparison.name(input));
        arm.outcome.findings.push(Finding::AccuracyLoss { requirement: requirement.key.clone(), worst_input });
    }
    arm.outcome.requirements.push(check);
}
