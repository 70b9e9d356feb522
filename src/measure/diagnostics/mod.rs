//! Explanations of a result: where an arm's time goes, what it costs a frame, and whether a device computes rightly.

mod denormals;
mod frames;
mod interface;
mod new_shape;
mod parity;
mod profile;
mod shares;

use anyhow::Result;

use super::runner::Runner;
use super::timing::Timing;
use interface::Diagnostic;

/// Each may rest on what those before it found, in any arm.
static DIAGNOSTICS: &[&dyn Diagnostic] = &[
    &profile::Profiling,
    &denormals::Denormals,
    &new_shape::NewShape,
    &shares::Transfer,
    &frames::FrameBudget,
    &parity::Parity,
];

pub(crate) fn run(runner: &mut Runner, timing: &Timing) -> Result<()> {
    for diagnostic in DIAGNOSTICS {
        for arm in runner.live() {
            let is_wanted = !runner.comparison.protocol.only_accuracy || diagnostic.finds_faults(runner, arm);
            if is_wanted && diagnostic.applies(runner, arm) {
                diagnostic.examine(runner, timing, arm)?;
            }
        }
    }
    runner.tidy()
}
