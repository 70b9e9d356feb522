//! `benchctl run`

use super::request::Only;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::context::Context;
use super::request::{self, Request};
use crate::ledger::{Catalog, EntryId, Kind};
use crate::plan::Plan;
use crate::run::Status;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl run bench-plans/minilm.toml")]
pub(crate) struct Args {
    /// The plan, a TOML file
    plan: PathBuf,
    /// A device file's name or a phone's serial, in place of the plan's devices; may be repeated
    #[arg(long, value_name = "NAME")]
    device: Vec<String>,
    /// Measure only this: nothing is timed, chosen or added to the ledger
    #[arg(long, value_name = "WHAT", conflicts_with_all = ["follows", "nightly"])]
    only: Option<Only>,
    /// Print the result, and write nothing to the workspace
    #[arg(long)]
    no_record: bool,
    /// Keep every arm's outputs in the run's folder, as a scorer gets them
    #[arg(long, conflicts_with = "no_record")]
    save_outputs: bool,
    /// Also write a short Markdown summary, for a pull request
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Fixes the order of arms and any random inputs [default: the plan's, else a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Link this run to the entry whose advice it tests. The plan's baseline must be the model before the change
    #[arg(long, value_name = "ID")]
    follows: Option<String>,
    /// Put the entries on the report's monthly pages, and off its front page
    #[arg(long)]
    nightly: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let mut plan = Only::apply(args.only, Plan::load_to_run(&args.plan, &context.workspace.plugins())?)?;
    plan.protocol.saves_outputs = args.save_outputs;
    let follows = args.follows.map(|part| followed(&part, context)).transpose()?;
    let mut command = vec!["run".to_owned(), context.workspace.relative(&args.plan)];
    command.extend(args.only.iter().flat_map(|_| ["--only", "accuracy"].map(String::from)));
    request::run(
        Request {
            plan,
            devices: args.device,
            seed: args.seed,
            record: !args.no_record,
            summary: args.summary,
            nightly: args.nightly,
            follows,
            baseline_folder: None,
            command,
        },
        context,
    )
}

fn followed(part: &str, context: &Context) -> Result<EntryId> {
    let catalog = Catalog::open(&context.workspace)?;
    let card = catalog.find(part)?;
    ensure!(
        !matches!(card.kind, Kind::Note(_) | Kind::Retraction(_)),
        "§{} is a remark; follow the entry that it speaks of",
        card.id
    );
    ensure!(catalog.retraction(&card.id).is_none(), "§{} is retracted, so it has no finding to follow", card.id);
    Ok(card.id.clone())
}
