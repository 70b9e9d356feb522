//! How to run a WGSL compute shader: its dispatch, and the buffers that it is given.

use serde::{Deserialize, Serialize};

use super::DType;

/// One dispatch of the arm's only graph, which is a WGSL file in UTF-8.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub dispatch: Dispatch,
    pub buffers: Vec<Buffer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub entry: String,
    pub workgroups: [u32; 3],
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    /// Of its variable in the shader.
    pub name: String,
    /// Its group and binding, unless the entry point never uses it.
    pub slot: Option<(u32, u32)>,
    pub uniform: bool,
    /// A multiple of 4, as WebGPU asks.
    pub bytes: usize,
    /// Whether each pass starts by uploading its parts from the job's tensors. If not, it starts as zeros.
    pub uploaded: bool,
    pub parts: Vec<Part>,
}

/// A tensor within a buffer: all of it, or one member of a struct.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub offset: usize,
    pub dtype: DType,
    pub shape: Vec<usize>,
}
