//! What a task is opened with, and the look-ups that several tasks need.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::keys::{Key, Keys};
use crate::analysis::require::Requirement;
use crate::assets::{Source, Store};
use crate::data::{self, InputFile, Named};
use crate::document::Place;
use crate::files::read_text;
use crate::runtime::wgsl::keys::DispatchKeys;
use crate::signature::{Dim, Port, Signature};

pub(crate) static OUTPUT: Key<String> = Key::plain("output", "The output to score, where the model has several.");
pub(crate) static THRESHOLD: Key<f64> = Key::checked(
    "threshold",
    "A box, a mask's pixel or an output of one score means yes above this. Default: 0.25 for YOLO, else 0.5.",
    |value, key| key.place.ensure(value.is_finite(), "`threshold` must be finite").and(Ok(value)),
);

/// What a plan says of one model, as far as a task needs it.
#[derive(Clone)]
pub struct Spec {
    pub task: &'static str,
    /// Each arm's main file, the baseline's first.
    pub files: Vec<Source>,
    /// Files, folders and globs, in the order given.
    pub inputs: Vec<Named>,
    /// Whether made-up inputs count as evidence for a requirement on accuracy.
    pub random_will_do: bool,
    pub keys: Keys,
    pub dims: BTreeMap<String, usize>,
    /// What a kernel's model and its variants say of their dispatch.
    pub dispatches: Vec<DispatchKeys>,
    pub require: Vec<Requirement>,
    pub place: Place,
}

pub struct Setup<'a> {
    pub model: &'a Spec,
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
    pub fn new(
        model: &'a Spec,
        baseline: &'a Signature,
        others: Vec<&'a Signature>,
        store: &'a Store,
        seed: u64,
    ) -> Self {
        Self { model, baseline, others, store, seed, defaults: Vec::new(), warnings: Vec::new(), guesses: Vec::new() }
    }

    /// The plan's inputs, for a task that cannot do without. `what` describes them to the user.
    pub fn files(&self, extensions: &[&str], what: &str) -> Result<Vec<InputFile>> {
        if self.model.inputs.is_empty() {
            let task = self.model.task;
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
    pub(crate) fn fill_fraction(&mut self, key: &str, written: Option<f64>, default: f64) -> Result<f64> {
        let value = self.fill(key, written, default);
        let message = format!("`{key}` must be above 0 and below 1, not {value}; it is a fraction, such as {default}");
        self.model.place.key(key).ensure(value > 0.0 && value < 1.0, message)?;
        Ok(value)
    }

    /// A file beside the baseline, or one folder up, where the hub's `onnx/` layout keeps it.
    pub(crate) fn find_beside_baseline(&self, name: &str) -> Result<Option<Source>> {
        self.model.files.first().map_or(Ok(None), |file| self.store.find_beside(file, name))
    }

    /// Every arm is fed and read as the baseline's `used` says, so no other arm's own file `name` may `contradict` it.
    /// `what` says about what, and how else to settle it.
    pub(crate) fn ensure_shared(
        &self,
        used: &Source,
        name: &str,
        what: &str,
        contradict: impl Fn(&Value) -> bool,
    ) -> Result<()> {
        let mut seen = Vec::new();
        for (index, file) in self.model.files.iter().enumerate() {
            let beside = file.sibling(name);
            if seen.contains(&beside) {
                continue;
            }
            seen.push(beside);
            let own = if index == 0 { None } else { self.store.find_beside(file, name)? };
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
    pub(crate) fn read_json(&self, source: &Source) -> Result<Option<Value>> {
        let Some(path) = self.store.fetch_optional(source)? else { return Ok(None) };
        serde_json::from_str(&read_text(&path)?).with_context(|| format!("{source} is not valid JSON"))
    }

    /// The output that the plan names, else the first of `usual` that the model has, else its first.
    pub fn output(&mut self, usual: &[&str]) -> Result<&'a Port> {
        let outputs = &self.baseline.outputs;
        let find = |name: &str| outputs.iter().find(|port| port.name == name);
        if let Some(name) = &self.model.keys.cloned(&OUTPUT) {
            let names: Vec<&str> = outputs.iter().map(|port| port.name.as_str()).collect();
            let unknown = || anyhow!("the model has no output `{name}`; it has: {}", names.join(", "));
            return find(name).ok_or_else(|| self.model.place.key("output").blame(unknown()));
        }
        let port = usual.iter().find_map(|name| find(name)).or(outputs.first()).context("the model has no output")?;
        self.defaults.push(format!("output = \"{}\"", port.name));
        Ok(port)
    }
}
