//! The runtimes that a job needs, each behind its `Loader`.

use std::path::Path;

use anyhow::{Context, Result};

use super::loader::{Loaded, Loader, Profiled, Profiling};
use super::{gpu, helpers, litert, ort, plugin};
use crate::wire::backend::RuntimeId;
use crate::wire::{Adapter, Backend, Job, JobArm};

/// Opening a runtime is no part of any arm's load, so all are opened first.
pub struct Runtimes(Vec<(RuntimeId, Box<dyn Loader>)>);

fn open(runtime: RuntimeId, job: &Job, folder: &Path) -> Result<Box<dyn Loader>> {
    Ok(match runtime {
        RuntimeId::OnnxRuntime => Box::new(ort::Runtime::open(job)?),
        RuntimeId::LiteRt => Box::new(litert::LiteRt::open(job)),
        RuntimeId::Plugin => Box::new(plugin::Plugins::new(folder)),
        RuntimeId::Wgsl => Box::new(gpu::Kernels::open(job)),
        RuntimeId::Sentis => anyhow::bail!("Sentis runs in the Unity probe, not in the agent"),
        #[cfg(test)]
        RuntimeId::Toy => Box::new(super::toy::Toy),
    })
}

fn runtime_of(arm: &JobArm) -> Result<RuntimeId> {
    Ok(Backend::named(&arm.backend).with_context(|| format!("this agent has no backend `{}`", arm.backend))?.runtime)
}

impl Runtimes {
    pub fn open(job: &Job, folder: &Path) -> Result<Self> {
        // A job that only probes the machine has no arm, and still reports this library's version.
        let named = job.libraries.runtime.is_some().then_some(RuntimeId::OnnxRuntime);
        let used = job
            .steps
            .iter()
            .filter_map(|step| job.arms.get(step.arm()?))
            .filter(|arm| helpers::other_library(job, arm).is_none());
        let mut opened = Vec::new();
        for runtime in used.filter_map(|arm| runtime_of(arm).ok()).chain(named) {
            if opened.iter().all(|(own, _)| *own != runtime) {
                opened.push((runtime, open(runtime, job, folder)?));
            }
        }
        Ok(Self(opened))
    }

    fn position(&self, arm: &JobArm) -> Result<usize> {
        let runtime = runtime_of(arm)?;
        self.0.iter().position(|(own, _)| *own == runtime).context("the arm is not one of the job's")
    }
}

impl Loader for Runtimes {
    fn version(&self) -> Option<String> {
        self.0.iter().filter_map(|(_, loader)| loader.version()).reduce(|all, next| format!("{all}, {next}"))
    }

    fn version_for(&self, arm: &JobArm) -> Option<String> {
        self.0[self.position(arm).ok()?].1.version_for(arm)
    }

    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        self.position(arm).and_then(|index| self.0[index].1.load(arm))
    }

    fn profile(&mut self, arm: &JobArm, asked: &Profiling) -> Result<Option<Profiled>> {
        self.position(arm).and_then(|index| self.0[index].1.profile(arm, asked))
    }

    fn adapter(&self, arm: &JobArm) -> Option<Adapter> {
        self.0[self.position(arm).ok()?].1.adapter(arm)
    }
}
