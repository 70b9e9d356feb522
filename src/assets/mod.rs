//! Files that a run needs from elsewhere: hub downloads, caches, and ONNX Runtime itself.

mod source;

pub use source::{HubFile, Source};
