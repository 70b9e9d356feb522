//! The seam between the step loop and whatever runs a model.

use anyhow::Result;

use crate::wire::{JobArm, Tensors};

pub trait Backend {
    /// Makes a new session, sharing nothing that it can avoid with earlier ones.
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>>;
}

/// An arm that is ready to run. Dropping it frees its memory.
pub trait Loaded {
    /// Makes `input` the input of later passes. It is not timed, so all preparing belongs here.
    fn feed(&mut self, input: &Tensors) -> Result<()>;

    /// One pass, which ends when its outputs are on the host and it has left no work queued.
    fn pass(&mut self) -> Result<()>;

    /// One pass that keeps its outputs.
    fn outputs(&mut self) -> Result<Tensors>;
}
