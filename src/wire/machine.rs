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

/// A kind of phone, and how it was set up. Nothing here tells one phone from another of its kind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Phone {
    pub model: String,
    pub chip: Option<String>,
    pub build: Option<String>,
    pub android: Option<String>,
    pub abi: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned: Option<Pinned>,
    /// Whether Android accepted the request for its fixed-performance mode.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fixed_performance: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pinned {
    /// `big`, `little` or `listed`.
    pub to: String,
    pub cores: Vec<u32>,
}
