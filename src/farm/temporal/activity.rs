//! The one activity: a worker measures a unit on one of its devices, and hands back the entry.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::RwLock;

use super::fingerprint::Checkout;
use super::order::{Assignment, MOST_PAYLOAD_BYTES, StoredEntry};
use crate::assets::Store;
use crate::device::Host;
use crate::farm::{Executor, Member, Night, prune, recorded, wait_until_quiet};
use crate::ledger::{Entry, Ledger};
use crate::progress::Progress;
use crate::report::morning::{Cause, Gap};
use crate::workspace::Workspace;

/// So that a heartbeat or two may be late.
const BEATS_A_TIMEOUT: u32 = 5;
/// Each reason is kept in two histories, whose size is limited.
const MOST_REASON_CHARS: usize = 1000;

/// What a worker's devices share.
pub(crate) struct Shared {
    pub workspace: Workspace,
    pub host: Host,
    pub keep_nights: usize,
    pub allows_commands: bool,
    /// Every job holds it; one that is timed on the host holds it alone.
    pub host_lock: RwLock<()>,
    /// The nights that it has served, and how long each has waited for quiet.
    pub nights: Mutex<HashMap<String, Duration>>,
}

pub(crate) struct DeviceWorker {
    pub member: Member,
    /// Shared by the device files that name one phone.
    pub hardware: Arc<tokio::sync::Mutex<()>>,
    pub shared: Arc<Shared>,
}

#[activities]
impl DeviceWorker {
    #[activity(name = "benchctl-measure")]
    pub(crate) async fn measure(
        self: Arc<Self>,
        ctx: ActivityContext,
        assignment: Assignment,
    ) -> Result<StoredEntry, ActivityError> {
        let progress = self.shared.host.progress.part(Some);
        let (label, own) = (label(&assignment), progress.clone());
        let mut job = tokio::task::spawn_blocking(move || self.serve(&assignment, &own));
        let timeout = ctx.info().heartbeat_timeout.unwrap_or(Duration::from_secs(60));
        let mut beats = tokio::time::interval((timeout / BEATS_A_TIMEOUT).max(Duration::from_millis(100)));
        // The slot is the device's lock, so a job that is told to stop is still awaited.
        let ended = loop {
            tokio::select! {
                ended = &mut job => break ended?,
                _ = beats.tick() => ctx.record_heartbeat(()).await?,
                () = ctx.cancelled(), if progress.check().is_ok() => progress.stop(),
            }
        };
        let mut gap = match ended {
            Ok(stored) => {
                progress.phase(format!("{label}: recorded"));
                return Ok(stored);
            }
            Err(_) if ctx.is_cancelled() => return Err(ActivityError::cancelled()),
            Err(_) if progress.check().is_err() => Gap::new(Cause::Device, "its worker was stopped"),
            Err(gap) => gap,
        };
        progress.warn(format!("{label}: {}", gap.reason));
        gap.reason = gap.reason.chars().take(MOST_REASON_CHARS).collect();
        let failure = ApplicationFailure::builder(gap.reason.clone()).non_retryable(gap.cause != Cause::Device);
        Err(failure.details(gap).build().into())
    }
}

impl DeviceWorker {
    fn serve(&self, assignment: &Assignment, progress: &Progress) -> Result<StoredEntry, Gap> {
        let (Shared { workspace, host, host_lock, .. }, unit) = (&*self.shared, &assignment.unit);
        let of_host = |error| Gap::new(Cause::Host, error);
        super::ensure_is_a_name(&assignment.night).map_err(of_host)?;
        if unit.device != self.member.name {
            return Err(Gap::new(Cause::Host, format!("it was sent to the queue of {}", self.member.name)));
        }
        let turn = async {
            let hardware = self.hardware.lock().await;
            match self.member.on_host {
                true => (hardware, Some(host_lock.write().await), None),
                false => (hardware, None, Some(host_lock.read().await)),
            }
        };
        let _held = host.tokio.block_on(async {
            tokio::select! { held = turn => Some(held), () = progress.stopped() => None }
        });
        progress.check().map_err(of_host)?;

        // An earlier attempt may have recorded it, and died before it could say so.
        if let Some(entry) = recorded(workspace, &assignment.night).map_err(of_host)?.remove(unit) {
            return self.pack(&entry, assignment).map_err(of_host);
        }
        let host =
            Host { store: Store::new(progress.clone()).map_err(of_host)?, progress: progress.clone(), ..host.clone() };
        Checkout::read(workspace, &unit.plan)
            .and_then(|checkout| {
                ensure!(
                    self.shared.allows_commands || !checkout.runs_commands(&unit.model),
                    "the plan runs a command or loads a library of its own; a worker does so only if it is started with --allow-commands"
                );
                checkout.ensure_is(unit, &assignment.seen, &host.store)
            })
            .map_err(|error| Gap::new(Cause::Model, error))?;
        self.get_ready(assignment, progress);
        progress.phase(format!("{}: measuring", label(assignment)));
        // An executor of its own reads the files afresh, as they were just hashed.
        let entry =
            Executor::new(workspace, &host, &assignment.night, assignment.seed).run(unit, &self.member, progress)?;
        self.pack(&entry, assignment).map_err(of_host)
    }

    /// Makes room for a new night's samples, and waits for quiet where the host itself is timed.
    fn get_ready(&self, assignment: &Assignment, progress: &Progress) {
        let Shared { workspace, keep_nights, nights, .. } = &*self.shared;
        let mut nights = nights.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = nights.entry(assignment.night.clone()).or_insert_with(|| {
            if !workspace.runs().join(&assignment.night).exists() {
                let (plans, devices) = (vec![assignment.unit.plan.clone()], vec![assignment.unit.device.clone()]);
                let made = Night::named(workspace, &assignment.night, assignment.seed, plans, devices);
                if let Err(error) = made.and_then(|_| prune(workspace, *keep_nights)) {
                    progress.warn(format!("{error:#}"));
                }
            }
            Duration::ZERO
        });
        if self.member.on_host {
            *waited += wait_until_quiet(assignment.quiet.saturating_sub(*waited), progress);
        }
    }

    fn pack(&self, entry: &Entry, assignment: &Assignment) -> Result<StoredEntry> {
        let stored = StoredEntry { place: assignment.place, entry: Ledger::new(&self.shared.workspace).stored(entry)? };
        ensure!(
            serde_json::to_vec(&stored)?.len() <= MOST_PAYLOAD_BYTES,
            "§{} is too large for Temporal; it is in the worker's ledger, from which `ledger merge` can bring it",
            entry.id
        );
        Ok(stored)
    }
}

fn label(assignment: &Assignment) -> String {
    format!("{} on {}", assignment.unit.subject(), assignment.unit.device)
}
