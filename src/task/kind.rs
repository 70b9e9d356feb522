//! The seam between a task and the rest of benchctl.

use std::fmt;
use std::ops::Range;

use anyhow::Result;

use super::keys::AnyKey;
use super::setup::Setup;
use super::wiring::{Signatures, Wiring};
use crate::analysis::{Metric, Tally};
use crate::signature::Signature;
use crate::wire::Tensors;

/// What a plan may say about a task, and how to start it.
pub struct Kind {
    pub name: &'static str,
    /// The keys that a model with this task may have, beyond those that every model has.
    pub keys: &'static [&'static dyn AnyKey],
    /// The keys by which its variants name their files, beyond `path`.
    pub graphs: &'static [&'static str],
    pub metrics: &'static [&'static Metric],
    pub open: fn(&mut Setup) -> Result<Box<dyn Task>>,
}

impl Kind {
    /// Whether its variants are WGSL shaders, and not ONNX models.
    pub(crate) fn is_kernel(&self) -> bool {
        self.name == "kernel"
    }

    /// Whether it runs on random values where it has no `inputs`. Any other task says itself what it lacks.
    pub(crate) fn makes_up_inputs(&self) -> bool {
        self.takes("feed")
    }

    pub fn takes(&self, key: &str) -> bool {
        self.keys.iter().any(|own| own.name() == key)
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// One model's inputs and its measure of quality. A task holds little: it makes each input when asked.
pub trait Task: Send + Sync {
    /// How many inputs can be timed: at least one.
    fn count(&self) -> usize;

    /// How many more follow those, and are only scored.
    fn untimed(&self) -> usize {
        0
    }

    /// The inputs that figures are means over, by their kind, with its name for one and for several. The leading figure
    /// rests on the last. Any other input serves them all, as the documents of a search do.
    fn samples(&self) -> Vec<(Range<usize>, [&'static str; 2])> {
        vec![(0..self.count(), ["input", "inputs"])]
    }

    /// Names an input for the terminal and the run's folder, by file and line.
    fn name(&self, index: usize) -> String;

    /// The same tensors every time, with the same names for every input.
    fn input(&self, index: usize) -> Result<Tensors>;

    /// The baseline's outputs that a pass must produce; `None` for all of them.
    fn outputs(&self) -> Option<Vec<String>> {
        None
    }

    /// How an arm runs on this task's inputs, whose names are `tensors`. An error fails that arm alone.
    fn wire(&self, arm: &Signatures, baseline: &Signature, tensors: &[String]) -> Result<Wiring> {
        Wiring::new(arm.main, baseline, tensors, self.outputs().as_deref())
    }

    fn forcing(&self) -> Forcing {
        Forcing::Never
    }

    /// Where arms are held against the baseline's logits on the device: the most bytes that one input's take there.
    fn reference_bytes(&self) -> Option<usize> {
        None
    }

    /// Adds to `tally` how an arm did on one input. The outputs carry the baseline's names and are
    /// finite. An error says how their shapes keep them from being compared.
    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()>;

    /// Adds the figures that need all the inputs, once each has been scored.
    fn finish(&self, _tally: &mut Tally) {}

    /// Whether the inputs were made up.
    fn is_random(&self) -> bool {
        false
    }

    /// Whether the task's `_truth` figures apply to these inputs.
    fn has_truth(&self) -> bool {
        true
    }
}

/// When an arm's decode loop follows the baseline's tokens in place of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forcing {
    Never,
    /// Accuracy is scored on what each arm says by itself.
    InTiming,
    Always,
}
