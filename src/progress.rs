//! How long work tells the terminal what it is doing, and learns that the user wants it to stop.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A new phase has begun, such as "minilm: timing".
    Phase(String),
    /// How far the current phase is.
    Count {
        done: usize,
        total: usize,
    },
    /// The current phase ends within this time, however far it is.
    Limit(Duration),
    /// Bytes of a file moved so far.
    Transfer {
        name: String,
        done: u64,
        total: Option<u64>,
    },
    Warning(String),
}

/// The error with which work ends after Ctrl-C.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

#[derive(Clone)]
pub struct Progress {
    listener: Arc<dyn Fn(Event) + Send + Sync>,
    stop: CancellationToken,
}

impl Progress {
    pub fn new(stop: CancellationToken, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), stop }
    }

    pub fn silent() -> Self {
        Self::new(CancellationToken::new(), drop)
    }

    /// For a part of the work, which [`Progress::stop`] ends alone. `filter` decides what is heard of it.
    pub fn part(&self, filter: impl Fn(Event) -> Option<Event> + Send + Sync + 'static) -> Self {
        let listener = self.listener.clone();
        Self::new(self.stop.child_token(), move |event| filter(event).into_iter().for_each(&*listener))
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn emit(&self, event: Event) {
        (self.listener)(event);
    }

    pub fn phase(&self, name: impl Into<String>) {
        self.emit(Event::Phase(name.into()));
    }

    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning(message.into()));
    }

    /// Fails with [`Interrupted`] once the user has asked to stop. Long loops call it as they go.
    pub fn check(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(Interrupted.into()) } else { Ok(()) }
    }

    /// Completes once the user has asked to stop.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }
}
