//! `benchctl doctor`

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::result::labelled;
use super::{Context, Status};
use crate::assets::Store;
use crate::device::Local;
use crate::report::number::percent;
use crate::runner::{self, BUSY, Probe};
use crate::wire::Libraries;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl doctor")]
pub struct Args {}

const WATCH: Duration = Duration::from_secs(1);

/// With timings spread wider than this, differences near the default margin need many replicates.
const UNSTEADY: f64 = 0.1;

pub fn run(_: Args, context: &Context) -> Result<Status> {
    let store = Store::new(context.progress.clone())?;
    let probe = |runtime| {
        runner::probe(
            &mut Local::new(Libraries { runtime, webgpu: None }, context.progress.clone(), context.tokio.clone())?,
            WATCH,
        )
    };
    context.progress.phase("watching this machine for a second");
    let library = store.installed_runtime();
    let (probe, fault) = match probe(library.clone()) {
        Ok(probe) => (probe, None),
        Err(error) => (probe(None)?, Some(format!("{error:#}"))),
    };
    let Probe { hello, others, spread } = &probe;
    let machine = &hello.machine;
    let runtime = match (&fault, &library) {
        (Some(fault), _) => fault.clone(),
        (None, Some(path)) => format!("{} at {}", hello.runtime, path.display()),
        (None, None) => "not fetched yet. The first run fetches it, which needs the network and either Python with \
                         pip, or uv. Or set ORT_DYLIB_PATH to a library that you have."
            .to_owned(),
    };
    let quiet = *spread < UNSTEADY && others.is_none_or(|others| others < BUSY);
    let rows = [
        ("benchctl", hello.agent.clone()),
        (
            "system",
            format!(
                "{} on {}, {:.0} GiB of memory",
                machine.os,
                machine.arch,
                machine.memory_bytes as f64 / f64::from(1 << 30)
            ),
        ),
        ("cpu", format!("{}, {} cores: {}", machine.cpu, machine.cores, machine.cpu_features.join(" "))),
        ("runtime", runtime),
        ("cache", store.cache_dir().display().to_string()),
        ("models", store.hub_cache_dir().display().to_string()),
        ("root", context.workspace.root().display().to_string()),
        ("timer", format!("steps of {} ns", hello.tick_ns)),
        ("noise", noise(&probe, quiet)),
    ];
    let version = Some(&hello.runtime).filter(|version| !version.is_empty());
    let document = json!({
        "benchctl": hello.agent,
        "machine": machine,
        "runtime": { "path": library, "version": version, "error": fault },
        "cache": store.cache_dir(),
        "hub_cache": store.hub_cache_dir(),
        "root": context.workspace.root(),
        "tick_ns": hello.tick_ns,
        "noise": { "others": others, "spread": spread, "quiet": quiet },
    });
    context.console.result(document, || rows.map(|(label, text)| labelled(label, &text)).join("\n"))?;
    Ok(if fault.is_some() { Status::CheckFailed } else { Status::Done })
}

fn noise(probe: &Probe, quiet: bool) -> String {
    let others = probe.others.map(|others| format!(", and other programs use {} of the CPU", percent(others)));
    let advice = match quiet {
        true => "That is quiet enough to resolve small differences.",
        false => "Verdicts will take longer, and small differences may stay unresolved; close other programs.",
    };
    format!(
        "timings of one fixed piece of work spread over {}{}. {advice}",
        percent(probe.spread),
        others.unwrap_or_default()
    )
}
