//! Absolute times, which are shown once and never reach the ledger.

use std::time::Duration;

/// An arm's warm pass on this device, in this run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Clock {
    pub median: Duration,
    pub min: Duration,
}
