//! The ONNX Runtime backend.
#![allow(unsafe_code)]

mod bound;
mod error;
mod events;
mod profile;
mod providers;
mod session;
mod values;

use std::ffi::CStr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::session::Meter;
use super::{Loaded, Loader, Profiled, Profiling, passes};
use crate::wire::backend::WEBGPU;
use crate::wire::{Adapter, Job, JobArm};
use error::plain;
use profile::Trace;
use providers::Providers;
use session::OrtSession;

pub(crate) struct Runtime {
    providers: Providers,
    version: String,
}

impl Runtime {
    pub(crate) fn open(job: &Job) -> Result<Self> {
        let library = job.libraries.runtime.as_deref().context("the job names no ONNX Runtime library")?;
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

    /// `traces` is empty, or has one for each graph.
    fn load_traced(&mut self, arm: &JobArm, traces: &[Arc<Trace>]) -> Result<Box<dyn Loaded>> {
        let meter = Meter::default();
        let load =
            |(index, graph)| OrtSession::load(&mut self.providers, arm, graph, &meter, traces.get(index).cloned());
        passes::start(arm, arm.graphs.iter().enumerate().map(load).collect::<Result<_>>()?)
    }
}

impl Loader for Runtime {
    fn version(&self) -> Option<String> {
        Some(format!("onnxruntime {}", self.version))
    }

    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        self.load_traced(arm, &[])
    }

    fn profile(&mut self, arm: &JobArm, asked: &Profiling) -> Result<Option<Profiled>> {
        profile::take(&mut |traces| self.load_traced(arm, traces), arm, asked).map(Some)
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
