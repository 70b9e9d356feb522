//! What an agent reports from the runtime's profiler.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The provider that takes the nodes which no other does.
pub const CPU_PROVIDER: &str = "CPU";
/// The operators that the runtime adds to move a tensor to a device's memory, and back.
pub const UPLOAD: &str = "MemcpyFromHost";
pub const DOWNLOAD: &str = "MemcpyToHost";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The nanoseconds of a warm pass, by operator type.
    pub operators: BTreeMap<String, u64>,
    /// How many times a node runs in that pass.
    pub calls: u64,
    /// The nodes that ran, counted by provider and then by operator type. Copies are left out.
    pub nodes: BTreeMap<String, BTreeMap<String, u64>>,
    /// The operator types of each stretch of CPU nodes between another provider's, in the run that had most.
    pub interludes: Vec<Vec<String>>,
}
