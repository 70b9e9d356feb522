//! Does one unit of work: measures it, records it, and keeps its samples.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Result, anyhow};

use super::Member;
use crate::analysis::Clock;
use crate::assets::Source;
use crate::device::Host;
use crate::ledger::{self, Entry, EntryId};
use crate::measure::{self, Comparison, Prepared, Provenance};
use crate::plan::{Arm, Model, Plan, Point, Protocol};
use crate::progress::{Event, Progress};
use crate::report::morning::{Cause, Gap, Unit};
use crate::run::folder::RunFolder;
use crate::run::{Failure, Recorded, Recorder};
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
pub struct Executor {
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

impl Executor {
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

    pub(super) fn workspace_and_host(&self) -> (&Workspace, &Host) {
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
            let plan = Plan::load(path.strip_prefix(here).unwrap_or(&path), &self.workspace.plugins())
                .map_err(|error| Gap::new(Cause::Model, error).summed_up("the plan is missing, or has a mistake"))?;
            Ok(Arc::new(Loaded { prepared: plan.models.iter().map(|_| OnceLock::new()).collect(), plan }))
        };
        self.plans.lock().unwrap_or_else(PoisonError::into_inner).entry(name.to_owned()).or_insert_with(load).clone()
    }

    /// Why a plan cannot be read, if it cannot.
    pub(crate) fn mistake_in(&self, plan: &str) -> Option<Gap> {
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

    /// Reads a unit's files and inputs as for measuring it, and shows them to `look`. `None` as for [`Executor::model_of`].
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

    /// The absolute times behind an entry that this executor made, parallel to its arms.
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
        let host = Host { progress, ..self.host.clone() };
        let open = || open(&plan.backends, &host).map_err(|error| Gap::new(Cause::Device, error));
        let provenance = self.provenance(unit, plan);
        let folder = Some(RunFolder::within(&self.workspace, &self.night, &unit.folder()));
        let mut recorder = Recorder { workspace: &self.workspace, folder };
        if let Some(at) = loaded.position(unit) {
            let (model, prepared) = (&plan.models[at], self.prepared(&loaded, at)?);
            prepared.comparison.as_ref().map_err(|errors| no_baseline(model, errors))?;
            let recorded =
                recorder.compare(prepared, open()?.as_mut(), &provenance, &host).map_err(|failure| match failure {
                    Failure::Baseline(errors) => no_baseline(model, &errors),
                    failure => gap(failure),
                })?;
            return self.keep(recorded, |measured| measured.clocks, &host.progress);
        }
        match plan.logged.iter().find(|model| model.name == unit.model) {
            Some(model) if member.is_app => {
                let recorded = recorder.launch(model, &plan.protocol, open()?.as_mut(), &provenance, &host.progress);
                self.keep(recorded.map_err(gap)?, |logged| logged.clocks, &host.progress)
            }
            Some(_) => Err(Gap::new(Cause::Model, "a model with `log` needs a device of the kind `android-app`")),
            None => Err(Gap::new(Cause::Model, "the plan has no such model")),
        }
    }

    fn provenance(&self, unit: &Unit, plan: &Plan) -> Provenance {
        let seed = plan.protocol.seed.unwrap_or(self.seed).to_string();
        Provenance {
            run: self.night.clone(),
            title: plan.title.clone(),
            plan: Some(unit.plan.clone()),
            device: unit.device.clone(),
            commit: self.commit.clone(),
            command: ["benchctl", "run", &unit.plan, "--device", &unit.device, "--seed", &seed]
                .map(String::from)
                .into(),
            nightly: true,
            ..Provenance::default()
        }
    }

    /// The entry stands without its samples, so failing to keep them is only a warning.
    fn keep<T>(
        &self,
        recorded: Recorded<T>,
        clocks: fn(T) -> Vec<Option<Clock>>,
        progress: &Progress,
    ) -> Result<Entry, Gap> {
        let error = recorded.error.map(|error| format!("{error:#}"));
        let Some(entry) = recorded.entry else { return Err(Gap::new(Cause::Host, error.unwrap_or_default())) };
        error.into_iter().for_each(|error| progress.warn(error));
        self.clocks.lock().unwrap_or_else(PoisonError::into_inner).insert(entry.id.clone(), clocks(recorded.result));
        Ok(entry)
    }
}

fn gap(failure: Failure) -> Gap {
    match failure {
        Failure::Device(error) => Gap::new(Cause::Device, error),
        Failure::FileChanged(error) => Gap::new(Cause::Model, error).summed_up("a model file changed during the run"),
        failure => Gap::new(Cause::Model, failure.into_error()),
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
