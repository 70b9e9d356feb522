//! What `run` and `compare` share: measure each model on each device, record, and print.

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::console::wrap;
use super::{Context, Status, result, transcripts};
use crate::analysis::{Finding, Outcome, Verdict};
use crate::assets::Store;
use crate::clock::Monotonic;
use crate::device::{Device, Host, LOCAL, Opened, Target};
use crate::ledger::{self, Body, EntryId, Ledger};
use crate::plan::{Model, Plan};
use crate::report::{self, escape};
use crate::runner::folder::{RunFolder, new_run_name};
use crate::runner::{self, Comparison, Ended, Measured, Occasion, Prepared};
use crate::wire::WGPU;

pub struct Request {
    pub plan: Plan,
    /// In place of the plan's, unless empty.
    pub devices: Vec<String>,
    pub seed: Option<u64>,
    pub record: bool,
    /// The words after `benchctl` that repeat the run, but for device and seed.
    pub command: Vec<String>,
}

/// The seed that was asked for, else a new one short enough to type.
pub fn choose_seed(given: Option<u64>, plan: &Plan) -> u64 {
    given.or(plan.protocol.seed).unwrap_or_else(|| rand::random::<u32>().into())
}

/// All models are prepared before any is measured, so that a mistake in the last does not waste the wait.
pub fn prepare(plan: &Plan, seed: u64, store: &Store, context: &Context) -> Result<Vec<Prepared>> {
    plan.models.iter().map(|model| runner::prepare(model, &plan.protocol, seed, store, &context.progress)).collect()
}

/// The devices that were given on the command line, else the plan's.
pub fn targets(given: &[String], plan: &Plan, host: &Host, context: &Context) -> Result<Vec<Target>> {
    let find = |name: &String| Target::find(name, &context.workspace, host);
    if !given.is_empty() {
        return given.iter().map(find).collect();
    }
    let listed = plan.devices.iter().enumerate();
    listed.map(|(index, name)| find(name).map_err(|error| plan.place.key("devices").item(index).blame(error))).collect()
}

struct Sitting<'a> {
    request: &'a Request,
    context: &'a Context,
    run: String,
    seed: u64,
    /// `None` when nothing is to be recorded.
    folder: Option<RunFolder>,
    results: Vec<Value>,
    status: Status,
}

pub fn run(request: &Request, context: &Context) -> Result<Status> {
    let plan = &request.plan;
    let host = context.host()?;
    let targets = targets(&request.devices, plan, &host, context)?;
    let seed = choose_seed(request.seed, plan);
    let prepared = prepare(plan, seed, &host.store, context)?;
    let run = new_run_name(jiff::Timestamp::now());
    let folder = request.record.then(|| RunFolder::create(&context.workspace, &run)).transpose()?;
    let mut sitting = Sitting { request, context, run, seed, folder, results: Vec::new(), status: Status::Done };
    // One lost device does not cost the others their turn.
    let mut ended = Ok(());
    for target in &targets {
        if let Err(error) = sitting.on_device(target, &host, &prepared)
            && let Err(earlier) = std::mem::replace(&mut ended, Err(error))
        {
            context.progress.warn(format!("{earlier:#}"));
        }
        if context.progress.check().is_err() {
            break;
        }
    }

    // What was finished before an error is still the answer.
    let mut document = json!({ "results": sitting.results });
    if let Err(error) = &ended {
        document["error"] = format!("{error:#}").into();
    }
    context.console.document(document)?;
    ended.map(|()| sitting.status)
}

impl Sitting<'_> {
    fn on_device(&mut self, target: &Target, host: &Host, prepared: &[Prepared]) -> Result<()> {
        let Opened { name, mut device } = target.open(&self.request.plan.backends, host)?;
        let name = name.as_str();
        let occasion = self.occasion(name);
        let mut measurements = Vec::new();
        for (model, prepared) in self.request.plan.models.iter().zip(prepared) {
            let comparison = match &prepared.comparison {
                Ok(comparison) => comparison,
                Err(errors) => {
                    self.no_baseline(model, name, errors)?;
                    continue;
                }
            };
            let ended = self.measure(comparison, device.as_mut(), &occasion, host);
            let ended = if matches!(target, Target::Local) {
                ended?
            } else {
                ended.with_context(|| format!("device {}", target.label()))?
            };
            prepared.ensure_unchanged()?;
            match &ended.result {
                Ok(measured) => self.measured(comparison, measured, &prepared.defaults)?,
                Err(errors) => self.no_baseline(model, name, errors)?,
            }
            self.folder.as_mut().map_or(Ok(()), |folder| folder.add_log(&ended.log))?;
            measurements.extend(ended.result.ok().map(|measured| measured.measurement));
        }
        for line in report::sweep::summaries(&self.request.plan.models, &measurements) {
            self.context.console.part(&format!("\n{}\n", wrap("", &escape::plain(&line))))?;
        }
        Ok(())
    }

    fn measure(
        &self,
        comparison: &Comparison,
        device: &mut dyn Device,
        occasion: &Occasion,
        host: &Host,
    ) -> Result<Ended> {
        let mut ended = runner::measure(comparison, device, occasion, &Monotonic::default(), &host.progress)?;
        if let (Ok(measured), true) = (&mut ended.result, device.kind() != LOCAL) {
            // The host runs ONNX models on its CPU alone.
            let backends: Vec<String> =
                comparison.model.arms.iter().map(|arm| if arm.backend == WGPU { WGPU } else { "cpu" }.into()).collect();
            match Target::Local.open(&backends, host) {
                Ok(mut local) => {
                    runner::parity::check(comparison, device, local.device.as_mut(), measured, &host.progress)?
                }
                Err(error) => host
                    .progress
                    .check()
                    .map(|()| host.progress.warn(format!("parity with this machine was not checked: {error:#}")))?,
            }
        }
        Ok(ended)
    }

    fn occasion(&self, device: &str) -> Occasion {
        let mut command = vec!["benchctl".to_owned()];
        command.extend(self.request.command.iter().cloned());
        if device != LOCAL || !self.request.devices.is_empty() {
            command.extend(["--device".to_owned(), device.to_owned()]);
        }
        command.extend(["--seed".to_owned(), self.seed.to_string()]);
        let commit = ledger::git_commit(&self.context.workspace);
        Occasion {
            run: self.run.clone(),
            title: self.request.plan.title.clone(),
            device: device.to_owned(),
            commit,
            command,
        }
    }

    fn print(&mut self, text: &str, json: Value) -> Result<()> {
        let gap = if self.results.is_empty() { "" } else { "\n" };
        self.results.push(json);
        self.context.console.part(&format!("{gap}{text}"))
    }

    /// The result is printed even where it could not be stored.
    fn measured(&mut self, comparison: &Comparison, measured: &Measured, defaults: &[String]) -> Result<()> {
        let Measured { measurement, clocks, .. } = measured;
        let recorded = self.folder.is_some().then(|| self.record(measured)).transpose();
        let id = recorded.as_ref().ok().and_then(Option::as_ref);
        let mut json = result::json(measurement, id, clocks);
        json["defaults"] = json!(defaults);
        let sizes: Vec<&str> = defaults.iter().filter_map(|default| default.strip_prefix("dims.")).collect();
        if !sizes.is_empty() {
            let sizes = sizes.join(", ");
            self.context
                .progress
                .warn(format!("free dimensions took default sizes: {sizes}; set them with `dims` or --dim"));
        }
        transcripts::add_to_json(&mut json, measured);
        self.print(&(result::text(measurement, id, clocks) + &transcripts::differing(comparison, measured)), json)?;
        self.status = measurement.arms.iter().map(|arm| status(&arm.outcome)).fold(self.status, Status::max);
        recorded?;
        let Some(folder) = &mut self.folder else { return Ok(()) };
        folder.add_samples(comparison, measured)?;
        folder.add_rows(comparison, measured)
    }

    fn record(&self, measured: &Measured) -> Result<EntryId> {
        let workspace = &self.context.workspace;
        let body = Body::Measurement(Box::new(measured.measurement.clone()));
        let entry = Ledger::new(workspace).append(body, jiff::Timestamp::now())?;
        if let Err(error) = report::regenerate(workspace) {
            self.context.progress.warn(format!("the entry is recorded, but the report was not regenerated: {error:#}"));
        }
        Ok(entry.id)
    }

    fn no_baseline(&mut self, model: &Model, device: &str, errors: &[Option<String>]) -> Result<()> {
        self.status = Status::NotMeasured;
        let mut lines =
            vec![format!("{} on {device}: the baseline failed, so nothing was compared or recorded.", model.label())];
        let mut arms = Vec::new();
        for (arm, error) in model.arms.iter().zip(errors) {
            lines.extend(error.iter().map(|error| format!("{} failed: {error}", arm.name())));
            arms.push(result::arm_json(&match error {
                Some(_) => Outcome { error: error.clone(), ..Outcome::new(&arm.name(), Verdict::Failed) },
                None => Outcome {
                    findings: vec![Finding::BaselineFailed],
                    ..Outcome::new(&arm.name(), Verdict::Unresolved)
                },
            }));
        }
        let text: String = lines.iter().map(|line| wrap("", &escape::plain(line)) + "\n").collect();
        let mut json = json!({ "model": model.name, "device": device, "baseline": model.arms[0].name(), "arms": arms });
        result::add_point(&mut json, &model.point);
        self.print(&text, json)
    }
}

fn status(outcome: &Outcome) -> Status {
    match outcome.verdict {
        Verdict::Failed => Status::NotMeasured,
        _ if outcome.requirements.iter().any(|check| !check.holds) => Status::CheckFailed,
        _ => Status::Done,
    }
}
