//! The ONNX Runtime backend. It holds all of the crate's `unsafe` code.
#![allow(unsafe_code)]

mod decode;
mod denormals;
mod graph;
mod single;
mod stream;
mod values;

use std::ffi::CStr;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use ort::environment::Environment;

use super::{Backend, Loaded};
use crate::wire::{JobArm, Program};
use graph::Graph;

pub struct Runtime {
    environment: Environment,
    version: String,
}

impl Runtime {
    pub fn open(library: &Path) -> Result<Self> {
        let unusable = |error: &dyn std::fmt::Display| {
            anyhow!(
                "cannot load ONNX Runtime from {}: {error}. It must be version 1.23 or later, built for this machine",
                library.display()
            )
        };
        let version = read_version(library).map_err(|error| unusable(&format!("{error:#}")))?;
        let builder = ort::init_from(library).map_err(|error| unusable(&error))?;
        Ok(Self { environment: builder.with_telemetry(false).build().map_err(plain)?, version })
    }

    pub fn version(&self) -> String {
        format!("onnxruntime {}", self.version)
    }
}

impl Backend for Runtime {
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        let graphs = arm.graphs.iter().map(|graph| Graph::load(&self.environment, arm, graph));
        let mut graphs = graphs.collect::<Result<Vec<_>>>()?;
        let mut only = || graphs.pop().context("the arm has no graph");
        Ok(match &arm.program {
            Program::Single => Box::new(single::Single::new(only()?)),
            Program::Decode(program) => Box::new(decode::Decoder::new(graphs, (**program).clone())?),
            Program::Stream(program) => Box::new(stream::Streamer::new(only()?, program.clone())),
        })
    }
}

/// `ort` checks the library's version, but does not tell it.
fn read_version(path: &Path) -> Result<String> {
    type GetApiBase = unsafe extern "system" fn() -> *const ort::sys::OrtApiBase;
    // SAFETY: the user named this library as ONNX Runtime, whose C API declares `OrtGetApiBase` so,
    // and whose version is a static C string. The library is never unloaded.
    unsafe {
        let library = std::mem::ManuallyDrop::new(libloading::Library::new(path)?);
        let base = library.get::<GetApiBase>(b"OrtGetApiBase")?().as_ref().context("it has no API")?;
        Ok(CStr::from_ptr((base.GetVersionString)()).to_string_lossy().into_owned())
    }
}

/// The runtime's own message. `ort`'s errors can hold a builder, which cannot cross threads.
fn plain<T>(error: ort::Error<T>) -> anyhow::Error {
    anyhow!("{}", error.to_string().trim())
}
