//! Plugins as a runtime of the agent. Each load is a new process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::process::Process;
use super::protocol::Load;
use crate::agent::loader::{Apart, Loaded, Loader};
use crate::agent::passes::{Decoder, Logits, Steps};
use crate::wire::{Engine, JobArm, JobGraph, Program, Tensors};

pub(crate) struct Plugins {
    /// The job's.
    folder: PathBuf,
}

impl Plugins {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()) }
    }
}

impl Loader for Plugins {
    fn load(&mut self, arm: &JobArm) -> Result<Box<dyn Loaded>> {
        let (Some(Engine::Plugin { command, folder, options }), [graph]) = (&arm.engine, &arm.graphs[..]) else {
            bail!("the plugin's file names no program for this device; add `command`, or for a phone `android`");
        };
        // The host ends an agent that waits too long.
        let mut process = Process::start(command, folder, true, |_| Ok(()))?;
        let (greeting, before) = (process.hello()?, process.memory());
        let load = process.load(&graph.path, arm.options.threads, options)?;
        let apart = Apart { load_ns: load.ns as u64, runtime: greeting.runtime() };
        let (graph, file) = (graph.clone(), self.folder.join("plugin.tensors"));
        let before = before.map(|(resident, _)| resident);
        let running = Running { process, load, apart, graph, file, before, cached: 0, stepping: Duration::ZERO };
        Ok(match &arm.program {
            Program::Decode(decode) => Box::new(Decoder::new(running, decode.rules.clone())),
            _ => Box::new(running),
        })
    }
}

struct Running {
    process: Process,
    load: Load,
    apart: Apart,
    graph: JobGraph,
    /// Tensors pass through it, both ways.
    file: PathBuf,
    /// Its resident bytes before the load.
    before: Option<u64>,
    /// How many tokens a decoder's cache covers, and what all its steps have taken.
    cached: usize,
    stepping: Duration,
}

impl Steps for Running {
    fn begin(&mut self, _: usize, room: usize) -> Result<()> {
        self.cached = 0;
        self.process.begin(room)
    }

    fn step(&mut self, tokens: &[u32], rows: usize) -> Result<Logits> {
        let (logits, ns) = self.process.step(&tokens[self.cached..], rows, &self.file)?;
        (self.cached, self.stepping) = (tokens.len(), self.stepping + Duration::from_nanos(ns));
        Ok(logits)
    }

    fn own_time(&self) -> Option<Duration> {
        Some(self.stepping)
    }

    fn process(&self) -> Option<&dyn Loaded> {
        Some(self)
    }

    fn rest(&mut self) {
        self.process.set_stopped(true);
    }
}

impl Loaded for Running {
    /// A plugin that the host cannot run was wired by the baseline's names. If it has none of those, it goes by position.
    fn feed(&mut self, input: &Tensors) -> Result<()> {
        let (ports, feeds) = (&self.load.inputs, &self.graph.feeds);
        ensure!(ports.len() == feeds.len(), "it takes {} inputs, but is fed {}", ports.len(), feeds.len());
        let is_by_name = ports.iter().any(|port| feeds.iter().any(|feed| feed.input == port.name));
        let tensors = ports.iter().zip(feeds).map(|(port, feed)| {
            let tensor = self.graph.fed(if is_by_name { &port.name } else { &feed.input }, input)?;
            Ok((port.name.clone(), tensor.cast(port.dtype).with_context(|| format!("input `{}`", port.name))?))
        });
        self.process.feed(&Tensors(tensors.collect::<Result<_>>()?), &self.file)
    }

    fn pass(&mut self) -> Result<()> {
        self.process.passes(1).map(drop)
    }

    fn timed_passes(&mut self, count: u32) -> Option<Result<u64>> {
        Some(self.process.passes(count).map(|ns| ns.into_iter().fold(0, u64::saturating_add)))
    }

    fn outputs(&mut self) -> Result<Tensors> {
        let (given, wanted) = (self.process.outputs(&self.file)?, &self.graph.outputs);
        let declared = |name: &String| self.load.outputs.iter().any(|port| port.name == *name);
        let is_by_name = wanted.iter().any(declared) || wanted.len() != self.load.outputs.len();
        let output = |(index, name): (usize, &String)| {
            let own = if is_by_name { name } else { &self.load.outputs[index].name };
            Ok((name.clone(), given.get(own).with_context(|| format!("the plugin gave no output `{own}`"))?.clone()))
        };
        wanted.iter().enumerate().map(output).collect::<Result<_>>().map(Tensors)
    }

    fn apart(&self) -> Option<Apart> {
        Some(self.apart.clone())
    }

    fn memory(&self) -> Option<(u64, u64)> {
        let added =
            |((now, peak), before): ((u64, u64), u64)| (now.saturating_sub(before), peak.saturating_sub(before));
        Some(self.process.memory().zip(self.before).map_or((0, 0), added))
    }

    fn rest(&mut self) {
        self.process.set_stopped(true);
    }
}
