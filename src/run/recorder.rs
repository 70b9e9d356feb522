//! Measures a model on a device, adds the result to the ledger, and keeps its samples in the run's folder.

use anyhow::{Error, Result};

use super::folder::RunFolder;
use crate::device::{App, Device, Host};
use crate::ledger::{Body, Entry, EntryId, Ledger, Measurement};
use crate::measure::logged::{self, Logged};
use crate::measure::{self, Measured, Prepared, Provenance};
use crate::plan::{LoggedModel, Protocol};
use crate::progress::Progress;
use crate::report;
use crate::workspace::Workspace;

pub struct Recorder<'a> {
    pub workspace: &'a Workspace,
    /// `None` when nothing is to be written.
    pub folder: Option<RunFolder>,
}

/// A result stands even where it could not be stored.
pub struct Recorded<T> {
    pub result: T,
    pub entry: Option<Entry>,
    /// Why the entry could not be written, or else the run's folder.
    pub error: Option<Error>,
}

impl<T> Recorded<T> {
    pub fn id(&self) -> Option<&EntryId> {
        self.entry.as_ref().map(|entry| &entry.id)
    }
}

/// Why there is no result.
pub enum Failure {
    /// With each arm's error, if it has one.
    Baseline(Vec<Option<String>>),
    FileChanged(Error),
    /// The device was lost, an input could not be read, or the user interrupted.
    Device(Error),
    /// The device still answers, so the trouble is the app or its pattern.
    App(Error),
}

impl Failure {
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Baseline(errors) => Error::msg(errors.into_iter().next().flatten().unwrap_or_default()),
            Self::FileChanged(error) | Self::Device(error) | Self::App(error) => error,
        }
    }
}

impl Recorder<'_> {
    pub fn compare(
        &mut self,
        prepared: &Prepared,
        device: &mut dyn Device,
        provenance: &Provenance,
        host: &Host,
    ) -> Result<Recorded<Measured>, Failure> {
        let comparison = prepared.comparison.as_ref().map_err(|errors| Failure::Baseline(errors.clone()))?;
        let ended = measure::measure(comparison, device, provenance, host);
        prepared.ensure_unchanged().map_err(Failure::FileChanged)?;
        let ended = ended.map_err(Failure::Device)?;
        let keep_log = |folder: &mut RunFolder| self.workspace.ignore_runs().and_then(|()| folder.add_log(&ended.log));
        if let Some(Err(error)) = self.folder.as_mut().map(keep_log) {
            host.progress.warn(format!("{error:#}"));
        }
        let result = ended.result.map_err(Failure::Baseline)?;
        let (entry, error) = self.store(&result.measurement, |folder, id| {
            folder.add_samples(comparison, &result)?;
            folder.add_rows(comparison, &result)?;
            folder.add_outputs(&result)?;
            folder.show_measured(comparison, &result, id)
        });
        Ok(Recorded { result, entry, error })
    }

    /// The same for a model that an app times by itself.
    pub fn launch(
        &mut self,
        model: &LoggedModel,
        protocol: &Protocol,
        device: &mut dyn Device,
        provenance: &Provenance,
        progress: &Progress,
    ) -> Result<Recorded<Logged>, Failure> {
        let app = App::of(device).ok_or_else(|| Failure::App(Error::msg("the device is not an app")))?;
        match logged::measure(model, protocol, app, provenance, progress) {
            Ok(logged) => Ok(self.add_logged(logged)),
            Err(error) if device.after_batch().is_ok() => Err(Failure::App(error)),
            Err(error) => Err(Failure::Device(error)),
        }
    }

    pub(crate) fn add_logged(&mut self, result: Logged) -> Recorded<Logged> {
        let (entry, error) = self.store(&result.measurement, |folder, id| {
            folder.add_logged(&result)?;
            folder.show_logged(&result, id)
        });
        Recorded { result, entry, error }
    }

    fn store(
        &mut self,
        measurement: &Measurement,
        keep_samples: impl FnOnce(&mut RunFolder, Option<&EntryId>) -> Result<()>,
    ) -> (Option<Entry>, Option<Error>) {
        let Some(folder) = &mut self.folder else { return (None, None) };
        if !measurement.is_timed() {
            return (None, keep_samples(folder, None).err());
        }
        let body = Body::Measurement(Box::new(measurement.clone()));
        match Ledger::new(self.workspace).append(body, jiff::Timestamp::now()) {
            Ok(entry) => {
                let kept = self.workspace.ignore_runs().and_then(|()| keep_samples(folder, Some(&entry.id)));
                (Some(entry), kept.err())
            }
            Err(error) => (None, Some(error)),
        }
    }
}

/// After adding entries. They are safe already, so a report that cannot follow is only a warning.
pub fn update_reports(workspace: &Workspace, progress: &Progress) {
    if let Err(error) = report::update(workspace) {
        progress.warn(format!("the entry is in the ledger, but reports/ could not be updated: {error:#}"));
    }
}
