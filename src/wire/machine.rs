//! What the agent tells the host about the machine that it runs on.

use serde::{Deserialize, Serialize};

/// Hardware and system. It goes into ledger entries, so it names no host, user or serial number.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub os: String,
    pub arch: String,
    pub cpu: String,
    /// Logical cores.
    pub cores: usize,
    /// The instruction sets that decide which of a runtime's kernels run.
    pub cpu_features: Vec<String>,
    pub memory_bytes: u64,
}
