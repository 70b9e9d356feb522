//! Runs each arm alone in a new process, for its peak memory and a rough idea of its cost.

use std::time::Duration;

use anyhow::Result;

use super::arm::Solo;
use super::runner::Runner;
use crate::analysis::require::Subject;
use crate::progress::Event;
use crate::wire::{Hash, Step};

/// The second pass is the first in which ONNX Runtime uses its planned memory layout.
const PASSES: u32 = 2;

pub(crate) fn measure(runner: &mut Runner) -> Result<()> {
    let is_required = runner.comparison.model.require.iter().any(|requirement| requirement.subject == Subject::Memory);
    if runner.comparison.protocol.only_accuracy && !is_required {
        return Ok(());
    }
    runner.phase("measuring memory");
    let first = runner.stage(runner.comparison.input_of(0))?;
    let largest = runner.stage(runner.comparison.largest)?;
    let same_size = !runner.comparison.shapes_differ();
    for arm in runner.live() {
        runner.progress.emit(Event::Count { done: arm, total: runner.arms.len() });
        let warm = |input: &Hash| Step::Warm { arm, input: input.clone(), passes: PASSES };
        let mut steps = vec![Step::Memory, Step::Load { arm }, warm(&first)];
        steps.extend((!same_size && largest != first).then(|| warm(&largest)));
        let last_warm = steps.len() - 1;
        steps.push(Step::Memory);
        let answers = runner.run(&steps)?;
        if !answers.is_whole() {
            continue;
        }
        let quickest =
            |step| answers.samples(step).map(|ns| Duration::from_nanos(ns.iter().copied().min().unwrap_or(0)));
        let ((before, _), (steady, peak)) = (answers.memory(0)?, answers.memory(last_warm + 1)?);
        runner.arms[arm].solo = Solo {
            memory: peak.saturating_sub(before),
            steady_memory: steady.saturating_sub(before),
            load: answers.load_time(1)?,
            first_pass: Duration::from_nanos(answers.samples(2)?[0]),
            pass: quickest(2)?,
            largest_pass: quickest(last_warm)?,
        };
    }
    runner.tidy()
}
