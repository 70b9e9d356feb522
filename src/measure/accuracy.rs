//! Scores every arm on every input, in passes of their own and a bounded batch at a time.

use std::borrow::Cow;

use anyhow::{Context, Result};

use super::memory::Alone;
use super::runner::Runner;
use crate::analysis::{Finding, Tally};
use crate::progress::Event;
use crate::task::{Forcing, wiring};
use crate::text::Redactable;
use crate::wire::{Decode, Hash, Step, Tensor, Tensors};

/// The most bytes of inputs and outputs that lie on disk at once, unless one input needs more.
const BATCH_BYTES: usize = 256 << 20;

/// The most inputs in one job, which bounds its steps and records.
const BATCH_INPUTS: usize = 1024;

#[derive(Debug, Clone, Default)]
pub struct Accuracy {
    pub tally: Tally,
    /// Why no figure can be trusted: the first NaN, infinity or mismatched shape.
    pub spoiled: Option<Finding>,
    /// What else was seen in its outputs.
    pub findings: Vec<Finding>,
    /// How long each input took here: one pass, not warmed and not interleaved.
    pub pass_ns: Vec<u64>,
}

impl Accuracy {
    fn note(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }
}

fn dump_steps(arm: usize, inputs: &[Hash]) -> Vec<Step> {
    let dumps = inputs.iter().map(|input| Step::Dump { arm, input: input.clone() });
    std::iter::once(Step::Load { arm }).chain(dumps).collect()
}

/// Runs each arm on one input, so that each that cannot run gets its error.
pub fn try_arms(runner: &mut Runner) -> Result<()> {
    runner.phase("running each arm once");
    let input = [runner.stage_as(0, None)?];
    for arm in runner.live() {
        let answers = runner.attempt(&dump_steps(arm, &input))?;
        if arm == 0 && answers.is_whole() {
            let outputs = runner.outputs(arm, answers.file(1)?)?;
            add_baseline(runner, 0, &outputs, &mut Accuracy::default())?;
        }
    }
    runner.tidy()
}

/// Parallel to the arms. The baseline is scored against itself, for the figures that rest on the truth.
pub fn score(runner: &mut Runner, alone: &[Alone]) -> Result<Vec<Accuracy>> {
    runner.phase("scoring accuracy");
    let total = runner.comparison.inputs.count;
    let each = runner.comparison.largest_bytes + alone.iter().map(|arm| arm.output_bytes).sum::<usize>();
    let batch = (BATCH_BYTES / each.max(1)).clamp(1, BATCH_INPUTS);
    let mut scores = vec![Accuracy::default(); alone.len()];
    let mut gives_values = vec![false; alone.len()];
    for start in (0..total).step_by(batch) {
        runner.progress.emit(Event::Count { done: start, total });
        let indices = start..total.min(start + batch);
        let mut inputs = indices.clone().map(|index| runner.stage_as(index, None)).collect::<Result<Vec<_>>>()?;
        let leader = runner.run(&dump_steps(0, &inputs))?;
        let given = match runner.comparison.task.forcing() {
            Forcing::Never => None,
            Forcing::InTiming => Some(Decode::LANGUAGE),
            Forcing::Always => Some(Decode::TOKENS),
        };
        if let Some(given) = given {
            for (offset, index) in indices.clone().enumerate() {
                let tokens = runner.outputs(0, leader.file(offset + 1)?)?.get(given).cloned();
                inputs[offset] = runner.stage_as(index, tokens)?;
            }
        }
        let mut dumped = Vec::new();
        for &arm in &runner.live()[1..] {
            let answers = runner.run(&dump_steps(arm, &inputs))?;
            dumped.extend(answers.is_whole().then_some((arm, answers)));
        }
        for (offset, index) in indices.enumerate() {
            runner.progress.check()?;
            let baseline = runner.outputs(0, leader.file(offset + 1)?)?;
            runner.note_lead(index, &baseline);
            gives_values[0] |= baseline.byte_len() > 0;
            add_baseline(runner, index, &baseline, &mut scores[0])?;
            scores[0].pass_ns.push(leader.dump_ns(offset + 1));
            let (own, others) = scores.split_at_mut(1);
            for (arm, answers) in &dumped {
                let (outputs, score) = (runner.outputs(*arm, answers.file(offset + 1)?)?, &mut others[*arm - 1]);
                score.pass_ns.push(answers.dump_ns(offset + 1));
                gives_values[*arm] |= outputs.byte_len() > 0;
                // A broken arm must be found whatever else is wrong with it or with the baseline.
                if !matches!(score.spoiled, Some(Finding::NonFiniteOutput { .. })) {
                    score.spoiled = non_finite(runner, index, &outputs, Some(&baseline)).or(score.spoiled.take());
                }
                if own[0].spoiled.is_none() && score.spoiled.is_none() {
                    add(runner, *arm, index, &baseline, &outputs, score);
                }
            }
        }
        runner.tidy()?;
    }
    for arm in runner.live().into_iter().filter(|&arm| gives_values[0] && !gives_values[arm]) {
        scores[arm].note(Finding::EmptyOutputs);
    }
    if let Some(spoiled) = scores[0].spoiled.clone() {
        scores.iter_mut().for_each(|score| _ = score.spoiled.get_or_insert(spoiled.clone()));
    }
    Ok(scores)
}

/// The baseline's outputs, less those that are random. `None`, and `score` is spoiled, if that leaves none.
fn repeatable<'a>(runner: &Runner, baseline: &'a Tensors, score: &mut Accuracy) -> Option<Cow<'a, Tensors>> {
    let is_random = |(name, _): &&(String, Tensor)| runner.comparison.random_outputs.contains(name);
    let mut random =
        baseline.0.iter().filter(is_random).map(|(name, _)| Finding::RandomOutput { output: name.clone() });
    let Some(first) = random.next() else { return Some(Cow::Borrowed(baseline)) };
    random.for_each(|finding| score.note(finding));
    let rest = Tensors(baseline.0.iter().filter(|output| !is_random(output)).cloned().collect());
    if rest.0.is_empty() || runner.comparison.task.outputs().is_some() {
        score.spoiled = Some(first);
        return None;
    }
    score.note(first);
    Some(Cow::Owned(rest))
}

/// Outputs that the task cannot read even from the baseline are a mistake in the plan.
fn add_baseline(runner: &Runner, index: usize, outputs: &Tensors, score: &mut Accuracy) -> Result<()> {
    let model = &runner.comparison.model;
    score.spoiled = score.spoiled.take().or_else(|| non_finite(runner, index, outputs, None));
    if score.spoiled.is_none()
        && let Some(outputs) = repeatable(runner, outputs, score)
    {
        score.tally.begin(index);
        let scored = runner.comparison.task.score(index, &outputs, &outputs, &mut score.tally);
        let scored = scored.with_context(|| format!("task `{}` cannot read the baseline's outputs", model.task.name));
        scored.map_err(|error| model.place.key("task").blame(error))?;
    }
    Ok(())
}

fn add(runner: &Runner, arm: usize, index: usize, baseline: &Tensors, outputs: &Tensors, score: &mut Accuracy) {
    let Some(baseline) = repeatable(runner, baseline, score) else { return };
    let (comparison, input) = (runner.comparison, runner.comparison.name(index));
    score.tally.begin(index);
    score.spoiled = wiring::out_of_order(&comparison.entrants[arm].caveats, &baseline, outputs).or_else(|| {
        let detail = format!("{:#}", comparison.task.score(index, &baseline, outputs, &mut score.tally).err()?);
        let public = detail.replace(&*input, &input.public());
        Some(Finding::ShapeMismatch { input, detail: Redactable::new(detail, public) })
    });
}

/// The first output that holds NaN or infinity. An arm's counts only where the `baseline` has a finite number.
fn non_finite(runner: &Runner, index: usize, outputs: &Tensors, baseline: Option<&Tensors>) -> Option<Finding> {
    let is_finite = |tensor: &Tensor| !tensor.dtype().is_float() || tensor.values().all(f64::is_finite);
    let is_at_fault = |(name, own): &&(String, Tensor)| {
        !is_finite(own)
            && baseline.and_then(|baseline| baseline.get(name)).is_none_or(|theirs| {
                match theirs.shape() == own.shape() {
                    true => {
                        own.values().zip(theirs.values()).any(|(own, theirs)| !own.is_finite() && theirs.is_finite())
                    }
                    false => is_finite(theirs),
                }
            })
    };
    let masks_more = baseline.is_some_and(|baseline| Decode::has_more_infinities(outputs, baseline));
    let output =
        outputs.0.iter().find(is_at_fault).map(|(name, _)| name.as_str()).or(masks_more.then_some(Decode::LOGITS))?;
    Some(Finding::NonFiniteOutput {
        output: output.to_owned(),
        input: runner.comparison.name(index),
        in_baseline: baseline.is_none(),
    })
}
