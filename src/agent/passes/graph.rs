//! A session, with the job's wiring of its inputs and outputs.

use anyhow::{Context, Result};

use crate::agent::session::{Input, Session, Value};
use crate::wire::{DType, JobGraph, Tensor, Tensors};

pub(crate) struct Graph<S> {
    pub session: S,
    wired: JobGraph,
    pub outputs: Vec<String>,
}

impl<S: Session> Graph<S> {
    pub(crate) fn new(session: S, wired: &JobGraph) -> Self {
        Self { session, wired: wired.clone(), outputs: wired.outputs.clone() }
    }

    /// The names of its inputs, in the order in which a run takes them.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &str> {
        self.session.inputs().map(|(name, _)| name)
    }

    fn dtype(&self, input: &str) -> Result<DType> {
        let dtype = self.session.inputs().find(|(name, _)| *name == input).and_then(|(_, dtype)| dtype);
        dtype.with_context(|| format!("the model has no numeric input `{input}`"))
    }

    /// An earlier output as the value of one input. It is copied only where their types differ.
    pub(crate) fn adopt<'a>(&self, input: &str, value: &'a S::Value) -> Result<Input<'a, S>> {
        if value.form().map(|(dtype, _)| dtype) == Some(self.dtype(input)?) {
            return Ok(value.lend());
        }
        let tensor = value.to_tensor()?.with_context(|| format!("what feeds `{input}` is not a numeric tensor"))?;
        Ok(self.value(input, &tensor)?.give())
    }

    /// A tensor as the value of one input, converted to that input's type.
    pub(crate) fn value(&self, input: &str, tensor: &Tensor) -> Result<S::Value> {
        S::Value::new(&tensor.cast(self.dtype(input)?).with_context(|| format!("input `{input}`"))?)
    }

    /// The value that the job's wiring gives to one input.
    pub(crate) fn fed(&self, input: &str, tensors: &Tensors) -> Result<S::Value> {
        self.value(input, &self.wired.fed(input, tensors)?)
    }
}
