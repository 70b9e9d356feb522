//! Standard error: progress, warnings and errors.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::pace::Pace;
use crate::progress::Event;
use crate::text::{escape, number, printable};

/// The silence after which a log is told how a phase is going. It grows with the phase, which may be a worker's wait for days.
const SILENCE: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(300)];
const SILENT_SHARE: u32 = 10;

/// How often that is looked at. The thread sleeps otherwise, and so does not disturb timing.
const LOOK: Duration = Duration::from_secs(3);

/// One line of progress on a terminal, drawn only when there is news, so that no thread animates it during timing.
/// Elsewhere a plain line for each phase and transfer, and another now and then.
#[derive(Default)]
pub(crate) struct Meter(Mutex<Option<Phase>>);

struct Phase {
    name: String,
    began: Instant,
    /// When a log last heard of it.
    told: Duration,
    pace: Pace,
    bar: ProgressBar,
}

impl Phase {
    fn begin(name: String) -> Self {
        if !io::stderr().is_terminal() && !name.is_empty() {
            write_line(&escape::plain(&name));
        }
        let bar = ProgressBar::no_length().with_prefix(escape::plain(&name));
        Self { name, began: Instant::now(), told: Duration::ZERO, pace: Pace::default(), bar }
    }

    fn count(&mut self, done: u64, total: Option<u64>, is_in_bytes: bool) {
        self.pace.count(done, total, is_in_bytes, self.began.elapsed());
        self.bar.update(|state| {
            total.into_iter().for_each(|total| state.set_len(total));
            state.set_pos(done);
        });
    }

    fn draw(&self) {
        let details = Vec::from_iter(self.pace.amount().into_iter().chain(self.pace.left(self.began.elapsed())));
        let template =
            if self.bar.length().is_some() { "{prefix} {bar:12} {wide_msg}" } else { "{prefix}… {wide_msg}" };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style);
        }
        self.bar.set_message(details.join(", "));
    }

    /// The line that a log is due, so long after the phase began.
    fn reminder(&mut self, now: Duration) -> Option<String> {
        if now - self.told < (now / SILENT_SHARE).clamp(SILENCE[0], SILENCE[1]) {
            return None;
        }
        self.told = now;
        let left = self.pace.left(now).unwrap_or_else(|| format!("{} so far", number::wait(now)));
        let parts = [Some(escape::plain(&self.name)), self.pace.amount(), Some(left)];
        Some(Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join(", "))
    }
}

impl Drop for Phase {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Meter {
    pub(crate) fn show(&self, event: Event) {
        let mut current = self.lock();
        if let (Event::Warning(message), None) = (&event, &*current) {
            return write_message("warning", message);
        }
        if let Event::Phase(name) | Event::Transfer { name, .. } = &event {
            current.take_if(|phase| phase.name != *name);
            current.get_or_insert_with(|| Phase::begin(name.clone()));
        }
        let phase = current.get_or_insert_with(|| Phase::begin(String::new()));
        match event {
            Event::Phase(_) => {}
            Event::Count { done, total } => phase.count(done as u64, Some(total as u64), false),
            Event::Limit(left) => phase.pace.limit(left, phase.began.elapsed()),
            Event::Transfer { done, total, .. } => phase.count(done, total, true),
            Event::Warning(message) => phase.bar.suspend(|| write_message("warning", &message)),
        }
        phase.draw();
    }

    /// Where stderr is no terminal, starts the thread that tells it how long phases are going.
    pub(crate) fn keep_a_log_alive(self: &Arc<Self>) {
        let meter = self.clone();
        let remind = move || loop {
            std::thread::sleep(LOOK);
            if let Some(line) = meter.lock().as_mut().and_then(|phase| phase.reminder(phase.began.elapsed())) {
                write_line(&line);
            }
        };
        if !io::stderr().is_terminal() {
            std::thread::spawn(remind);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Phase>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn clear(&self) {
        self.lock().take();
    }

    pub(crate) fn say(&self, kind: &str, message: &str) {
        self.clear();
        write_message(kind, message);
    }
}

/// Lines are kept as they are, since an error may point into a file.
fn write_message(kind: &str, message: &str) {
    write_line(&format!("{kind}: {}", printable(message.trim_end())));
}

/// A closed stderr must not end a run, as `eprintln!` would.
fn write_line(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_hears_of_a_long_phase_now_and_then_and_less_often_as_it_lasts() {
        let mut phase = Phase::begin("m: timing".into());
        let mut lines = |seconds: std::ops::Range<u64>| {
            Vec::from_iter(seconds.filter_map(|second| phase.reminder(Duration::from_secs(second))))
        };
        assert_eq!(lines(0..40), ["m: timing, 15s so far", "m: timing, 30s so far"]);
        assert!((30..50).contains(&lines(40..3600).len()));
        assert_eq!(lines(3600..7200).len(), 12);
    }
}
