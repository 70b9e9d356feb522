//! What a night came to, read back from the ledger.

use std::collections::HashMap;

use anyhow::Result;

use super::Night;
use crate::ledger::gate::{self, Judged};
use crate::ledger::{Catalog, Entry, Ledger, series};
use crate::report;
use crate::report::morning::{Cause, Gap, Line, Morning, Regressed, Unit};
use crate::workspace::Workspace;

/// The entries that a ledger holds of a night. Damage elsewhere in the ledger is no obstacle.
pub fn recorded(workspace: &Workspace, night: &str) -> Result<HashMap<Unit, Entry>> {
    let (catalog, kept) = Catalog::scan(&Ledger::new(workspace), None, |entry| {
        let unit = Unit::of(entry.measurement().filter(|measurement| measurement.run == night)?)?;
        Some(Box::new((unit, entry.clone())))
    })?;
    Ok(kept
        .into_iter()
        .flatten()
        .map(|kept| *kept)
        .filter(|(_, entry)| catalog.retraction(&entry.id).is_none())
        .collect())
}

/// An entry outranks a gap. A unit with neither is a gap that says so.
pub fn gather(workspace: &Workspace, night: &Night, units: Vec<Unit>, mut gaps: HashMap<Unit, Gap>) -> Result<Morning> {
    let mut regressions = Vec::new();
    let gate = judge(workspace, &night.name, &mut regressions).map_err(|error| format!("{error:#}"));
    let mut entries = recorded(workspace, &night.name)?;
    let line = |unit: Unit| {
        let gap = || gaps.remove(&unit).unwrap_or_else(|| Gap::new(Cause::Host, "the ledger has no entry for it"));
        Line { result: entries.remove(&unit).ok_or_else(gap), unit }
    };
    let lines = units.into_iter().map(line).collect();
    Ok(Morning { night: night.name.clone(), devices: night.devices.clone(), lines, regressions, gate })
}

/// As `ledger gate` would have when the night's last entry was recorded, less what it says of other entries.
fn judge(workspace: &Workspace, night: &str, found: &mut Vec<Regressed>) -> Result<(usize, usize)> {
    let all = series::all(&Ledger::new(workspace))?;
    gate::ensure_none_is_ahead(&all, jiff::Timestamp::now())?;
    let readings = all.iter().flat_map(|series| &series.readings).filter(|reading| *reading.run == *night);
    let Some(end) = readings.map(|reading| reading.recorded).max() else { return Ok((0, 0)) };
    let all: Vec<_> = all.into_iter().filter_map(|series| series.ending_with(night, end)).collect();
    let mut judged = gate::judge(gate::cases(&all));
    judged.retain(|one| *one.series.newest().run == *night);
    for Judged { series, regressions, .. } in &judged {
        found.extend(regressions.iter().map(|regression| Regressed {
            id: series.newest().id.clone(),
            arm: series.identity.arm.clone(),
            heading: report::series::title(series),
            message: report::series::regression(series, regression),
            json: report::series::describe(series, regression),
        }));
    }
    Ok((judged.iter().filter(|one| one.is_long_enough).count(), judged.len()))
}
