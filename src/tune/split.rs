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

    /// An input that repeats another is used once, or the confirmation would not be on new ones.
    pub(super) fn of(task: &dyn Task, seed: u64) -> Result<Self> {
        let count = (task.count() / 6).min(MOST_CALIBRATION);
        let mut seen = HashSet::new();
        for index in shuffled(task.count(), calibration::SEED).into_iter().take(count) {
            seen.insert(content(&task.input(index)?));
        }
        let mut search = Vec::new();
        for index in shuffled(task.count(), seed) {
            search.extend(seen.insert(content(&task.input(index)?)).then_some(index));
        }
        ensure!(
            seen.len() >= LEAST_INPUTS,
            "{} different inputs are too few to split into calibration, search and confirmation; \
             give at least {LEAST_INPUTS}, and some hundreds for a result that can be trusted",
            seen.len()
        );
        let mut confirmation = search.split_off((search.len() / 2).min(MOST_SEARCH));
        search.sort_unstable();
        confirmation.sort_unstable();
        Ok(Self { calibration: count, search, confirmation })
    }
}
