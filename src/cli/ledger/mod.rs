//! `benchctl ledger`: reads the record, adds to it and guards it.

mod export;
mod gate;
mod import;
mod list;
mod merge;
mod remark;
mod show;
mod trend;
mod verify;

use anyhow::Result;

use super::context::Context;
use crate::run::Status;
use remark::Verb;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl ledger list\n  benchctl ledger show k3f9")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the entries, newest last
    List(list::Args),
    /// Show one entry, with the conditions of its run
    Show(show::Args),
    /// Add a note to an entry
    #[command(after_help = "Example:\n  benchctl ledger note k3f9 \"The phone was in its case\"")]
    Note(remark::Args),
    /// Withdraw an entry. It stays in the report, struck through
    #[command(after_help = "Example:\n  benchctl ledger retract k3f9 \"The int8 file was the wrong export\"")]
    Retract(remark::Args),
    /// Make an entry's level the usual one, so that the gate passes it
    #[command(after_help = "Example:\n  benchctl ledger accept k3f9 \"The larger vocabulary is worth it\"")]
    Accept(remark::Args),
    /// Take over a hand-kept measurements.md
    Import(import::Args),
    /// Bring in another workspace's entries
    Merge(merge::Args),
    /// Find edited, renamed, corrupt and deleted entries, and check citations
    Verify(verify::Args),
    /// Plot each series over time, and say where it stepped
    Trend(trend::Args),
    /// Fail while any series is worse than its usual level
    Gate(gate::Args),
    /// Print one row for each entry and arm, as CSV or JSON
    Export(export::Args),
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    match args.action {
        Action::List(args) => list::run(args, context),
        Action::Show(args) => show::run(args, context),
        Action::Note(args) => remark::add(args, Verb::Note, context),
        Action::Retract(args) => remark::add(args, Verb::Retract, context),
        Action::Accept(args) => remark::add(args, Verb::Accept, context),
        Action::Import(args) => import::run(args, context),
        Action::Merge(args) => merge::run(args, context),
        Action::Verify(args) => verify::run(args, context),
        Action::Trend(args) => trend::run(&args, context),
        Action::Gate(args) => gate::run(&args, context),
        Action::Export(args) => export::run(&args, context),
    }
}
