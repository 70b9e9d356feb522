//! `benchctl doctor`

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::context::Context;
use super::phones;
use crate::assets::Store;
use crate::device::Local;
use crate::device::android::aar::Abi;
use crate::device::android::binaries;
use crate::measure::{self, BUSY, Probe};
use crate::progress::Interrupted;
use crate::run::Status;
use crate::runtime::plugin;
use crate::text::layout::labelled;
use crate::text::number::{amount, percent};
use crate::wire::{Libraries, Surveyed};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl doctor")]
pub(crate) struct Args {}

const WATCH: Duration = Duration::from_secs(1);

/// With timings spread wider than this, differences near the default margin need many replicates.
const UNSTEADY: f64 = 0.1;

pub(crate) fn run(_: Args, context: &Context) -> Result<Status> {
    let store = Store::new(context.progress.clone())?;
    let local = |runtime| Local::new(Libraries { runtime, webgpu: None }, context.host()?);
    let probe = |runtime| measure::probe(&mut local(runtime)?, WATCH);
    context.progress.phase("watching this machine for a second");
    let library = store.installed_runtime();
    let (litert, plugins) =
        (store.installed_litert(), Vec::from_iter(plugin::all(&context.workspace.plugins()).into_keys()));
    let (probe, fault) = match probe(library.clone()) {
        Ok(probe) => (probe, None),
        Err(error) => (probe(None)?, Some(format!("{error:#}"))),
    };
    context.progress.phase("measuring the GPU's floors");
    // A broken driver is something to report, and no reason to leave out the rest.
    let adapters = match measure::survey(&mut local(None)?) {
        Err(error) if error.is::<Interrupted>() => return Err(error),
        other => other.map_err(|error| format!("{error:#}")),
    };
    let provider = store.installed_webgpu();
    let webgpu = provider
        .as_ref()
        .map_or("the provider is not fetched yet. The first run on `webgpu` fetches it.".into(), |path| {
            format!("the provider is at {}", path.display())
        });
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
    let cached = crate::assets::cache::items(store.cache_dir(), |_| true).iter().map(|item| item.bytes).sum();
    let mut rows = vec![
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
        ("webgpu", webgpu),
        (
            "litert",
            litert
                .as_ref()
                .map_or("not fetched yet; the first .tflite file fetches it".into(), |path| path.display().to_string()),
        ),
        ("plugins", if plugins.is_empty() { "none in this workspace".into() } else { plugins.join(", ") }),
        ("cache", format!("{}, which holds {}", store.cache_dir().display(), crate::text::number::bytes(cached))),
        ("models", store.hub_cache_dir().display().to_string()),
        ("root", context.workspace.root().display().to_string()),
        ("timer", format!("steps of {} ns", hello.tick_ns)),
        ("noise", noise(&probe, quiet)),
    ];
    let pieces = |abi: Abi| [binaries::agent(abi, &store).ok(), binaries::installed_runtime(abi, &store)];
    rows.extend(Abi::ALL.map(|abi| ("android", format!("{}: {}", abi.name, readiness(abi, &store)))));
    let android = Abi::ALL.map(|abi| {
        let [agent, runtime] = pieces(abi);
        json!({ "abi": abi.name, "agent": agent, "runtime": runtime, "litert": binaries::installed_litert(abi, &store), "build": binaries::build_command(abi.name) })
    });
    let mut phones = Vec::new();
    match phones::attached(None, &context.host()?) {
        Err(error) => rows.push(("phone", format!("none can be listed: {error:#}"))),
        Ok(attached) if attached.is_empty() => rows.push(("phone", "none is attached".into())),
        Ok(attached) => {
            for found in attached {
                let (is_ready, state) = match found.abi() {
                    Some(Ok(abi)) => {
                        (pieces(abi).iter().all(Option::is_some), format!("{}: {}", abi.name, readiness(abi, &store)))
                    }
                    Some(Err(error)) => (false, format!("{error:#}")),
                    None => (false, found.problem.clone().unwrap_or_default()),
                };
                rows.push(("phone", format!("{}, {state}", found.serial)));
                phones.push(json!({ "serial": found.serial, "abi": found.phone.map(|phone| phone.abi), "ready": is_ready, "state": state }));
            }
        }
    }
    match adapters.as_deref() {
        Ok([]) => {
            rows.push(("gpu", "no adapter was found. GPU backends need a Vulkan, Metal or Direct3D 12 driver.".into()))
        }
        Ok(adapters) => rows.extend(adapters.iter().flat_map(gpu_rows)),
        Err(error) => rows.push(("gpu", format!("cannot list the adapters: {error}"))),
    }
    let version = Some(&hello.runtime).filter(|version| !version.is_empty());
    let document = json!({
        "benchctl": hello.agent,
        "machine": machine,
        "runtime": { "path": library, "version": version, "error": fault },
        "webgpu": { "path": provider },
        "gpu": { "adapters": adapters.as_deref().unwrap_or_default(), "error": adapters.as_ref().err() },
        "android": android,
        "phones": phones, "litert": litert, "plugins": plugins,
        "cache": store.cache_dir(),
        "hub_cache": store.hub_cache_dir(),
        "root": context.workspace.root(),
        "tick_ns": hello.tick_ns,
        "noise": { "others": others, "spread": spread, "quiet": quiet },
    });
    context
        .console
        .result(document, || rows.iter().map(|(label, text)| labelled(label, text)).collect::<Vec<_>>().join("\n"))?;
    Ok(if fault.is_some() { Status::CheckFailed } else { Status::Done })
}

fn gpu_rows(Surveyed { adapter, floors, error }: &Surveyed) -> [(&'static str, String); 2] {
    let kind = if adapter.software { "software, on the CPU" } else { "hardware" };
    let floors = match floors {
        Some(floors) => format!(
            "an empty round trip takes {} ms; upload runs at {} GB/s, and readback at {} GB/s",
            amount(floors.round_trip_ns as f64 / 1e6),
            amount(floors.upload_bytes_per_second / 1e9),
            amount(floors.readback_bytes_per_second / 1e9)
        ),
        None => format!("not measured: {}", error.as_deref().unwrap_or_default()),
    };
    [("gpu", format!("{}: {kind}; {} through {}", adapter.name, adapter.driver, adapter.api)), ("floors", floors)]
}

fn readiness(abi: Abi, store: &Store) -> String {
    let runtime = binaries::installed_runtime(abi, store)
        .is_none()
        .then(|| "there is no runtime yet; run `benchctl setup android`".to_owned());
    let missing: Vec<_> =
        binaries::agent(abi, store).err().map(|error| error.to_string()).into_iter().chain(runtime).collect();
    if missing.is_empty() { "the agent and the runtime are ready".into() } else { missing.join(". And ") }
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
