//! Some of a task's inputs, as a task of their own.

use anyhow::Result;

use super::kind::{Forcing, Task};
use super::wiring::{Signatures, Wiring};
use crate::analysis::Tally;
use crate::signature::Signature;
use crate::wire::{Hash, Tensors};

pub(crate) struct Subset {
    pub task: Box<dyn Task>,
    pub inputs: Vec<usize>,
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
        self.inputs.len()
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
