//! Divides each GPU arm's pass into its phases, in passes of their own.

use std::time::Duration;

use anyhow::Result;

use super::interface::Diagnostic;
use crate::analysis::stats::median;
use crate::analysis::{Finding, Ratio, Shares};
use crate::measure::runner::Runner;
use crate::measure::timing::Timing;
use crate::wire::{JobArm, Step};

/// About this much time goes to one arm's shares, within these counts of passes.
const EFFORT: Duration = Duration::from_secs(2);
const PASSES: (u32, u32) = (4, 100);

/// A pass within this many empty round trips is mostly the round trip.
const NEAR_THE_FLOOR: f64 = 3.0;

/// The floor is a pass of microseconds, so it takes many to know it.
const FLOOR_PASSES: u32 = 40;

pub(crate) struct Transfer;

impl Diagnostic for Transfer {
    fn applies(&self, runner: &Runner, arm: usize) -> bool {
        !runner.arms[arm].diagnosed.iter().any(|finding| matches!(finding, Finding::NotOnGpu { .. }))
    }

    fn examine(&self, runner: &mut Runner, timing: &Timing, arm: usize) -> Result<()> {
        if runner.arms[arm].planned.backend.is_on_cpu {
            runner.arms[arm].outcome.shares = Some(Shares::without_transfer());
            return Ok(());
        }
        runner.phase("separating compute from transfer");
        let floor = near_the_floor(runner, arm)?;
        let (warmup, passes) = timing.affordable(&runner.arms[arm], EFFORT / 2, PASSES);
        let input = runner.stage(runner.comparison.input_of(0))?;
        let steps = [
            Step::Load { arm },
            Step::Warm { arm, input: input.clone(), passes: warmup },
            Step::Phases { arm, input, passes },
        ];
        let answers = runner.investigate(runner.job_arms(), &steps)?;
        let arm = &mut runner.arms[arm];
        match answers {
            Ok(answers) => match Shares::of(answers.phases(2)?) {
                Ok(shares) => {
                    let blurred = |finding: &Finding| matches!(finding, Finding::CpuPingPong { .. });
                    let pure = floor.is_none() && !arm.diagnosed.iter().any(blurred);
                    arm.diagnosed.extend(shares.findings(pure));
                    arm.outcome.shares = Some(shares);
                }
                Err(why) => arm.diagnosed.push(why),
            },
            Err(error) => arm.not_measured("shares", error),
        }
        arm.diagnosed.extend(floor.map(|floors| Finding::TooSmallForGpu { floors }));
        Ok(())
    }
}

/// Whether some arm on the CPU is shown to beat this one.
fn loses_to_the_cpu(runner: &Runner, arm: usize) -> bool {
    let interval = |arm: usize| if arm == 0 { Some((1.0, 1.0)) } else { runner.arms[arm].outcome.time?.interval() };
    let mut rivals = runner.live().into_iter().filter(|&rival| runner.arms[rival].planned.backend.is_on_cpu);
    rivals.any(|rival| interval(rival).zip(interval(arm)).is_some_and(|((_, high), (low, _))| high < low))
}

/// The arm's pass ÷ that of an empty model on the same backend, if the arm loses and the two are close.
fn near_the_floor(runner: &mut Runner, arm: usize) -> Result<Option<Ratio>> {
    let own = &runner.arms[arm];
    let (Some(empty), Some(clock)) = (&own.prepared.empty_graph, own.clock.clone()) else { return Ok(None) };
    if !loses_to_the_cpu(runner, arm) {
        return Ok(None);
    }
    let floor = JobArm { graphs: vec![empty.graph.clone()], program: Default::default(), ..own.for_job() };
    let input = runner.device.stage(&empty.input)?;
    let steps = [Step::Load { arm: 0 }, Step::Warm { arm: 0, input, passes: FLOOR_PASSES }];
    let Ok(answers) = runner.investigate(vec![floor], &steps)? else { return Ok(None) };
    let floor = Duration::from_nanos(median(answers.samples(1)?.iter().map(|&ns| ns as f64)) as u64);
    Ok(Ratio::of_durations(clock.median, floor).filter(|floors| floors.get() <= NEAR_THE_FLOOR))
}
