//! Scores every arm on every input, in passes of their own and a bounded batch at a time.

use std::borrow::Cow;
use std::time::Duration;

use anyhow::{Context, Result};

use super::arm::Accuracy;
use super::comparison::Comparison;
use super::runner::{BaselineFailed, Runner};
use super::saved::Saved;
use crate::analysis::Finding;
use crate::progress::Event;
use crate::task::{Forcing, vectors, wiring};
use crate::text::Redactable;
use crate::wire::{Decode, Hash, Step, Tensor, Tensors};

/// The most bytes of inputs and outputs that lie on disk at once, unless one input needs more.
const BATCH_BYTES: usize = 256 << 20;

/// The most inputs in one job, which bounds its steps and records.
const BATCH_INPUTS: usize = 1024;
const FEW_INPUTS: usize = 4;

/// Progress is known between jobs, so one lasts about this long, or as long as so many loads if that is more.
const JOB_TIME: Duration = Duration::from_secs(15);
const LOADS_A_JOB: u32 = 20;

fn dump_steps(arm: usize, inputs: &[Hash]) -> Vec<Step> {
    let dumps = inputs.iter().map(|input| Step::Dump { arm, input: input.clone() });
    std::iter::once(Step::Load { arm }).chain(dumps).collect()
}

/// Where the task asks for it, the arm's logits are held against those that the baseline gave for `originals`.
fn score_steps(comparison: &Comparison, arm: usize, inputs: &[Hash], originals: &[Hash]) -> Vec<Step> {
    if comparison.task.reference_bytes().is_none() {
        return dump_steps(arm, inputs);
    }
    let score = |(input, original): (&Hash, &Hash)| Step::Score {
        arm,
        input: input.clone(),
        reference: original.clone(),
        leads: arm == 0,
    };
    std::iter::once(Step::Load { arm }).chain(inputs.iter().zip(originals).map(score)).collect()
}

/// Runs each arm on one input, so that each that cannot run gets its error.
pub(crate) fn try_arms(runner: &mut Runner) -> Result<()> {
    runner.phase("running each arm once");
    let input = [runner.stage_as(0, None)?];
    for arm in runner.live() {
        let answers = runner.attempt(&dump_steps(arm, &input))?;
        if arm == 0 && answers.is_whole() {
            let outputs = runner.outputs(arm, answers.file(1)?)?;
            add_baseline(runner.comparison, 0, &outputs, &mut Accuracy::default())?;
        }
    }
    runner.tidy()
}

/// The bytes that the baseline gives for the largest input, and how many such inputs it gets through in one job. There
/// is no limit where the inputs are too few to need batches.
fn try_largest(runner: &mut Runner) -> Result<(usize, usize)> {
    if runner.comparison.total() <= FEW_INPUTS || runner.comparison.task.reference_bytes().is_some() {
        return Ok((0, BATCH_INPUTS));
    }
    let input = [runner.stage_as(runner.comparison.largest_scored.0, None)?];
    let answers = runner.run(&dump_steps(0, &input))?;
    let job = JOB_TIME.max(answers.load_time(0)? * LOADS_A_JOB);
    let count = job.div_duration_f64(Duration::from_nanos(answers.dump_ns(1))) as usize;
    Ok((runner.outputs(0, answers.file(1)?)?.byte_len(), count.clamp(1, BATCH_INPUTS)))
}

/// The baseline is scored against itself, for the figures that rest on the truth.
pub(crate) fn score(runner: &mut Runner) -> Result<()> {
    if runner.arms[0].error.is_some() {
        return Err(BaselineFailed.into());
    }
    runner.phase("scoring accuracy");
    let comparison = runner.comparison;
    let total = comparison.total();
    let (output_bytes, most) = try_largest(runner)?;
    let each =
        comparison.largest_scored.1 + output_bytes * runner.arms.len() + comparison.task.reference_bytes().unwrap_or(0);
    let saved = Saved::begin(comparison)?;
    let save = |arm, index, outputs: &Tensors| saved.iter().try_for_each(|saved| saved.add(arm, index, outputs));
    let batch = (BATCH_BYTES / each.max(1)).clamp(1, most);
    for start in (0..total).step_by(batch) {
        runner.progress.emit(Event::Count { done: start, total });
        let indices = start..total.min(start + batch);
        let originals = indices.clone().map(|index| runner.stage_as(index, None)).collect::<Result<Vec<_>>>()?;
        let leader = runner.run(&score_steps(comparison, 0, &originals, &originals))?;
        let mut inputs = originals.clone();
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
            let answers = runner.run(&score_steps(comparison, arm, &inputs, &originals))?;
            dumped.extend(answers.is_whole().then_some((arm, answers)));
        }
        for (offset, index) in indices.enumerate() {
            runner.progress.check()?;
            let baseline = runner.outputs(0, leader.file(offset + 1)?)?;
            runner.keep_tokens(index, &baseline);
            save(0, index, &baseline)?;
            let own = &mut runner.arms[0].accuracy;
            let is_timed = index < comparison.inputs.count;
            own.note_pass(&baseline, is_timed.then(|| leader.dump_ns(offset + 1)));
            add_baseline(comparison, index, &baseline, own)?;
            let is_comparable = own.spoiled.is_none();
            for &(arm, ref answers) in &dumped {
                let outputs = runner.outputs(arm, answers.file(offset + 1)?)?;
                save(arm, index, &outputs)?;
                let score = &mut runner.arms[arm].accuracy;
                score.note_pass(&outputs, is_timed.then(|| answers.dump_ns(offset + 1)));
                score.may_differ |=
                    outputs != baseline || !outputs.0.iter().any(|(_, tensor)| tensor.dtype().is_float());
                // A broken arm must be found whatever else is wrong with it or with the baseline.
                if !matches!(score.spoiled, Some(Finding::NonFiniteOutput { .. })) {
                    score.spoiled = non_finite(comparison, index, &outputs, Some(&baseline)).or(score.spoiled.take());
                }
                if is_comparable && score.spoiled.is_none() && !comparison.arms[arm].unscored.contains(&index) {
                    add(comparison, arm, index, &baseline, &outputs, score);
                }
            }
        }
        runner.tidy()?;
    }
    runner.saved = saved;
    let (expects_values, spoiled) = (runner.arms[0].accuracy.gave_values, runner.arms[0].accuracy.spoiled.clone());
    runner.arms.iter_mut().for_each(|arm| comparison.task.finish(&mut arm.accuracy.tally));
    let baseline = runner.arms[0].accuracy.tally.clone();
    for score in runner.arms.iter_mut().map(|arm| &mut arm.accuracy) {
        score.tally.add_changes(&baseline);
        if expects_values && !score.gave_values {
            score.note(Finding::EmptyOutputs);
        }
        score.spoiled = score.spoiled.take().or_else(|| spoiled.clone());
    }
    Ok(())
}

/// The baseline's outputs, less those that are random. `None`, and `score` is spoiled, if that leaves none.
fn repeatable<'a>(comparison: &Comparison, baseline: &'a Tensors, score: &mut Accuracy) -> Option<Cow<'a, Tensors>> {
    let is_random = |(name, _): &&(String, Tensor)| comparison.random_outputs.contains(name);
    let mut random =
        baseline.0.iter().filter(is_random).map(|(name, _)| Finding::RandomOutput { output: name.clone() });
    let Some(first) = random.next() else { return Some(Cow::Borrowed(baseline)) };
    random.for_each(|finding| score.note(finding));
    let rest = Tensors(baseline.0.iter().filter(|output| !is_random(output)).cloned().collect());
    if rest.0.is_empty() || comparison.task.outputs().is_some() {
        score.spoiled = Some(first);
        return None;
    }
    score.note(first);
    Some(Cow::Owned(rest))
}

/// Outputs that the task cannot read even from the baseline are a mistake in the plan.
fn add_baseline(comparison: &Comparison, index: usize, outputs: &Tensors, score: &mut Accuracy) -> Result<()> {
    let model = &comparison.model;
    score.spoiled = score.spoiled.take().or_else(|| non_finite(comparison, index, outputs, None));
    if score.spoiled.is_none()
        && let Some(outputs) = repeatable(comparison, outputs, score)
    {
        score.tally.begin(index);
        let scored = comparison.task.score(index, &outputs, &outputs, &mut score.tally);
        let scored = scored.with_context(|| format!("task `{}` cannot read the baseline's outputs", model.task.name));
        scored.map_err(|error| model.place.key("task").blame(error))?;
    }
    Ok(())
}

fn add(comparison: &Comparison, arm: usize, index: usize, baseline: &Tensors, outputs: &Tensors, score: &mut Accuracy) {
    let Some(baseline) = repeatable(comparison, baseline, score) else { return };
    let input = comparison.name(index);
    score.tally.begin(index);
    if comparison.protocol.only_accuracy {
        score.tally.add_drift(vectors::drift(&baseline, outputs));
    }
    score.spoiled = wiring::out_of_order(&comparison.arms[arm].caveats, &baseline, outputs).or_else(|| {
        let detail = format!("{:#}", comparison.task.score(index, &baseline, outputs, &mut score.tally).err()?);
        let public = detail.replace(&*input, &input.public());
        Some(Finding::ShapeMismatch { input, detail: Redactable::new(detail, public) })
    });
}

/// The first output that holds NaN or infinity. An arm's counts only where the `baseline` has a finite number.
fn non_finite(comparison: &Comparison, index: usize, outputs: &Tensors, baseline: Option<&Tensors>) -> Option<Finding> {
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
        input: comparison.name(index),
        in_baseline: baseline.is_none(),
    })
}
