//! Files that a run needs from elsewhere: hub downloads, caches, and ONNX Runtime itself.

mod browse;
mod hashes;
mod http;
mod hub;
mod hub_cache;
mod installer;
mod local;
mod place;
mod ranges;
mod refusal;
mod resolver;
mod retry;
mod revisions;
mod runtime;
mod settings;
mod source;
mod store;
mod webgpu;
mod wheel;

pub use browse::{About, Browser};
pub use place::HubPlace;
pub use source::{HubFile, Source};
pub use store::Store;
