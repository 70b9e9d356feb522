//! `benchctl quantize`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use serde_json::json;

use super::context::Context;
use crate::analysis::Ratio;
use crate::assets::Store;
use crate::data::Named;
use crate::document::Place;
use crate::measure::VariantFiles;
use crate::onnx::{Destination, Layout, Quantization, Whole};
use crate::plan::{self, Arm, Calibration, Draft, Model, Plan, Protocol};
use crate::run::Status;
use crate::runtime::fetch_model;
use crate::text::escape::plain;
use crate::text::layout::wrap;
use crate::text::{listed, number};

/// More would bury the result. JSON has them all.
const MOST_NAMES: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl quantize model.onnx --to int8-dynamic -o model_int8.onnx\n  \
    benchctl quantize plan.toml --variant int8 -o model_int8.onnx")]
pub(crate) struct Args {
    /// A model file with fp32 weights, or hf:OWNER/REPO/FILE. Or a plan, which then gives the recipe
    #[arg(value_name = "MODEL")]
    model: String,
    /// The recipe
    #[arg(long, value_name = "KIND")]
    to: Option<Quantization>,
    /// A node that stays fp32; `*` stands for any characters. May be repeated
    #[arg(long, value_name = "NODE", requires = "to")]
    keep: Vec<String>,
    /// For int8-static: a file, folder or glob of real inputs; may be repeated
    #[arg(long, value_name = "FILE", requires = "to")]
    calibration: Vec<String>,
    /// How those inputs are read [default: the task that the model seems to be for]
    #[arg(long, value_name = "NAME", requires = "calibration")]
    task: Option<String>,
    /// The model's tokenizer.json [default: the one beside it]
    #[arg(long, value_name = "FILE", requires = "calibration")]
    tokenizer: Option<String>,
    /// The plan's variant to make, as NAME or MODEL.NAME [default: its only quantized one]
    #[arg(long, value_name = "NAME", conflicts_with = "to")]
    variant: Option<String>,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Put the weights in FILE.data [default: only if they pass 2 GiB]
    #[arg(long)]
    external_data: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let store = Store::new(context.progress.clone())?;
    let plugins = context.workspace.plugins();
    let is_plan = Path::new(&args.model).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let (model, arm) = if is_plan { of_plan(&args, &plugins)? } else { of_flags(&args, &plugins)? };
    let layout = if args.external_data { Layout::External } else { Layout::Inline };
    let sources = arm.files().map(|named| fetch_model(&named.source, &store)).collect::<Result<Vec<_>>>()?;
    let claim = |path: &PathBuf| Destination::claim(path, layout, &sources);
    let destinations = arm.file_names(&args.output).iter().map(claim).collect::<Result<Vec<_>>>()?;
    let before = bytes(destinations[0].inputs())?;

    let made = VariantFiles::read(&model, &arm, Protocol::default().step_timeout, &store, &context.progress)?
        .map_err(|error| anyhow!("{}", &*error))?;
    let to = arm.quantize.context("the variant is not quantized")?;
    if !to.is_weights_only() {
        made.ensure_quantized()?;
    }
    let mut written = Vec::new();
    for (file, destination) in made.files.iter().zip(destinations) {
        written.extend(destination.save(Whole::load(&file.path)?)?);
    }
    let after = bytes(&written)?;
    let ratio = Ratio::of_counts(after, before);
    let files: Vec<_> = written.iter().map(|path| path.display().to_string()).collect();
    let tensors: usize = made.quantized.iter().map(|done| done.tensors).sum();
    let left: Vec<_> = made.quantized.iter().flat_map(|done| &done.left).map(|(name, _)| name.as_str()).collect();
    let document = json!({
        "source": args.model, "to": to, "files": files, "tensors": tensors, "left": left,
        "source_bytes": before, "bytes": after, "size_ratio": ratio,
    });
    context.console.result(document, || {
        let size = ratio.map(|ratio| format!(", at {} the size", number::times(ratio))).unwrap_or_default();
        let tensors = number::count(tensors, "tensor", "tensors");
        let kept = match left.len() {
            0 => String::new(),
            1..=MOST_NAMES => format!(" Kept in fp32: {}.", left.join(", ")),
            many => format!(" Kept in fp32: {many} tensors."),
        };
        wrap("", &plain(&format!("Wrote {} with {tensors} as {to}{size}.{kept}", files.join(" and "))))
    })?;
    Ok(Status::Done)
}

fn of_flags(args: &Args, plugins: &Path) -> Result<(Model, Arm)> {
    let to = args.to.context("name a recipe with --to, such as --to int8-dynamic")?;
    let is_static = to == Quantization::Int8Static;
    ensure!(is_static || args.calibration.is_empty(), "--calibration is only for --to int8-static");
    ensure!(
        !is_static || !args.calibration.is_empty(),
        "int8-static needs --calibration: some real inputs. Random ones would give wrong ranges"
    );
    let (name, task, tokenizer) = (plan::stem(&args.model), args.task.clone(), args.tokenizer.clone());
    let draft =
        Draft { variants: vec![(name.clone(), args.model.clone())], model: name, task, tokenizer, ..Draft::default() };
    let model = draft.resolve(plugins)?.models.remove(0);
    let inputs = args.calibration.iter().map(|file| Named::new(file.clone(), Place::default(), Path::new("")));
    let calibration = Some(Calibration { inputs: inputs.collect::<Result<_>>()?, count: None }).filter(|_| is_static);
    let arm = Arm { quantize: Some(to), keep: args.keep.clone(), calibration, ..model.arms[0].clone() };
    Ok((model, arm))
}

fn of_plan(args: &Args, plugins: &Path) -> Result<(Model, Arm)> {
    ensure!(args.to.is_none(), "a plan gives the recipe itself; leave --to out, and name a variant with --variant");
    let plan = Plan::load(Path::new(&args.model), plugins)?;
    let quantized = plan
        .models
        .iter()
        .flat_map(|model| model.arms.iter().filter(|arm| arm.quantize.is_some()).map(move |arm| (model, arm)));
    let mut all: indexmap::IndexMap<_, _> =
        quantized.map(|(model, arm)| (format!("{}.{}", model.name, arm.variant), (model, arm))).collect();
    ensure!(!all.is_empty(), "{} has no variant with `quantize`", args.model);
    let names = listed(&Vec::from_iter(all.keys()));
    all.retain(|full, (_, arm)| args.variant.as_ref().is_none_or(|name| name == full || *name == arm.variant));
    ensure!(all.len() == 1, "name one quantized variant with --variant: {names}");
    Ok((all[0].0.clone(), all[0].1.clone()))
}

fn bytes(files: &[PathBuf]) -> Result<u64> {
    let length = |path: &PathBuf| Ok(path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len());
    files.iter().map(length).sum()
}
