//! `benchctl farm run`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use indexmap::IndexSet;

use super::morning::Outputs;
use super::remote::{Waits, ensure_serverless};
use super::{Devices, Patience, temporal};
use crate::assets::Store;
use crate::cli::{Context, Status};
use crate::device::Host;
use crate::farm::{self, Morning, Night, Shelf, Station};
use crate::plan::Plan;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  benchctl farm run bench-plans/*.toml --junit night.xml\n  \
                        benchctl farm run plan.toml --label low-end\n  benchctl farm run --resume")]
pub struct Args {
    /// The plans, TOML files
    #[arg(value_name = "PLAN", required_unless_present = "resume")]
    plans: Vec<PathBuf>,
    #[command(flatten)]
    devices: Devices,
    /// Go on with the newest night that had these plans, and run only what has no entry
    #[arg(long)]
    resume: bool,
    /// Fixes the order of arms and any random inputs, for plans with no seed [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    patience: Patience,
    /// Have the workers of this Temporal server measure, as HOST:PORT
    #[arg(long, value_name = "ADDRESS")]
    temporal: Option<String>,
    #[command(flatten)]
    waits: Waits,
    #[command(flatten)]
    outputs: Outputs,
}

/// As entries name them. One broken plan becomes a gap, but with none that works there is no night.
pub fn plan_names(plans: &[PathBuf], context: &Context) -> Result<Vec<String>> {
    if let Some(Err(error)) = plans.first().map(|path| Plan::load(path))
        && plans[1..].iter().all(|path| Plan::load(path).is_err())
    {
        return Err(error);
    }
    let root = context.workspace.root();
    let name = |path: &PathBuf| {
        let path = std::path::absolute(path).with_context(|| format!("`{}` is not a path", path.display()))?;
        Ok(context.workspace.relative(path.strip_prefix(root).ok().filter(|_| !path.exists()).unwrap_or(&path)))
    };
    Ok(Vec::from_iter(plans.iter().map(name).collect::<Result<IndexSet<_>>>()?))
}

impl Args {
    fn night(&self, host: &Host, context: &Context) -> Result<(Night, Shelf)> {
        let (workspace, plans) = (&context.workspace, plan_names(&self.plans, context)?);
        let Devices { device, label } = &self.devices;
        let shelf = Shelf::choose(device, label, workspace, host)?;
        if self.resume {
            let chosen = if device.is_empty() && label.is_empty() { Vec::new() } else { shelf.names() };
            match Night::resume(workspace, &plans, &chosen)? {
                Some(night) => {
                    ensure!(self.seed.is_none_or(|seed| seed == night.seed), "that night's seed is {}", night.seed);
                    let shelf = Shelf::named(&night.devices, workspace, host);
                    return Ok((night, shelf));
                }
                None if plans.is_empty() => bail!("there is no night to resume in {}", workspace.runs().display()),
                None => context.progress.warn("no earlier night had these plans and devices, so a new one begins"),
            }
        }
        let seed = self.seed.unwrap_or_else(|| rand::random::<u32>().into());
        Ok((Night::begin(workspace, seed, plans, shelf.names())?, shelf))
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    // The deadline stops this part, downloads included, and leaves time for the page.
    let progress = context.progress.part(Some);
    let host = Host { store: Store::new(progress.clone())?, progress, tokio: context.tokio.clone() };
    let server =
        args.temporal.as_deref().map(|address| temporal::connect(address, &args.plans, context)).transpose()?;
    args.outputs.try_files(&args.plans)?;
    let (workspace, (night, Shelf(members))) = (&context.workspace, args.night(&host, context)?);
    let station = Arc::new(Station::new(workspace, &host, &night.name, night.seed));
    let units = station.units(&night.plans, &members);
    // Said now too, while someone may still be there to mend them.
    let bad_devices = members.iter().filter_map(|member| member.open.clone().err());
    for gap in night.plans.iter().filter_map(|plan| station.mistake_in(plan)).chain(bad_devices) {
        context.progress.warn(gap.reason);
    }
    if server.is_none() {
        ensure_serverless(&night)?;
    }
    let recorded = if args.resume { farm::recorded(workspace, &night.name)? } else { Default::default() };
    farm::settle_basis(&night, &station, &units, &recorded, server.is_none())?;
    if let Some(server) = server {
        let morning = temporal::night(&server, &night, units, args.patience.policy(), &args.waits, context)?;
        return args.outputs.publish(&morning, &night, &|_| Vec::new(), context);
    }
    let missing: Vec<_> = units.iter().filter(|unit| !recorded.contains_key(unit)).cloned().collect();
    drop(recorded);
    context.progress.phase(format!("night {}: {} of {} to measure", night.name, missing.len(), units.len()));
    let gaps =
        context.tokio.block_on(farm::run(station.clone(), &members, &missing, args.patience.policy(), &host.progress));
    let morning = Morning::gather(workspace, &night, units, gaps)?;
    let status = args.outputs.publish(&morning, &night, &|id| station.clocks(id), context)?;
    context.progress.check().map(|()| status)
}
