//! One comparison on one device: prepare, score, time, diagnose, choose and assemble, in that order and once.

mod accuracy;
mod answers;
mod arm;
mod assemble;
pub(crate) mod built_in;
pub(crate) mod calibration;
mod choose;
mod comparison;
mod diagnostics;
mod judge;
pub(crate) mod logged;
mod measured;
mod memory;
mod opening;
mod prepare;
mod probe;
mod quantizing;
mod question;
mod requirements;
mod runner;
mod saved;
mod scorer;
#[cfg(test)]
mod second_runtime;
mod timing;
mod variant;

use anyhow::Result;

use crate::clock::{Clock, Monotonic};
use crate::device::{Device, Host};
use crate::progress::Progress;
pub use assemble::BUSY;
pub use comparison::{Comparison, PreparedArm};
pub use measured::{Ended, Measured, Provenance};
pub use prepare::{Prepared, prepare};
pub use probe::{Probe, probe, survey};
use runner::{BaselineFailed, Runner};
pub use saved::Saved;
pub use timing::{Phase, Sample};
pub(crate) use variant::VariantFiles;

/// An `Err` means that the device was lost, an input could not be read, or the user interrupted.
pub fn measure(
    comparison: &Comparison,
    device: &mut dyn Device,
    provenance: &Provenance,
    host: &Host,
) -> Result<Ended> {
    let runner = Runner::new(comparison, device, &host.progress, Some(host));
    run_phases(runner, provenance, &Monotonic::default())
}

/// The same by any clock, and with no host to check the device's outputs against.
pub fn measure_by(
    clock: &dyn Clock,
    comparison: &Comparison,
    device: &mut dyn Device,
    provenance: &Provenance,
) -> Result<Ended> {
    run_phases(Runner::new(comparison, device, &Progress::silent(), None), provenance, clock)
}

fn phases(runner: &mut Runner, provenance: &Provenance, clock: &dyn Clock) -> Result<Measured> {
    accuracy::score(runner)?;
    scorer::run(runner)?;
    memory::measure(runner)?;
    let timing = timing::run(runner, clock, question::is_answered)?;
    judge::each_arm(runner, &timing);
    diagnostics::run(runner, &timing)?;
    requirements::check(runner, &timing);
    let choice = choose::make(runner, &timing);
    Ok(Measured { outputs: runner.saved.take(), ..assemble::measured(runner, timing, choice, provenance) })
}

fn run_phases(mut runner: Runner, provenance: &Provenance, clock: &dyn Clock) -> Result<Ended> {
    let result = match phases(&mut runner, provenance, clock) {
        Ok(measured) => Ok(measured),
        Err(error) if error.is::<BaselineFailed>() => Err(runner.errors()),
        Err(error) => return Err(error),
    };
    Ok(Ended { result, log: runner.log })
}

/// Runs each arm once, and gives the error of each that fails.
pub(crate) fn try_arms(
    comparison: &Comparison,
    device: &mut dyn Device,
    progress: &Progress,
) -> Result<Vec<Option<String>>> {
    let mut runner = Runner::new(comparison, device, progress, None);
    accuracy::try_arms(&mut runner)?;
    Ok(runner.errors())
}
