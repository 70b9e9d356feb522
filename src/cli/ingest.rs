//! `benchctl ingest`

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::context::Context;
use super::printer::Printer;
use crate::analysis::Finding;
use crate::measure::logged::{self, Question};
use crate::plan::{self, Protocol};
use crate::run::Status;
use crate::scrape::{self, ArmPattern, Pattern};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  benchctl ingest logcat.txt --tag Unity --pattern '(?<arm>\\w+) took (?<ms>[\\d.]+) ms'"
)]
pub(crate) struct Args {
    /// A saved logcat or player log
    log: PathBuf,
    /// Read only the lines with this logcat tag
    #[arg(long)]
    tag: Option<String>,
    /// A regular expression with the groups `arm` and one of `s`, `ms`, `us`, `ns` [default: benchctl's own records]
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// A regular expression with the group `arm`, for an earlier line of the same process that names the arm
    #[arg(long, value_name = "RE", allow_hyphen_values = true, requires = "pattern")]
    arm_pattern: Option<String>,
    /// The arm to compare with [default: the first in the log]
    #[arg(long, value_name = "ARM")]
    baseline: Option<String>,
    /// Passes to drop at the start of each arm in each launch, up to half of them [default: 8]
    #[arg(long, value_name = "N", requires = "pattern")]
    warmup: Option<u32>,
    /// Ratios within this fraction of 1 are equivalent [default: 0.02]
    #[arg(long, value_name = "FRACTION")]
    margin: Option<f64>,
    /// The model's name in the result [default: the log's stem]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The device's name in the result
    #[arg(long, value_name = "NAME", default_value = "log")]
    device: String,
    /// Add the result to the ledger
    #[arg(long)]
    record: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let earlier = args.arm_pattern.as_deref().map(ArmPattern::new).transpose()?;
    let pattern = args.pattern.as_deref().map(|text| Pattern::new(text, earlier)).transpose()?;
    let usual = Protocol::default();
    let margin = args.margin.unwrap_or(usual.margin);
    ensure!(
        margin > 0.0 && margin <= plan::MAX_MARGIN,
        "--margin must be above 0 and at most {}; 2% is 0.02",
        plan::MAX_MARGIN
    );
    // Records say themselves which passes were timed.
    let protocol =
        Protocol { margin, warmup: args.warmup.unwrap_or(if pattern.is_some() { usual.warmup } else { 0 }), ..usual };
    let named = || args.log.display().to_string();
    let (log, lost) = scrape::read_saved(&args.log, args.tag.as_deref(), pattern.as_ref()).with_context(named)?;

    let mut command = vec!["ingest".to_owned(), context.workspace.relative(&args.log)];
    let (warmup, margin) = (args.warmup.map(|count| count.to_string()), args.margin.map(|margin| margin.to_string()));
    let flags = [
        ("tag", &args.tag),
        ("pattern", &args.pattern),
        ("arm-pattern", &args.arm_pattern),
        ("baseline", &args.baseline),
        ("warmup", &warmup),
        ("margin", &margin),
        ("model", &args.model),
    ];
    command.extend(flags.into_iter().filter_map(|(flag, value)| Some([format!("--{flag}"), value.clone()?])).flatten());
    command.extend(["--device".to_owned(), args.device.clone(), "--record".to_owned()]);

    let model = args.model.clone().unwrap_or_else(|| plan::stem(&args.log.to_string_lossy()));
    let question =
        Question { model: &model, baseline: args.baseline.as_deref(), protocol: &protocol, require: &[], looks: 1 };
    let mut printer = Printer::new(args.record, None, context)?;
    let conditions = Vec::from_iter((lost > 0).then_some(Finding::LinesLost { lines: lost }));
    let logged = logged::assemble(log, &question, &printer.provenance(None, &args.device, command), "log", &conditions)
        .with_context(named)?;
    printer.begin_device(args.device.clone());
    let recorded = printer.recorder.add_logged(logged);
    let ended = printer.logged(recorded);
    printer.finish(ended)
}
