//! Times the arms against each other.

pub(super) mod design;
mod pilot;
mod replicates;
mod schedule;
mod totals;

use anyhow::Result;

use super::runner::Runner;
use crate::clock::Clock;
pub(crate) use replicates::Timing;
pub use schedule::{Phase, Sample};

/// A cold pass cannot be timed together with others, so a shorter one would give a figure made of rounding.
pub(crate) const COLD_TICKS: u64 = 10;

pub(crate) fn run(runner: &mut Runner, clock: &dyn Clock) -> Result<Timing> {
    let timing = replicates::run(runner, clock)?;
    totals::find_contradictions(runner, &timing)?;
    Ok(timing)
}
