//! LiteRT, through its C library. The host has made sure that each library is of a version whose functions `api` declares.
#![allow(unsafe_code)]

mod api;
mod profile;
mod session;
mod value;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::gpu::adapters;
use super::loader::{Loaded, Loader, Profiled, Profiling};
use super::passes;
use crate::wire::backend::LITERT_GPU;
use crate::wire::{Adapter, Engine, Job, JobArm, Profile};
use api::{Any, Api, EnvironmentOption};
use session::{Library, LiteSession};

pub(crate) struct LiteRt {
    /// One that cannot be opened fails only its own arms.
    libraries: HashMap<PathBuf, Result<Library>>,
    adapter: OnceCell<Option<Adapter>>,
}

fn open(path: &Path, accelerators: i32) -> Result<Library> {
    const LIBRARY_FOLDER: i32 = 22;
    const REGISTER: i32 = 24;
    let folder = Box::leak(CString::new(path.with_file_name("").to_string_lossy().as_bytes())?.into_boxed_c_str());
    let options = [
        EnvironmentOption { tag: LIBRARY_FOLDER, value: Any(8, folder.as_ptr() as u64) },
        EnvironmentOption { tag: REGISTER, value: Any(2, accelerators as u64) },
    ];
    // SAFETY: see the top of this file. The options outlive the call, and their string the process.
    unsafe {
        let api = Box::leak(Box::new(
            Api::open(path).with_context(|| format!("cannot load LiteRT from {}", path.display()))?,
        ));
        Ok(Library { environment: api.environment(options.len() as i32, options.as_ptr())?, api })
    }
}

impl LiteRt {
    pub(crate) fn open(job: &Job) -> Self {
        let used = || {
            job.steps
                .iter()
                .filter_map(|step| job.arms.get(step.arm()?))
                .filter(|arm| arm.backend.starts_with("litert-"))
        };
        let accelerators =
            if used().any(|arm| arm.backend == LITERT_GPU.name) { api::CPU | api::GPU } else { api::CPU };
        let mut libraries = HashMap::new();
        for arm in used() {
            if let Some(Engine::Library { path, .. }) = &arm.engine {
                libraries.entry(path.clone()).or_insert_with(|| open(path, accelerators));
            }
        }
        Self { libraries, adapter: OnceCell::new() }
    }

    fn library(&self, arm: &JobArm) -> Result<Library> {
        let Some(Engine::Library { path, .. }) = &arm.engine else { bail!("this kind of device has no LiteRT") };
        self.libraries
            .get(path)
            .context("the arm is not one of the job's")?
            .as_ref()
            .copied()
            .map_err(|error| anyhow!("{error:#}"))
    }

    fn sessions(&self, arm: &JobArm, profiles: bool) -> Result<Vec<LiteSession>> {
        arm.graphs.iter().map(|graph| LiteSession::load(self.library(arm)?, arm, graph, profiles)).collect()
    }
}

impl Loader for LiteRt {
    fn version_for(&self, arm: &JobArm) -> Option<String> {
        let Some(Engine::Library { version: Some(version), .. }) = &arm.engine else { return None };
        Some(format!("litert {version}"))
    }

    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        passes::start(arm, self.sessions(arm, false)?)
    }

    fn profile(&mut self, arm: &JobArm, asked: &Profiling) -> Result<Option<Profiled>> {
        let (start, api, sessions) = (Instant::now(), self.library(arm)?.api, self.sessions(arm, true)?);
        let compiled = Vec::from_iter(sessions.iter().map(|session| session.compiled.clone()));
        let mut loaded = passes::start(arm, sessions)?;
        loaded.feed(asked.input)?;
        (asked.begin)();
        loaded.pass()?;
        let (mut profile, passes) = (Profile::default(), asked.passes.max(1));
        for _ in 0..passes {
            (asked.begin)();
            // SAFETY: `compiled` keeps the profilers and their events' names alive, and there is room for every event.
            let events = unsafe {
                let profilers = compiled.iter().map(|one| api.profiler(one.handle.0)).collect::<Result<Vec<_>>>()?;
                profilers.iter().try_for_each(|&profiler| api.start_profiler(profiler))?;
                loaded.pass()?;
                let mut events = Vec::new();
                for profiler in profilers {
                    let mut own = vec![api::Event::default(); api.event_count(profiler)?.max(1) as usize];
                    api.events(profiler, own.len() as i32, own.as_mut_ptr())?;
                    events.extend(own.iter().map(|one| profile::Event {
                        tag: api::string(one.tag),
                        kind: one.kind,
                        ns: one.elapsed_us.saturating_mul(1000),
                    }));
                }
                events
            };
            profile::add(&events, passes.into(), &mut profile);
        }
        ensure!(profile.calls > 0, "LiteRT's profiler saw no node");
        Ok(Some(Profiled { profile, graphs: Vec::new(), ns: start.elapsed().as_nanos() as u64 }))
    }

    /// LiteRT does not tell. It asks WebGPU for the fastest adapter, and a phone has only one.
    fn adapter(&self, arm: &JobArm) -> Option<Adapter> {
        let fastest = || {
            let all = adapters::all();
            Some(adapters::describe(&all[adapters::choose(&adapters::list(&all), None).ok()?].get_info()))
        };
        (arm.backend == LITERT_GPU.name).then(|| self.adapter.get_or_init(fastest).clone())?
    }
}
