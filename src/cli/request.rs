//! What `run` and `compare` share: measure each model on each device, record, and print.

use std::path::PathBuf;

use anyhow::Result;

use super::context::Context;
use super::printer::Printer;
use crate::assets::Store;
use crate::device::{Host, Opened, Target};
use crate::files::{self, Claim};
use crate::ledger::EntryId;
use crate::measure::{self, Comparison, Prepared, Provenance};
use crate::plan::Plan;
use crate::report;
use crate::run::{Failure, Status};
use crate::task::guess::Guess;
use crate::text::escape;
use crate::text::layout::wrap;
use crate::workspace::LOCAL;

pub(crate) struct Request {
    pub plan: Plan,
    /// In place of the plan's, unless empty.
    pub devices: Vec<String>,
    pub seed: Option<u64>,
    pub record: bool,
    /// Where to write a Markdown summary.
    pub summary: Option<PathBuf>,
    pub nightly: bool,
    pub follows: Option<EntryId>,
    /// What tells this model from others of its name, where no plan does.
    pub baseline_folder: Option<String>,
    /// The words after `benchctl` that repeat the run, but for device and seed.
    pub command: Vec<String>,
}

/// What `--only` measures.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Only {
    Accuracy,
}

impl Only {
    pub(crate) fn apply(only: Option<Self>, mut plan: Plan) -> Result<Plan> {
        if let Some(model) = only.and(plan.logged.first()) {
            return Err(model
                .place
                .key("log")
                .name()
                .error("--only accuracy cannot score a model that an app times by itself"));
        }
        plan.protocol.only_accuracy = only.is_some();
        Ok(plan)
    }
}

/// The seed that was asked for, else a new one short enough to type.
pub(crate) fn choose_seed(given: Option<u64>, plan: &Plan) -> u64 {
    given.or(plan.protocol.seed).unwrap_or_else(|| rand::random::<u32>().into())
}

/// All models are prepared before any is measured, so that a mistake in the last does not waste the wait.
pub(crate) fn prepare(plan: &Plan, seed: u64, store: &Store, context: &Context) -> Result<Vec<Prepared>> {
    plan.models.iter().map(|model| measure::prepare(model, &plan.protocol, seed, store, &context.progress)).collect()
}

/// The devices that were given on the command line, else the plan's.
pub(crate) fn targets(given: &[String], plan: &Plan, host: &Host, context: &Context) -> Result<Vec<Target>> {
    let find = |name: &String| Target::find(name, &context.workspace, host);
    let targets: Vec<Target> = if given.is_empty() {
        let listed = plan.devices.iter().enumerate();
        listed
            .map(|(index, name)| find(name).map_err(|error| plan.place.key("devices").item(index).blame(error)))
            .collect::<Result<_>>()?
    } else {
        given.iter().map(find).collect::<Result<_>>()?
    };
    if let Some((model, target)) = plan.logged.first().zip(targets.iter().find(|target| !target.is_app())) {
        let message =
            format!("a model with `log` needs a device of the kind `android-app`, which `{}` is not", target.label());
        return Err(model.place.key("log").name().error(message));
    }
    targets
        .iter()
        .find_map(|target| target.refusal(&plan.backends))
        .map_or(Ok(()), |refusal| Err(anyhow::anyhow!(refusal)))?;
    Ok(targets)
}

struct Run<'a> {
    request: &'a Request,
    context: &'a Context,
    host: Host,
    seed: u64,
    prepared: Vec<Prepared>,
}

pub(crate) fn run(mut request: Request, context: &Context) -> Result<Status> {
    request.plan.protocol.may_be_quick = !request.record;
    let request = &request;
    let (plan, host) = (&request.plan, context.host()?);
    if let Some(file) = &request.summary {
        files::ensure_replaceable(file, Claim::Named(&report::summary::KIND), &plan.local_files())?;
    }
    let targets = targets(&request.devices, plan, &host, context)?;
    let seed = choose_seed(request.seed, plan);
    let run = Run { request, context, seed, prepared: prepare(plan, seed, &host.store, context)?, host };
    let mut printer = Printer::new(request.record, request.summary.as_deref(), context)?;
    // One lost device does not cost the others their turn.
    let mut ended = Ok(());
    for (number, target) in (1..).zip(&targets) {
        if let Err(error) = run.on_device(number, target, &mut printer)
            && let Err(earlier) = std::mem::replace(&mut ended, Err(error))
        {
            context.progress.warn(format!("{earlier:#}"));
        }
        if context.progress.check().is_err() {
            break;
        }
    }
    printer.finish(ended)
}

impl Run<'_> {
    fn on_device(&self, number: usize, target: &Target, printer: &mut Printer) -> Result<()> {
        let plan = &self.request.plan;
        let opened = target.open(&plan.backends, &self.host);
        // Until a phone answers, nothing shows whether its name gives its serial away.
        printer
            .begin_device(opened.as_ref().map_or(format!("device {number}"), |opened| opened.published_name.clone()));
        let Opened { published_name: name, mut device, .. } = opened?;
        let mut command = self.request.command.clone();
        if name != LOCAL || !self.request.devices.is_empty() {
            command.extend(["--device".to_owned(), name.clone()]);
        }
        command.extend(["--seed".to_owned(), self.seed.to_string()]);
        let provenance = Provenance {
            nightly: self.request.nightly,
            follows: self.request.follows.clone(),
            baseline_folder: self.request.baseline_folder.clone(),
            ..printer.provenance(plan.title.clone(), &name, command)
        };

        let mut measurements = Vec::new();
        for (model, prepared) in plan.models.iter().zip(&self.prepared) {
            let recorded = printer.recorder.compare(prepared, device.as_mut(), &provenance, &self.host);
            match (recorded, &prepared.comparison) {
                (Ok(recorded), Ok(comparison)) => {
                    self.warn_of_guesses(comparison, prepared.guessed);
                    measurements.push(printer.measured(comparison, recorded, &prepared.defaults)?);
                }
                (Err(Failure::Baseline(ref errors)), _) | (_, &Err(ref errors)) => {
                    printer.no_baseline(model, &name, errors)?
                }
                (Err(Failure::FileChanged(error)), _) => return Err(error),
                (Err(Failure::Device(error) | Failure::App(error)), _) => return Err(target.blame(error)),
            }
        }
        for line in report::sweep::summaries(&plan.models, &measurements) {
            self.context.console.part(&format!("\n{}\n", wrap("", &escape::plain(&line))))?;
        }
        plan.logged.iter().try_for_each(|model| {
            let logged =
                printer.recorder.launch(model, &plan.protocol, device.as_mut(), &provenance, &self.host.progress);
            printer.logged(logged.map_err(|failure| target.blame(failure.into_error().context(model.name.clone())))?)
        })
    }

    fn warn_of_guesses(&self, comparison: &Comparison, guessed: Option<Guess>) {
        let (progress, sizes) = (&self.context.progress, comparison.made_up_sizes().join(", "));
        if let Some(Guess { task, takes }) = guessed.filter(|_| comparison.inputs.random) {
            let (model, takes) = (comparison.model.label(), takes.words());
            progress
                .warn(format!("{model} seems to be for the task `{task}`, which would score it on your own {takes}"));
        }
        if !sizes.is_empty() {
            progress.warn(format!("free dimensions took default sizes: {sizes}; set them with `dims` or --dim"));
        }
    }
}
