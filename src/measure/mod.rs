//! Runs a comparison: schedules jobs on a device until each arm has a verdict.

mod accuracy;
mod answers;
mod assemble;
pub mod built_in;
mod comparison;
mod config;
mod denormals;
mod derived;
mod design;
mod frames;
pub mod logged;
mod memory;
mod new_shape;
mod parity;
mod pilot;
mod prepare;
mod probe;
mod profile;
mod runner;
mod schedule;
mod shares;
mod timing;
mod totals;
mod variant;

use std::time::Duration;

use anyhow::Result;

use crate::analysis::{Clock, Outcome, Row, broken};
use crate::clock;
use crate::device::{Device, Host};
use crate::ledger::{EntryId, Lever, Measurement};
use crate::progress::Progress;
use crate::workspace::LOCAL;
pub use assemble::BUSY;
pub use comparison::{Comparison, EmptyGraph, PreparedArm};
pub use prepare::{Prepared, prepare};
pub use probe::{Probe, probe, survey};
use runner::{BaselineFailed, Runner};
pub use schedule::{Phase, Sample};
pub use variant::fetch_model;

/// What an entry says about a run beyond what was measured.
#[derive(Debug, Clone, Default)]
pub struct Provenance {
    pub run: String,
    pub title: Option<String>,
    pub plan: Option<String>,
    pub device: String,
    pub commit: Option<String>,
    pub command: Vec<String>,
    pub nightly: bool,
    pub follows: Option<EntryId>,
}

#[derive(Debug)]
pub struct Measured {
    pub measurement: Measurement,
    /// Parallel to the arms.
    pub clocks: Vec<Option<Clock>>,
    /// Every pass of the replicates, in the order in which they ran.
    pub samples: Vec<Sample>,
    /// What each arm made of each input, such as transcripts or boxes; parallel to the arms.
    pub rows: Vec<Vec<Row>>,
    /// All timed loads and passes, those outside the replicates too.
    pub in_runtime: Duration,
}

impl Measured {
    fn outcome(&mut self, arm: usize) -> &mut Outcome {
        &mut self.measurement.arms[arm].outcome
    }

    /// The warm-up that timing used, and how many of an arm's passes fit in `effort`, within these bounds.
    fn affordable(&self, arm: usize, effort: Duration, (least, most): (u32, u32)) -> (u32, u32) {
        let fit = self.clocks[arm].map_or(least, |clock| effort.div_duration_f64(clock.median) as u32);
        (self.measurement.protocol.warmup.min(fit.max(1)), fit.clamp(least, most))
    }
}

#[derive(Debug)]
pub struct Ended {
    /// Without a baseline there are no ratios: then this holds each arm's error, if it has one.
    pub result: Result<Measured, Vec<Option<String>>>,
    /// What the runtime printed.
    pub log: String,
}

/// An `Err` means that the device was lost, an input could not be read, or the user interrupted.
pub fn measure(
    comparison: &Comparison,
    device: &mut dyn Device,
    provenance: &Provenance,
    clock: &dyn clock::Clock,
    progress: &Progress,
) -> Result<Ended> {
    let mut runner = Runner::new(comparison, device, progress);
    let mut phases = || -> Result<Measured> {
        let alone = memory::measure(&mut runner)?;
        let accuracy = accuracy::score(&mut runner, &alone)?;
        let timing = timing::run(&mut runner, &alone, clock)?;
        let totals = totals::contradictions(&mut runner, &accuracy, &timing)?;
        let mut measured = assemble::assemble(&runner, provenance, &alone, &accuracy, timing, &totals);
        profile::add(&mut runner, &mut measured)?;
        shares::add(&mut runner, &mut measured)?;
        frames::add(&mut runner, &mut measured)?;
        Ok(Measured { in_runtime: runner.in_runtime, ..measured })
    };
    let result = match phases() {
        Ok(measured) => Ok(measured),
        Err(error) if error.is::<BaselineFailed>() => {
            Err(runner.errors.iter().map(|error| error.as_deref().map(String::from)).collect())
        }
        Err(error) => return Err(error),
    };
    Ok(Ended { result, log: runner.log })
}

/// [`measure`] in real time, and then the check of another device's outputs against the host's.
pub fn measure_and_check(
    comparison: &Comparison,
    device: &mut dyn Device,
    provenance: &Provenance,
    host: &Host,
) -> Result<Ended> {
    let mut ended = measure(comparison, device, provenance, &clock::Monotonic::default(), &host.progress)?;
    if let Ok(measured) = &mut ended.result {
        if device.kind() != LOCAL {
            parity::check(comparison, device, host, measured)?;
        }
        broken::withdraw_verdicts(measured.measurement.arms.iter_mut().map(|arm| &mut arm.outcome));
        measured.measurement.lever = Lever::of(&measured.measurement);
    }
    Ok(ended)
}

/// Runs each arm once, and gives the error of each that fails.
pub fn try_arms(comparison: &Comparison, device: &mut dyn Device, progress: &Progress) -> Result<Vec<Option<String>>> {
    let mut runner = Runner::new(comparison, device, progress);
    accuracy::try_arms(&mut runner)?;
    Ok(runner.errors.iter().map(|error| error.as_deref().map(String::from)).collect())
}
