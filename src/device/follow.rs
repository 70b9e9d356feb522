//! Follows a job's records through a log, which may lose them, and through the copy that the job's folder holds.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::reader::Reader;
use super::{Ending, Launch};
use crate::scrape::Gathered;
use crate::wire::{Hash, Line, Record};

/// In the job's folder: the probe's own copy of its records.
pub(crate) const COPY: &str = "records.log";

/// Four heartbeats.
const DOUBT: Duration = Duration::from_secs(2);

pub(crate) struct Follow {
    job: String,
    step_timeout: Duration,
    gathered: Gathered,
    heard: Instant,
}

impl Follow {
    pub(crate) fn new(job: &str, step_timeout: Duration) -> Self {
        Self { job: job.into(), step_timeout, gathered: Gathered::default(), heard: Instant::now() }
    }

    pub(crate) fn add(&mut self, text: &str) {
        if self.gathered.add_text(&self.job, text) {
            self.heard = Instant::now();
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.gathered.last().is_some()
    }

    /// Since the last new record.
    pub(crate) fn silence(&self) -> Duration {
        self.heard.elapsed()
    }

    /// Whether heartbeats have stopped coming, so that the log may be losing everything.
    pub(crate) fn doubts_the_log(&self) -> bool {
        self.silence() > DOUBT
    }

    /// `gone` says how the process ended, if it has.
    pub(crate) fn ending(&self, gone: Option<String>) -> Option<Ending> {
        match (self.gathered.last(), gone) {
            (Some(Record::End { .. }), _) => Some(Ending::Finished),
            (_, Some(how)) => Some(Ending::Crashed(how)),
            (Some(&Record::Beat { busy_ns }), _) if Duration::from_nanos(busy_ns) > self.step_timeout => {
                Some(Ending::Hung)
            }
            _ => None,
        }
    }

    pub(crate) fn fill_gaps(&mut self, copy: impl FnOnce() -> Result<String>) -> Result<()> {
        if self.gathered.without_gaps().is_err() {
            self.add(&copy()?);
        }
        Ok(())
    }

    pub(crate) fn finish(
        self,
        ending: Ending,
        log: String,
        fetch: impl FnMut(&Hash) -> Result<Vec<u8>>,
    ) -> Result<Launch> {
        let mut reader = Reader::new(&self.job, Duration::MAX);
        for line in self
            .gathered
            .without_gaps()
            .with_context(|| format!("the log lost records, and {COPY} does not have them"))?
        {
            reader.take(&Line::format(&line.job, line.seq, &line.record)?)?;
        }
        reader.finish(ending, log, fetch)
    }
}
