//! `benchctl run`

use std::path::PathBuf;

use anyhow::Result;

use super::measure::{self, Request};
use super::{Context, Status};
use crate::plan::Plan;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl run bench-plans/minilm.toml")]
pub struct Args {
    /// The plan, a TOML file
    plan: PathBuf,
    /// A device file's name or a phone's serial, in place of the plan's devices; may be repeated
    #[arg(long, value_name = "NAME")]
    device: Vec<String>,
    /// Print the result, and write nothing to the workspace
    #[arg(long)]
    no_record: bool,
    /// Fixes the order of arms and any random inputs [default: the plan's, else a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

pub fn run(args: Args, context: &Context) -> Result<Status> {
    let plan = Plan::load(&args.plan)?;
    let command = vec!["run".to_owned(), context.workspace.relative(&args.plan)];
    measure::run(&Request { plan, devices: args.device, seed: args.seed, record: !args.no_record, command }, context)
}
