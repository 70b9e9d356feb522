//! Stops a part of the work when its time is up, as Ctrl-C would.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinHandle;

use crate::device::Host;
use crate::progress::{Event, Interrupted, Progress};

pub(super) struct Deadline {
    /// What runs with it is stopped at the deadline, and only its transfers are shown.
    pub host: Host,
    whole: Progress,
    start: Instant,
    length: Duration,
    timer: JoinHandle<()>,
}

impl Deadline {
    pub(super) fn after(length: Duration, host: &Host) -> Self {
        let progress = host.progress.part(|event| matches!(event, Event::Transfer { .. }).then_some(event));
        let stopped = progress.clone();
        let timer = host.tokio.spawn(async move {
            tokio::time::sleep(length).await;
            stopped.stop();
        });
        Self {
            host: Host { progress, ..host.clone() },
            whole: host.progress.clone(),
            start: Instant::now(),
            length,
            timer,
        }
    }

    pub(super) fn left(&self) -> Duration {
        self.length.saturating_sub(self.start.elapsed())
    }

    /// Tells the user what begins now.
    pub(super) fn phase(&self, what: String) {
        self.whole.phase(what);
        self.whole.emit(Event::Limit(self.left()));
    }

    /// Whether the deadline ended the work that gave `result`. Any other error stays one.
    pub(super) fn has_ended(&self, result: Result<()>) -> Result<bool> {
        self.whole.check()?;
        match result {
            Err(error) if error.is::<Interrupted>() => Ok(true),
            other => other.map(|()| false),
        }
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        self.timer.abort();
    }
}
