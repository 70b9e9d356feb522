//! Times the inputs that cost most. Replicates give the ratio on a typical input, which a few long ones can outweigh.

use std::collections::BTreeMap;

use anyhow::Result;

use super::state::Timing;
use crate::analysis::Ratio;
use crate::analysis::stats::median;
use crate::analysis::timing::Judgement;
use crate::ledger::Loading;
use crate::measure::runner::Runner;
use crate::wire::{Program, Step};

/// How many inputs stand for all, beside the largest: as many as fit in this share of the time limit, within these counts.
const EFFORT: f64 = 0.1;
const DRAWS: (usize, usize) = (2, 12);
/// One load can be unlucky, so a total that contradicts a verdict is the median of this many.
const LOADS: usize = 3;
/// The arms take their turns in one order and then in the other.
const ROUNDS: usize = 2;

/// Gives each arm its time over all inputs ÷ the baseline's, where that contradicts the typical input's ratio.
pub(crate) fn find_contradictions(runner: &mut Runner, timing: &Timing) -> Result<()> {
    let comparison = runner.comparison;
    if comparison.inputs.count == 1 || comparison.inputs.random {
        return Ok(());
    }
    let look = timing.look(timing.replicates);
    let limit = comparison.model.time_max();
    let contradicts = |judgement: &Judgement, total: Ratio| look.is_contradicted(judgement, total, limit);
    let judged = runner.live().into_iter().skip(1).map(|arm| {
        (
            arm,
            timing.look_at(&runner.arms[arm], &runner.arms[0]).judge(&runner.arms[arm].bursts, &runner.arms[0].bursts),
        )
    });
    let mut open: Vec<_> = judged.filter(|(_, judgement)| judgement.time.interval().is_some()).collect();
    // Inputs of one shape cost alike, unless a loop's length depends on them, which scoring them has shown.
    if !comparison.shapes_differ() && comparison.arms[0].program == Program::Single {
        let scored = |arm: usize| runner.arms[arm].accuracy.pass_ns.iter().skip(1).sum::<u64>();
        open.retain(|(arm, judgement)| {
            Ratio::of_counts(scored(*arm), scored(0)).is_some_and(|total| contradicts(judgement, total))
        });
    }
    let mut logs = vec![Vec::new(); runner.arms.len()];
    for _ in 0..LOADS {
        open.retain(|(arm, _)| runner.arms[*arm].error.is_none());
        if open.is_empty() {
            return Ok(());
        }
        runner.phase("timing the longest inputs");
        let arms: Vec<usize> = std::iter::once(0).chain(open.iter().map(|(arm, _)| *arm)).collect();
        let Some(totals) = measure(runner, &arms, timing)? else { continue };
        arms.iter().zip(&totals).for_each(|(&arm, total)| logs[arm].push((total / totals[0]).ln()));
        open.retain(|(arm, judgement)| logs[*arm].iter().any(|&log| contradicts(judgement, Ratio::from_log(log))));
    }
    for (arm, judgement) in open.iter().filter(|(arm, _)| !logs[*arm].is_empty()) {
        runner.arms[*arm].total =
            Some(Ratio::from_log(median(logs[*arm].clone()))).filter(|&total| contradicts(judgement, total));
    }
    Ok(())
}

/// The inputs to time, each with the number of inputs that it stands for. The largest, and any that costs more than a
/// draw's share, stand for themselves. The rest are drawn at even steps through the running sum of `costs`, so the
/// weighted sum of their times estimates the total (Horvitz–Thompson), however rough the costs are.
fn draw(costs: &[f64], largest: usize, mut draws: usize) -> BTreeMap<usize, f64> {
    let mut others: Vec<usize> = (0..costs.len()).filter(|&input| input != largest).collect();
    others.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    let (mut weights, mut left) =
        (BTreeMap::from([(largest, 1.0)]), others.iter().map(|&input| costs[input]).sum::<f64>());
    while let Some(&input) = others.last()
        && (others.len() <= draws || (draws > 1 && costs[input] * draws as f64 >= left))
    {
        weights.insert(input, 1.0);
        (left, draws) = (left - costs[input], draws - 1);
        others.pop();
    }
    let step = left / draws.max(1) as f64;
    let mut next = step / 2.0;
    for input in others {
        next -= costs[input];
        while next < 0.0 {
            *weights.entry(input).or_default() += step / costs[input];
            next += step;
        }
    }
    weights
}

/// The nanoseconds that each of `arms` would take over all inputs, from fresh loads. `None` if one of them failed.
fn measure(runner: &mut Runner, arms: &[usize], timing: &Timing) -> Result<Option<Vec<f64>>> {
    let (comparison, design) = (runner.comparison, &timing.design);
    let scored = |input: usize| {
        arms.iter().filter_map(|&arm| runner.arms[arm].accuracy.pass_ns.get(input)).sum::<u64>().max(1) as f64
    };
    let costs: Vec<f64> = (0..comparison.inputs.count).map(scored).collect();
    let drawn_cost = costs.iter().map(|cost| cost * cost).sum::<f64>() / costs.iter().sum::<f64>();
    let is_short = arms.iter().all(|&arm| design.dropped[arm] > 0);
    // A short pass is dropped, since the first at a new shape is slow. In a long one that cost is lost.
    let (dropped, timed, batch) = (u32::from(is_short), if is_short { design.timed.min(3) } else { 1 }, design.batch);
    let passes = (dropped + timed) as usize * batch as usize * ROUNDS;
    let affordable = comparison.protocol.time_limit.as_nanos() as f64 * EFFORT / (drawn_cost * passes as f64);
    let weights = draw(&costs, comparison.largest, (affordable as usize).clamp(DRAWS.0, DRAWS.1));
    let inputs = weights.keys().map(|&input| runner.stage(input)).collect::<Result<Vec<_>>>()?;

    let (mut steps, mut timed_steps) = (Vec::new(), Vec::new());
    let together = if design.loading == Loading::OneAtATime { 1 } else { arms.len() };
    for group in Vec::from_iter(arms.iter().copied().enumerate()).chunks(together) {
        for &(_, arm) in group {
            steps.extend([Step::Load { arm }, Step::Warm { arm, input: inputs[0].clone(), passes: 1 }]);
        }
        for (input, weight) in inputs.iter().zip(weights.values()) {
            for &(position, arm) in group.iter().chain(group.iter().rev()) {
                timed_steps.push((steps.len(), position, weight));
                steps.push(Step::Time { arm, input: input.clone(), dropped, timed, batch });
            }
        }
        steps.extend(group.iter().map(|&(_, arm)| Step::Unload { arm }));
    }
    let answers = runner.run(&steps)?;
    runner.tidy()?;
    if !answers.is_whole() {
        return Ok(None);
    }
    let mut totals = vec![0.0; arms.len()];
    for (step, position, weight) in timed_steps {
        let samples = answers.samples(step)?.iter().skip(dropped as usize).map(|&ns| ns.max(1) as f64);
        totals[position] += weight * median(samples) / f64::from(batch) / ROUNDS as f64;
    }
    Ok(Some(totals))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drawn_inputs_add_up_to_the_total_and_include_the_costly_ones() {
        let mut costs = vec![1.0; 1000];
        (costs[17], costs[400]) = (5000.0, 300.0);
        let weights = draw(&costs, 3, 12);
        assert!(weights.len() <= 13 && [3, 17, 400].iter().all(|input| weights[input] == 1.0), "{weights:?}");
        let total: f64 = weights.iter().map(|(&input, weight)| weight * costs[input]).sum();
        assert!((total - costs.iter().sum::<f64>()).abs() < 1e-6);
    }
}
