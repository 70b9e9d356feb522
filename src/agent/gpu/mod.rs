//! The GPU, through wgpu.

pub mod adapters;
