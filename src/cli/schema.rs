//! `benchctl schema`: JSON Schemas, with which editors check and complete files.

use anyhow::Result;

use super::context::Context;
use crate::plan;
use crate::run::Status;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl schema > bench-plans/plan.schema.json")]
pub(crate) struct Args {
    /// The kind of file to describe
    #[arg(value_enum, default_value = "plan")]
    kind: FileKind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FileKind {
    Plan,
    Device,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let schema = match args.kind {
        FileKind::Plan => plan::schema(),
        FileKind::Device => crate::device::file::schema(),
    };
    let text = serde_json::to_string_pretty(&schema)?;
    context.console.result(schema, || text)?;
    Ok(Status::Done)
}
