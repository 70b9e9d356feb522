//! What travels through the server. Running nights and schedules hold these as JSON, so keys may only be added.

use std::time::Duration;

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::fingerprint::{Checkout, Fingerprint};
use crate::assets::Store;
use crate::farm::Policy;
use crate::plan::Point;
use crate::report::morning::{Cause, Gap, Unit};
use crate::workspace::Workspace;

/// Temporal refuses a payload of 2 MiB.
pub(crate) const MOST_PAYLOAD_BYTES: usize = 1_900_000;
/// A history ends at 50 MiB. The night's holds each device's round, and then its gaps.
const MOST_ROUNDS_BYTES: usize = 20_000_000;
const MOST_UNITS: usize = 20_000;
/// A device's history holds its entries, each usually under 16 KiB.
const MOST_UNITS_A_DEVICE: usize = 1000;
/// A workflow may have 2000 children at once.
const MOST_DEVICES: usize = 1000;

/// How long a night bears with its workers.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Timeouts {
    /// After this long without a heartbeat, a job is taken to be lost, and is retried.
    pub silence: Duration,
    /// After this long with no worker to take a job, its device is set aside.
    pub absence: Duration,
}

/// A night, as it is submitted or scheduled.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct NightRequest {
    /// Absent in a schedule, whose nights are named and seeded as they start.
    pub(super) night: Option<String>,
    pub(super) seed: Option<u64>,
    pub(super) policy: Policy,
    pub(super) patience: Timeouts,
    pub(super) works: Vec<Work>,
    /// Each device's share of `works`.
    pub(super) devices: IndexMap<String, Vec<usize>>,
}

/// A unit, less its device.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Work {
    pub plan: String,
    pub model: String,
    pub point: Point,
    /// Or why the submitter could not read its files.
    pub seen: Result<Fingerprint, Gap>,
}

impl Work {
    pub(crate) fn on(&self, device: &str) -> Unit {
        Unit { plan: self.plan.clone(), model: self.model.clone(), point: self.point.clone(), device: device.into() }
    }
}

/// One device's night.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Round {
    pub night: String,
    pub seed: u64,
    pub device: String,
    pub policy: Policy,
    pub patience: Timeouts,
    /// By the server's clock.
    pub ends: jiff::Timestamp,
    pub works: Vec<Work>,
}

/// What a round could not measure: each gap once, with the places in `works` that it stands for.
pub(crate) type Gaps = Vec<(Gap, Vec<usize>)>;

/// One unit, as a worker is asked for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub night: String,
    pub seed: u64,
    pub quiet: Duration,
    pub unit: Unit,
    pub seen: Fingerprint,
    /// Its place in the round.
    pub place: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredEntry {
    pub place: usize,
    /// The entry's file.
    pub entry: String,
}

impl NightRequest {
    /// Hashes the units' plans and models, and refuses a night that Temporal could not hold.
    pub(crate) fn new(
        units: &[Unit],
        policy: Policy,
        patience: Timeouts,
        workspace: &Workspace,
        store: &Store,
    ) -> Result<Self> {
        let too_large = |what: String| format!("a night on Temporal can have at most {what}; split it in two");
        ensure!(units.len() <= MOST_UNITS, too_large(format!("{MOST_UNITS} comparisons, not {}", units.len())));
        let (mut keys, mut devices) = (IndexSet::new(), IndexMap::<String, Vec<usize>>::new());
        for unit in units {
            let (index, _) = keys.insert_full((&unit.plan, &unit.model, &unit.point));
            let share = devices.entry(unit.device.clone()).or_default();
            share.push(index);
            ensure!(
                share.len() <= MOST_UNITS_A_DEVICE,
                too_large(format!("{MOST_UNITS_A_DEVICE} comparisons a device"))
            );
        }
        ensure!(devices.len() <= MOST_DEVICES, too_large(format!("{MOST_DEVICES} devices, not {}", devices.len())));

        let unreadable = |error| Gap::new(Cause::Model, error);
        let (mut checkouts, mut works, mut sizes) = (IndexMap::new(), Vec::new(), Vec::new());
        for (plan, model, point) in keys {
            let checkout = checkouts.entry(plan).or_insert_with(|| Checkout::read(workspace, plan).map_err(unreadable));
            let seen = checkout.as_ref().map_err(Gap::clone);
            let seen = seen.and_then(|checkout| checkout.fingerprint(model, point, store).map_err(unreadable));
            let work = Work { plan: plan.clone(), model: model.clone(), point: point.clone(), seen };
            sizes.push(serde_json::to_vec(&work)?.len());
            works.push(work);
        }
        let rounds_bytes: usize = devices.values().flatten().map(|&index| sizes[index]).sum();
        let order = Self { night: None, seed: None, policy, patience, works, devices };
        ensure!(
            rounds_bytes <= MOST_ROUNDS_BYTES && serde_json::to_vec(&order)?.len() <= MOST_PAYLOAD_BYTES,
            "the names and hashes of this night's files are more than Temporal can hold; split it in two"
        );
        Ok(order)
    }

    /// Why the first unit that cannot be measured anywhere cannot.
    pub(crate) fn mistake(&self) -> Option<&Gap> {
        self.works.iter().find_map(|work| work.seen.as_ref().err())
    }

    pub(crate) fn named(self, night: &str) -> Self {
        Self { night: Some(night.to_owned()), ..self }
    }

    pub(crate) fn seeded(self, seed: Option<u64>) -> Self {
        Self { seed, ..self }
    }

    /// The name and seed of the night that a workflow makes of this order. The workflow and its readers both know
    /// when it started and its first run id, so they agree.
    pub(super) fn identity(&self, started: jiff::Timestamp, run_id: &str) -> (String, u64) {
        let hash = crate::wire::Hash::of(run_id.as_bytes());
        let night = || format!("{}-{}", started.strftime("%y%m%d-%H%M%S"), &hash.short()[..4]);
        let seed = || u64::from_str_radix(&hash.short()[4..], 16).unwrap_or_default();
        (self.night.clone().unwrap_or_else(night), self.seed.unwrap_or_else(seed))
    }

    pub(super) fn works_of<'a>(&'a self, device: &str) -> impl Iterator<Item = &'a Work> + use<'a> {
        self.devices.get(device).into_iter().flatten().filter_map(|&index| self.works.get(index))
    }

    /// Plan by plan, as they were given.
    pub(crate) fn units(&self) -> Vec<Unit> {
        let mut pairs: Vec<_> =
            self.devices.iter().flat_map(|(device, share)| share.iter().map(move |&index| (index, device))).collect();
        pairs.sort_by_key(|&(index, _)| index);
        pairs.into_iter().filter_map(|(index, device)| Some(self.works.get(index)?.on(device))).collect()
    }

    pub(crate) fn devices(&self) -> Vec<String> {
        self.devices.keys().cloned().collect()
    }

    pub(crate) fn plans(&self) -> Vec<String> {
        self.works.iter().map(|work| work.plan.clone()).collect::<IndexSet<_>>().into_iter().collect()
    }
}
