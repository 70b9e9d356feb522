//! Divides each GPU arm's pass into its phases, in passes of their own.

use std::time::Duration;

use anyhow::Result;

use super::Measured;
use super::runner::Runner;
use crate::analysis::stats::median;
use crate::analysis::{Finding, Ratio, Shares, Verdict};
use crate::wire::{JobArm, Step};

/// About this much time goes to one arm's shares, within these counts of passes.
const EFFORT: Duration = Duration::from_secs(2);
const PASSES: (u32, u32) = (4, 100);

/// A pass within this many empty round trips is mostly the round trip.
const NEAR_THE_FLOOR: f64 = 3.0;

/// The floor is a pass of microseconds, so it takes many to know it.
const FLOOR_PASSES: u32 = 40;

pub fn add(runner: &mut Runner, measured: &mut Measured) -> Result<()> {
    for arm in runner.live() {
        if runner.comparison.model.arms[arm].is_on_cpu() {
            measured.outcome(arm).shares = Some(Shares::without_transfer());
            continue;
        }
        if measured.outcome(arm).findings.iter().any(|finding| matches!(finding, Finding::NotOnGpu { .. })) {
            continue;
        }
        runner.phase("separating compute from transfer");
        let floor = near_the_floor(runner, measured, arm)?;
        let (warmup, passes) = measured.affordable(arm, EFFORT / 2, PASSES);
        let input = runner.stage(runner.comparison.input_of(0))?;
        let steps = [
            Step::Load { arm },
            Step::Warm { arm, input: input.clone(), passes: warmup },
            Step::Phases { arm, input, passes },
        ];
        let answers = runner.investigate(runner.arms(), &steps)?;
        let outcome = measured.outcome(arm);
        match answers {
            Ok(answers) => match Shares::of(answers.phases(2)?) {
                Ok(shares) => {
                    let blurred = |finding: &Finding| matches!(finding, Finding::CpuPingPong { .. });
                    let pure = floor.is_none() && !outcome.findings.iter().any(blurred);
                    outcome.findings.extend(shares.findings(pure));
                    outcome.shares = Some(shares);
                }
                Err(why) => outcome.findings.push(why),
            },
            Err(error) => outcome.findings.push(Finding::NotMeasured { what: "shares".into(), error }),
        }
        outcome.findings.extend(floor.map(|floors| Finding::TooSmallForGpu { floors }));
    }
    runner.tidy()
}

/// Whether some arm on the CPU is shown to beat this one.
fn loses_to_the_cpu(runner: &Runner, measured: &Measured, arm: usize) -> bool {
    let outcome = |arm: usize| &measured.measurement.arms[arm].outcome;
    let interval = |arm| if arm == 0 { Some((1.0, 1.0)) } else { outcome(arm).time?.interval() };
    let on_cpu =
        |&rival: &usize| runner.comparison.model.arms[rival].is_on_cpu() && outcome(rival).verdict != Verdict::Failed;
    let mut rivals = runner.live().into_iter().filter(on_cpu);
    rivals.any(|rival| interval(rival).zip(interval(arm)).is_some_and(|((_, high), (low, _))| high < low))
}

/// The arm's pass ÷ that of an empty model on the same backend, if the arm loses and the two are close.
fn near_the_floor(runner: &mut Runner, measured: &Measured, arm: usize) -> Result<Option<Ratio>> {
    let (Some(empty), Some(clock)) = (&runner.comparison.empty_graph, measured.clocks[arm]) else { return Ok(None) };
    if !loses_to_the_cpu(runner, measured, arm) {
        return Ok(None);
    }
    let floor =
        JobArm { graphs: vec![empty.graph.clone()], program: Default::default(), ..runner.arms().swap_remove(arm) };
    let input = runner.stage_tensors(&empty.input)?;
    let steps = [Step::Load { arm: 0 }, Step::Warm { arm: 0, input, passes: FLOOR_PASSES }];
    let Ok(answers) = runner.investigate(vec![floor], &steps)? else { return Ok(None) };
    let floor = Duration::from_nanos(median(answers.samples(1)?.iter().map(|&ns| ns as f64)) as u64);
    Ok(Ratio::of_durations(clock.median, floor).filter(|floors| floors.get() <= NEAR_THE_FLOOR))
}
