//! A process can hold one ONNX Runtime, so each other version runs in a helper: a second agent, which reads the same job,
//! and takes a step when it is told its number.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::link::Link;
use crate::clock::Clock;
use crate::wire::backend::RuntimeId;
use crate::wire::{Backend, Engine, Job, JobArm, Line, Record, Step};

/// The first argument that makes the binary an agent.
pub const SUBCOMMAND: &str = "agent";

/// Makes an agent a helper, and names its library.
const LIBRARY: &str = "BENCHCTL_HELPER_LIBRARY";
/// A helper prints this line whenever it waits for a step.
const READY: &str = "benchctl helper ready";

/// The library of an arm that cannot run in the job's own process.
pub(super) fn other_library<'a>(job: &Job, arm: &'a JobArm) -> Option<&'a PathBuf> {
    let is_onnx = Backend::named(&arm.backend).is_some_and(|backend| backend.runtime == RuntimeId::OnnxRuntime);
    match &arm.engine {
        Some(Engine::Library { path, .. }) if is_onnx && job.libraries.runtime.as_ref() != Some(path) => Some(path),
        _ => None,
    }
}

/// In a helper, this makes the job its own, and gives its steps as they are asked for.
pub(super) fn become_one(job: &mut Job) -> Option<impl Iterator<Item = usize> + use<>> {
    let library = PathBuf::from(std::env::var_os(LIBRARY)?);
    let is_own = Vec::from_iter(job.arms.iter().map(|arm| other_library(job, arm) == Some(&library)));
    job.arms.iter_mut().zip(is_own).filter(|(_, is_own)| !is_own).for_each(|(arm, _)| arm.backend.clear());
    job.libraries.runtime = Some(library);
    let mut asked = io::stdin().lines();
    Some(std::iter::from_fn(move || {
        writeln!(io::stdout(), "{READY}").ok()?;
        asked.next()?.ok()?.parse().ok()
    }))
}

#[derive(Default)]
pub(super) struct Helpers {
    all: Vec<Helper>,
    /// Whether every arm that the job uses is a helper's.
    have_every_arm: bool,
}

pub(super) struct Helper {
    arms: Vec<usize>,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// Why it could not open its library. That is its first arm's failure.
    fault: Option<anyhow::Error>,
}

impl Helpers {
    /// Returns once each has opened its library, so that no start-up disturbs a pass.
    pub(super) fn start(job: &Job, folder: &Path) -> Result<Self> {
        let mut by_library = std::collections::BTreeMap::<_, Vec<usize>>::new();
        for arm in job.steps.iter().filter_map(Step::arm) {
            by_library.entry(job.arms.get(arm).and_then(|arm| other_library(job, arm))).or_default().push(arm);
        }
        let have_every_arm = by_library.remove(&None).is_none();
        let start = |(library, arms): (Option<&PathBuf>, _)| {
            let mut command = Command::new(std::env::current_exe()?);
            command.arg(SUBCOMMAND).arg(folder).envs(library.map(|library| (LIBRARY, library)));
            let mut child =
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start a second agent")?;
            let lines = BufReader::new(child.stdout.take().context("the second agent has no pipe")?).lines();
            let mut helper = Helper { arms, child, lines, fault: None };
            helper.fault = helper.listen(|_| ()).err();
            Ok(helper)
        };
        Ok(Self { all: by_library.into_iter().map(start).collect::<Result<_>>()?, have_every_arm })
    }

    /// Memory is measured with one arm in a job, in that arm's process.
    pub(super) fn of(&mut self, step: &Step) -> Option<&mut Helper> {
        match step.arm() {
            Some(arm) => self.all.iter_mut().find(|helper| helper.arms.contains(&arm)),
            None => self.all.first_mut().filter(|helper| self.have_every_arm && helper.fault.is_none()),
        }
    }
}

impl Helper {
    pub(super) fn take(&mut self, step: usize, clock: &dyn Clock, link: &dyn Link) -> Result<Option<Record>> {
        self.fault.take().map_or(Ok(()), Err)?;
        // If it has died, listening says how.
        self.child.stdin.iter_mut().for_each(|stdin| _ = stdin.write_all(format!("{step}\n").as_bytes()));
        let answer = self.listen(|busy| link.busy_since(Some(clock.now().saturating_sub(busy))));
        link.busy_since(None);
        answer
    }

    /// Reads until it is ready again. `beat` is told how long its current load or pass has taken.
    fn listen(&mut self, beat: impl Fn(Duration)) -> Result<Option<Record>> {
        let mut answer = None;
        for line in self.lines.by_ref().map_while(Result::ok) {
            match Line::parse(&line).transpose()?.map(|line| line.record) {
                None if line == READY => return Ok(answer),
                Some(Record::Beat { busy_ns }) => beat(Duration::from_nanos(busy_ns)),
                Some(Record::Failed { message, .. }) => bail!(message),
                Some(record) if record.step().is_some() || matches!(record, Record::Long { .. }) => {
                    answer = Some(record)
                }
                _ => {}
            }
        }
        bail!("its version of the runtime crashed ({})", self.child.wait()?)
    }
}

impl Drop for Helper {
    /// It ends when its input does.
    fn drop(&mut self) {
        self.child.stdin.take();
        self.lines.by_ref().map_while(Result::ok).for_each(drop);
        let _ = self.child.wait();
    }
}
