//! Scores every arm on every input, in passes of their own and a bounded batch at a time.

use anyhow::{Context, Result};

use super::alone::Alone;
use super::bench::Bench;
use crate::analysis::{Finding, Tally};
use crate::progress::Event;
use crate::task::Lead;
use crate::wire::{Decode, Hash, Step, Tensors};

/// The most bytes of inputs and outputs that lie on disk at once, unless one input needs more.
const BATCH_BYTES: usize = 256 << 20;

/// The most inputs in one job, which bounds its steps and records.
const BATCH_INPUTS: usize = 1024;

#[derive(Debug, Clone, Default)]
pub struct Accuracy {
    pub tally: Tally,
    /// Why no figure can be trusted: the first NaN, infinity or mismatched shape.
    pub spoiled: Option<Finding>,
}

fn dump_steps(arm: usize, inputs: &[Hash]) -> Vec<Step> {
    let dumps = inputs.iter().map(|input| Step::Dump { arm, input: input.clone() });
    std::iter::once(Step::Load { arm }).chain(dumps).collect()
}

/// Runs each arm on one input, so that each that cannot run gets its error.
pub fn try_arms(bench: &mut Bench) -> Result<()> {
    bench.phase("running each arm once");
    let input = [bench.stage_as(0, None)?];
    for arm in bench.live() {
        let answers = bench.attempt(&dump_steps(arm, &input))?;
        if arm == 0 && answers.is_whole() {
            let outputs = bench.outputs(arm, answers.file(1)?)?;
            add_baseline(bench, 0, &outputs, &mut Accuracy::default())?;
        }
    }
    bench.tidy()
}

/// Parallel to the arms. The baseline is scored against itself, for the figures that rest on the truth.
pub fn score(bench: &mut Bench, alone: &[Alone]) -> Result<Vec<Accuracy>> {
    bench.phase("scoring accuracy");
    let total = bench.comparison.inputs.count;
    let each = bench.comparison.largest_bytes + alone.iter().map(|arm| arm.output_bytes).sum::<usize>();
    let batch = (BATCH_BYTES / each.max(1)).clamp(1, BATCH_INPUTS);
    let mut scores = vec![Accuracy::default(); alone.len()];
    for start in (0..total).step_by(batch) {
        bench.progress.emit(Event::Count { done: start, total });
        let indices = start..total.min(start + batch);
        let mut inputs = indices.clone().map(|index| bench.stage_as(index, None)).collect::<Result<Vec<_>>>()?;
        let leader = bench.run(&dump_steps(0, &inputs))?;
        if bench.comparison.task.lead() == Lead::Always {
            for (offset, index) in indices.clone().enumerate() {
                let tokens = bench.outputs(0, leader.file(offset + 1)?)?.get(Decode::TOKENS).cloned();
                inputs[offset] = bench.stage_as(index, tokens)?;
            }
        }
        let mut dumped = Vec::new();
        for &arm in &bench.live()[1..] {
            let answers = bench.run(&dump_steps(arm, &inputs))?;
            dumped.extend(answers.is_whole().then_some((arm, answers)));
        }
        for (offset, index) in indices.enumerate() {
            bench.progress.check()?;
            let baseline = bench.outputs(0, leader.file(offset + 1)?)?;
            bench.note_lead(index, &baseline);
            add_baseline(bench, index, &baseline, &mut scores[0])?;
            for (arm, answers) in &dumped {
                if scores[0].spoiled.is_none() && scores[*arm].spoiled.is_none() {
                    let outputs = bench.outputs(*arm, answers.file(offset + 1)?)?;
                    add(bench, index, &baseline, &outputs, &mut scores[*arm]);
                }
            }
        }
        bench.tidy()?;
    }
    if let Some(spoiled) = scores[0].spoiled.clone() {
        scores.iter_mut().for_each(|score| _ = score.spoiled.get_or_insert(spoiled.clone()));
    }
    Ok(scores)
}

/// Outputs that the task cannot read even from the baseline are a mistake in the plan.
fn add_baseline(bench: &Bench, index: usize, outputs: &Tensors, score: &mut Accuracy) -> Result<()> {
    let model = &bench.comparison.model;
    score.spoiled = score.spoiled.take().or_else(|| non_finite(bench, index, outputs, true));
    if score.spoiled.is_none() {
        score.tally.begin(index);
        let scored = bench.comparison.task.score(index, outputs, outputs, &mut score.tally);
        let scored = scored.with_context(|| format!("task `{}` cannot read the baseline's outputs", model.task.name));
        scored.map_err(|error| model.place.key("task").blame(error))?;
    }
    Ok(())
}

fn add(bench: &Bench, index: usize, baseline: &Tensors, outputs: &Tensors, score: &mut Accuracy) {
    let task = &bench.comparison.task;
    score.tally.begin(index);
    score.spoiled = non_finite(bench, index, outputs, false).or_else(|| {
        let error = task.score(index, baseline, outputs, &mut score.tally).err()?;
        Some(Finding::ShapeMismatch { input: task.name(index), detail: format!("{error:#}") })
    });
}

fn non_finite(bench: &Bench, index: usize, outputs: &Tensors, in_baseline: bool) -> Option<Finding> {
    let mut floats = outputs.0.iter().filter(|(_, tensor)| tensor.dtype().is_float());
    let (output, _) = floats.find(|(_, tensor)| !tensor.values().all(f64::is_finite))?;
    Some(Finding::NonFiniteOutput { output: output.clone(), input: bench.comparison.task.name(index), in_baseline })
}
