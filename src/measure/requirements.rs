//! Holds each arm against the plan's requirements, and a player's arms against the host's outputs too. Pure.

use super::arm::Arm;
use super::comparison::Comparison;
use super::runner::Runner;
use crate::analysis::broken::PARITY_GATE;
use crate::analysis::require::{self, Bound, Requirement, Subject};
use crate::analysis::{Check, Finding};

/// Sentis computes in 32 bits as the host does, so an output that is off by this much is wrong.
const MOST_PARITY_ERROR: f64 = 0.05;

pub(crate) fn check(runner: &mut Runner) {
    let comparison = runner.comparison;
    let mut required = Vec::from_iter(&comparison.model.require);
    required.sort_by_key(|requirement| requirement.subject == Subject::FrameWorst);
    for index in runner.live() {
        let arm = &mut runner.arms[index];
        // A plan with one arm can only bound its frames.
        if index > 0 || comparison.arms.len() == 1 {
            required.iter().for_each(|requirement| hold(arm, requirement, comparison));
        }
        if let Some(value) = arm.parity_error.filter(|_| arm.planned.backend.is_in_player()) {
            let (limit, holds) = (MOST_PARITY_ERROR, value.is_some_and(|error| error <= MOST_PARITY_ERROR));
            arm.outcome.requirements.push(Check { key: PARITY_GATE.into(), limit, value, holds });
        }
    }
}

fn hold(arm: &mut Arm, requirement: &Requirement, comparison: &Comparison) {
    if matches!(requirement.subject, Subject::Figure(_)) && arm.leaves_unscored() {
        return arm.outcome.requirements.push(require::judge(requirement, None));
    }
    let modes = comparison.protocol.frames.as_ref().map_or(&[][..], |frames| &frames.modes);
    let check = require::check(requirement, &arm.outcome, modes);
    if let (false, Subject::Figure(metric)) = (check.holds, requirement.subject) {
        let extremes = arm.accuracy.tally.extremes(metric).filter(|_| check.value.is_some());
        let worst = extremes.map(|(lowest, highest)| if requirement.bound == Bound::Min { lowest } else { highest });
        let worst_input = worst.map(|input| comparison.name(input));
        arm.outcome.findings.push(Finding::AccuracyLoss { requirement: requirement.key.clone(), worst_input });
    }
    arm.outcome.requirements.push(check);
}
