//! Runs the user's own tools, such as pip or Maven, in a scratch folder and no longer than until Ctrl-C.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;

use super::settings::Settings;
use crate::files;
use crate::progress::Progress;

/// How soon a wait notices Ctrl-C.
const POLL: Duration = Duration::from_millis(25);

/// Enough of a tool's last lines to hold the cause after its summary.
const LOG_LINES: usize = 4;

pub(super) enum Outcome {
    Succeeded,
    Failed(String),
}

pub(super) struct Shell<'a> {
    pub scratch: &'a Path,
    pub settings: &'a Settings,
    pub progress: &'a Progress,
}

/// A new folder in the cache, from which a file can be renamed into place.
pub(super) fn scratch(settings: &Settings) -> Result<TempDir> {
    files::create_folder(&settings.cache)?;
    let made = tempfile::Builder::new().prefix(".fetch-").tempdir_in(&settings.cache);
    let made = made.and_then(|folder| File::create(folder.path().join(super::cache::OWN_FOLDER)).map(|_| folder));
    made.map_err(|error| files::write_error(&settings.cache, error))
}

impl Shell<'_> {
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // Here no file of the user's can shadow a Python module, and what a killed installer leaves is removed.
        command.current_dir(self.scratch).envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, self.scratch)));
        command.envs(self.settings.search_path.iter().map(|path| ("PATH", path)));
        command
    }

    pub(super) fn run(&self, command: &mut Command) -> Result<Outcome> {
        let path = self.scratch.join("log");
        let log = File::create(&path).map_err(|error| files::write_error(&path, error))?;
        let mut child = match command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn() {
            Ok(child) => Owned(child),
            Err(error) => return Ok(Outcome::Failed(error.to_string())),
        };
        let status = loop {
            let status = child.0.try_wait()?;
            // Ctrl-C reaches the child too, and its failure then is not the news.
            self.progress.check()?;
            match status {
                Some(status) => break status,
                None => thread::sleep(POLL),
            }
        };
        if status.success() {
            return Ok(Outcome::Succeeded);
        }
        let log = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let lines: Vec<_> = log.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        Ok(Outcome::Failed(match &lines[lines.len().saturating_sub(LOG_LINES)..] {
            [] => format!("  {status}, with no message; the disk may be full"),
            last => format!("  {}", last.join("\n  ")),
        }))
    }
}

/// A child that does not outlive its owner.
struct Owned(Child);

impl Drop for Owned {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            self.0.wait().ok();
        }
    }
}
