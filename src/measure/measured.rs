//! What a comparison starts from beside its plan, and what it gives.

use std::time::Duration;

use super::saved::Saved;
use super::timing::Sample;
use crate::analysis::{Clock, Row, Tally};
use crate::ledger::{EntryId, Measurement};

/// What an entry says about a run beyond what was measured.
#[derive(Debug, Clone, Default)]
pub struct Provenance {
    pub run: String,
    pub title: Option<String>,
    pub plan: Option<String>,
    pub device: String,
    pub commit: Option<String>,
    pub command: Vec<String>,
    pub nightly: bool,
    pub follows: Option<EntryId>,
    /// What tells this model from others of its name, where no plan does.
    pub baseline_folder: Option<String>,
}

#[derive(Debug)]
pub struct Measured {
    pub measurement: Measurement,
    /// Parallel to the arms.
    pub clocks: Vec<Option<Clock>>,
    /// Every pass of the replicates, in the order in which they ran.
    pub samples: Vec<Sample>,
    /// What each arm made of each input, such as transcripts or boxes; parallel to the arms.
    pub rows: Vec<Vec<Row>>,
    /// Every input's scores; parallel to the arms.
    pub tallies: Vec<Tally>,
    /// Where they are to be kept.
    pub outputs: Option<Saved>,
    /// All timed loads and passes, those outside the replicates too.
    pub in_runtime: Duration,
}

#[derive(Debug)]
pub struct Ended {
    /// Without a baseline there are no ratios: then this holds each arm's error, if it has one.
    pub result: Result<Measured, Vec<Option<String>>>,
    /// What the runtime printed.
    pub log: String,
}
