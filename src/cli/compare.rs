//! `benchctl compare`

use super::request::Only;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::context::Context;
use super::request::{self, Request};
use crate::assets::Source;
use crate::ledger::MeasuredArm;
use crate::plan::{self, Draft};
use crate::run::Status;
use crate::runtime::wgsl::keys::refuse_shader;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl compare model.onnx model_int8.onnx --dim batch_size=8\n  \
                        benchctl compare model.onnx model_int8.onnx --task embedding --inputs sentences.txt")]
pub(crate) struct Args {
    /// Model files or hf:OWNER/REPO/FILE names. The first is the baseline
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<String>,
    /// Run the models that it reads on this backend; may be repeated [default: each one's own CPU]
    #[arg(long, value_name = "NAME")]
    backend: Vec<String>,
    /// How inputs are read and outputs scored [default: tensors]
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// A file, folder or glob of inputs; may be repeated [default: random tensors]
    #[arg(long, value_name = "FILE")]
    inputs: Vec<String>,
    /// The model's tokenizer.json [default: the one beside the baseline]
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<String>,
    /// The size of a free dimension, or several sizes to sweep, as in batch=1,8,32; may be repeated
    #[arg(long, value_name = "NAME=SIZE", value_parser = dimension)]
    dim: Vec<(String, Vec<usize>)>,
    /// Threads for each arm, or several counts to sweep, as in 1,2 [default: 1]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = whole)]
    threads: Vec<usize>,
    /// The longest time spent on timing, such as 30s [default: 5m]
    #[arg(long, value_name = "TIME")]
    time_limit: Option<String>,
    /// Go on until each interval is within this fraction of its ratio, such as 0.05
    #[arg(long, value_name = "FRACTION")]
    precision: Option<f64>,
    /// Choose the best arm by time, size, memory or accuracy. An arm that loses then fails nothing
    #[arg(long, value_name = "GOAL")]
    choose: Option<String>,
    /// A requirement, as in cosine_min=0.99; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    require: Vec<(String, String)>,
    /// An absolute limit, as in time=16ms or size=30MB; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    budget: Vec<(String, String)>,
    /// Measure only this: nothing is timed, chosen or added to the ledger
    #[arg(long, value_name = "WHAT", conflicts_with = "record")]
    only: Option<Only>,
    /// Where to run; may be repeated [default: local]
    #[arg(long, value_name = "NAME")]
    device: Vec<String>,
    /// Fixes the order of arms and any random inputs [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Also write this comparison as a plan
    #[arg(long, value_name = "FILE")]
    save_plan: Option<PathBuf>,
    /// Add the result to the ledger
    #[arg(long)]
    record: bool,
    /// Also write a short Markdown summary, for a pull request
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
}

fn dimension(text: &str) -> Result<(String, Vec<usize>), String> {
    let parsed = text.rsplit_once('=').and_then(|(name, sizes)| {
        Some((name.trim().to_owned(), sizes.split(',').map(whole).collect::<Result<_, _>>().ok()?))
    });
    parsed.ok_or_else(|| {
        "write a name and a whole number, as in batch_size=1024, or several, as in batch_size=1,8".into()
    })
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write a key, `=` and a value")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// A leading zero is refused, or 1,024 would be a sweep of 1 and 24.
fn whole(text: &str) -> Result<usize, String> {
    let number = text.trim().parse().ok().filter(|number: &usize| number.to_string() == text.trim());
    number.ok_or_else(|| "write a whole number, as in 2, or several, as in 1,2".into())
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    args.models.iter().try_for_each(|model| refuse_shader(model))?;
    let variants = Draft::name_variants(&args.models);
    let draft = Draft {
        title: None,
        model: plan::stem(&args.models[0]),
        task: args.task,
        backends: args.backend,
        variants,
        inputs: args.inputs,
        tokenizer: args.tokenizer,
        dims: args.dim,
        threads: args.threads,
        time_limit: args.time_limit,
        precision: args.precision,
        choose: args.choose,
        require: args.require,
        budget: args.budget,
    };
    let plan = Only::apply(args.only, draft.resolve(&context.workspace.plugins())?)?;
    if let Some(path) = &args.save_plan {
        Draft::save(std::slice::from_ref(&draft), path)?;
    }
    let mut command = command(&draft, context);
    command.extend(args.only.map_or(&["--record"][..], |_| &["--only", "accuracy"]).iter().map(ToString::to_string));
    let baseline_folder = folder(&plan.models[0].arms[0].file.source, context);
    request::run(
        Request {
            plan,
            devices: args.device,
            seed: args.seed,
            record: args.record,
            summary: args.summary,
            nightly: false,
            follows: None,
            baseline_folder,
            command,
        },
        context,
    )
}

/// See [`crate::ledger::MeasuredArm::folder`].
fn folder(baseline: &Source, context: &Context) -> Option<String> {
    let folder = match baseline {
        Source::Hub(hub) => format!("hf:{}/{}", hub.repo, hub.file.rsplit_once('/').unwrap_or_default().0),
        Source::Path(path) => {
            let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
            context.workspace.relative(&folder)
        }
    };
    MeasuredArm::name_folder(&folder)
}

/// The same comparison, as it would be typed at the workspace's root.
fn command(draft: &Draft, context: &Context) -> Vec<String> {
    let file = |file: &String| context.workspace.relative(Path::new(file));
    let mut words = vec!["compare".to_owned()];
    words.extend(draft.variants.iter().map(|(_, model)| file(model)));
    let mut add =
        |flag: &str, values: Vec<String>| words.extend(values.into_iter().flat_map(|value| [flag.to_owned(), value]));
    add("--backend", draft.backends.clone());
    add("--task", draft.task.iter().cloned().collect());
    add("--inputs", draft.inputs.iter().map(file).collect());
    add("--tokenizer", draft.tokenizer.iter().map(file).collect());
    let list = |numbers: &[usize]| numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
    add("--dim", draft.dims.iter().map(|(name, sizes)| format!("{name}={}", list(sizes))).collect());
    add("--threads", (!draft.threads.is_empty()).then(|| list(&draft.threads)).into_iter().collect());
    add("--time-limit", draft.time_limit.iter().cloned().collect());
    add("--precision", draft.precision.iter().map(f64::to_string).collect());
    add("--choose", draft.choose.iter().cloned().collect());
    for (flag, pairs) in [("--require", &draft.require), ("--budget", &draft.budget)] {
        add(flag, pairs.iter().map(|(key, value)| format!("{key}={value}")).collect());
    }
    words
}
