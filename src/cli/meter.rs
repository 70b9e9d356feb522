//! Standard error: progress, warnings and errors.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};

use crate::progress::Event;
use crate::text::{escape, printable};

/// One line of progress on a terminal; elsewhere a plain line for each phase and transfer. It is
/// drawn only when told something, so that no thread wakes to animate it during timing.
#[derive(Default)]
pub(crate) struct Meter(Mutex<Option<(String, ProgressBar)>>);

impl Meter {
    pub(crate) fn show(&self, event: Event) {
        match event {
            Event::Phase(name) => self.draw(name, "{msg}…", 0, 0),
            Event::Count { done, total } => {
                let current = self.lock().as_ref().map(|(name, _)| name.clone()).unwrap_or_default();
                self.draw(current, "{msg} {bar:20} {pos}/{len}", done as u64, total as u64);
            }
            Event::Transfer { name, done, total: Some(total) } => {
                self.draw(name, "{bar:20} {decimal_bytes:>9}/{decimal_total_bytes} {wide_msg}", done, total);
            }
            Event::Transfer { name, done, total: None } => self.draw(name, "{decimal_bytes:>9} {wide_msg}", done, done),
            Event::Warning(message) => self.say("warning", &message),
        }
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Option<(String, ProgressBar)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn draw(&self, name: String, template: &str, done: u64, total: u64) {
        let mut current = self.lock();
        if let Some((_, old)) = current.take_if(|(old, _)| *old != name) {
            old.finish_and_clear();
        }
        let (_, bar) = current.get_or_insert_with(|| {
            if !io::stderr().is_terminal() && !name.is_empty() {
                write_line(&escape::plain(&name));
            }
            let bar = ProgressBar::new(total).with_message(escape::plain(&name));
            (name, bar)
        });
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style);
        }
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
    }

    pub(crate) fn clear(&self) {
        if let Some((_, bar)) = self.lock().take() {
            bar.finish_and_clear();
        }
    }

    /// Lines are kept as they are, since an error may point into a file.
    pub(crate) fn say(&self, kind: &str, message: &str) {
        self.clear();
        write_line(&format!("{kind}: {}", printable(message.trim_end())));
    }
}

/// A closed stderr must not end a run, as `eprintln!` would.
fn write_line(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
