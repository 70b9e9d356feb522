//! Series: one arm against one baseline, set up alike on the same hardware, over time.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use statrs::statistics::Statistics;

use super::{Catalog, Entry, EntryId, Ledger, MeasuredArm, Measurement, traits};
use crate::analysis::gate::{self, Measure};
use crate::analysis::stats::median;
use crate::analysis::{Estimate, Finding, Verdict};
use crate::wire::{Adapter, Backend, Hash};

/// What may differ within a series, in the order of [`conditions`].
const CONDITIONS: [&str; 12] = [
    "file hash",
    "baseline's file hash",
    "inputs",
    "scorer",
    "runtime",
    "driver",
    "OS",
    "phone build",
    "fixed-performance mode",
    "device name",
    "benchctl",
    "commit",
];
/// As much of a commit as people quote.
const COMMIT_DIGITS: usize = 12;

/// What the entries of a series have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    /// Of everything that makes a series, but for the adapter and the folder.
    key: String,
    adapter: Option<String>,
    /// Tells apart the models of `compare` that have one name.
    pub(super) folder: Option<String>,
    /// Whether the entry has `folder` as a key. Only then is it part of the series' id.
    is_folder_recorded: bool,
    pub model: String,
    /// With the point of a sweep.
    pub subject: String,
    pub arm: String,
    pub variant: String,
    pub baseline: String,
    /// Enough of the hardware and threads for a reader to tell most series apart.
    setting: String,
    /// The phone's model, else the CPU's.
    pub(super) hardware: Option<String>,
    /// All else that makes a series, in words.
    traits: traits::Traits,
}

impl Identity {
    fn recorded_folder(&self) -> Option<&String> {
        self.folder.as_ref().filter(|_| self.is_folder_recorded)
    }

    pub(super) fn has_inputs_of(&self, other: &Self) -> bool {
        self.traits[traits::INPUTS] == other.traits[traits::INPUTS]
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Health {
    Sound,
    Failed,
    /// It ran, but its figures or its baseline's mean nothing.
    Broken,
}

/// What one entry says of one arm.
#[derive(Debug)]
pub(crate) struct Reading {
    pub id: EntryId,
    pub recorded: Timestamp,
    pub run: Arc<str>,
    /// Whether `run` is a farm's night.
    pub is_of_farm: bool,
    /// Whether its plan chooses, so that an arm which loses fails nothing.
    pub is_choosing: bool,
    pub device: Arc<str>,
    pub health: Health,
    /// Whether the device slowed itself down, or the arms did not take turns.
    pub is_doubtful: bool,
    /// When the user last accepted its level.
    pub(super) accepted: Option<Timestamp>,
    identity: Arc<Identity>,
    pub time: Option<Estimate>,
    /// The measures that the entry has. `None` is a figure that is null, or the time of an arm that failed.
    values: Vec<(Measure, Option<f64>)>,
    conditions: [Arc<str>; CONDITIONS.len()],
}

impl Reading {
    /// `None` where the entry lacks the measure, and `Some(None)` where it is null.
    pub(crate) fn value(&self, measure: Measure) -> Option<Option<f64>> {
        self.values.iter().find(|value| value.0 == measure).map(|value| value.1)
    }
}

#[derive(Debug)]
pub(crate) struct Series {
    pub identity: Arc<Identity>,
    /// What tells it from the series that have the same names and setting, if there are any.
    pub distinction: String,
    /// Oldest first, and never empty.
    pub readings: Vec<Arc<Reading>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub what: &'static str,
    pub from: String,
    pub to: String,
}

/// A lasting change in one measure.
#[derive(Debug)]
pub(crate) struct Step {
    pub measure: Measure,
    /// The place of the first reading after it.
    pub at: usize,
    /// The medians of the levels on each side.
    pub before: f64,
    pub after: f64,
    pub changes: Vec<Change>,
}

/// Keeps one copy of what many entries repeat.
#[derive(Default)]
struct Pool {
    words: Mutex<HashSet<Arc<str>>>,
    /// By all that they are made from.
    identities: Mutex<HashMap<Origin, Arc<Identity>>>,
}

/// An identity's `key`, `adapter`, `folder`, `is_folder_recorded` and `variant`.
type Origin = (String, Option<String>, Option<String>, bool, String);

impl Pool {
    fn words<const N: usize>(&self, words: [&str; N]) -> [Arc<str>; N] {
        let mut pool = self.words.lock().unwrap_or_else(PoisonError::into_inner);
        words.map(|word| {
            pool.get(word).cloned().unwrap_or_else(|| {
                let word = Arc::<str>::from(word);
                pool.insert(word.clone());
                word
            })
        })
    }

    fn identity(&self, measurement: &Measurement, pair @ [arm, baseline]: [&MeasuredArm; 2]) -> Arc<Identity> {
        let adapter = adapter(measurement, pair).map(|adapter| adapter.name.clone());
        let origin =
            (key(measurement, pair), adapter, measurement.folder(), baseline.folder.is_some(), arm.variant.clone());
        let mut pool = self.identities.lock().unwrap_or_else(PoisonError::into_inner);
        pool.entry(origin).or_insert_with_key(|origin| Arc::new(identity(measurement, pair, origin.clone()))).clone()
    }
}

/// A third arm's GPU has no bearing on two that ran on the CPU. Stored series of `xnnpack` have the adapter in their
/// ids, which must not change.
fn adapter<'a>(measurement: &'a Measurement, pair: [&MeasuredArm; 2]) -> Option<&'a Adapter> {
    let is_on_cpu = |name: &str| name != "xnnpack" && Backend::named(name).is_some_and(|backend| backend.is_on_cpu);
    measurement.environment.adapter.as_ref().filter(|_| !pair.iter().all(|arm| is_on_cpu(&arm.backend)))
}

/// The text that a series' id is a hash of, so it must not change.
fn key(measurement: &Measurement, pair @ [arm, _]: [&MeasuredArm; 2]) -> String {
    let environment = &measurement.environment;
    let (machine, phone) = (environment.machine.as_ref(), environment.phone.as_ref());
    let hardware = machine.map(|machine| {
        let mut features: Vec<_> = machine.cpu_features.iter().collect();
        features.sort_unstable();
        // The memory that a system reports moves a little with its kernel.
        let gibibytes = machine.memory_bytes.saturating_add(1 << 29) >> 30;
        (&machine.arch, &machine.cpu, machine.cores, features, gibibytes)
    });
    let key = (
        [&measurement.model, &measurement.task, &environment.kind],
        &measurement.point,
        pair.map(|arm| (&arm.outcome.name, &arm.options, &arm.dispatch)),
        measurement.inputs.as_ref().map(|inputs| &inputs.shapes),
        hardware,
        phone.map(|phone| (&phone.model, &phone.chip, &phone.abi, phone.pinned.as_ref().map(|pin| &pin.cores))),
        // A saved log says nothing of its hardware, so the device's name has to stand for it.
        (machine.is_none() && phone.is_none()).then_some(&measurement.device),
    );
    let player =
        environment.player.map(|origin| json!([origin, arm.outcome.findings.contains(&Finding::StandIn)]).to_string());
    serde_json::to_string(&key).unwrap_or_default() + &player.unwrap_or_default()
}

fn identity(measurement: &Measurement, pair @ [arm, baseline]: [&MeasuredArm; 2], origin: Origin) -> Identity {
    let (key, adapter, folder, is_folder_recorded, variant) = origin;
    let (machine, phone) = (measurement.environment.machine.as_ref(), measurement.environment.phone.as_ref());
    let hardware = phone.map(|phone| phone.model.clone()).or_else(|| machine.map(|machine| machine.cpu.clone()));
    let setting =
        [hardware.clone(), adapter.clone(), arm.options.as_ref().map(|options| format!("threads={}", options.threads))];
    Identity {
        key,
        traits: traits::of(measurement, pair, adapter.as_deref()),
        hardware,
        adapter,
        folder,
        is_folder_recorded,
        model: measurement.model.clone(),
        subject: measurement.point.label(&measurement.model),
        arm: arm.outcome.name.clone(),
        variant,
        baseline: baseline.outcome.name.clone(),
        setting: setting.into_iter().flatten().collect::<Vec<_>>().join(", "),
    }
}

fn conditions(measurement: &Measurement, pair: [&MeasuredArm; 2]) -> [String; CONDITIONS.len()] {
    let (environment, phone) = (&measurement.environment, measurement.environment.phone.as_ref());
    let [own, baseline] = pair.map(|arm| arm.hash.as_ref().map(|hash| hash.short().to_owned()));
    [
        own,
        baseline,
        measurement.inputs.as_ref().map(|inputs| if inputs.random { "random" } else { inputs.hash.short() }.into()),
        measurement.scorer.as_ref().map(|scorer| scorer.hash.short().to_owned()),
        Some(match pair.map(|arm| arm.runtime.as_deref()) {
            [Some(own), Some(baseline)] if own != baseline => format!("{own} against {baseline}"),
            [own, _] => own.unwrap_or(&environment.runtime).to_owned(),
        }),
        adapter(measurement, pair).map(|adapter| {
            let compiler = adapter.compiler.as_ref().map(|compiler| format!(", {compiler}")).unwrap_or_default();
            format!("{} ({}{compiler})", adapter.driver, adapter.api)
        }),
        environment.machine.as_ref().map(|machine| machine.os.clone()),
        phone.and_then(|phone| phone.build.clone()),
        phone.map(|phone| if phone.fixed_performance { "on" } else { "off" }.into()),
        Some(measurement.device.clone()),
        Some(environment.benchctl.clone()),
        environment.commit.as_ref().map(|commit| commit.chars().take(COMMIT_DIGITS).collect()),
    ]
    .map(Option::unwrap_or_default)
}

fn values(measurement: &Measurement, arm: &MeasuredArm) -> Vec<(Measure, Option<f64>)> {
    let outcome = &arm.outcome;
    if outcome.verdict == Verdict::Failed {
        return vec![(Measure::Time, None)];
    }
    let time = outcome.time.map(|time| time.ratio);
    let ratios = [(Measure::Time, time), (Measure::Size, outcome.size_ratio), (Measure::Memory, outcome.memory_ratio)];
    let ratios = ratios.into_iter().filter_map(|(measure, ratio)| Some((measure, Some(ratio?.get()))));
    let figures = outcome
        .accuracy
        .iter()
        .filter_map(|(name, figure)| Some((Measure::of_figure(measurement.metric(name)?)?, figure.get())));
    ratios.chain(figures).collect()
}

/// Whether the conditions may have moved a ratio by more than its interval says.
fn distorts(finding: &Finding) -> bool {
    matches!(
        finding,
        Finding::Throttled { .. }
            | Finding::BaselineSlowed { .. }
            | Finding::LowBattery { .. }
            | Finding::NotInterleaved
    )
}

/// Every series, by model, arm and the time of its first entry. Retracted entries are in none.
pub(crate) fn all(ledger: &Ledger) -> Result<Vec<Series>> {
    let pool = Pool::default();
    let read = |entry: &Entry, measurement: &Measurement| {
        let baseline = measurement.arms.iter().find(|arm| arm.outcome.name == measurement.baseline)?;
        let compared = |arm: &&MeasuredArm| arm.outcome.name != measurement.baseline || measurement.arms.len() == 1;
        let reading = |arm: &MeasuredArm| {
            let health = match arm.outcome.verdict {
                Verdict::Failed => Health::Failed,
                _ if arm.outcome.is_broken() || baseline.outcome.is_broken() => Health::Broken,
                _ => Health::Sound,
            };
            // A broken arm may have been left with no figure at all, and must still reach the gate.
            let is_reported = health == Health::Broken && measurement.arms.len() > 1;
            let [run, device] = pool.words([&measurement.run, &measurement.device]);
            Some(Reading {
                values: Some(values(measurement, arm)).filter(|values| !values.is_empty() || is_reported)?,
                id: entry.id.clone(),
                recorded: entry.recorded,
                run,
                is_of_farm: measurement.plan.is_some(),
                is_choosing: measurement.is_choosing(),
                device,
                health,
                is_doubtful: arm.outcome.findings.iter().chain(&baseline.outcome.findings).any(distorts),
                accepted: None,
                identity: pool.identity(measurement, [arm, baseline]),
                time: arm.outcome.time,
                conditions: pool.words(conditions(measurement, [arm, baseline]).each_ref().map(String::as_str)),
            })
        };
        Some(measurement.arms.iter().filter(compared).filter_map(reading).collect::<Box<[_]>>())
    };
    let (mut all, mut places, mut latest) = (Vec::<Series>::new(), HashMap::new(), HashMap::<_, usize>::new());
    let mut last_folders = HashMap::new();
    let (catalog, kept) = Catalog::scan(ledger, None, |entry| read(entry, entry.measurement()?))?;
    let catalog = catalog.whole()?;
    for mut reading in kept.into_iter().flatten().flatten().filter(|reading| catalog.retraction(&reading.id).is_none())
    {
        reading.accepted = catalog.acceptance(&reading.id).map(|card| card.recorded);
        let identity = reading.identity.clone();
        // A series that began before folders were recorded goes on with the folder that it last had.
        if !identity.is_folder_recorded {
            last_folders.insert(identity.key.clone(), identity.folder.clone());
        }
        let folder = identity.recorded_folder().filter(|_| last_folders.get(&identity.key) != Some(&identity.folder));
        let key = (identity.key.clone(), folder.cloned());
        // An arm that failed may never have reached its GPU, and so belongs with the one that it last used.
        let adopted =
            latest.get(&key).copied().filter(|_| reading.health == Health::Failed && identity.adapter.is_none());
        let place = adopted.unwrap_or_else(|| {
            *places.entry((key.clone(), identity.adapter.clone())).or_insert_with(|| {
                all.push(Series { identity: identity.clone(), distinction: String::new(), readings: Vec::new() });
                all.len() - 1
            })
        });
        latest.insert(key, place);
        all[place].readings.push(Arc::new(reading));
    }
    all.sort_by_cached_key(|series| (series.identity.subject.clone(), series.identity.arm.clone()));
    distinguish(&mut all);
    Ok(all)
}

/// Gives series that would stand under one heading the traits in which they differ.
fn distinguish(all: &mut [Series]) {
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for (at, series) in all.iter().enumerate() {
        let Identity { subject, arm, baseline, setting, .. } = &*series.identity;
        let heading = [subject, arm, baseline, setting].map(String::clone);
        alike.entry((heading, series.newest().device.clone())).or_default().push(at);
    }
    for places in alike.into_values() {
        let identities: Vec<_> = places.iter().map(|&at| all[at].identity.clone()).collect();
        let group: Vec<_> = identities.iter().map(|identity| &identity.traits).collect();
        for (&at, distinction) in places.iter().zip(traits::distinctions(&group)) {
            all[at].distinction = distinction;
        }
    }
}

impl Series {
    /// A short name that stays the same as the series grows.
    pub(crate) fn id(&self) -> String {
        let Identity { key, adapter, .. } = &*self.identity;
        let parts =
            [json!(key), json!(adapter)].into_iter().chain(self.identity.recorded_folder().map(|folder| json!(folder)));
        Hash::of(Value::from_iter(parts).to_string().as_bytes()).short().to_owned()
    }

    pub(crate) fn newest(&self) -> &Reading {
        &self.readings[self.readings.len() - 1]
    }

    /// Enough of the hardware, threads and whatever else differs for a reader to tell it from every other series.
    pub(crate) fn setting(&self) -> String {
        let parts = [&self.identity.setting, &self.distinction].into_iter().filter(|part| !part.is_empty());
        parts.map(String::as_str).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn without_readings(&self) -> Self {
        Self { identity: self.identity.clone(), distinction: self.distinction.clone(), readings: Vec::new() }
    }

    /// The series up to its last entry of a night, or where it has none, as it stood at the night's `end`.
    pub(crate) fn ending_with(mut self, night: &str, end: Timestamp) -> Option<Self> {
        let own = self.readings.iter().rposition(|reading| *reading.run == *night);
        let last = own.or_else(|| self.readings.iter().rposition(|reading| reading.recorded <= end))?;
        self.readings.truncate(last + 1);
        Some(self)
    }

    /// How the conditions of two readings differ, and their set-up if one is of a series that this took over.
    pub(crate) fn changes(&self, from: usize, to: usize) -> Vec<Change> {
        let [from, to] = [from, to].map(|at| &self.readings[at]);
        let conditions = from.conditions.iter().zip(&to.conditions).map(|(from, to)| (&**from, &**to));
        let traits = from.identity.traits.iter().zip(&to.identity.traits).map(|(from, to)| (&**from, &**to));
        let all = traits::NAMES.into_iter().zip(traits).chain(CONDITIONS.into_iter().zip(conditions));
        let changed = all.filter(|(_, (from, to))| from != to);
        changed.map(|(what, (from, to))| Change { what, from: from.to_owned(), to: to.to_owned() }).collect()
    }

    fn known(&self, measure: Measure) -> (Vec<usize>, Vec<f64>) {
        self.readings.iter().enumerate().filter_map(|(at, reading)| Some((at, reading.value(measure)??))).unzip()
    }

    /// Each measure that any of its entries has.
    pub(super) fn measures(&self) -> Vec<Measure> {
        let mut measures = Vec::new();
        for (measure, _) in self.readings.iter().flat_map(|reading| &reading.values) {
            if !measures.contains(measure) {
                measures.push(*measure);
            }
        }
        measures
    }

    /// The steps in every measure, oldest first.
    pub(crate) fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        for measure in self.measures() {
            let (places, values) = self.known(measure);
            for pair in gate::levels(measure, &values).windows(2) {
                let [before, after] = [0, 1].map(|side| median(values[pair[side].clone()].iter().copied()));
                let (last, at) = (places[pair[0].end - 1], places[pair[1].start]);
                steps.push(Step { measure, at, before, after, changes: self.changes(last, at) });
            }
        }
        steps.sort_by_key(|step| step.at);
        steps
    }

    /// The relative standard deviation of the time ratio since its last step, where there are entries enough.
    pub(crate) fn spread(&self) -> Option<f64> {
        let (_, values) = self.known(Measure::Time);
        let level = gate::levels(Measure::Time, &values).pop().filter(|level| level.len() >= gate::FEWEST)?;
        Some(values[level].iter().map(|value| value.ln()).std_dev())
    }
}
