//! The seam for an explanation of a result.

use anyhow::Result;

use crate::measure::runner::Runner;
use crate::measure::timing::Timing;

/// Looks into arms that have their verdicts, in jobs of its own. A job that fails there fails no arm, so an `Err` means
/// that the device was lost or the user interrupted.
pub(crate) trait Diagnostic: Sync {
    fn applies(&self, runner: &Runner, arm: usize) -> bool;

    /// Whether it can show the arm to be broken, and so runs even where nothing is timed.
    fn finds_faults(&self, _runner: &Runner, _arm: usize) -> bool {
        false
    }

    /// Runs the job that it needs, and adds to the arm's outcome and findings.
    fn examine(&self, runner: &mut Runner, timing: &Timing, arm: usize) -> Result<()>;
}
