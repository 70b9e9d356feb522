//! `benchctl setup`

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::json;

use super::context::Context;
use super::phones;
use crate::device::android::aar::Abi;
use crate::device::android::binaries;
use crate::run::Status;
use crate::text::layout::labelled;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  benchctl setup android")]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Ready the agent and the runtimes for phones
    #[command(
        after_help = "Examples:\n  benchctl setup android\n  benchctl setup android --aar onnxruntime-android.aar"
    )]
    Android {
        /// arm64-v8a or x86_64; may be repeated [default: those of the attached phones]
        #[arg(long, value_name = "ABI")]
        abi: Vec<String>,
        /// Take ONNX Runtime or LiteRT from this Android package; may be repeated
        #[arg(long, value_name = "FILE")]
        aar: Vec<PathBuf>,
    },
}

pub(crate) fn run(Args { what: What::Android { abi, aar } }: Args, context: &Context) -> Result<Status> {
    let host = context.host()?;
    let mut abis = abi.iter().map(|name| Abi::named(name)).collect::<Result<IndexSet<_>>>()?;
    if abis.is_empty() {
        // With no adb or no phone yet, there is still something to ready.
        let attached = phones::attached(None, &host).unwrap_or_default();
        let of_phones = attached.iter().filter_map(|found| found.abi());
        let (usable, others): (Vec<_>, Vec<_>) = of_phones.partition(Result::is_ok);
        for error in others.into_iter().filter_map(Result::err) {
            anyhow::ensure!(!usable.is_empty(), error);
            context.progress.warn(format!("{error:#}"));
        }
        abis.extend(usable.into_iter().flatten());
    }
    abis.extend(binaries::install(&aar, &Vec::from_iter(abis.clone()), &host.store)?);
    if abis.is_empty() {
        abis.insert(Abi::ALL[0]);
    }
    let (mut ready, mut lines) = (Vec::new(), Vec::new());
    for abi in abis {
        let (runtime, agent) = (binaries::runtime(abi, &host.store)?, binaries::agent(abi, &host.store));
        lines.push(format!(
            "{} {}",
            abi.name,
            if agent.is_ok() { "is ready." } else { "has its runtime, but no agent." }
        ));
        lines.push(labelled(
            "agent",
            &agent.as_ref().map_or_else(ToString::to_string, |path| path.display().to_string()),
        ));
        lines.push(labelled("runtime", &runtime.display().to_string()));
        let litert = binaries::litert(abi, &host.store);
        context.progress.check()?;
        let missing = |error: &anyhow::Error| {
            format!("only .tflite files need it. {}", error.to_string().lines().next().unwrap_or_default())
        };
        lines.push(labelled("litert", &litert.as_ref().map_or_else(missing, |path| path.display().to_string())));
        ready.push(json!({ "abi": abi.name, "agent": agent.ok(), "runtime": runtime, "litert": litert.ok() }));
    }
    let lacks_agent = ready.iter().any(|one| one["agent"].is_null());
    context.console.result(json!({ "android": ready }), || lines.join("\n"))?;
    Ok(if lacks_agent { Status::NotMeasured } else { Status::Done })
}
