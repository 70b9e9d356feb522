//! What a task is opened with, and the look-ups that several tasks need.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::assets::{Source, Store};
use crate::data::{self, InputFile};
use crate::files::read_text;
use crate::plan;
use crate::signature::{Dim, Port, Signature};

pub struct Setup<'a> {
    pub model: &'a plan::Model,
    pub baseline: &'a Signature,
    /// Of the other arms whose files could be read.
    pub others: Vec<&'a Signature>,
    pub store: &'a Store,
    pub seed: u64,
    /// The task adds each default that it chooses, as `key = value`.
    pub defaults: Vec<String>,
    /// The task adds whatever the user should know about the inputs.
    pub warnings: Vec<String>,
    /// Those of the defaults that are guesses about the model. The entry keeps them.
    pub guesses: Vec<String>,
}

impl<'a> Setup<'a> {
    /// The plan's inputs, for a task that cannot do without. `what` describes them to the user.
    pub fn files(&self, extensions: &[&str], what: &str) -> Result<Vec<InputFile>> {
        if self.model.inputs.is_empty() {
            let task = self.model.task.name;
            return Err(self.model.place.key("task").blame(anyhow!("task `{task}` needs `inputs`: {what}")));
        }
        data::expand(&self.model.inputs, extensions, self.store)
    }

    /// What the plan gives for `key`, else `default`, which is noted.
    pub fn fill<T: std::fmt::Debug>(&mut self, key: &str, written: Option<T>, default: T) -> T {
        written.unwrap_or_else(|| {
            self.defaults.push(format!("{key} = {default:?}"));
            default
        })
    }

    /// Notes a setting, as `key = value`, that neither the plan nor the model's own files gave, and that the figures
    /// rest on. It goes into the ledger, so it must name no path and no input.
    pub fn guess(&mut self, setting: String) {
        self.defaults.push(format!("{setting} (a guess)"));
        self.guesses.push(setting);
    }

    /// Like [`Setup::fill`], for a fraction. At 0 or 1, every arm would give one answer whatever it computed.
    pub fn fill_fraction(&mut self, key: &str, written: Option<f64>, default: f64) -> Result<f64> {
        let value = self.fill(key, written, default);
        let message = format!("`{key}` must be above 0 and below 1, not {value}; it is a fraction, such as {default}");
        self.model.place.key(key).ensure(value > 0.0 && value < 1.0, message)?;
        Ok(value)
    }

    /// A file beside the baseline, or one folder up, where the hub's `onnx/` layout keeps it.
    pub fn find_beside_baseline(&self, name: &str) -> Result<Option<Source>> {
        self.model.arms.first().map_or(Ok(None), |arm| self.store.find_beside(&arm.file.source, name))
    }

    /// Every arm is fed and read as the baseline's `used` says, so no other arm's own file `name` may `contradict` it.
    /// `what` says about what, and how else to settle it.
    pub fn ensure_shared(
        &self,
        used: &Source,
        name: &str,
        what: &str,
        contradict: impl Fn(&Value) -> bool,
    ) -> Result<()> {
        let mut seen = Vec::new();
        for (index, arm) in self.model.arms.iter().enumerate() {
            let beside = arm.file.source.sibling(name);
            if seen.contains(&beside) {
                continue;
            }
            seen.push(beside);
            let own = if index == 0 { None } else { self.store.find_beside(&arm.file.source, name)? };
            if let Some(own) = own.filter(|own| own != used) {
                ensure!(
                    !self.read_json(&own)?.is_some_and(|file| contradict(&file)),
                    "all arms are fed and read alike, but {used} and {own} differ in {what}"
                );
            }
        }
        Ok(())
    }

    /// How many rows the first axis of an output has. A fixed batch is filled with copies of one input.
    pub fn batch(&self) -> usize {
        match self.baseline.inputs.first().and_then(|port| port.shape.as_ref()?.first()) {
            Some(Dim::Fixed(rows)) => *rows,
            _ => 1,
        }
    }

    /// A JSON file that may be absent.
    pub fn read_json(&self, source: &Source) -> Result<Option<Value>> {
        let Some(path) = self.store.fetch_optional(source)? else { return Ok(None) };
        serde_json::from_str(&read_text(&path)?).with_context(|| format!("{source} is not valid JSON"))
    }

    /// The output that the plan names, else the first of `usual` that the model has, else its first.
    pub fn output(&mut self, usual: &[&str]) -> Result<&'a Port> {
        let outputs = &self.baseline.outputs;
        let find = |name: &str| outputs.iter().find(|port| port.name == name);
        if let Some(name) = &self.model.keys.output {
            let names: Vec<&str> = outputs.iter().map(|port| port.name.as_str()).collect();
            let unknown = || anyhow!("the model has no output `{name}`; it has: {}", names.join(", "));
            return find(name).ok_or_else(|| self.model.place.key("output").blame(unknown()));
        }
        let port = usual.iter().find_map(|name| find(name)).or(outputs.first()).context("the model has no output")?;
        self.defaults.push(format!("output = \"{}\"", port.name));
        Ok(port)
    }
}
