//! Scores recipes on the search's inputs, on this machine. Scores are cached, so a search that was stopped goes on.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::deadline::Deadline;
use super::result::{Recipe, Trial};
use super::subject::{Subject, on_host};
use crate::analysis::budget::Resource;
use crate::analysis::require::{self, Bound};
use crate::analysis::{Check, Tally};
use crate::assets::cache;
use crate::device::{Device, Host, Target};
use crate::ledger::MeasuredArm;
use crate::measure::Measured;
use crate::plan::{Model, Protocol};
use crate::report::phrase;
use crate::wire::Hash;
use crate::{files, runtime};

/// The search and the confirmation each have their error, so a figure must pass by about √2 of one.
const MARGIN: f64 = 1.5;

pub(super) struct Trials<'a> {
    pub subject: &'a Subject,
    pub deadline: &'a Deadline,
    /// Opened by the first trial, with the hash of all but the recipe that decides a score.
    local: Option<(Box<dyn Device>, Hash)>,
    tried: Vec<Trial>,
}

impl<'a> Trials<'a> {
    pub(super) fn new(subject: &'a Subject, deadline: &'a Deadline) -> Self {
        Self { subject, deadline, local: None, tried: Vec::new() }
    }

    pub(super) fn tried(&mut self) -> &mut [Trial] {
        &mut self.tried
    }

    pub(super) fn into_tried(self) -> Vec<Trial> {
        self.tried
    }

    /// Scores a recipe that could be shipped.
    pub(super) fn candidate(&mut self, recipe: Recipe) -> Result<Trial> {
        if let Some(trial) = self.tried.iter().find(|trial| trial.recipe == recipe) {
            return Ok(trial.clone());
        }
        let model = &self.subject.model;
        let required = Vec::from_iter(model.require.iter().map(|one| (&one.key, one.limit)));
        let asked = format!("{:?}", (required, &model.budget, model.confidence));
        let trial = self.cached(&format!("trying {recipe}"), recipe, &asked)?;
        self.tried.push(trial.clone());
        Ok(trial)
    }

    /// The smooth loss of a recipe that only shows what some nodes cost.
    pub(super) fn probe(&mut self, what: &str, recipe: Recipe) -> Result<Option<f64>> {
        Ok(self.cached(what, recipe, "")?.loss)
    }

    fn cached(&mut self, what: &str, recipe: Recipe, asked: &str) -> Result<Trial> {
        let (subject, host) = (self.subject, &self.deadline.host);
        host.progress.check()?;
        let (device, circumstances) = match &mut self.local {
            Some(local) => local,
            None => self.local.insert(open(subject, host)?),
        };
        let key = Hash::of(json!([circumstances, recipe, asked]).to_string().as_bytes());
        let path: PathBuf = host.store.cached(cache::Kind::Trials).join(format!("{key}.json"));
        if let Some(trial) = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            cache::touch(&path);
            return Ok(trial);
        }
        self.deadline.phase(format!("{}: {what}", subject.model.name));
        // A family's whole copy is timed later. The others are many, and as large as the model.
        let scratch = host.store.scratch()?;
        let store = if recipe.keep.is_empty() { host.store.clone() } else { host.store.with_copies_in(scratch.path()) };
        let (measured, _) = score(subject, Some(&recipe), &mut **device, &Host { store, ..host.clone() })?;
        let trial = judge(subject, recipe, &measured.measurement.arms[1], &measured.tallies[1]);
        // An error may come of a full disk, or of anything else that passes.
        if trial.error.is_none() {
            files::replace(&path, &serde_json::to_vec(&trial)?)?;
        }
        Ok(trial)
    }
}

/// Runs the baseline alone, since its own scores are what shows a change in the labels.
fn open(subject: &Subject, host: &Host) -> Result<(Box<dyn Device>, Hash)> {
    let mut device = Target::Local.open(&[on_host(&subject.model.arms[0]).backend], host)?.device;
    let (Measured { measurement, rows, .. }, defaults) = score(subject, None, &mut *device, host)?;
    let mut keys = subject.written["models"][&subject.model.name].clone();
    keys.as_table_mut()
        .into_iter()
        .for_each(|keys| keys.retain(|key, _| !["require", "budget", "choose"].contains(&key)));
    let (arm, environment) = (&measurement.arms[0], &measurement.environment);
    let all = json!([
        [
            &environment.benchctl,
            &format!("{:?}", (&environment.runtime, environment.machine.as_ref().map(|one| &one.cpu)))
        ],
        [keys.to_string(), format!("{rows:?}")],
        defaults,
        arm.hash,
        arm.options,
        measurement.inputs,
        measurement.scorer,
        subject.split.calibration,
        subject.all_inputs,
        runtime::quantizer_version(),
    ]);
    Ok((device, Hash::of(all.to_string().as_bytes())))
}

/// Also gives the defaults that the task chose.
fn score(
    subject: &Subject,
    recipe: Option<&Recipe>,
    device: &mut dyn Device,
    host: &Host,
) -> Result<(Measured, Vec<String>)> {
    let baseline = on_host(&subject.model.arms[0]);
    let derived = recipe.map(|recipe| subject.derive(&baseline, subject.variant.clone(), recipe));
    let mut model = Model { arms: vec![baseline], choose: None, ..subject.with_arms([], &subject.split.search) };
    model.arms.extend(derived);
    model.require.retain(|one| matches!(one.subject, require::Subject::Figure(_) | require::Subject::Size));
    let protocol = Protocol { only_accuracy: true, frames: None, ..subject.protocol.clone() };
    subject.measure(&model, &protocol, device, host)
}

fn judge(subject: &Subject, recipe: Recipe, arm: &MeasuredArm, tally: &Tally) -> Trial {
    let (outcome, model) = (&arm.outcome, &subject.model);
    let mut requirements = outcome.requirements.clone();
    let mut used = Vec::new();
    let mut has_margin = true;
    for check in &requirements {
        let Some(requirement) = model.require.iter().find(|one| one.key == check.key) else { continue };
        used.push(check.value.map(|value| requirement.used(value)));
        if let require::Subject::Figure(metric) = requirement.subject {
            let margin = MARGIN * tally.spread(metric) * if requirement.bound == Bound::Min { -1.0 } else { 1.0 };
            has_margin &= require::judge(requirement, check.value.map(|value| value + margin)).holds;
        }
    }
    if let Some(budget) = model.budget.iter().find(|budget| budget.resource == Resource::Size) {
        let bytes = outcome.size_ratio.map(|ratio| (ratio.get() * subject.bytes as f64).round());
        requirements.push(Check::new(
            "budget.size",
            budget.limit,
            bytes,
            bytes.is_some_and(|bytes| bytes <= budget.limit),
        ));
        used.push(bytes.map(|bytes| bytes / budget.limit));
    }
    let broken = outcome.is_broken().then(|| outcome.findings.first().map(phrase::finding).unwrap_or_default());
    let error = outcome.error.as_deref().map(String::from).or(broken);
    let used = used.into_iter().collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().reduce(f64::max));
    let (used, loss) = (used.filter(|_| error.is_none()), tally.smooth_loss().filter(|_| error.is_none()));
    Trial {
        recipe,
        accuracy: outcome.accuracy.clone(),
        size_ratio: outcome.size_ratio,
        requirements,
        used,
        has_margin,
        loss,
        error,
        time: None,
    }
}
