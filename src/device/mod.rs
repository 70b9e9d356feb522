//! The places where an agent can run.

mod folder;
mod local;
mod reader;

use std::time::Duration;

use anyhow::Result;

use crate::wire::{Hash, Job, Record, Tensors};
pub use local::Local;

/// Runs jobs. An `Err` from any method means that the device itself is unusable; what one arm does
/// wrong is reported in a [`Launch`].
pub trait Device {
    /// The `kind` of a device file.
    fn kind(&self) -> &'static str;

    /// Makes an input available to later jobs, under the returned name.
    fn stage(&mut self, input: &Tensors) -> Result<Hash>;

    /// Launches the agent once and waits for its end. No process outlives the call. The device
    /// fills in the job's `libraries`, and stops an agent that spends over `step_timeout` in one
    /// load or pass.
    fn run(&mut self, job: Job, step_timeout: Duration) -> Result<Launch>;

    /// A file that a record of an earlier job named.
    fn fetch(&mut self, file: &Hash) -> Result<Vec<u8>>;

    /// Forgets staged inputs and the files of earlier jobs.
    fn tidy(&mut self) -> Result<()>;
}

/// What one launch of the agent reported.
#[derive(Debug, Clone)]
pub struct Launch {
    /// In order and without a gap; heartbeats are left out, and long records are read in.
    pub records: Vec<Record>,
    pub ending: Ending,
    /// What the agent and the runtime printed beside the records.
    pub log: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// The end record came.
    Finished,
    /// The agent died; this says how.
    Crashed(String),
    /// The agent was stopped, because a load or pass outlasted `step_timeout`.
    Hung,
}
