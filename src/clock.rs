//! The source of time, which tests replace to make statistics exact.

use std::time::{Duration, Instant};

pub trait Clock {
    /// Time since some fixed moment. It never goes back.
    fn now(&self) -> Duration;

    fn sleep(&self, duration: Duration);

    /// The smallest step that `now` can show, which includes the cost of reading it.
    fn tick(&self) -> Duration;
}

/// The system's monotonic clock.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Monotonic(Instant);

impl Default for Monotonic {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for Monotonic {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn tick(&self) -> Duration {
        let next_step = |_| {
            let start = Instant::now();
            std::iter::repeat_with(|| start.elapsed()).find(|step| !step.is_zero())
        };
        (0..16).filter_map(next_step).min().unwrap_or_default()
    }
}
