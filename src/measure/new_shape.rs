//! Measures what the first pass costs at a shape that a warm session has not seen.

use std::time::Duration;

use anyhow::Result;

use super::assemble::COLD_TICKS;
use super::runner::Runner;
use super::{Comparison, Measured};
use crate::analysis::stats::median;
use crate::analysis::timing::MOST_REPLICATES;
use crate::analysis::{Finding, Ratio};
use crate::wire::{Program, Step};

/// One shape warms the session, and the others are new to it.
const SHAPES: usize = 4;

/// About this much time goes to the warm passes at each shape, within these counts.
const EFFORT: Duration = Duration::from_millis(40);
const PASSES: (u32, u32) = (3, 7);

pub fn add(runner: &mut Runner, measured: &mut Measured, arms: &[usize]) -> Result<()> {
    let comparison = runner.comparison;
    // Sound is cut into windows of one size, so a longer recording gives a graph no new shape.
    let sees_shapes = |&arm: &usize| match &comparison.entrants[arm].program {
        Program::Single => true,
        Program::Decode(decode) => decode.encoder.is_none(),
        _ => false,
    };
    let arms: Vec<_> = arms.iter().copied().filter(sees_shapes).collect();
    if arms.is_empty() || !comparison.shapes_differ() {
        return Ok(());
    }
    let inputs = of_distinct_shapes(comparison)?;
    if inputs.len() < 2 {
        return Ok(());
    }
    let inputs = inputs.into_iter().map(|input| runner.stage(input)).collect::<Result<Vec<_>>>()?;
    for arm in arms {
        let passes = 1 + measured.affordable(arm, EFFORT, PASSES).1;
        let mut steps = vec![Step::Load { arm }];
        steps.extend(inputs.iter().map(|input| Step::Warm { arm, input: input.clone(), passes }));
        let outcome = measured.outcome(arm);
        match runner.investigate(runner.arms(), &steps)? {
            Ok(answers) => {
                let shapes = (2..steps.len()).map(|step| answers.samples(step)).collect::<Result<Vec<_>>>()?;
                outcome.new_shape_ratio = ratio(&shapes, runner.hello.tick_ns * COLD_TICKS);
            }
            Err(error) => outcome.findings.push(Finding::NotMeasured { what: "cost of a new shape".into(), error }),
        }
    }
    Ok(())
}

/// The first of the timed inputs that differ in shape.
fn of_distinct_shapes(comparison: &Comparison) -> Result<Vec<usize>> {
    let (mut inputs, mut seen) = (Vec::new(), Vec::new());
    for input in (0..comparison.inputs.count.min(MOST_REPLICATES)).map(|replicate| comparison.input_of(replicate)) {
        let shapes: Vec<_> = comparison.task.input(input)?.0.iter().map(|(_, one)| one.shape().to_vec()).collect();
        if !seen.contains(&shapes) {
            seen.push(shapes);
            inputs.push(input);
        }
        if inputs.len() == SHAPES {
            break;
        }
    }
    Ok(inputs)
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
