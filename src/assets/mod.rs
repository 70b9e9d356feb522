//! Files that a run needs from elsewhere: hub downloads, caches, and ONNX Runtime itself.

mod address;
mod browse;
pub(crate) mod cache;
mod hashes;
mod http;
mod hub;
mod hub_cache;
mod installer;
pub(crate) mod litert;
mod local;
mod maven;
mod place;
mod python;
mod ranges;
mod refusal;
mod retry;
mod revisions;
mod runtime;
mod settings;
mod shell;
mod source;
mod store;
mod webgpu;
mod wheel;

pub use browse::{About, Browser};
pub(crate) use local::require as require_file;
pub(crate) use maven::Package;
pub use place::{HubFile, HubPlace};
pub(crate) use python::Python;
pub use source::Source;
pub use store::Store;
