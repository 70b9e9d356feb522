//! The requests that every plugin knows, and their replies. docs/runtimes.md describes them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use super::process::Process;
use crate::wire::{DType, Tensors};

const PROTOCOL: u32 = 1;
/// A name or a version goes into entries.
const LONGEST_NAME: usize = 200;

#[derive(Deserialize)]
pub(crate) struct Greeting {
    runtime: String,
    version: String,
    /// Whether it knows `vocabulary`, `begin` and `step`.
    #[serde(default)]
    pub decodes: bool,
}

#[derive(Deserialize)]
pub(crate) struct Load {
    pub ns: f64,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// What the user should know about the model.
    pub note: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Port {
    pub name: String,
    pub dtype: DType,
    /// `None`, or a negative size, is free.
    pub shape: Vec<Option<i64>>,
}

#[derive(Deserialize)]
struct Passes {
    ns: Vec<f64>,
}

impl Greeting {
    pub(crate) fn runtime(&self) -> String {
        format!("{} {}", self.runtime, self.version).chars().take(LONGEST_NAME).collect()
    }
}

/// A year is far beyond any timeout, and far from overflow.
pub(crate) fn nanoseconds(op: &str, ns: f64) -> Result<u64> {
    ensure!((0.0..3e16).contains(&ns), "the plugin's reply to `{op}` has {ns} as a number of nanoseconds");
    Ok(ns as u64)
}

impl Process {
    pub(crate) fn hello(&mut self) -> Result<Greeting> {
        self.ask(&json!({ "op": "hello", "protocol": PROTOCOL }))
    }

    pub(crate) fn load(&mut self, path: &Path, threads: usize, options: &Map<String, Value>) -> Result<Load> {
        let load: Load = self.ask(&json!({ "op": "load", "path": path, "threads": threads, "options": options }))?;
        for ports in [&load.inputs, &load.outputs] {
            let names = std::collections::BTreeSet::from_iter(ports.iter().map(|port| &port.name));
            ensure!(
                names.len() == ports.len(),
                "the plugin gives two inputs or outputs one name; number those that have none"
            );
        }
        nanoseconds("load", load.ns).map(|_| load)
    }

    /// The tensors go through the file at `path`.
    pub(crate) fn feed(&mut self, tensors: &Tensors, path: &Path) -> Result<()> {
        std::fs::write(path, tensors.encode()?).context("cannot write the plugin's input")?;
        self.ask::<IgnoredAny>(&json!({ "op": "feed", "path": path })).map(drop)
    }

    pub(crate) fn passes(&mut self, count: u32) -> Result<Vec<u64>> {
        let Passes { ns } = self.ask(&json!({ "op": "pass", "count": count }))?;
        ensure!(
            ns.len() == count as usize,
            "the plugin's reply to `pass` has {} durations, where the `count` was {count}",
            ns.len()
        );
        let ns = ns.into_iter().map(|ns| nanoseconds("pass", ns)).collect::<Result<Vec<_>>>()?;
        ensure!(ns.iter().any(|&ns| ns > 0), "the plugin's passes take 0 ns; it needs a finer clock");
        Ok(ns)
    }

    pub(crate) fn outputs(&mut self, path: &Path) -> Result<Tensors> {
        with_file(self, &json!({ "op": "outputs", "path": path }), path).map(|(IgnoredAny, outputs)| outputs)
    }
}

/// The reply to a request for which the plugin writes tensors to `path`, and those.
pub(super) fn with_file<T: DeserializeOwned>(
    process: &mut Process,
    request: &Value,
    path: &Path,
) -> Result<(T, Tensors)> {
    // An earlier file must not pass for this request's.
    let _ = std::fs::remove_file(path);
    let (reply, op) = (process.ask(request)?, request["op"].as_str().unwrap_or_default());
    let bytes = std::fs::read(path).with_context(|| format!("the plugin answered `{op}`, but wrote no file"))?;
    Ok((reply, Tensors::decode(&bytes).with_context(|| format!("the file that the plugin wrote for `{op}` is wrong"))?))
}
