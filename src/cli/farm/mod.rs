//! `benchctl farm`: many plans on many devices.

mod morning;
mod options;
mod remote;
mod run;
#[cfg_attr(not(feature = "temporal"), path = "no_temporal.rs")]
mod temporal;

use anyhow::Result;

use super::context::Context;
use crate::run::Status;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl farm run bench-plans/*.toml --junit night.xml")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run plans on every device, and write the morning page
    Run(run::Args),
    /// Serve this host's devices for a Temporal server
    Worker(remote::Worker),
    /// Create or update the nightly schedule on a Temporal server
    Schedule(remote::Schedule),
    /// Bring a night's entries from a Temporal server, and write the morning page
    Gather(remote::Gather),
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    match args.action {
        Action::Run(args) => run::run(&args, context),
        Action::Worker(args) => temporal::worker(&args, context),
        Action::Schedule(args) => temporal::schedule(&args, context),
        Action::Gather(args) => temporal::gather(&args, context),
    }
}
