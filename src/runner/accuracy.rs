//! Scores every arm on every input, in passes of their own and a bounded batch at a time.

use std::borrow::Cow;

use anyhow::{Context, Result};

use super::alone::Alone;
use super::bench::Bench;
use crate::analysis::{Finding, Tally};
use crate::progress::Event;
use crate::task::{Lead, wiring};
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
    let mut gives_values = vec![false; alone.len()];
    for start in (0..total).step_by(batch) {
        bench.progress.emit(Event::Count { done: start, total });
        let indices = start..total.min(start + batch);
        let mut inputs = indices.clone().map(|index| bench.stage_as(index, None)).collect::<Result<Vec<_>>>()?;
        let leader = bench.run(&dump_steps(0, &inputs))?;
        let given = match bench.comparison.task.lead() {
            Lead::Never => None,
            Lead::InTiming => Some(Decode::LANGUAGE),
            Lead::Always => Some(Decode::TOKENS),
        };
        if let Some(given) = given {
            for (offset, index) in indices.clone().enumerate() {
                let tokens = bench.outputs(0, leader.file(offset + 1)?)?.get(given).cloned();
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
            gives_values[0] |= baseline.byte_len() > 0;
            add_baseline(bench, index, &baseline, &mut scores[0])?;
            scores[0].pass_ns.push(leader.dump_ns(offset + 1));
            let (own, others) = scores.split_at_mut(1);
            for (arm, answers) in &dumped {
                let (outputs, score) = (bench.outputs(*arm, answers.file(offset + 1)?)?, &mut others[*arm - 1]);
                score.pass_ns.push(answers.dump_ns(offset + 1));
                gives_values[*arm] |= outputs.byte_len() > 0;
                // A broken arm must be found whatever else is wrong with it or with the baseline.
                if !matches!(score.spoiled, Some(Finding::NonFiniteOutput { .. })) {
                    score.spoiled = non_finite(bench, index, &outputs, Some(&baseline)).or(score.spoiled.take());
                }
                if own[0].spoiled.is_none() && score.spoiled.is_none() {
                    add(bench, *arm, index, &baseline, &outputs, score);
                }
            }
        }
        bench.tidy()?;
    }
    for arm in bench.live().into_iter().filter(|&arm| gives_values[0] && !gives_values[arm]) {
        scores[arm].note(Finding::EmptyOutputs);
    }
    if let Some(spoiled) = scores[0].spoiled.clone() {
        scores.iter_mut().for_each(|score| _ = score.spoiled.get_or_insert(spoiled.clone()));
    }
    Ok(scores)
}

/// The baseline's outputs, less those that are random. `None`, and `score` is spoiled, if that leaves none.
fn repeatable<'a>(bench: &Bench, baseline: &'a Tensors, score: &mut Accuracy) -> Option<Cow<'a, Tensors>> {
    let is_random = |(name, _): &&(String, Tensor)| bench.comparison.random_outputs.contains(name);
    let mut random =
        baseline.0.iter().filter(is_random).map(|(name, _)| Finding::RandomOutput { output: name.clone() });
    let Some(first) = random.next() else { return Some(Cow::Borrowed(baseline)) };
    random.for_each(|finding| score.note(finding));
    let rest = Tensors(baseline.0.iter().filter(|output| !is_random(output)).cloned().collect());
    if rest.0.is_empty() || bench.comparison.task.outputs().is_some() {
        score.spoiled = Some(first);
        return None;
    }
    score.note(first);
    Some(Cow::Owned(rest))
}

/// Outputs that the task cannot read even from the baseline are a mistake in the plan.
fn add_baseline(bench: &Bench, index: usize, outputs: &Tensors, score: &mut Accuracy) -> Result<()> {
    let model = &bench.comparison.model;
    score.spoiled = score.spoiled.take().or_else(|| non_finite(bench, index, outputs, None));
    if score.spoiled.is_none()
        && let Some(outputs) = repeatable(bench, outputs, score)
    {
        score.tally.begin(index);
        let scored = bench.comparison.task.score(index, &outputs, &outputs, &mut score.tally);
        let scored = scored.with_context(|| format!("task `{}` cannot read the baseline's outputs", model.task.name));
        scored.map_err(|error| model.place.key("task").blame(error))?;
    }
    Ok(())
}

fn add(bench: &Bench, arm: usize, index: usize, baseline: &Tensors, outputs: &Tensors, score: &mut Accuracy) {
    let Some(baseline) = repeatable(bench, baseline, score) else { return };
    let (comparison, input) = (bench.comparison, bench.comparison.name(index));
    score.tally.begin(index);
    score.spoiled = wiring::out_of_order(&comparison.entrants[arm].caveats, &baseline, outputs).or_else(|| {
        let detail = format!("{:#}", comparison.task.score(index, &baseline, outputs, &mut score.tally).err()?);
        let public = detail.replace(&*input, &input.public());
        Some(Finding::ShapeMismatch { input, detail: Redactable::new(detail, public) })
    });
}

/// The first output that holds NaN or infinity. An arm's counts only where the `baseline` has a finite number.
fn non_finite(bench: &Bench, index: usize, outputs: &Tensors, baseline: Option<&Tensors>) -> Option<Finding> {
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
        input: bench.comparison.name(index),
        in_baseline: baseline.is_none(),
    })
}
