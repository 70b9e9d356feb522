//! This machine: the agent is a child process, and records come over its stdout.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::folder::JobFolder;
use super::reader::Reader;
use super::{Device, Ending, Host, Launch};
use crate::assets::Store;
use crate::progress::{Interrupted, Progress};
use crate::wire::{Backend, Hash, Job, Libraries, Tensors};
use crate::{agent, runtime};

/// Heartbeats have a thread of their own, so an agent that is silent for this long, and for longer
/// than `step_timeout`, is frozen whole.
const SILENCE: Duration = Duration::from_secs(10);

/// How long an agent that has said its last word may take to exit.
const FAREWELL: Duration = Duration::from_secs(5);

/// The most of one launch's stderr that is kept. The end is what explains a crash.
const LOG_BYTES: usize = 1 << 16;

pub struct Local {
    agent: PathBuf,
    libraries: Libraries,
    store: Store,
    folder: JobFolder,
    progress: Progress,
    tokio: Handle,
}

impl Local {
    /// Its methods block, so they must be called from outside `tokio`'s own threads.
    pub fn new(libraries: Libraries, Host { store, progress, tokio }: Host) -> Result<Self> {
        let agent = std::env::current_exe().context("cannot find benchctl's own program")?;
        Ok(Self { agent, libraries, store, folder: JobFolder::new()?, progress, tokio })
    }

    fn spawn(&self) -> Result<Child> {
        let mut command = Command::new(&self.agent);
        command.arg(agent::SUBCOMMAND).arg(self.folder.path()).env("ORT_DISABLE_TELEMETRY", "1");
        detached(&mut command).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().with_context(|| format!("cannot start the agent {}", self.agent.display()))
    }

    async fn launch(&self, job: &Job, step_timeout: Duration) -> Result<Launch> {
        let mut child = self.spawn()?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("the agent has no pipes")?;
        let log = tokio::spawn(tail(stderr));
        let mut reader = Reader::new(&job.id, step_timeout);
        let heard = tokio::select! {
            heard = listen(stdout, &mut reader, step_timeout.max(SILENCE)) => heard,
            () = self.progress.stopped() => Err(Interrupted.into()),
        };
        let leaving = matches!(heard, Ok(None | Some(Ending::Finished)));
        let status = if leaving { timeout(FAREWELL, child.wait()).await.ok().transpose()? } else { None };
        if status.is_none() {
            child.kill().await.context("cannot stop the agent")?;
        }
        let log = timeout(FAREWELL, log).await.ok().and_then(Result::ok).unwrap_or_default();
        let ending = heard?.unwrap_or_else(|| Ending::Crashed(describe(status)));
        reader.finish(ending, log, |file| self.folder.read_output(file))
    }
}

/// Out of the terminal's group, so that Ctrl-C reaches the host alone and is not taken for a crash.
pub(super) fn detached(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    command.process_group(0);
    #[cfg(windows)]
    command.creation_flags(0x200 /* CREATE_NEW_PROCESS_GROUP */);
    command.stdin(Stdio::null()).kill_on_drop(true)
}

/// Reads until the launch's ending is known, or with `None` until the agent closes its output.
async fn listen(stdout: impl AsyncRead + Unpin, reader: &mut Reader, silence: Duration) -> Result<Option<Ending>> {
    let mut stdout = BufReader::new(stdout);
    let mut line = Vec::new();
    loop {
        line.clear();
        let Ok(read) = timeout(silence, stdout.read_until(b'\n', &mut line)).await else {
            return Ok(Some(Ending::Hung));
        };
        read.context("cannot read from the agent")?;
        if !line.ends_with(b"\n") {
            return Ok(None);
        }
        if let Some(ending) = reader.take(&String::from_utf8_lossy(&line))? {
            return Ok(Some(ending));
        }
    }
}

async fn tail(stream: impl AsyncRead + Unpin) -> String {
    let mut stream = BufReader::new(stream);
    let mut kept = Vec::new();
    while stream.read_until(b'\n', &mut kept).await.is_ok_and(|read| read > 0) {
        if kept.len() > 2 * LOG_BYTES {
            kept.drain(..kept.len() - LOG_BYTES);
        }
    }
    String::from_utf8_lossy(&kept).into_owned()
}

pub(super) fn describe(status: Option<ExitStatus>) -> String {
    let Some(status) = status else { return "it closed its output".into() };
    #[cfg(unix)]
    if std::os::unix::process::ExitStatusExt::signal(&status) == Some(9) {
        return format!("{status}, which is how the system ends a process when memory runs out");
    }
    status.to_string()
}

impl Device for Local {
    fn kind(&self) -> &'static str {
        "local"
    }

    fn stage(&mut self, input: &Tensors) -> Result<Hash> {
        self.folder.write_input(input)
    }

    fn run(&mut self, mut job: Job, step_timeout: Duration) -> Result<Launch> {
        self.progress.check()?;
        job.libraries = self.libraries.clone();
        for arm in job.used_arms() {
            if let Some(backend) = Backend::named(&arm.backend) {
                arm.engine = runtime::of(backend).engine(&arm.wanted, &self.store)?;
            }
        }
        self.folder.write_job(&job)?;
        self.tokio.block_on(self.launch(&job, step_timeout))
    }

    fn fetch(&mut self, file: &Hash) -> Result<Vec<u8>> {
        self.folder.read_output(file)
    }

    fn tidy(&mut self) -> Result<()> {
        self.folder = JobFolder::new()?;
        Ok(())
    }
}
