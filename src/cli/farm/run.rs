//! `benchctl farm run`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::morning::Outputs;
use super::options::{Devices, Limits, plan_names};
use super::remote::{Waits, ensure_serverless};
use super::temporal;
use crate::assets::Store;
use crate::cli::context::Context;
use crate::device::Host;
use crate::farm::{self, Executor, Fleet, Night};
use crate::run::Status;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl farm run bench-plans/*.toml --junit night.xml\n  \
                        benchctl farm run plan.toml --label low-end\n  benchctl farm run --resume")]
pub(crate) struct Args {
    /// The plans, TOML files
    #[arg(value_name = "PLAN", required_unless_present = "resume")]
    plans: Vec<PathBuf>,
    #[command(flatten)]
    devices: Devices,
    /// Continue the newest night that had these plans, measuring only what is missing
    #[arg(long)]
    resume: bool,
    /// Fixes the order of arms and any random inputs, for plans with no seed [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    limits: Limits,
    /// Run the night on the workers of this Temporal server (HOST:PORT)
    #[arg(long, value_name = "ADDRESS")]
    temporal: Option<String>,
    #[command(flatten)]
    waits: Waits,
    #[command(flatten)]
    outputs: Outputs,
}

impl Args {
    fn night(&self, host: &Host, context: &Context) -> Result<(Night, Fleet)> {
        let (workspace, plans) = (&context.workspace, plan_names(&self.plans, context)?);
        let Devices { device, label } = &self.devices;
        let fleet = Fleet::choose(device, label, workspace, host)?;
        if self.resume {
            let chosen = if device.is_empty() && label.is_empty() { Vec::new() } else { fleet.names() };
            match Night::resume(workspace, &plans, &chosen)? {
                Some(night) => {
                    ensure!(self.seed.is_none_or(|seed| seed == night.seed), "that night's seed is {}", night.seed);
                    let fleet = Fleet::named(&night.devices, workspace, host);
                    return Ok((night, fleet));
                }
                None if plans.is_empty() => bail!("there is no night to resume in {}", workspace.runs().display()),
                None => context.progress.warn("no earlier night had these plans and devices, so a new one begins"),
            }
        }
        let seed = self.seed.unwrap_or_else(|| rand::random::<u32>().into());
        Ok((Night::begin(workspace, seed, plans, fleet.names())?, fleet))
    }
}

pub(crate) fn run(args: &Args, context: &Context) -> Result<Status> {
    // The deadline stops this part, downloads included, and leaves time for the page.
    let progress = context.progress.part(Some);
    let host = Host { store: Store::new(progress.clone())?, progress, tokio: context.tokio.clone() };
    let server =
        args.temporal.as_deref().map(|address| temporal::connect(address, &args.plans, context)).transpose()?;
    args.outputs.try_files(&args.plans)?;
    let (workspace, (night, Fleet(members))) = (&context.workspace, args.night(&host, context)?);
    let executor = Arc::new(Executor::new(workspace, &host, &night.name, night.seed));
    let units = executor.units(&night.plans, &members);
    // Said now too, while someone may still be there to fix them.
    let bad_devices = members.iter().filter_map(|member| member.open.clone().err());
    for gap in night.plans.iter().filter_map(|plan| executor.mistake_in(plan)).chain(bad_devices) {
        context.progress.warn(gap.reason);
    }
    if server.is_none() {
        ensure_serverless(&night)?;
    }
    let recorded = if args.resume { farm::recorded(workspace, &night.name)? } else { Default::default() };
    farm::check_resumable(&night, &executor, &units, &recorded, server.is_none())?;
    if let Some(server) = server {
        let morning = temporal::night(&server, &night, units, args.limits.policy(), &args.waits, context)?;
        return args.outputs.publish(&morning, &night, &|_| Vec::new(), context);
    }
    let missing: Vec<_> = units.iter().filter(|unit| !recorded.contains_key(unit)).cloned().collect();
    drop(recorded);
    context.progress.phase(format!("night {}: {} of {} to measure", night.name, missing.len(), units.len()));
    let gaps =
        context.tokio.block_on(farm::run(executor.clone(), &members, &missing, args.limits.policy(), &host.progress));
    let morning = farm::gather(workspace, &night, units, gaps)?;
    let status = args.outputs.publish(&morning, &night, &|id| executor.clocks(id), context)?;
    context.progress.check().map(|()| status)
}
