//! What a night came to.

use crate::report::fleet::{Asked, Fleet};
use serde_json::Value;

use super::unit::{Gap, Unit};
use crate::ledger::{Entry, EntryId, Measurement};

pub struct Line {
    pub unit: Unit,
    pub result: Result<Entry, Gap>,
}

impl Line {
    pub fn measured(&self) -> Option<(&EntryId, &Measurement)> {
        let entry = self.result.as_ref().ok()?;
        Some((&entry.id, entry.measurement()?))
    }
}

pub struct Regressed {
    pub id: EntryId,
    pub arm: String,
    /// Names the series.
    pub heading: String,
    pub message: String,
    /// As `ledger gate --json` gives it.
    pub json: Value,
}

pub struct Morning {
    pub night: String,
    pub devices: Vec<String>,
    pub lines: Vec<Line>,
    pub regressions: Vec<Regressed>,
    /// How many of the night's series had history enough to be judged, and how many there are; or why none was.
    pub gate: Result<(usize, usize), String>,
}

impl Morning {
    pub(crate) fn fleet(&self) -> Fleet<'_> {
        Fleet::new(self.lines.iter().map(|line| {
            let Unit { plan, model, point, device } = &line.unit;
            Asked { origin: Some(plan.clone()), model, point, device, measurement: line.measured().map(|(_, one)| one) }
        }))
    }

    pub fn gaps(&self) -> impl Iterator<Item = (&Unit, &Gap)> {
        self.lines.iter().filter_map(|line| Some((&line.unit, line.result.as_ref().err()?)))
    }

    pub(crate) fn regressions_of(&self, id: &EntryId) -> impl Iterator<Item = &Regressed> {
        self.regressions.iter().filter(move |regressed| regressed.id == *id)
    }
}
