//! Measures what the first pass costs at a shape that a warm session has not seen.

use std::time::Duration;

use anyhow::Result;

use super::interface::Diagnostic;
use crate::analysis::Ratio;
use crate::analysis::stats::median;
use crate::measure::runner::Runner;
use crate::measure::timing::{COLD_TICKS, Timing};
use crate::wire::{Program, Step};

/// One shape warms the session, and the others are new to it.
const SHAPES: usize = 4;

/// About this much time goes to the warm passes at each shape, within these counts.
const EFFORT: Duration = Duration::from_millis(40);
const PASSES: (u32, u32) = (3, 7);

pub(crate) struct NewShape;

impl Diagnostic for NewShape {
    fn applies(&self, runner: &Runner, arm: usize) -> bool {
        let (comparison, prepared) = (runner.comparison, runner.arms[arm].prepared);
        // Sound is cut into windows of one size, so a longer recording gives a graph no new shape.
        let sees_shapes = match &prepared.program {
            Program::Single => !prepared.graphs.is_empty(),
            Program::Decode(decode) => decode.encoder.is_none(),
            _ => false,
        };
        sees_shapes && comparison.shapes_differ() && comparison.of_distinct_shapes().count() > 1
    }

    fn examine(&self, runner: &mut Runner, timing: &Timing, arm: usize) -> Result<()> {
        let passes = 1 + timing.affordable(&runner.arms[arm], EFFORT, PASSES).1;
        let mut steps = vec![Step::Load { arm }];
        for input in runner.comparison.of_distinct_shapes().take(SHAPES) {
            steps.push(Step::Warm { arm, input: runner.stage(input)?, passes });
        }
        match runner.investigate(runner.job_arms(), &steps)? {
            Ok(answers) => {
                let shapes = (2..steps.len()).map(|step| answers.samples(step)).collect::<Result<Vec<_>>>()?;
                runner.arms[arm].outcome.new_shape_ratio = ratio(&shapes, runner.hello.tick_ns * COLD_TICKS);
            }
            Err(error) => runner.arms[arm].not_measured("cost of a new shape", error),
        }
        Ok(())
    }
}

/// The median, over the shapes, of the first pass ÷ the median of the rest. `None` if any is too short for the timer.
fn ratio(shapes: &[&[u64]], shortest_ns: u64) -> Option<Ratio> {
    let log = |passes: &&[u64]| {
        let (&first, rest) = passes.split_first()?;
        let warm = median(rest.iter().map(|&ns| ns as f64)) as u64;
        Ratio::of_counts(first, warm).filter(|_| first.min(warm) >= shortest_ns).map(|ratio| ratio.get().ln())
    };
    Some(Ratio::from_log(median(shapes.iter().map(log).collect::<Option<Vec<_>>>()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_first_pass_is_held_against_its_own_shape() {
        let shapes: [&[u64]; 3] = [&[30, 10, 10, 99], &[400, 200, 200, 200], &[9000, 100, 100, 100]];
        assert!((ratio(&shapes, 10).unwrap().get() - 3.0).abs() < 1e-9);
        assert_eq!(ratio(&shapes, 11), None);
    }
}
