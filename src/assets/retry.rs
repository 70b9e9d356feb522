//! Trying a request again after a failure that may pass, with the waits of Python's `huggingface_hub`.

use std::fmt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::progress::Progress;

/// Before each further try.
const WAITS: [u64; 5] = [1, 2, 4, 8, 8];
/// A server rounds the wait that it asks for down to whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);
/// How soon a wait notices Ctrl-C.
const POLL: Duration = Duration::from_millis(50);

/// A failure that another try may not meet.
#[derive(Debug)]
pub(crate) struct Transient {
    cause: String,
    /// For when no try is left.
    advice: String,
    /// The wait that the server asked for.
    asked: Option<Duration>,
}

impl Transient {
    pub(crate) fn new(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { cause: cause.into(), advice: advice.into(), asked: None }
    }

    pub(crate) fn lasting(self, asked: Option<Duration>) -> Self {
        Self { asked, ..self }
    }
}

impl fmt::Display for Transient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.cause, self.advice)
    }
}

impl std::error::Error for Transient {}

/// Repeats `attempt` while it fails with [`Transient`]. A wait that would pass `max_wait` in all is not begun.
pub(crate) fn persist<T>(max_wait: Duration, progress: &Progress, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut left = max_wait;
    for usual in WAITS.map(Duration::from_secs) {
        let result = attempt();
        let Some(failure) = result.as_ref().err().and_then(|error| error.downcast_ref::<Transient>()) else {
            return result;
        };
        let wait = failure.asked.map_or(usual, |asked| usual.max(asked + ROUNDING));
        let Some(rest) = left.checked_sub(wait) else { return result };
        left = rest;
        progress.phase(format!("{}; trying again in {} s", failure.cause, wait.as_secs()));
        let start = Instant::now();
        while start.elapsed() < wait {
            progress.check()?;
            thread::sleep(POLL);
        }
    }
    attempt()
}
