//! Talking to one device through an adb server. Every call has a deadline.

mod server;
mod shell;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Error, Result, anyhow, ensure};
use tokio::runtime::Handle;

use crate::progress::{Interrupted, Progress};
pub use server::{Listed, Server, parse_devices};
pub use shell::Shell;

/// Its methods block, so they must be called from outside `tokio`'s own threads.
#[derive(Clone)]
pub struct Adb {
    pub server: Server,
    pub serial: String,
    /// The longest silence from the device.
    pub timeout: Duration,
    pub progress: Progress,
    pub tokio: Handle,
    /// Once set, calls fail at once, so that cleaning up does not wait out the timeout again.
    silent: Arc<AtomicBool>,
}

#[derive(Debug)]
pub struct Output {
    pub status: u8,
    pub stdout: String,
    pub stderr: String,
}

/// One word for the device's shell, whatever it holds.
pub fn quote(word: &str) -> String {
    // Only a NUL cannot be quoted.
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}

impl Adb {
    pub fn new(server: Server, serial: &str, timeout: Duration, progress: Progress, tokio: Handle) -> Self {
        Self { server, serial: serial.to_owned(), timeout, progress, tokio, silent: Arc::default() }
    }

    fn silence(&self) -> Error {
        self.silent.store(true, Ordering::Relaxed);
        anyhow!(
            "it has not answered for {}, so it is frozen or unplugged; if it is only slow, raise its `timeout`",
            humantime::format_duration(self.timeout)
        )
    }

    fn ensure_answering(&self) -> Result<()> {
        if self.silent.load(Ordering::Relaxed) { Err(self.silence()) } else { Ok(()) }
    }

    /// Waits for something that needs the device, until its timeout or Ctrl-C.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.ensure_answering()?;
        self.tokio.block_on(async {
            tokio::select! {
                biased;
                () = self.progress.stopped() => Err(Interrupted.into()),
                result = tokio::time::timeout(self.timeout, work) => result.unwrap_or_else(|_| Err(self.silence())),
            }
        })
    }

    /// Waits for cleaning up, which goes on after Ctrl-C, but only briefly and not for a silent device.
    pub(crate) fn wait_briefly(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        const BRIEFLY: Duration = Duration::from_secs(4);
        self.ensure_answering()?;
        self.tokio.block_on(async { tokio::time::timeout(BRIEFLY, work).await })?
    }

    pub fn start(&self, command: &str) -> Result<Shell> {
        self.wait(Shell::start(self.server, &self.serial, command))
    }

    /// Runs a command to its end, whatever its status.
    pub(crate) fn try_run(&self, command: &str) -> Result<Output> {
        let (mut shell, mut stdout) = (self.start(command)?, String::new());
        self.wait(shell.close_stdin())?;
        while let Some(line) = self.wait(shell.line())? {
            stdout.push_str(&line);
        }
        Ok(Output { status: shell.status().unwrap_or(u8::MAX), stdout, stderr: shell.stderr() })
    }

    /// The output of a command that must succeed.
    pub fn run(&self, command: &str) -> Result<String> {
        let Output { status, stdout, stderr } = self.try_run(command)?;
        ensure!(!stderr.contains("No space left"), "its storage is full; free some space on it");
        ensure!(status == 0, "a command failed on it with status {status}: {}", format!("{stderr}{stdout}").trim());
        Ok(stdout)
    }
}
