//! What the host knows of each runtime: its files, its options, its libraries and its tools for graphs.

mod file;
mod flatbuffer;
pub(crate) mod formats;
mod interface;
pub(crate) mod litert;
mod onnx;
pub(crate) mod plugin;
pub(crate) mod ports;
mod sentis;
#[cfg(test)]
mod toy;
pub(crate) mod wgsl;

use anyhow::Result;

use crate::assets::Store;
use crate::progress::Progress;
use crate::wire::backend::RuntimeId;
use crate::wire::{Backend, Libraries};
pub use file::{ModelFile, Stamp};
pub use interface::{CalibrationFiles, EmptyGraph, FileRequest, GraphTools, Recipe, Runtime};
pub use onnx::fetch_model;
pub(crate) use onnx::quantizer::{QUANTIZER, install as install_quantizer, version as quantizer_version};

pub fn of(backend: &Backend) -> &'static dyn Runtime {
    match backend.runtime {
        RuntimeId::OnnxRuntime => &onnx::OnnxRuntime,
        RuntimeId::LiteRt => &litert::LiteRt,
        RuntimeId::Plugin => &plugin::Plugins,
        RuntimeId::Wgsl => &wgsl::Wgsl,
        RuntimeId::Sentis => &sentis::Sentis,
        #[cfg(test)]
        RuntimeId::Toy => &toy::Toy,
    }
}

/// The libraries that this machine needs for these backends, fetched if need be.
pub(crate) fn libraries(backends: &[&Backend], store: &Store, progress: &Progress) -> Result<Libraries> {
    let mut libraries = Libraries::default();
    for backend in backends {
        of(backend).add_libraries(backend, &mut libraries, store, progress)?;
    }
    Ok(libraries)
}
