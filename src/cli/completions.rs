//! `benchctl completions`: a script with which a shell completes commands and options.

use anyhow::Result;
use clap_complete::Shell;
use serde_json::json;

use super::context::Context;
use crate::run::Status;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl completions bash > ~/.local/share/bash-completion/completions/benchctl")]
pub(crate) struct Args {
    /// The shell to write the script for
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

pub(crate) fn run(args: Args, mut command: clap::Command, context: &Context) -> Result<Status> {
    // Into memory first: the generator panics if its reader goes away.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "benchctl", &mut script);
    let script = String::from_utf8(script)?;
    context.console.result(json!({ "shell": args.shell.to_string(), "script": script }), || script.clone())?;
    Ok(Status::Done)
}
