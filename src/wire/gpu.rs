//! What an agent reports about a GPU, and about a pass on it.

use serde::{Deserialize, Serialize};

/// The backends, by the names that plans and jobs give them. The first is the default.
pub const BACKENDS: &[&str] = &[
    "cpu",
    WEBGPU,
    WGPU,
    "cuda",
    "coreml",
    "directml",
    "nnapi",
    "xnnpack",
    "qnn",
    SENTIS_CPU,
    "sentis-gpu-compute",
    SENTIS_PIXEL,
];
pub const SENTIS_CPU: &str = "sentis-cpu";
pub const SENTIS_PIXEL: &str = "sentis-gpu-pixel";
pub const WEBGPU: &str = "webgpu";
/// The one that runs WGSL kernels, and not ONNX models.
pub const WGPU: &str = "wgpu";

/// Whether a backend computes on the CPU, in the process's own memory.
pub fn is_on_cpu(backend: &str) -> bool {
    matches!(backend, "cpu" | "xnnpack" | SENTIS_CPU)
}

/// Whether it is one of the Unity probe's, and not the agent's.
pub fn is_sentis(backend: &str) -> bool {
    backend.starts_with("sentis-")
}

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
