//! WGSL compute shaders, which the agent runs through wgpu.

mod buffers;
pub(crate) mod keys;
mod listing;
mod shader;

use anyhow::Result;

use super::file::{ModelFile, Stamp};
use super::interface::{FileRequest, Runtime};
use super::onnx::webgpu;
use crate::assets::Store;
use crate::files;
use crate::progress::Progress;
use crate::wire::backend::WGPU;
use crate::wire::{Backend, Hash, Libraries, Program};
use shader::Shader;

pub(crate) struct Wgsl;

impl Runtime for Wgsl {
    /// A shader is written by hand as the plan is, so a mistake in it stops the run as one in the plan does.
    fn read(&self, file: &FileRequest, store: &Store) -> Result<Result<ModelFile>> {
        let stamps = vec![Stamp::of(file.path)?];
        let Shader { text, signature, kernel } = Shader::read(file.path, file.written, file.kernel)?;
        // The agent gets the very text that was checked, in UTF-8.
        let path = std::path::absolute(store.cache_dir().join(format!("kernel-{}.wgsl", Hash::of(text.as_bytes()))))?;
        files::replace(&path, text.as_bytes())?;
        Ok(Ok(ModelFile { path, program: Some(Program::Kernel(kernel)), ..ModelFile::new(stamps, signature, store)? }))
    }

    fn reference(&self, _: &'static Backend) -> &'static Backend {
        &WGPU
    }

    /// On Windows, kernels are compiled with the DXC that comes with the WebGPU provider.
    fn add_libraries(&self, _: &Backend, libraries: &mut Libraries, store: &Store, progress: &Progress) -> Result<()> {
        if cfg!(windows) { webgpu::add_library(libraries, store, progress) } else { Ok(()) }
    }
}
