//! Tells whether denormal numbers are what makes an arm slow, by running it with them flushed to zero.

use std::time::Duration;

use anyhow::Result;

use super::interface::Diagnostic;
use crate::analysis::stats::median;
use crate::analysis::{Finding, Outcome, Ratio, Verdict};
use crate::measure::runner::Runner;
use crate::measure::timing::Timing;
use crate::text::Redactable;
use crate::wire::{JobArm, Step};

/// The two settings take turns this many times, each turn with about this much time, within these counts of samples.
const ROUNDS: usize = 4;
const EFFORT: Duration = Duration::from_millis(20);
const SAMPLES: (u32, u32) = (1, 5);

/// Two loads of one file can differ by 15%, so flushing must do better than that in every round.
const HELPS: f64 = 0.8;
/// With the same operators, little else makes an arm this many times slower than another.
const MUCH_SLOWER: f64 = 2.0;

pub(crate) struct Denormals;

impl Diagnostic for Denormals {
    fn applies(&self, runner: &Runner, arm: usize) -> bool {
        let is_slow = match arm {
            0 => runner.arms.iter().any(|other| other.outcome.verdict == Verdict::Faster),
            _ => runner.arms[arm].outcome.verdict == Verdict::Slower,
        };
        // ONNX Runtime can flush on x86 alone.
        is_slow && runner.arms[arm].planned.backend.is_on_cpu && runner.hello.machine.arch == "x86_64"
    }

    fn examine(&self, runner: &mut Runner, timing: &Timing, arm: usize) -> Result<()> {
        match try_flushing(runner, timing, arm)? {
            Ok(finding) => runner.arms[arm].diagnosed.extend(finding),
            Err(error) => runner.arms[arm].not_measured("cost of denormal numbers", error),
        }
        Ok(())
    }
}

/// Whether it is much slower than an arm that has the same operators.
fn is_much_slower(runner: &Runner, arm: usize) -> bool {
    let outcomes = || runner.arms.iter().map(|arm| &arm.outcome);
    let time = |outcome: &Outcome| outcome.time.map_or(1.0, |time| time.ratio.get());
    let own = &runner.arms[arm].outcome;
    outcomes().filter(|other| time(own) >= time(other) * MUCH_SLOWER).any(|other| {
        own.operators.as_ref().zip(other.operators.as_ref()).is_some_and(|(own, other)| own.are_alike(other))
    })
}

fn try_flushing(runner: &mut Runner, timing: &Timing, arm: usize) -> Result<Result<Option<Finding>, Redactable>> {
    let plain = runner.arms[arm].for_job();
    let Some(tools) = runner.arms[arm].graph_tools() else { return Ok(Ok(None)) };
    let Some(options) = tools.flushing_denormals(&plain.options) else { return Ok(Ok(None)) };
    let mut tensors = Vec::new();
    for graph in &plain.graphs {
        runner.progress.check()?;
        match tools.denormals(&graph.path) {
            Ok(found) => tensors.extend(found),
            Err(error) => return Ok(Err(runner.as_written(arm, &format!("{error:#}").into()))),
        }
    }
    let count = tensors.iter().map(|(_, count)| count).sum();
    // Weights can also turn denormal as the runtime folds them, and so can the values in between.
    if count == 0 && !is_much_slower(runner, arm) {
        return Ok(Ok(None));
    }
    let (most_in, _) = tensors.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default();

    let flushing = JobArm { options, ..plain.clone() };
    let input = runner.stage(runner.comparison.input_of(0))?;
    let (timed, batch) = (timing.affordable(&runner.arms[arm], EFFORT, SAMPLES).1, timing.design.batch);
    let mut steps = vec![Step::Load { arm: 0 }, Step::Load { arm: 1 }];
    steps.extend([0, 1].map(|arm| Step::Warm { arm, input: input.clone(), passes: 1 }));
    let first = steps.len();
    let turn = |turn| Step::Time { arm: turn % 2, input: input.clone(), dropped: 0, timed, batch };
    steps.extend((0..2 * ROUNDS).map(turn));
    let answers = match runner.investigate(vec![plain, flushing], &steps)? {
        Ok(answers) => answers,
        Err(error) => return Ok(Err(error)),
    };
    let best = |turn| answers.samples(first + turn).map(|ns| ns.iter().copied().min().unwrap_or(0));
    let round = |round: usize| Ok(Ratio::of_counts(best(2 * round + 1)?, best(2 * round)?));
    let flushed = shown_to_help(&(0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?);
    Ok(Ok(flushed.map(|flushed| Finding::Denormals { count, most_in, flushed })))
}

/// The median of the rounds' ratios, if all of them show that flushing helps.
fn shown_to_help(rounds: &[Option<Ratio>]) -> Option<Ratio> {
    let logs = rounds.iter().map(|ratio| ratio.map(Ratio::get).filter(|&ratio| ratio <= HELPS).map(f64::ln));
    Some(Ratio::from_log(median(logs.collect::<Option<Vec<_>>>()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denormals_are_blamed_only_where_flushing_helps_in_every_round() {
        let judge = |percents: [u64; 3]| shown_to_help(&percents.map(|percent| Ratio::of_counts(percent, 100)));
        assert!((judge([10, 20, 70]).unwrap().get() - 0.2).abs() < 1e-9);
        assert_eq!([[10, 20, 90], [90, 90, 90], [10, 0, 10]].map(judge), [None; 3]);
    }
}
