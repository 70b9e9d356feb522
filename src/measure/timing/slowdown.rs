//! Watches whether a phone's baseline slows through the run, which shows throttling that no sensor reports.

use std::time::Duration;

use anyhow::Result;

use super::design::Design;
use super::schedule::Replicate;
use crate::analysis::stats::median;
use crate::analysis::{Finding, Ratio};
use crate::device::Batch;
use crate::measure::runner::Runner;
use crate::wire::Step;

/// Well over what two loads of one file can differ by.
const SLOWED: f64 = 1.25;

/// A slow pass may be bad luck, so it must repeat in so many new processes.
const TRIES: usize = 3;

/// A phone that has not recovered after so many rests, each twice as long as the last, is measured as it is.
const MOST_RESTS: u32 = 3;

#[derive(Default)]
pub(super) struct Slowdown {
    /// The baseline's pass in the very first replicate, in nanoseconds.
    first: Option<f64>,
    rests: u32,
    /// In the batches that were kept.
    worst: Option<f64>,
}

impl Slowdown {
    /// Times the baseline on the first replicate's input again, after a batch that `took` so long.
    pub(super) fn check(
        &mut self,
        runner: &mut Runner,
        design: &Design,
        batch: &[Replicate],
        took: Duration,
    ) -> Result<Batch> {
        let Some(replicate) = batch.first().filter(|_| runner.device.phone().is_some()) else { return Ok(Batch::Kept) };
        let first = *self.first.get_or_insert(replicate.bursts[0].1.typical().as_nanos() as f64);
        let mut slowed = f64::INFINITY;
        for _ in 0..TRIES {
            slowed = slowed.min(pass(runner, design)? / first.max(1.0));
            if slowed < SLOWED {
                return Ok(Batch::Kept);
            }
        }
        if self.rests < MOST_RESTS && runner.device.rest(took * (2 << self.rests))? {
            self.rests += 1;
            return Ok(Batch::Spoiled);
        }
        self.worst = Some(self.worst.map_or(slowed, |worst| worst.max(slowed)));
        Ok(Batch::Kept)
    }

    pub(super) fn finding(&self) -> Option<Finding> {
        self.worst.map(|worst| Finding::BaselineSlowed { by: Ratio::from_log(worst.ln()) })
    }
}

fn pass(runner: &mut Runner, design: &Design) -> Result<f64> {
    let (input, dropped) = (runner.stage(runner.comparison.input_of(0))?, design.dropped[0]);
    let answers = runner.run(&[
        Step::Load { arm: 0 },
        Step::Warm { arm: 0, input: input.clone(), passes: design.warmup },
        Step::Time { arm: 0, input, dropped, timed: design.timed, batch: design.batch },
    ])?;
    Ok(median(answers.samples(2)?.iter().skip(dropped as usize).map(|&ns| ns as f64)) / f64::from(design.batch))
}
