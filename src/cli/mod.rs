//! Arguments, commands and all that benchctl prints.

mod completions;
mod console;
mod init;
mod ledger;
mod report;
pub mod result;
mod schema;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::progress::Progress;
use crate::workspace::Workspace;
use console::Console;

/// Tells whether one variant of a neural model really beats another, and at what cost in accuracy
#[derive(Parser)]
#[command(
    name = "benchctl",
    version,
    max_term_width = 100,
    after_help = "Example:\n  benchctl compare model.onnx model_int8.onnx"
)]
struct Cli {
    /// The workspace [default: the nearest folder at or above this one that holds ledger/]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    root: Option<PathBuf>,
    /// Print one JSON document on stdout, and nothing else
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Doctor,
    /// Make a workspace, and a plan from a model's inputs and outputs
    Init(init::Args),
    /// Print the JSON Schema of a plan, for editors
    Schema(schema::Args),
    /// Print a script that completes commands in a shell
    Completions(completions::Args),
    /// Read the record of results
    Ledger(ledger::Args),
    /// Write reports/measurements.md again from the ledger
    Report(report::Args),
}

/// What every command is given.
pub struct Context {
    pub workspace: Workspace,
    pub console: Console,
    pub progress: Progress,
}

/// How a command ended. A later one outranks an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Done = 0,
    /// Done, and a requirement, gate or check failed.
    CheckFailed = 1,
    /// Bad input, or something could not be measured. Any `Err` ends so too.
    NotMeasured = 2,
}

fn dispatch(command: Command, context: &Context) -> Result<Status> {
    match command {
        Command::Doctor => Ok(Status::Done),
        Command::Init(args) => init::run(args, context),
        Command::Schema(args) => schema::run(args, context),
        Command::Completions(args) => completions::run(args, context),
        Command::Ledger(args) => ledger::run(args, context),
        Command::Report(args) => report::run(args, context),
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = Workspace::find(cli.root.as_deref()).and_then(|workspace| {
        dispatch(cli.command, &Context { workspace, console: Console::new(cli.json), progress: Progress::silent() })
    });
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Status::NotMeasured
    }) as u8)
}
