//! `benchctl tune`

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::context::Context;
use super::printer::Printer;
use super::request;
use crate::device::{Device, Host, Opened, Target};
use crate::measure::Provenance;
use crate::plan::{Model, Plan};
use crate::run::{Failure, Status};
use crate::text::unknown;
use crate::tune::{self, Finalist, Output, Subject, Tuned, page};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl tune bench-plans/minilm-tune.toml -o tuned")]
pub(crate) struct Args {
    /// A plan whose model has an fp32 baseline, real inputs and a requirement on accuracy
    plan: PathBuf,
    /// The folder for the model, and for a plan that makes it again
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Tune only this model [default: each of the plan's]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Where to time the candidates [default: the plan's device]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// The longest time to spend in all
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = limit)]
    limit: Duration,
    /// Write nothing to the workspace
    #[arg(long)]
    no_record: bool,
    /// Fixes how the inputs are split [default: the plan's, else 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

fn limit(text: &str) -> Result<Duration, String> {
    let week = Duration::from_secs(7 * 24 * 3600);
    let limit = humantime::parse_duration(text).ok().filter(|limit| !limit.is_zero() && *limit <= week);
    limit.ok_or_else(|| "write a time of up to a week, such as 90s or 10m".into())
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let ((plan, written), host) = (Plan::load_for_tuning(&args.plan, &context.workspace.plugins())?, context.host()?);
    let models = chosen(&plan, args.model.as_deref())?;
    let target = target(&args, &plan, &host, context)?;
    // A new seed each time would let a failed confirmation be tried until it passes.
    let seed = args.seed.or(plan.protocol.seed).unwrap_or(0);
    let inputs = Vec::from_iter(plan.local_files().into_iter().chain([&*args.plan]).map(Path::to_owned));
    let mut work = Vec::new();
    for model in models {
        let subject = Subject::new(model, &plan.protocol, &written, seed, &host)?;
        work.push((Output::claim(&args.output, model, inputs.clone(), &host.store)?, subject));
    }

    let (start, mut printer) = (Instant::now(), Printer::new(!args.no_record, None, context)?);
    let backends = Vec::from_iter(work.iter().flat_map(|(_, subject)| &subject.model.arms).map(|arm| arm.backend));
    let Opened { published_name: name, mut device, .. } = target.open(&backends, &host)?;
    printer.begin_device(name.clone());
    let (count, mut all) = (work.len(), Vec::new());
    let ended = work.into_iter().try_for_each(|(output, subject)| {
        let limit = args.limit.saturating_sub(start.elapsed()) / (count - all.len()) as u32;
        let [plan_file, folder] = [&args.plan, &args.output].map(|path| context.workspace.relative(path));
        let (model, seed, time) =
            (&subject.model.name, seed.to_string(), humantime::format_duration(args.limit).to_string());
        let command =
            ["tune", &plan_file, "--model", model, "--device", &name, "--seed", &seed, "--limit", &time, "-o", &folder];
        let provenance = printer.provenance(plan.title.clone(), &name, command.map(String::from).into());
        all.push(one(&subject, output, limit, (&mut *device, &provenance), &mut printer, &host)?);
        Ok(())
    });
    let status = if all.iter().all(|tuned| tuned.file.is_some()) { Status::Done } else { Status::CheckFailed };
    printer.add_to_document("tuned", json!(all));
    printer.finish(ended).map(|own| if own == Status::NotMeasured { own } else { status })
}

fn one(
    subject: &Subject,
    output: Output,
    limit: Duration,
    (device, provenance): (&mut dyn Device, &Provenance),
    printer: &mut Printer,
    host: &Host,
) -> Result<Tuned> {
    let (mut tuned, finalist) = tune::search(subject, limit, device, host)?;
    printer.blocks(&page::search(&tuned))?;
    if let Some(Finalist { recipe, prepared }) = finalist {
        let recorded = printer.recorder.compare(&prepared, device, provenance, host).map_err(Failure::into_error)?;
        let comparison =
            prepared.comparison.as_ref().map_err(|errors| Failure::Baseline(errors.clone()).into_error())?;
        tuned.confirm(recipe, &printer.measured(comparison, recorded, &prepared.defaults)?);
        if let (Some(_), Some(arm)) = (&tuned.recipe, comparison.arms.last()) {
            output.write(subject, arm, &mut tuned, &host.store)?;
        }
    }
    printer.blocks(&page::conclusion(&tuned))?;
    if let Some(folder) = &mut printer.recorder.folder {
        let mut blocks = page::search(&tuned);
        blocks.splice(1..1, page::conclusion(&tuned));
        blocks.push(page::plots(&tuned)?);
        folder.show_first(vec![crate::report::block::Block::Section(blocks)])?;
    }
    Ok(tuned)
}

fn chosen<'a>(plan: &'a Plan, name: Option<&str>) -> Result<Vec<&'a Model>> {
    let models = Vec::from_iter(plan.models.iter().filter(|model| name.is_none_or(|name| model.name == name)));
    ensure!(!plan.models.is_empty(), "the plan has no model with files to tune");
    let names = Vec::from_iter(plan.models.iter().map(|model| &model.name));
    ensure!(!models.is_empty(), unknown("model", name.unwrap_or_default(), &names));
    Ok(models)
}

fn target(args: &Args, plan: &Plan, host: &Host, context: &Context) -> Result<Target> {
    if plan.is_for_sentis() {
        return Ok(Target::Local);
    }
    plan.place.key("devices").ensure(
        args.device.is_some() || plan.devices.len() == 1,
        "the best file may differ between devices; name one with --device",
    )?;
    Ok(request::targets(args.device.as_slice(), plan, host, context)?.remove(0))
}
