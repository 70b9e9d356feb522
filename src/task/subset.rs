//! Some of a task's inputs, as a task of their own.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, ensure};

use super::kind::{Forcing, Task};
use super::wiring::{Signatures, Wiring};
use crate::analysis::Tally;
use crate::signature::Signature;
use crate::wire::{Hash, Tensors};

pub(crate) struct Subset {
    task: Box<dyn Task>,
    /// In ascending order.
    inputs: Vec<usize>,
}

impl Subset {
    /// With the `chosen` of its samples, and all its other inputs.
    pub(crate) fn new(task: Box<dyn Task>, chosen: &[usize]) -> Result<Self> {
        let (all, samples) = (0..task.count() + task.untimed(), task.samples());
        ensure!(chosen.iter().all(|input| all.contains(input)), "the inputs changed during the run");
        let shared = all.filter(|input| samples.iter().all(|(range, _)| !range.contains(input)));
        let inputs = BTreeSet::from_iter(shared.chain(chosen.iter().copied())).into_iter().collect();
        Ok(Self { task, inputs })
    }

    /// How many of its inputs come before this one of the whole task's.
    fn before(&self, input: usize) -> usize {
        self.inputs.partition_point(|&own| own < input)
    }
}

/// The positions of `count` inputs, in an order that only `seed` decides. Files are often sorted, so their own will not
/// do. Stored plans rely on this order.
pub(crate) fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.sort_by_cached_key(|index| Hash::of(format!("{seed} {index}").as_bytes()));
    order
}

/// Tells inputs apart by their values, whatever their tensors are called.
pub(crate) fn content(input: &Tensors) -> Hash {
    let mut hashes = Vec::from_iter(input.0.iter().map(|(_, tensor)| Hash::of(tensor.bytes())));
    hashes.sort();
    Hash::combine(&hashes)
}

impl Task for Subset {
    fn count(&self) -> usize {
        self.before(self.task.count())
    }

    fn untimed(&self) -> usize {
        self.inputs.len() - self.count()
    }

    fn samples(&self) -> Vec<(Range<usize>, [&'static str; 2])> {
        let own = |(range, words): (Range<usize>, _)| (self.before(range.start)..self.before(range.end), words);
        self.task.samples().into_iter().map(own).collect()
    }

    fn reference_bytes(&self) -> Option<usize> {
        self.task.reference_bytes()
    }

    fn finish(&self, tally: &mut Tally) {
        self.task.finish(tally);
    }

    fn name(&self, index: usize) -> String {
        self.task.name(self.inputs[index])
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        self.task.input(self.inputs[index])
    }

    fn outputs(&self) -> Option<Vec<String>> {
        self.task.outputs()
    }

    fn wire(&self, arm: &Signatures, baseline: &Signature, tensors: &[String]) -> Result<Wiring> {
        self.task.wire(arm, baseline, tensors)
    }

    fn forcing(&self) -> Forcing {
        self.task.forcing()
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        self.task.score(self.inputs[index], baseline, arm, tally)
    }

    fn is_random(&self) -> bool {
        self.task.is_random()
    }

    fn has_truth(&self) -> bool {
        self.task.has_truth()
    }
}
