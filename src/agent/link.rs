//! What the step loop needs of the world outside the agent.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::wire::{Hash, Record, Tensors};

/// The agent's way to the host.
pub trait Link {
    fn emit(&mut self, record: Record) -> Result<()>;

    fn input(&mut self, file: &Hash) -> Result<Tensors>;

    /// Leaves a file for the host.
    fn store(&mut self, bytes: &[u8]) -> Result<Hash>;

    /// A folder for temporary files.
    fn scratch(&self) -> PathBuf {
        std::env::temp_dir()
    }

    /// Notes that a load or pass began at this time, or with `None` that it is over. It must cost
    /// next to nothing, as it is called between passes.
    fn busy_since(&self, start: Option<Duration>);
}
