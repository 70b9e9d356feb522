//! Runs each arm alone in a new process, for its peak memory and a rough idea of its cost.

use std::time::Duration;

use anyhow::Result;

use super::arm::Solo;
use super::runner::{BaselineFailed, Runner};
use crate::progress::Event;
use crate::wire::{Hash, Step};

/// The second pass is the first in which ONNX Runtime uses its planned memory layout.
const PASSES: u32 = 2;

pub(crate) fn measure(runner: &mut Runner) -> Result<()> {
    if runner.arms[0].error.is_some() {
        return Err(BaselineFailed.into());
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
        steps.extend([Step::Memory, Step::Dump { arm, input: largest.clone() }]);
        let answers = runner.run(&steps)?;
        if !answers.is_whole() {
            continue;
        }
        let quickest =
            |step| answers.samples(step).map(|ns| Duration::from_nanos(ns.iter().copied().min().unwrap_or(0)));
        let ((before, _), (_, peak)) = (answers.memory(0)?, answers.memory(last_warm + 1)?);
        runner.arms[arm].solo = Solo {
            memory: peak.saturating_sub(before),
            load: answers.load_time(1)?,
            pass: quickest(2)?,
            largest_pass: quickest(last_warm)?,
            output_bytes: runner.outputs(arm, answers.file(last_warm + 2)?)?.byte_len(),
        };
    }
    runner.tidy()
}
