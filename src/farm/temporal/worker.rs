//! A host's workers: one for each device, with one slot, and one for the workflows.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::try_join_all;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::runtime::{PollerBehavior, RuntimeOptions};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use super::activity::{DeviceWorker, Shared};
use super::workflows::{NightFlow, RoundFlow};
use super::{NIGHTS_QUEUE, Server, device_queue};
use crate::device::Host;
use crate::farm::Member;
use crate::workspace::Workspace;

/// How long a workflow waits for the worker that last ran it, which may be dead, before another takes it.
const STICKS_FOR: Duration = Duration::from_secs(2);

/// Serves the devices until the user asks to stop. A job under way is then given back, to be retried.
pub(crate) async fn serve(
    server: &Server,
    members: Vec<Member>,
    workspace: Workspace,
    host: Host,
    keep_nights: usize,
    allows_commands: bool,
) -> Result<()> {
    let (runtime, progress) = (runtime()?, host.progress.clone());
    let shared = Arc::new(Shared {
        workspace,
        host,
        keep_nights,
        allows_commands,
        host_lock: Default::default(),
        nights: Default::default(),
    });
    let mut by_hardware = HashMap::<String, Arc<tokio::sync::Mutex<()>>>::new();
    let mut workers = vec![for_workflows(server, &runtime)?];
    for member in members {
        let hardware = by_hardware.entry(member.hardware.clone()).or_default().clone();
        let one = || FixedSizeSlotSupplier::new(1);
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(one())
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(2))
            .local_activity_task_slot_supplier(one())
            .nexus_task_slot_supplier(one());
        let options = WorkerOptions::new(device_queue(&member.name))
            .register_activities(DeviceWorker { member, hardware, shared: shared.clone() })
            .deployment_options(release())
            .tuner(tuner.build())
            .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
            // The activity paces its heartbeats itself.
            .max_heartbeat_throttle_interval(Duration::from_millis(100));
        workers.push(Worker::new(&runtime, server.client.clone(), options.build())?);
    }
    run_until(server, workers, progress.stopped()).await
}

/// Runs the workflows for as long as `work` takes, so that a night ends even when every worker is gone.
pub(super) async fn steering<T>(server: &Server, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = runtime()?;
    run_until(server, vec![for_workflows(server, &runtime)?], work).await?
}

async fn run_until<T>(server: &Server, mut workers: Vec<Worker>, until: impl Future<Output = T>) -> Result<T> {
    let stops: Vec<_> = workers.iter().map(Worker::shutdown_handle).collect();
    let mut running = std::pin::pin!(try_join_all(workers.iter_mut().map(Worker::run)));
    tokio::select! {
        ended = &mut running => {
            let why = ended.map_or_else(|error| format!("{:#}", anyhow!(error)), |_| "it gave no reason".into());
            Err(server.refused("a worker", why))
        }
        result = until => {
            stops.iter().for_each(|stop| stop());
            // Whatever is cut short here times out on the server, and goes to another worker.
            let _ = tokio::time::timeout(Duration::from_secs(10), running).await;
            Ok(result)
        }
    }
}

fn for_workflows(server: &Server, runtime: &Runtime) -> Result<Worker> {
    let options = WorkerOptions::new(NIGHTS_QUEUE)
        .register_workflow::<NightFlow>()?
        .register_workflow::<RoundFlow>()?
        .deployment_options(release())
        .sticky_queue_schedule_to_start_timeout(STICKS_FOR);
    Ok(Worker::new(runtime, server.client.clone(), options.build())?)
}

fn runtime() -> Result<Runtime> {
    // The SDK's reports on its workers would wake a host that is being timed.
    let options = RuntimeOptions::builder().heartbeat_interval(None).build().map_err(|why| anyhow!(why))?;
    Ok(Runtime::from_current_tokio(options)?)
}

fn release() -> WorkerDeploymentOptions {
    WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into())
}
