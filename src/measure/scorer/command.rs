//! Runs the scorer once, within limits on its time and its output. No process of it is left.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};

use crate::agent::Group;
use crate::files::write_error;
use crate::measure::saved::Saved;
use crate::plan::Scorer;
use crate::progress::Progress;

/// Of each stream: over a hundred bytes for each of the most inputs that there can be.
const MOST_BYTES: u64 = 128 << 20;
/// How much of a line a message quotes.
const QUOTED: usize = 300;
const POLL: Duration = Duration::from_millis(5);

pub(super) struct Ran {
    pub printed: String,
    /// The last line of its stderr, or else of its stdout.
    pub last_words: String,
    pub failure: Option<Error>,
}

pub(super) fn run(scorer: &Scorer, saved: &Saved, arm: usize, timeout: Duration, progress: &Progress) -> Result<Ran> {
    let paths = ["stdout", "stderr"].map(|name| saved.path().join(name));
    let [stdout, stderr] = paths.each_ref().map(|path| File::create(path).map_err(|error| write_error(path, error)));
    let program = &scorer.command[0];
    let mut command =
        Command::new(if program.contains(['/', '\\']) { scorer.folder.join(program) } else { program.into() });
    command.args(&scorer.command[1..]).args([saved.of(arm), saved.of(0)]).current_dir(&scorer.folder);
    let (mut group, start) =
        (Group::start(command.stdin(Stdio::null()).stdout(stdout?).stderr(stderr?)), Instant::now());
    let floods = || paths.iter().any(|path| path.metadata().is_ok_and(|file| file.len() > MOST_BYTES));
    let failure = loop {
        progress.check()?;
        let ended = match &mut group {
            Ok(group) => group.child.try_wait()?,
            Err(error) => break Some(anyhow!("it cannot be started ({error}); check the first word of `command`")),
        };
        match ended {
            _ if floods() => break Some(anyhow!("it printed over {} MiB, and was stopped", MOST_BYTES >> 20)),
            Some(status) => break (!status.success()).then(|| anyhow!("it ended ({status})")),
            None if start.elapsed() > timeout => {
                break Some(anyhow!(
                    "it took longer than step_timeout ({}), and was stopped",
                    humantime::format_duration(timeout)
                ));
            }
            None => std::thread::sleep(POLL),
        }
    };
    drop(group);
    let [printed, logged] =
        paths.map(|path| std::fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    let (printed, logged) = (printed?, logged?);
    let last =
        [&logged, &printed].into_iter().find_map(|text| text.lines().map(str::trim).rfind(|line| !line.is_empty()));
    Ok(Ran { last_words: last.unwrap_or_default().chars().take(QUOTED).collect(), printed, failure })
}
