//! The seam between a comparison and the place where it runs.

use std::any::Any;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Handle;

use crate::analysis::Finding;
use crate::assets::Store;
use crate::progress::Progress;
use crate::wire::{Hash, Job, Phone, Record, Tensors};

/// What devices need from the machine that drives them.
#[derive(Clone)]
pub struct Host {
    pub store: Store,
    pub progress: Progress,
    pub tokio: Handle,
}

/// Runs jobs. An `Err` from any method means that the device itself is unusable; what one arm does
/// wrong is reported in a [`Launch`].
pub trait Device: Any {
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

    fn phone(&self) -> Option<Phone> {
        None
    }

    /// The serial or address by which adb knows a phone. It must not reach an entry.
    fn serial(&mut self) -> Option<String> {
        None
    }

    /// Called before each batch of replicates. It may wait for the device to be fit, which does not count as timing.
    fn before_batch(&mut self) -> Result<()> {
        Ok(())
    }

    fn after_batch(&mut self) -> Result<Batch> {
        Ok(Batch::Kept)
    }

    /// Lets it cool, for at most `longest`. False if no time is left for that.
    fn rest(&mut self, _longest: Duration) -> Result<bool> {
        Ok(false)
    }

    /// The conditions that were seen around the batches since the last call.
    fn take_conditions(&mut self) -> Vec<Finding> {
        Vec::new()
    }
}

/// What becomes of a batch of replicates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Batch {
    Kept,
    /// The device began to throttle, so the batch must be measured again.
    Spoiled,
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

impl Launch {
    /// Calls each file by its path on the host, in all that the agent said.
    pub(super) fn renamed(mut self, files: &[(String, PathBuf)]) -> Self {
        let failures = self
            .records
            .iter_mut()
            .filter_map(|record| if let Record::Failed { message, .. } = record { Some(message) } else { None });
        for text in failures.chain([&mut self.log]) {
            files.iter().for_each(|(remote, local)| *text = text.replace(remote, &local.to_string_lossy()));
        }
        self
    }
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
