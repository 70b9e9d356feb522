//! Divides the inputs, so that the file is confirmed on ones that neither calibration nor the search saw.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::result::InputCounts;
use crate::measure::calibration;
use crate::task::Task;
use crate::task::subset::{content, shuffled};

/// Two to calibrate, and five each to search and to confirm.
const LEAST_INPUTS: usize = 12;
/// Ranges hardly move after so many.
const MOST_CALIBRATION: usize = 32;
/// Every candidate is scored on these, so more would only slow the search.
const MOST_SEARCH: usize = 256;

pub(crate) struct Split {
    /// As a plan's `calibration_count`.
    pub calibration: usize,
    pub search: Vec<usize>,
    pub confirmation: Vec<usize>,
}

impl Split {
    pub(super) fn counts(&self) -> InputCounts {
        InputCounts { calibration: self.calibration, search: self.search.len(), confirmation: self.confirmation.len() }
    }

    pub(super) fn of(task: &dyn Task, seed: u64) -> Result<Self> {
        let calibration = (task.count() / 6).min(MOST_CALIBRATION);
        let mut split = Self { calibration, search: Vec::new(), confirmation: Vec::new() };
        let samples = task.samples();
        for (kind, (range, [_, words])) in samples.iter().enumerate() {
            let mut seen = HashSet::new();
            for index in shuffled(task.count(), calibration::SEED)
                .into_iter()
                .take(calibration)
                .filter(|index| range.contains(index))
            {
                seen.insert(content(&task.input(index)?));
            }
            let mut search = Vec::new();
            for index in shuffled(range.len(), seed).into_iter().map(|at| range.start + at) {
                search.extend(seen.insert(content(&task.input(index)?)).then_some(index));
            }
            ensure!(
                seen.len() >= LEAST_INPUTS || kind + 1 < samples.len(),
                "{} different {words} are too few to split into calibration, search and confirmation; \
                 give at least {LEAST_INPUTS}, and some hundreds for a result that can be trusted",
                seen.len()
            );
            // A lone prompt beside a corpus must serve both, since each needs something to time.
            let confirmation = if search.len() < 2 {
                range.clone().collect()
            } else {
                search.split_off((search.len() / 2).min(MOST_SEARCH))
            };
            split.search.extend(if search.is_empty() { &confirmation } else { &search });
            split.confirmation.extend(confirmation);
        }
        Ok(split)
    }
}
