//! The ONNX Runtime backend. It holds all of the crate's `unsafe` code.
#![allow(unsafe_code)]

mod bound;
mod decode;
mod denormals;
mod events;
mod graph;
mod profile;
mod providers;
mod single;
mod sliced;
mod stream;
mod values;

use std::ffi::CStr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::{Backend, Loaded, Profiled, Profiling};
use crate::wire::backend::WEBGPU;
use crate::wire::{Adapter, Job, JobArm, Program};
use bound::Meter;
use graph::Graph;
use profile::Trace;
use providers::Providers;

pub struct Runtime {
    providers: Providers,
    version: String,
}

impl Runtime {
    pub fn open(library: &Path, job: &Job) -> Result<Self> {
        let unusable = |error: &dyn std::fmt::Display| {
            anyhow!(
                "cannot load ONNX Runtime from {}: {error}. It must be version 1.23 or later, built for this machine",
                library.display()
            )
        };
        let version = read_version(library).map_err(|error| unusable(&format!("{error:#}")))?;
        let builder = ort::init_from(library).map_err(|error| unusable(&error))?;
        let environment = builder.with_telemetry(false).build().map_err(plain)?;
        Ok(Self { providers: Providers::new(environment, job), version })
    }

    pub fn version(&self) -> String {
        format!("onnxruntime {}", self.version)
    }

    /// `traces` is empty, or has one for each graph.
    fn load_traced(&mut self, arm: &JobArm, traces: &[Arc<Trace>]) -> Result<Box<dyn Loaded>> {
        let meter = Meter::default();
        let graphs = arm
            .graphs
            .iter()
            .enumerate()
            .map(|(index, graph)| Graph::load(&mut self.providers, arm, graph, &meter, traces.get(index).cloned()));
        let mut graphs = graphs.collect::<Result<Vec<_>>>()?;
        let mut only = || graphs.pop().context("the arm has no graph");
        Ok(match &arm.program {
            Program::Kernel(_) => anyhow::bail!("ONNX Runtime cannot run a WGSL kernel"),
            Program::Single => Box::new(single::Single::new(only()?)),
            Program::Decode(program) => Box::new(decode::Decoder::new(graphs, (**program).clone())?),
            Program::Sliced { outputs } => Box::new(sliced::Sliced::new(graphs, outputs.clone())),
            Program::Stream(program) => Box::new(stream::Streamer::new(only()?, program.clone())),
        })
    }
}

impl Backend for Runtime {
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        self.load_traced(arm, &[])
    }

    fn profile(&mut self, arm: &JobArm, asked: &Profiling) -> Result<Option<Profiled>> {
        profile::take(self, arm, asked).map(Some)
    }

    fn adapter(&self, arm: &JobArm) -> Option<Adapter> {
        self.providers.webgpu.clone().filter(|_| arm.backend == WEBGPU.name).map(|(adapter, _)| adapter)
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

/// The outcome of a call to the C API.
fn checked(status: ort::sys::OrtStatusPtr) -> Result<()> {
    // SAFETY: the status comes straight from the runtime, and is not used again.
    unsafe { ort::Error::result_from_status(status) }.map_err(plain)
}
