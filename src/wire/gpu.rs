//! What an agent reports about a GPU, and about a pass on it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Adapter {
    pub name: String,
    pub driver: String,
    /// `vulkan`, `metal` or `dx12`.
    pub api: String,
    /// Whether it is a program on the CPU that stands in for a GPU.
    pub software: bool,
    /// `dxc` or `fxc`, for WGSL kernels on Direct3D 12.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
}

/// The nanoseconds of one pass that was fenced after each phase.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Phases {
    pub upload: u64,
    pub compute: u64,
    pub readback: u64,
    /// Compute, by the GPU's own timestamps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamps: Option<u64>,
    /// The part of upload and readback that moved a decoder's key-value cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kv_cache: Option<u64>,
}

/// The least that any pass on an adapter costs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Floors {
    /// Dispatching a shader that does nothing, and reading one number back.
    pub round_trip_ns: u64,
    pub upload_bytes_per_second: f64,
    pub readback_bytes_per_second: f64,
}

/// An adapter with its floors, or with why they could not be measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Surveyed {
    #[serde(flatten)]
    pub adapter: Adapter,
    pub floors: Option<Floors>,
    pub error: Option<String>,
}
