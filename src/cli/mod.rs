//! Arguments, commands and all that benchctl prints.

mod cache;
mod check;
mod compare;
mod completions;
mod console;
mod context;
mod devices;
mod doctor;
#[cfg(test)]
mod documented;
mod farm;
mod ingest;
mod init;
mod ledger;
mod meter;
mod pace;
mod phones;
mod plugin;
mod printer;
mod quantize;
mod report;
mod request;
mod run;
mod scan;
mod schema;
mod setup;
mod signals;
mod stage;
mod transcripts;
mod tune;

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::progress::{Interrupted, Progress};
use crate::run::Status;
use crate::workspace::Workspace;
use console::Console;
use context::Context;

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
    /// Measure a plan's models, judge them, and record the results
    Run(run::Args),
    /// Compare model files without a plan
    Compare(compare::Args),
    /// Check a plan: run each arm once, and print every default
    Check(check::Args),
    /// Run plans on many devices overnight, and sum the night up on one page
    Farm(farm::Args),
    /// Find the best quantized file that keeps a plan's accuracy
    Tune(tune::Args),
    /// Write a quantized copy of a model
    Quantize(quantize::Args),
    /// Say whether a model will import into Unity Sentis, without downloading it
    Scan(scan::Args),
    /// Put a plan's models and the probe into a Unity project, ready to build
    Stage(stage::Args),
    /// Analyse the timings in a saved logcat or player log
    Ingest(ingest::Args),
    /// List the attached phones, or write a device file for one
    Devices(devices::Args),
    /// Ready what a phone needs
    Setup(setup::Args),
    /// Try a plugin, which runs models in any other runtime
    Plugin(plugin::Args),
    /// Say what is installed, and how noisy this machine is
    Doctor(doctor::Args),
    /// Show or remove what benchctl keeps on this machine
    Cache(cache::Args),
    /// Make a workspace, and a plan from a model's inputs and outputs
    Init(init::Args),
    /// Print the JSON Schema of a plan or a device file, for editors
    Schema(schema::Args),
    /// Print a script that completes commands in a shell
    Completions(completions::Args),
    /// Read, correct and verify the record of results
    Ledger(ledger::Args),
    /// Regenerate reports/ from the ledger
    Report(report::Args),
}

fn dispatch(command: Command, context: &Context) -> Result<Status> {
    match command {
        Command::Run(args) => run::run(args, context),
        Command::Compare(args) => compare::run(args, context),
        Command::Check(args) => check::run(args, context),
        Command::Farm(args) => farm::run(args, context),
        Command::Tune(args) => tune::run(args, context),
        Command::Quantize(args) => quantize::run(args, context),
        Command::Scan(args) => scan::run(args, context),
        Command::Stage(args) => stage::run(args, context),
        Command::Ingest(args) => ingest::run(args, context),
        Command::Devices(args) => devices::run(args, context),
        Command::Setup(args) => setup::run(args, context),
        Command::Plugin(args) => plugin::run(args, context),
        Command::Doctor(args) => doctor::run(args, context),
        Command::Cache(args) => cache::run(args, context),
        Command::Init(args) => init::run(args, context),
        Command::Schema(args) => schema::run(args, context),
        Command::Completions(args) => completions::run(args, Cli::command(), context),
        Command::Ledger(args) => ledger::run(args, context),
        Command::Report(args) => report::run(args, context),
    }
}

fn execute(cli: Cli, console: &Console) -> Result<Status> {
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let meter = console.meter();
    meter.keep_a_log_alive();
    let progress = Progress::new(signals::watch(&tokio)?, move |event| meter.show(event));
    let workspace = Workspace::find(cli.root.as_deref())?;
    dispatch(cli.command, &Context { workspace, console: console.clone(), progress, tokio: tokio.handle().clone() })
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            Console::new(true).fail(error.to_string().trim_start_matches("error: "));
            return ExitCode::from(Status::NotMeasured as u8);
        }
        Err(error) => error.exit(),
    };
    let console = Console::new(cli.json);
    let on_panic = console.clone();
    panic::set_hook(Box::new(move |fault| on_panic.fail(&format!("benchctl has a bug; please report it: {fault}"))));
    ExitCode::from(match panic::catch_unwind(AssertUnwindSafe(|| execute(cli, &console))) {
        Ok(Ok(status)) => status as u8,
        Ok(Err(error)) if error.is::<Interrupted>() => {
            console.fail("interrupted; what was not finished was not recorded");
            signals::INTERRUPTED
        }
        Ok(Err(error)) => {
            console.fail(&format!("{error:#}"));
            Status::NotMeasured as u8
        }
        Err(_) => Status::NotMeasured as u8,
    })
}
