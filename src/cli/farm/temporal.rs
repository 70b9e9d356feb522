//! `benchctl farm worker`, `farm schedule`, `farm gather`, and `farm run --temporal`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use super::options::{Devices, plan_names};
use super::remote::{Gather, Schedule, Waits, Worker};
use crate::cli::context::Context;
use crate::device::Host;
use crate::farm::temporal::{self, Following, NightRequest, Server, Timeouts, Timetable};
use crate::farm::{self, Executor, Fleet, Night, Policy, WORKFLOW_FILE};
use crate::files;
use crate::report::morning::{Morning, Unit};
use crate::run::Status;
use crate::text::escape::plain;
use crate::text::layout::wrap;
use crate::text::number::count;

/// Also refuses plans that no worker could have.
pub(crate) fn connect(address: &str, plans: &[PathBuf], context: &Context) -> Result<Server> {
    plan_names(plans, context)?.iter().try_for_each(|plan| temporal::inside(&context.workspace, plan).map(drop))?;
    context.tokio.block_on(Server::connect(Some(address)))
}

/// Submits what the night lacks, unless the server has the night already, and gathers it.
pub(crate) fn night(
    server: &Server,
    night: &Night,
    units: Vec<Unit>,
    policy: Policy,
    waits: &Waits,
    context: &Context,
) -> Result<Morning> {
    let (workspace, note) = (&context.workspace, night.folder().join(WORKFLOW_FILE));
    let held = farm::recorded(workspace, &night.name)?;
    let (mut done, missing): (Vec<_>, Vec<_>) = units.into_iter().partition(|unit| held.contains_key(unit));
    let order = NightRequest::new(&missing, policy, timeouts(waits), workspace, &context.host()?.store)?;
    context.progress.check()?;
    let id = std::fs::read_to_string(&note).unwrap_or_else(|_| temporal::workflow_id(&night.name));
    files::replace(&note, id.as_bytes())?;
    context.tokio.block_on(server.submit(&id, order.named(&night.name).seeded(Some(night.seed))))?;
    let following = context.tokio.block_on(server.follow(&id))?;
    let ordered: HashSet<Unit> = following.order.units().into_iter().collect();
    done.retain(|unit| !ordered.contains(unit));
    bring_in(&following, night, done, context)
}

pub(crate) fn gather(args: &Gather, context: &Context) -> Result<Status> {
    args.outputs.try_files(&[])?;
    let server = context.tokio.block_on(Server::connect(args.address.temporal.as_deref()))?;
    let id = args.workflow.clone().map_or_else(|| context.tokio.block_on(server.latest_night(&args.name)), Ok)?;
    let following = context.tokio.block_on(server.follow(&id))?;
    let Following { night, seed, order, .. } = &following;
    let night = Night::named(&context.workspace, night, *seed, order.plans(), order.devices())?;
    files::replace(&night.folder().join(WORKFLOW_FILE), id.as_bytes())?;
    let morning = bring_in(&following, &night, Vec::new(), context)?;
    args.outputs.publish(&morning, &night, &|_| Vec::new(), context)
}

/// `earlier` are the units that had their entries before the workflow began.
fn bring_in(following: &Following, night: &Night, mut earlier: Vec<Unit>, context: &Context) -> Result<Morning> {
    context.progress.phase(format!("gathering the workflow {}", following.id));
    let gaps = context.tokio.block_on(following.gather(&context.workspace, &context.progress));
    let gaps = gaps.inspect_err(|_| context.update_reports())?;
    earlier.extend(following.order.units());
    farm::gather(&context.workspace, night, earlier, gaps)
}

pub(crate) fn worker(args: &Worker, context: &Context) -> Result<Status> {
    let host = context.host()?;
    let fleet = choose(&args.devices, &host, context)?;
    let server = context.tokio.block_on(Server::connect(args.address.temporal.as_deref()))?;
    let names = fleet.names();
    context.progress.phase(format!("serving {} for {}", names.join(", "), server.address));
    let workspace = context.workspace.clone();
    context.tokio.block_on(temporal::serve(
        &server,
        fleet.0,
        workspace,
        host,
        args.keep_nights as usize,
        args.allow_commands,
    ))?;
    context.console.result(json!({ "devices": names }), || "The worker has stopped.".into())?;
    Ok(Status::Done)
}

pub(crate) fn schedule(args: &Schedule, context: &Context) -> Result<Status> {
    let (workspace, host) = (&context.workspace, context.host()?);
    let (plans, fleet) = (plan_names(&args.plans, context)?, choose(&args.devices, &host, context)?);
    plans.iter().try_for_each(|plan| temporal::inside(workspace, plan).map(drop))?;
    // The executor only lists the units, so it needs no night's name or seed.
    let units = Executor::new(workspace, &host, "", 0).units(&plans, &fleet.0);
    let order = NightRequest::new(&units, args.limits.policy(), timeouts(&args.waits), workspace, &host.store)?;
    context.progress.check()?;
    // It would be a gap every night.
    if let Some(gap) = order.mistake() {
        bail!("{}", gap.reason);
    }
    let server = context.tokio.block_on(Server::connect(args.address.temporal.as_deref()))?;
    let timetable = Timetable { cron: args.cron.clone(), time_zone: args.time_zone.clone() };
    let made = context.tokio.block_on(server.schedule(&args.name, timetable, order.seeded(args.seed)))?;
    let document = json!({
        "schedule": args.name,
        "created": made.created,
        "paused": made.paused,
        "next": made.next,
        "plans": plans,
        "devices": fleet.names(),
    });
    context.console.result(document, || {
        let next = match made.next {
            _ if made.paused => "It is paused.".to_owned(),
            Some(next) => format!("The next night starts at {}.", next.strftime("%Y-%m-%d %H:%M UTC")),
            None => "The server names no next night; check --cron.".to_owned(),
        };
        let (plans, devices) = (count(plans.len(), "plan", "plans"), count(fleet.0.len(), "device", "devices"));
        let verb = if made.created { "Created" } else { "Updated" };
        wrap("", &plain(&format!("{verb} the schedule {}: {plans} on {devices}. {next}", args.name)))
    })?;
    Ok(Status::Done)
}

fn choose(devices: &Devices, host: &Host, context: &Context) -> Result<Fleet> {
    let fleet = Fleet::choose(&devices.device, &devices.label, &context.workspace, host)?;
    for gap in fleet.0.iter().filter_map(|member| member.open.as_ref().err()) {
        context.progress.warn(&gap.reason);
    }
    Ok(fleet)
}

fn timeouts(waits: &Waits) -> Timeouts {
    Timeouts { silence: waits.worker_timeout, absence: waits.wait_worker }
}
