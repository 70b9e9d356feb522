//! Does one unit of work: measures it, records it, and keeps its samples.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Result, anyhow};

use super::{Cause, Gap, Member, Unit};
use crate::analysis::Clock;
use crate::assets::Source;
use crate::device::{Device, Host};
use crate::ledger::{self, Body, Entry, EntryId, Ledger, Measurement};
use crate::measure::{self, Comparison, Prepared, Provenance};
use crate::plan::{Arm, LoggedModel, Model, Plan, Point, Protocol};
use crate::progress::{Event, Progress};
use crate::run::folder::RunFolder;
use crate::workspace::Workspace;

/// A plan, with each of its models prepared by the first device that needs it.
struct Loaded {
    plan: Plan,
    prepared: Vec<OnceLock<Result<Prepared, Gap>>>,
}

impl Loaded {
    fn position(&self, unit: &Unit) -> Option<usize> {
        self.plan.models.iter().position(|model| model.name == unit.model && model.point == unit.point)
    }
}

/// What the units of one night share on one host. Its methods block.
pub struct Station {
    workspace: Workspace,
    host: Host,
    night: String,
    seed: u64,
    commit: Option<String>,
    plans: Mutex<HashMap<String, Result<Arc<Loaded>, Gap>>>,
    /// The paths of the plans that lie outside the workspace, by their names.
    outside: Mutex<HashMap<String, String>>,
    clocks: Mutex<HashMap<EntryId, Vec<Option<Clock>>>>,
}

impl Station {
    /// `seed` serves the plans that have none of their own.
    pub fn new(workspace: &Workspace, host: &Host, night: &str, seed: u64) -> Self {
        let (plans, outside, clocks) = Default::default();
        let commit = ledger::git_commit(workspace);
        Self {
            workspace: workspace.clone(),
            host: host.clone(),
            night: night.to_owned(),
            seed,
            commit,
            plans,
            outside,
            clocks,
        }
    }

    pub(super) fn premises(&self) -> (&Workspace, &Host) {
        (&self.workspace, &self.host)
    }

    /// What entries and pages call a plan. One outside the workspace goes by its file's name, since its path is private.
    fn name_plan(&self, path: &str) -> String {
        if Path::new(path).is_relative() {
            return path.to_owned();
        }
        let file = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
        let mut outside = self.outside.lock().unwrap_or_else(PoisonError::into_inner);
        let names = (1..).map(|number| if number == 1 { format!("…/{file}") } else { format!("…{number}/{file}") });
        names
            .into_iter()
            .find(|name| outside.entry(name.clone()).or_insert_with(|| path.to_owned()) == path)
            .unwrap_or_default()
    }

    pub(super) fn path_of(&self, plan: &str) -> PathBuf {
        let outside = self.outside.lock().unwrap_or_else(PoisonError::into_inner);
        self.workspace.root().join(outside.get(plan).map_or(plan, String::as_str))
    }

    /// Read once, so that an edit in the night does not give devices different plans.
    fn plan(&self, name: &str) -> Result<Arc<Loaded>, Gap> {
        let load = || {
            let path = self.path_of(name);
            let here = std::env::current_dir().unwrap_or_default();
            let plan = Plan::load(path.strip_prefix(here).unwrap_or(&path))
                .map_err(|error| Gap::new(Cause::Model, error).summed_up("the plan is missing, or has a mistake"))?;
            Ok(Arc::new(Loaded { prepared: plan.models.iter().map(|_| OnceLock::new()).collect(), plan }))
        };
        self.plans.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_insert_with(load).clone()
    }

    /// Why a plan cannot be read, if it cannot.
    pub fn mistake_in(&self, plan: &str) -> Option<Gap> {
        self.plan(&self.name_plan(plan)).err()
    }

    /// `None` for a plan that cannot be read, or a model that an app times.
    pub(super) fn model_of(&self, unit: &Unit) -> Option<(Model, Protocol)> {
        let loaded = self.plan(&unit.plan).ok()?;
        Some((loaded.plan.models[loaded.position(unit)?].clone(), loaded.plan.protocol.clone()))
    }

    fn prepared<'a>(&self, loaded: &'a Loaded, at: usize) -> Result<&'a Prepared, Gap> {
        let (plan, Host { store, progress, .. }) = (&loaded.plan, &self.host);
        let prepare = || {
            measure::prepare(&plan.models[at], &plan.protocol, plan.protocol.seed.unwrap_or(self.seed), store, progress)
                .map_err(|error| unprepared(&plan.models[at], error))
        };
        loaded.prepared[at].get_or_init(prepare).as_ref().map_err(Gap::clone)
    }

    /// Reads a unit's files and inputs as for measuring it, and shows them to `look`. `None` as for [`Station::model_of`].
    pub(super) fn inspect<T>(&self, unit: &Unit, look: impl FnOnce(&Comparison) -> T) -> Result<Option<T>> {
        let Some((at, loaded)) = self.plan(&unit.plan).ok().and_then(|loaded| Some((loaded.position(unit)?, loaded)))
        else {
            return Ok(None);
        };
        let comparison = self.prepared(&loaded, at).and_then(|prepared| {
            prepared.comparison.as_ref().map_err(|errors| no_baseline(&loaded.plan.models[at], errors))
        });
        let unusable =
            |gap: Gap| anyhow!("cannot tell whether the entry of {} still holds: {}", unit.subject(), gap.reason);
        comparison.map(look).map(Some).map_err(unusable)
    }

    /// Every comparison of these plans on every device. Models that an app times go to the apps alone, and a plan to the
    /// devices that have its backends, if there are any.
    pub fn units(&self, plans: &[String], members: &[Member]) -> Vec<Unit> {
        let has_apps = members.iter().any(|member| member.is_app);
        let mut units = Vec::new();
        for name in &Vec::from_iter(plans.iter().map(|path| self.name_plan(path))) {
            let backends = self.plan(name).map(|loaded| loaded.plan.backends.clone()).ok();
            let fits = |member: &Member| backends.as_ref().is_none_or(|backends| member.refusal(backends).is_none());
            let fitting: Vec<_> = members.iter().filter(|member| fits(member) || !members.iter().any(fits)).collect();
            let subjects: Vec<(String, Point, bool)> = match self.plan(name) {
                Err(_) => vec![Default::default()],
                Ok(loaded) => {
                    let own = loaded.plan.models.iter().map(|model| (model.name.clone(), model.point.clone(), false));
                    own.chain(loaded.plan.logged.iter().map(|model| (model.name.clone(), Point::default(), true)))
                        .collect()
                }
            };
            for (model, point, is_logged) in subjects {
                let takers =
                    fitting.iter().filter(|member| !is_logged || !has_apps || member.is_app || member.open.is_err());
                units.extend(takers.map(|member| Unit {
                    plan: name.clone(),
                    model: model.clone(),
                    point: point.clone(),
                    device: member.name.clone(),
                }));
            }
        }
        units
    }

    /// The absolute times behind an entry that this station made, parallel to its arms.
    pub fn clocks(&self, id: &EntryId) -> Vec<Option<Clock>> {
        self.clocks.lock().unwrap_or_else(PoisonError::into_inner).get(id).cloned().unwrap_or_default()
    }

    /// The entry is in the ledger when this returns. Of what the work says, `progress` hears only the warnings.
    pub fn run(&self, unit: &Unit, member: &Member, progress: &Progress) -> Result<Entry, Gap> {
        let (loaded, open) = (self.plan(&unit.plan)?, member.open.clone()?);
        let (plan, name) = (&loaded.plan, member.name.clone());
        member.refusal(&plan.backends).map_or(Ok(()), |refusal| Err(Gap::new(Cause::Model, refusal)))?;
        let progress = progress.part(move |event| match event {
            Event::Warning(warning) => Some(Event::Warning(format!("{name}: {warning}"))),
            _ => None,
        });
        let job = Job { station: self, unit, plan, host: Host { progress, ..self.host.clone() } };
        let open = || open(&plan.backends, &job.host).map_err(|error| Gap::new(Cause::Device, error));
        if let Some(at) = loaded.position(unit) {
            return job.measure(&plan.models[at], self.prepared(&loaded, at)?, open);
        }
        match plan.logged.iter().find(|model| model.name == unit.model) {
            Some(model) if member.is_app => job.launch(model, open()?.as_mut()),
            Some(_) => Err(Gap::new(Cause::Model, "a model with `log` needs a device of the kind `android-app`")),
            None => Err(Gap::new(Cause::Model, "the plan has no such model")),
        }
    }
}

struct Job<'a> {
    station: &'a Station,
    unit: &'a Unit,
    plan: &'a Plan,
    host: Host,
}

impl Job<'_> {
    fn seed(&self) -> u64 {
        self.plan.protocol.seed.unwrap_or(self.station.seed)
    }

    fn provenance(&self) -> Provenance {
        let Unit { plan, device, .. } = self.unit;
        Provenance {
            run: self.station.night.clone(),
            title: self.plan.title.clone(),
            plan: Some(plan.clone()),
            device: device.clone(),
            commit: self.station.commit.clone(),
            command: ["benchctl", "run", plan, "--device", device, "--seed", &self.seed().to_string()]
                .map(String::from)
                .into(),
            nightly: true,
            follows: None,
        }
    }

    fn measure(
        &self,
        model: &Model,
        prepared: &Prepared,
        open: impl Fn() -> Result<Box<dyn Device>, Gap>,
    ) -> Result<Entry, Gap> {
        let comparison = prepared.comparison.as_ref().map_err(|errors| no_baseline(model, errors))?;
        let ended = measure::measure(comparison, open()?.as_mut(), &self.provenance(), &self.host);
        prepared
            .ensure_unchanged()
            .map_err(|error| Gap::new(Cause::Model, error).summed_up("a model file changed during the run"))?;
        let ended = ended.map_err(|error| Gap::new(Cause::Device, error))?;
        let entry = match &ended.result {
            Ok(measured) => self.record(&measured.measurement, &measured.clocks).inspect(|entry| {
                self.keep(|folder| {
                    folder.add_samples(comparison, measured)?;
                    folder.add_rows(comparison, measured)?;
                    folder.show_measured(measured, Some(&entry.id))
                });
            }),
            Err(errors) => Err(no_baseline(model, errors)),
        };
        self.keep(|folder| folder.add_log(&ended.log));
        entry
    }

    fn launch(&self, model: &LoggedModel, device: &mut dyn Device) -> Result<Entry, Gap> {
        let app = device.as_app().ok_or_else(|| Gap::new(Cause::Model, "the device is not an app"))?;
        let logged = measure::logged::measure(model, &self.plan.protocol, app, &self.provenance(), &self.host.progress);
        // A phone that still answers was not the trouble: the app or its pattern was.
        let cause = |device: &mut dyn Device| if device.after_batch().is_ok() { Cause::Model } else { Cause::Device };
        let logged = logged.map_err(|error| Gap::new(cause(device), error))?;
        let entry = self.record(&logged.measurement, &logged.clocks)?;
        self.keep(|folder| folder.add_logged(&logged).and_then(|()| folder.show_logged(&logged, Some(&entry.id))));
        Ok(entry)
    }

    fn record(&self, measurement: &Measurement, clocks: &[Option<Clock>]) -> Result<Entry, Gap> {
        let body = Body::Measurement(Box::new(measurement.clone()));
        let entry = Ledger::new(&self.station.workspace).append(body, jiff::Timestamp::now());
        let entry = entry.map_err(|error| Gap::new(Cause::Host, error))?;
        self.station.clocks.lock().unwrap_or_else(PoisonError::into_inner).insert(entry.id.clone(), clocks.to_vec());
        Ok(entry)
    }

    /// The entry stands without its samples, so failing to keep them is only a warning.
    fn keep(&self, write: impl FnOnce(&mut RunFolder) -> Result<()>) {
        let Station { workspace, night, .. } = self.station;
        let mut folder = RunFolder::within(workspace, night, &self.unit.folder());
        if let Err(error) = workspace.ignore_runs().and_then(|()| write(&mut folder)) {
            self.host.progress.warn(format!("{error:#}"));
        }
    }
}

fn unprepared(model: &Model, error: anyhow::Error) -> Gap {
    let missing = model.arms.iter().flat_map(Arm::files).find_map(|named| match &named.source {
        Source::Path(path) if !path.exists() => path.file_name(),
        _ => None,
    });
    let gap = Gap::new(Cause::Model, error);
    match missing {
        Some(name) => gap.summed_up(format!("the model file {} is missing", name.display())),
        None => gap,
    }
}

fn no_baseline(model: &Model, errors: &[Option<String>]) -> Gap {
    let error = errors.first().cloned().flatten().unwrap_or_default();
    let failed = format!("the baseline {} failed", model.arms[0].name());
    Gap::new(Cause::Model, format!("{failed}: {error}")).summed_up(failed)
}
