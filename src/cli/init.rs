//! `benchctl init`: a workspace, and a first plan in it.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::context::Context;
use crate::assets::{Source, Store};
use crate::files::{create_folder, create_new, write_error};
use crate::measure::VariantFiles;
use crate::plan::{self, Draft, Scaffold};
use crate::run::Status;
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl init models/encoder.onnx\n  benchctl init")]
pub(crate) struct Args {
    /// A model's file, or hf:OWNER/REPO[@REVISION]/FILE [default: a starter plan for MiniLM]
    model: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<Status> {
    let workspace = &context.workspace;
    // The model is read first, so that a bad one leaves nothing behind.
    let scaffold = match &args.model {
        Some(model) => for_model(model, context)?,
        None => Scaffold::starter(),
    };
    let plan = workspace.plans().join(format!("{}.toml", scaffold.stem));
    make_workspace(workspace)?;
    let created = create_new(&plan, scaffold.plan.as_bytes())?;
    ensure!(
        created || fs::read(&plan).is_ok_and(|old| old == scaffold.plan.as_bytes()),
        "{} already exists and was left as it is; rename or delete it to write a new one",
        shown(&plan)
    );
    for (name, content) in scaffold.inputs {
        create_new(&workspace.plans().join(name), content.as_bytes())?;
    }

    let next = next_command(workspace, &plan)?;
    let document = json!({
        "root": workspace.root().to_string_lossy(), "plan": plan.to_string_lossy(), "created": created, "next": next,
        "guessed_task": scaffold.guessed.map(|guess| guess.task),
    });
    let verb = if created { "Wrote" } else { "Kept" };
    let guess = scaffold
        .guessed
        .map(|guess| format!("The model seems to be for the task `{}`.\n", guess.task))
        .unwrap_or_default();
    context.console.result(document, || format!("{guess}{verb} {}. Next:\n\n  {next}", shown(&plan)))?;
    Ok(Status::Done)
}

fn for_model(model: &str, context: &Context) -> Result<Scaffold> {
    crate::runtime::wgsl::keys::refuse_shader(model)?;
    let (store, source) = (Store::new(context.progress.clone())?, Source::parse(model, Path::new(""))?);
    let draft =
        Draft { model: plan::stem(model), variants: vec![(plan::stem(model), model.to_owned())], ..Draft::default() };
    let plan = draft.resolve(&context.workspace.plugins())?;
    let (planned, timeout) = (&plan.models[0], plan.protocol.step_timeout);
    let read = VariantFiles::read(planned, &planned.arms[0], timeout, &store, &context.progress)?;
    let signature = read.map_err(|error| anyhow::anyhow!("{}", &*error))?.files.remove(0).signature;
    for port in signature.inputs.iter().filter(|port| port.dtype.is_none() || port.shape.is_none()) {
        let why = if port.dtype.is_none() { "benchctl cannot feed its type" } else { "its shape is not declared" };
        context.progress.warn(format!("the plan will not run as it is: no values can be made for {port}, as {why}"));
    }
    let has_tokenizer = store.find_beside(&source, "tokenizer.json")?.is_some();
    Scaffold::for_model(model, &signature, has_tokenizer, &context.workspace.plans())
}

fn make_workspace(workspace: &Workspace) -> Result<()> {
    // Git keeps no empty folder, and this one marks the workspace.
    create_new(&workspace.root().join("ledger").join(".gitkeep"), b"")?;
    create_folder(&workspace.plans())?;

    let path = workspace.root().join(".gitignore");
    let old = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
    if old.lines().any(|line| line.trim().trim_matches('/') == "reports/runs") {
        return Ok(());
    }
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let addition =
        format!("{}/reports/runs/{line_end}", if old.is_empty() || old.ends_with('\n') { "" } else { line_end });
    let file = OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(addition.as_bytes())).map_err(|error| write_error(&path, error))
}

/// The command that runs the plan from the current folder, and records it in this workspace.
fn next_command(workspace: &Workspace, plan: &Path) -> Result<String> {
    let mut command = format!("benchctl run {}", quoted(plan)?);
    if Workspace::find(None)?.root() != workspace.root() {
        command += &format!(" --root {}", quoted(workspace.root())?);
    }
    Ok(command)
}

fn quoted(path: &Path) -> Result<String> {
    let text = shown(path).replace(std::path::MAIN_SEPARATOR, "/");
    let text = if text.starts_with('-') { format!("./{text}") } else { text };
    Ok(shlex::try_quote(&text)?.into_owned())
}

/// A path from the current folder, if it lies below it.
fn shown(path: &Path) -> String {
    let below = std::env::current_dir().ok().and_then(|current| path.strip_prefix(current).ok());
    below.filter(|below| !below.as_os_str().is_empty()).unwrap_or(path).display().to_string()
}
