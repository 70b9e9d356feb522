//! The GPU, through wgpu.

pub(crate) mod adapters;
mod device;
pub(crate) mod floors;
mod kernel;
mod timestamps;

use anyhow::{Context, Result, anyhow, bail};

use super::{Loaded, Loader};
use crate::wire::{Adapter, Job, JobArm, Program};
use device::Gpu;
use kernel::Pipeline;

/// The backend `wgpu`. Where no device could be opened, each arm fails with the reason as it loads.
pub(crate) struct Kernels(Result<Gpu>);

impl Kernels {
    pub(crate) fn open(job: &Job) -> Self {
        let (all, compiler) = adapters::for_kernels(job.libraries.webgpu.as_deref());
        Self(adapters::choose(&adapters::list(&all), job.adapter.as_deref()).and_then(|index| {
            let mut gpu = Gpu::open(&all[index])?;
            gpu.adapter.compiler = compiler.map(String::from);
            Ok(gpu)
        }))
    }
}

impl Loader for Kernels {
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        let gpu = self.0.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let (Program::Kernel(kernel), [graph]) = (&arm.program, &arm.graphs[..]) else {
            bail!("the backend `wgpu` runs one WGSL kernel, and nothing else")
        };
        let source = std::fs::read_to_string(&graph.path).context("cannot read the shader")?;
        Ok(Box::new(Pipeline::new(gpu, &source, kernel, &graph.outputs)?))
    }

    fn adapter(&self, _: &JobArm) -> Option<Adapter> {
        self.0.as_ref().ok().map(|gpu| gpu.adapter.clone())
    }
}
