//! Times the arms against each other.

pub(super) mod design;
mod pilot;
mod replicates;
mod schedule;
mod slowdown;
mod state;
mod totals;

use anyhow::Result;

use super::runner::Runner;
use crate::clock::Clock;
pub use schedule::{Phase, Sample};
pub(crate) use state::{COLD_TICKS, Timing};

pub(crate) fn run(runner: &mut Runner, clock: &dyn Clock, is_answered: replicates::Question) -> Result<Timing> {
    let protocol = &runner.comparison.protocol;
    if protocol.only_accuracy {
        return Ok(Timing::new(design::Design::none(runner.arms.len()), protocol.margin));
    }
    let timing = replicates::run(runner, clock, is_answered)?;
    totals::find_contradictions(runner, &timing)?;
    Ok(timing)
}
