//! Kind `player`: the Unity probe in a desktop player or an editor, followed through its log file.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::process::{Child, Command};

use super::file::{PLAYER, PlayerFile};
use super::folder::JobFolder;
use super::follow::{COPY, Follow};
use super::local::{describe, detached};
use super::{Device, Ending, Host, Launch};
use crate::files::write_error;
use crate::wire::{Hash, Job, Line, Tensors};

/// The argument that names the job's folder.
const JOB_FLAG: &str = "-benchctlJob";
const LOG: &str = "player.log";
/// Seldom enough not to disturb the player's timing.
const POLL: Duration = Duration::from_millis(50);
/// How long a player that has said its last word may take to quit. An editor takes longest.
const FAREWELL: Duration = Duration::from_secs(30);
/// How many lines that are not records are kept. The last are what explain a crash.
const KEPT_LINES: usize = 200;

pub(crate) struct Player {
    file: PlayerFile,
    folder: JobFolder,
    host: Host,
}

/// A log that is still being written.
#[derive(Default)]
struct Tail {
    file: Option<BufReader<File>>,
    line: Vec<u8>,
    kept: VecDeque<String>,
}

impl Tail {
    fn read(&mut self, folder: &JobFolder, follow: &mut Follow) {
        self.file = self.file.take().or_else(|| File::open(folder.path().join(LOG)).ok().map(BufReader::new));
        let Some(file) = &mut self.file else { return };
        while file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
            follow.add(&line);
            if Line::parse(&line).is_none() && !line.trim().is_empty() {
                self.kept.truncate(KEPT_LINES - 1);
                self.kept.push_front(line);
            }
        }
    }
}

impl Player {
    pub(crate) fn new(file: &PlayerFile, host: &Host) -> Result<Self> {
        Ok(Self { file: file.clone(), folder: JobFolder::new()?, host: host.clone() })
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap_or_default()).into_owned()
    }

    fn spawn(&self) -> Result<Child> {
        let (PlayerFile { program, arguments, folder, env, .. }, job) = (&self.file, self.folder.path());
        for earlier in [LOG, COPY] {
            fs::remove_file(job.join(earlier)).ok();
        }
        let printed = File::create(job.join("printed")).map_err(|error| write_error(job, error))?;
        let mut command = Command::new(program);
        command.args(arguments).arg("-logFile").arg(job.join(LOG)).arg(JOB_FLAG).arg(job).envs(env).current_dir(folder);
        detached(&mut command).stdout(printed.try_clone()?).stderr(printed);
        command
            .spawn()
            .with_context(|| format!("cannot start the player {}; build it, or mend `command`", program.display()))
    }

    async fn listen(&self, child: &mut Child, follow: &mut Follow, tail: &mut Tail) -> Result<Ending> {
        loop {
            let exit = tokio::time::timeout(POLL, child.wait()).await.ok().transpose()?;
            self.host.progress.check()?;
            tail.read(&self.folder, follow);
            if exit.is_some() || follow.doubts_the_log() {
                follow.add(&self.text(COPY));
            }
            if let Some(ending) = follow.ending(exit.map(|status| describe(Some(status)))) {
                return Ok(ending);
            } else if follow.silence() > self.file.timeout {
                let timeout = humantime::format_duration(self.file.timeout);
                return Ok(Ending::Crashed(format!("it was silent for its `timeout` of {timeout}")));
            }
        }
    }

    async fn launch(&self, job: &Job, step_timeout: Duration) -> Result<Launch> {
        let (mut child, mut follow, mut tail) = (self.spawn()?, Follow::new(&job.id, step_timeout), Tail::default());
        let ending = self.listen(&mut child, &mut follow, &mut tail).await;
        if matches!(ending, Ok(Ending::Finished)) {
            tokio::select! {
                _ = tokio::time::timeout(FAREWELL, child.wait()) => {}
                () = self.host.progress.stopped() => {}
            }
        }
        if let Some(pid) = child.id() {
            end_descendants(Pid::from_u32(pid));
            child.kill().await.context("cannot stop the player")?;
        }
        let log = self.text("printed") + &tail.kept.into_iter().rev().collect::<String>();
        match ending? {
            Ending::Crashed(how) if !follow.has_begun() => bail!(
                "the player sent no record ({how}), and its last line was `{}`; check that the probe is built into it",
                log.lines().next_back().unwrap_or_default().trim()
            ),
            ending => {
                follow.fill_gaps(|| Ok(self.text(COPY)))?;
                follow.finish(ending, log, |file| self.folder.read_output(file))
            }
        }
    }
}

/// A player may have been started through a wrapper, such as `xvfb-run`.
fn end_descendants(pid: Pid) {
    let Ok(mut system) = System::new() else { return };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    let mut family = vec![pid];
    while let Some(process) = (system.processes().values()).find(|process| {
        !family.contains(&process.pid()) && process.parent().is_some_and(|parent| family.contains(&parent))
    }) {
        process.kill();
        family.push(process.pid());
    }
}

impl Device for Player {
    fn kind(&self) -> &'static str {
        PLAYER
    }

    fn stage(&mut self, input: &Tensors) -> Result<Hash> {
        self.folder.write_input(input)
    }

    fn run(&mut self, job: Job, step_timeout: Duration) -> Result<Launch> {
        self.host.progress.check()?;
        self.folder.write_job(&job)?;
        self.host.tokio.block_on(self.launch(&job, step_timeout))
    }

    fn fetch(&mut self, file: &Hash) -> Result<Vec<u8>> {
        self.folder.read_output(file)
    }

    fn tidy(&mut self) -> Result<()> {
        self.folder = JobFolder::new()?;
        Ok(())
    }
}
