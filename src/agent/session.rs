//! What the loops in `passes` need of a runtime: one graph that is ready to run, and its values.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::wire::{DType, Phases, Tensor};

/// A tensor in a runtime's own memory.
pub(crate) trait Value: Sized + 'static {
    /// A value as a run takes it: owned, or borrowed without a copy.
    type Input<'a>;

    fn new(tensor: &Tensor) -> Result<Self>;

    fn lend(&self) -> Self::Input<'_>;

    fn give<'a>(self) -> Self::Input<'a>;

    /// Its type and shape. `None` for a value that is not a numeric tensor, such as a string or a map.
    fn form(&self) -> Option<(DType, &[i64])>;

    /// Its data where it lies, so that a decoder reads one row of logits without copying the rest.
    fn bytes(&self) -> Result<&[u8]>;

    fn to_tensor(&self) -> Result<Option<Tensor>> {
        let Some((dtype, shape)) = self.form() else { return Ok(None) };
        let shape = shape.iter().map(|&size| size as usize).collect();
        Tensor::from_bytes(dtype, shape, self.bytes()?.to_vec()).map(Some)
    }
}

pub(crate) type Input<'a, S> = <<S as Session>::Value as Value>::Input<'a>;

/// What one run gave, by the outputs' names.
pub(crate) trait Outputs<V> {
    fn get(&self, name: &str) -> Option<&V>;

    fn remove(&mut self, name: &str) -> Option<V>;
}

impl<V> Outputs<V> for Vec<(String, V)> {
    fn get(&self, name: &str) -> Option<&V> {
        self.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    fn remove(&mut self, name: &str) -> Option<V> {
        Some(self.swap_remove(self.iter().position(|(own, _)| own == name)?).1)
    }
}

/// One model file, loaded.
pub(crate) trait Session: 'static {
    type Value: Value;
    type Outputs<'a>: Outputs<Self::Value>;

    /// The name and type of each input, in the order in which [`Self::run`] takes them.
    fn inputs(&self) -> impl Iterator<Item = (&str, Option<DType>)>;

    /// Computes the outputs that the job asks of this graph, and leaves no work queued.
    fn run(&mut self, inputs: &[Input<'_, Self>]) -> Result<Self::Outputs<'_>>;

    /// The shape of each output as it is known before a run, with -1 for an open size. Slicing needs it.
    fn output_shapes(&self) -> Vec<(String, Vec<i64>)> {
        Vec::new()
    }

    /// `None` where transfers cannot be told from compute.
    fn meter(&self) -> Option<Meter> {
        None
    }
}

/// Shared by the graphs of one arm. While it holds something, their runs are fenced and add to it.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Mutex<Option<Phases>>>);

impl Meter {
    /// The phases of all the runs in one pass.
    pub(crate) fn measure(&self, pass: impl FnOnce() -> Result<()>) -> Result<Phases> {
        self.replace(Some(Phases::default()));
        let passed = pass();
        let phases = self.replace(None);
        passed.and(phases.context("the pass was not fenced"))
    }

    pub(crate) fn replace(&self, phases: Option<Phases>) -> Option<Phases> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), phases)
    }
}
