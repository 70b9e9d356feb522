//! Finds where each arm's time goes, in passes of their own: operators on a CPU, and placement elsewhere.

use std::time::Duration;

use anyhow::{Context, Result};

use super::interface::Diagnostic;
use crate::analysis::stats::median;
use crate::analysis::{Fallback, Operators};
use crate::measure::runner::{BaselineFailed, Runner};
use crate::measure::timing::{Phase, Timing};
use crate::onnx::RoundTrips;
use crate::wire::backend::Placement;
use crate::wire::{Hash, Program, Step};

/// About this much time goes to one arm's profiled passes, within these counts.
const EFFORT: Duration = Duration::from_millis(200);
const PASSES: (u32, u32) = (3, 7);

pub(crate) struct Profiling;

impl Diagnostic for Profiling {
    fn applies(&self, runner: &Runner, arm: usize) -> bool {
        let (backend, graphs) = (runner.arms[arm].planned.backend, &runner.arms[arm].prepared.graphs);
        (backend.times_operators || backend.placement.is_some()) && !graphs.is_empty()
    }

    fn finds_faults(&self, runner: &Runner, arm: usize) -> bool {
        !runner.arms[arm].planned.backend.is_on_cpu
    }

    fn examine(&self, runner: &mut Runner, timing: &Timing, arm: usize) -> Result<()> {
        runner.phase("finding where the time goes");
        let (backend, input) = (runner.arms[arm].planned.backend, runner.comparison.input_of(0));
        let passes = match runner.arms[arm].prepared.program {
            // A GPU node's time is only that of queueing it, and the warm-up shows where it runs.
            _ if !backend.times_operators => 0,
            Program::Single => timing.affordable(&runner.arms[arm], EFFORT, PASSES).1,
            // One pass of a loop is many runs.
            _ => 1,
        };
        let steps = [Step::Profile { arm, input: runner.stage(input)?, passes }];
        let answers = match runner.investigate(runner.job_arms(), &steps)? {
            Ok(answers) => answers,
            Err(error) if backend.hides_fallback => {
                runner.arms[arm].error =
                    Some(error.map(|error| format!("nothing shows that it ran on the GPU: {error}")));
                return if arm == 0 { Err(BaselineFailed.into()) } else { Ok(()) };
            }
            Err(error) => {
                runner.arms[arm].not_measured("profile", error);
                return Ok(());
            }
        };
        let Some((profile, graphs)) = answers.profile(0)? else {
            if backend.is_in_player() {
                runner.arms[arm]
                    .not_measured("fallback to the CPU", "this Sentis does not tell, so it was not checked");
            }
            return Ok(());
        };
        if backend.times_operators {
            runner.arms[arm].outcome.operators = Operators::of(profile, timed_pass(runner, timing, arm, input));
            if let Some(baseline) = runner.arms[0].outcome.operators.clone() {
                let outcome = &mut runner.arms[arm].outcome;
                if let (Some(operators), Some(time)) = (&mut outcome.operators, outcome.time) {
                    operators.explain(outcome.verdict, time.ratio, &baseline);
                }
            }
        }
        let trips = match backend.placement {
            None => return Ok(()),
            Some(Placement::Copies) => copies(runner, arm, graphs)?,
            Some(Placement::Order) => {
                let causes = profile.interludes.iter().flatten().cloned().collect();
                Ok(RoundTrips { count: profile.interludes.len(), causes })
            }
        };
        let arm = &mut runner.arms[arm];
        match trips {
            Ok(trips) => {
                let fallback = arm.outcome.fallback.insert(Fallback::new(profile, trips.count, trips.causes));
                arm.diagnosed.extend(fallback.heavy().filter(|_| backend.is_in_player()));
                arm.diagnosed.extend(fallback.finding().filter(|_| !backend.is_on_cpu));
            }
            Err(error) => arm.not_measured("profile", format!("{error:#}")),
        }
        Ok(())
    }
}

/// The arm's median pass on one input, or zero if it has none.
fn timed_pass(runner: &Runner, timing: &Timing, arm: usize, input: usize) -> Duration {
    let own = timing.samples.iter().filter(|one| one.arm == arm && one.phase == Phase::Timed);
    let own = own.filter(|sample| runner.comparison.input_of(sample.replicate) == input);
    Duration::from_nanos(median(own.map(|sample| sample.ns as f64 / f64::from(sample.passes))) as u64)
}

/// The round trips of the saved graph that has most. The inner error is a graph that cannot be read.
fn copies(runner: &mut Runner, arm: usize, graphs: &[Hash]) -> Result<Result<RoundTrips>> {
    let files = graphs.iter().map(|file| runner.device.fetch(file)).collect::<Result<Vec<_>>>()?;
    Ok(files.iter().try_fold(RoundTrips::default(), |mut all, bytes| {
        let trips =
            runner.arms[arm].graph_tools().context("its runtime's graphs cannot be read")?.round_trips(bytes)?;
        all.count = all.count.max(trips.count);
        all.causes.extend(trips.causes);
        Ok(all)
    }))
}
