//! A short job that finds each arm's warm pass time, and how long it takes to settle after a neighbour's turn.

use std::time::Duration;

use anyhow::Result;

use super::design::{Cost, SHORT_PASS, batch_for};
use crate::analysis::stats::median;
use crate::measure::arm::Solo;
use crate::measure::runner::Runner;
use crate::wire::Step;

/// The median of this many bursts, position by position, gives the curve along which an arm settles.
const ROUNDS: usize = 3;

/// The last quarter of a burst is taken as settled, so an arm drops at most 12 passes.
const SAMPLES: usize = 16;

/// A pass this close to the settled ones counts as one of them.
const SETTLED: f64 = 1.03;

/// An arm with long passes takes turns in the pilot only if they use less than this part of the time limit.
const NEIGHBOUR_SHARE: f64 = 0.05;

/// Parallel to the arms, from when each ran alone.
pub(crate) fn rough_costs(runner: &Runner) -> Vec<Cost> {
    let rough = |arm: Solo| Cost {
        load: arm.load,
        pass: arm.pass,
        first_pass: arm.first_pass,
        unevenness: (1.0 + arm.largest_pass.div_duration_f64(arm.pass.max(Duration::from_nanos(1))).max(1.0)) / 2.0,
        settling: 0,
    };
    runner.arms.iter().map(|arm| rough(arm.solo)).collect()
}

/// Parallel to the arms. Only arms with short passes are timed: a long pass refills the caches by
/// itself, and was timed well enough alone. It still empties them for its neighbours.
pub(crate) fn costs(runner: &mut Runner, together: bool) -> Result<Vec<Cost>> {
    let protocol = &runner.comparison.protocol;
    let alone: Vec<Solo> = runner.arms.iter().map(|arm| arm.solo).collect();
    let mut costs = rough_costs(runner);
    let input = runner.stage(runner.comparison.input_of(0))?;
    loop {
        let is_short = |&arm: &usize| together && alone[arm].pass + protocol.pause <= SHORT_PASS;
        let (arms, long): (Vec<usize>, Vec<usize>) = runner.live().into_iter().partition(is_short);
        if arms.is_empty() {
            return Ok(costs);
        }
        let passes: Vec<Duration> = arms.iter().map(|&arm| alone[arm].pass).collect();
        let batch = batch_for(&passes, Duration::from_nanos(runner.hello.tick_ns), protocol.pause);
        let warm = |arm| [Step::Load { arm }, Step::Warm { arm, input: input.clone(), passes: protocol.warmup }];
        let burst = |arm| Step::Time { arm, input: input.clone(), dropped: 0, timed: SAMPLES as u32, batch };
        let mut steps: Vec<Step> = arms.iter().copied().flat_map(warm).collect();
        let turns = |&arm: &usize| alone[arm].load + (alone[arm].pass + protocol.pause) * (ROUNDS * arms.len()) as u32;
        let affordable = protocol.time_limit.mul_f64(NEIGHBOUR_SHARE);
        let neighbour = long.into_iter().filter(|arm| turns(arm) < affordable).max_by_key(|&arm| alone[arm].memory);
        steps.extend(neighbour.map(|arm| Step::Load { arm }));
        let mut burst_steps = vec![Vec::new(); arms.len()];
        for (position, &arm) in (0..ROUNDS).flat_map(|_| arms.iter().enumerate()) {
            steps.extend(neighbour.map(|arm| Step::Warm { arm, input: input.clone(), passes: 1 }));
            burst_steps[position].push(steps.len());
            steps.push(burst(arm));
        }
        let answers = runner.run(&steps)?;
        if !answers.is_whole() {
            continue;
        }
        for (&arm, steps) in arms.iter().zip(burst_steps) {
            let bursts = steps.into_iter().map(|step| answers.samples(step));
            let (settling, sample) = settle(&bursts.collect::<Result<Vec<_>>>()?);
            costs[arm].settling = settling * batch;
            costs[arm].pass = Duration::from_secs_f64(sample / 1e9) / batch;
        }
        return Ok(costs);
    }
}

/// How many samples were still getting faster, and the nanoseconds of a settled one.
fn settle(bursts: &[&[u64]]) -> (u32, f64) {
    let curve: Vec<f64> = (0..SAMPLES).map(|at| median(bursts.iter().map(|burst| burst[at] as f64))).collect();
    let (early, late) = curve.split_at(SAMPLES * 3 / 4);
    let settled = median(late.iter().copied());
    (early.iter().take_while(|&&sample| sample > settled * SETTLED).count() as u32, settled)
}
