//! Kind `android`: the agent runs on a phone, in an adb shell.

pub(crate) mod aar;
pub(crate) mod app;
pub(crate) mod binaries;
mod cache;
mod engines;
pub mod health;
mod heat;
pub mod launch;
pub mod properties;
pub(crate) mod session;

use crate::assets::Store;
use crate::device::Batch;
use crate::wire::backend::RuntimeId;
use aar::Abi;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::adb::{Adb, quote};
use super::file::{AndroidFile, Cores};
use super::reader::Reader;
use super::{Device, Ending, Host, Launch};
use crate::agent;
use crate::analysis::Finding;
use crate::wire::{Backend, Engine, Hash, Job, Libraries, Phone, Pinned, Tensors, Wanted};
use cache::Cache;
use session::{HOME, Session, pull_checked};

pub struct Android {
    cache: Cache,
    session: Session,
    /// The shell's words that start the agent, up to its own arguments.
    agent: String,
    libraries: Libraries,
    /// What has been pushed for the arms.
    engines: Vec<((RuntimeId, Wanted), Option<Engine>)>,
    store: Store,
}

impl Android {
    /// `needs_runtime` is false for a plan of kernels alone.
    pub fn open(file: &AndroidFile, needs_runtime: bool, host: &Host) -> Result<Self> {
        let mut session = Session::open(&file.reach, host)?;
        let piece = |given: &Option<PathBuf>, find: fn(Abi, &Store) -> Result<PathBuf>| {
            given.clone().map_or_else(|| find(Abi::named(&session.phone.abi)?, &host.store), Ok)
        };
        let program = piece(&file.agent, binaries::agent)?;
        let runtime = needs_runtime.then(|| piece(&file.runtime, binaries::runtime)).transpose()?;

        let mut cache =
            Cache::open(session.adb.clone(), host.store.clone(), file.cache_bytes, format!("{HOME}/cache"))?;
        let program = quote(&cache.put(&program, binaries::AGENT, &[])?);
        check_version(&session, &program)?;
        let mut library = |path: &Option<PathBuf>, name| {
            path.as_ref().map(|path| cache.put(path, name, &[]).map(PathBuf::from)).transpose()
        };
        let libraries = Libraries {
            runtime: library(&runtime, binaries::RUNTIME)?,
            webgpu: library(&file.webgpu, "libonnxruntime_providers_webgpu.so")?,
        };

        session.phone.pinned = file.cores.as_ref().map(|cores| pin(&session, cores)).transpose()?;
        let mut words = vec!["env".to_owned(), "ORT_DISABLE_TELEMETRY=1".to_owned()];
        words.extend(file.env.iter().map(|(name, value)| quote(&format!("{name}={value}"))));
        words.extend(session.phone.pinned.iter().map(|pinned| taskset(&pinned.cores)));
        words.extend([program, agent::SUBCOMMAND.to_owned()]);
        let mut android =
            Self { cache, session, agent: words.join(" "), libraries, engines: Vec::new(), store: host.store.clone() };
        android.tidy()?;
        Ok(android)
    }
}

fn check_version(session: &Session, program: &str) -> Result<()> {
    let said = session.adb.try_run(&format!("chmod 755 {program} && {program} {} --version", agent::SUBCOMMAND))?;
    let (abi, own) = (&session.phone.abi, agent::version());
    let rebuild = binaries::build_command(abi);
    ensure!(
        said.status == 0,
        "the agent does not run on it ({}); it must be built for {abi}, as by `{rebuild}`",
        said.stderr.trim()
    );
    ensure!(
        said.stdout.trim() == own,
        "its agent is `{}`, but this is `{own}`; build it again with `{rebuild}`",
        said.stdout.trim()
    );
    Ok(())
}

fn taskset(cores: &[u32]) -> String {
    format!("taskset {:x}", cores.iter().fold(0_u128, |mask, &core| mask | 1_u128.checked_shl(core).unwrap_or(0)))
}

fn pin(session: &Session, wanted: &Cores) -> Result<Pinned> {
    let (little, big) = properties::little_and_big(&session.adb.run(properties::CORES_COMMAND)?);
    if little == big && !matches!(wanted, Cores::Listed(_)) {
        session
            .adb
            .progress
            .warn("the phone's cores are all alike, or it does not say, so the agent may use any of them");
    }
    let (name, cores) = match wanted {
        Cores::Listed(cores) => {
            let absent = cores.iter().find(|core| !little.contains(core) && !big.contains(core));
            ensure!(absent.is_none(), "it has no core {}", absent.unwrap_or(&0));
            ("listed", cores.clone())
        }
        Cores::Big => ("big", big),
        Cores::Little => ("little", little),
    };
    session.adb.run(&format!("{} true", taskset(&cores))).context("cannot pin the agent to these cores")?;
    Ok(Pinned { to: name.into(), cores })
}

impl Device for Android {
    fn kind(&self) -> &'static str {
        "android"
    }

    fn stage(&mut self, input: &Tensors) -> Result<Hash> {
        self.cache.put_input(input.encode()?)
    }

    fn run(&mut self, mut job: Job, step_timeout: Duration) -> Result<Launch> {
        job.libraries = self.libraries.clone();
        for arm in job.used_arms() {
            let Some(key) = Backend::named(&arm.backend).map(|backend| (backend.runtime, arm.wanted.clone())) else {
                continue;
            };
            if self.engines.iter().all(|(known, _)| *known != key) {
                let (abi, adb) = (&self.session.phone.abi, &self.session.adb);
                self.engines.push((key.clone(), engines::push(key.0, &key.1, abi, &mut self.cache, adb, &self.store)?));
            }
            arm.engine = self.engines.iter().find(|(known, _)| *known == key).and_then(|(_, engine)| engine.clone());
        }
        let renamed = self.cache.put_job(&mut job, &format!("{HOME}/job"))?;
        let adb = &self.session.adb;
        let mut shell =
            adb.start(&format!("cd {HOME} && echo $$ >agent.pid && TMPDIR={HOME}/job exec {} {HOME}/job", self.agent))?;
        let mut reader = Reader::new(&job.id, step_timeout);
        let ending = loop {
            match adb.wait(shell.line())? {
                Some(line) if line.ends_with('\n') => match reader.take(&line)? {
                    Some(ending) => break ending,
                    None => continue,
                },
                Some(_) => continue,
                None => break Ending::Crashed(describe(shell.status())),
            }
        };
        if ending == Ending::Hung {
            adb.try_run(&format!("kill -9 $(cat {HOME}/agent.pid)"))?;
        }
        // The next job must not start beside an agent that is still freeing its memory.
        while adb.wait(shell.line())?.is_some() {}
        let cause = if matches!(ending, Ending::Crashed(_)) { crash_cause(adb)? } else { String::new() };
        Ok(reader.finish(ending, shell.stderr() + &cause, |file| self.fetch(file))?.renamed(&renamed))
    }

    fn fetch(&mut self, file: &Hash) -> Result<Vec<u8>> {
        pull_checked(&self.session.adb, &format!("{HOME}/job"), file)
    }

    fn tidy(&mut self) -> Result<()> {
        self.cache.release_inputs();
        let link = format!("ln -s {HOME}/cache job/{}", Job::INPUTS);
        self.session.adb.run(&format!("cd {HOME} && rm -rf job && mkdir job && {link}")).map(drop)
    }

    fn phone(&self) -> Option<Phone> {
        Some(self.session.phone.clone())
    }

    fn serial(&mut self) -> Option<String> {
        Some(self.session.adb.serial.clone())
    }

    fn before_batch(&mut self) -> Result<()> {
        self.session.heat.before_batch(&self.session.adb)
    }

    fn after_batch(&mut self) -> Result<Batch> {
        self.session.heat.after_batch(&self.session.adb)
    }

    fn rest(&mut self, longest: Duration) -> Result<bool> {
        self.session.heat.rest(longest, &self.session.adb)
    }

    fn take_conditions(&mut self) -> Vec<Finding> {
        [self.session.take_conditions(), vec![Finding::InShell]].concat()
    }
}

/// What Android logged of the agent's crash, as a last line for its log.
fn crash_cause(adb: &Adb) -> Result<String> {
    let command = format!("logcat -b crash -d -v raw | sed -n \"/^pid: $(cat {HOME}/agent.pid),/,/#00 /p\"");
    let report = adb.try_run(&command)?.stdout;
    let is_cause =
        |line: &&str| ["signal ", "Cause: ", "Abort message: ", "#00 "].iter().any(|start| line.starts_with(start));
    let lines: Vec<_> = report.lines().map(str::trim).filter(is_cause).collect();
    Ok(if lines.is_empty() { String::new() } else { format!("\n{}\n", lines.join("; ")) })
}

fn describe(status: Option<u8>) -> String {
    match status.unwrap_or(0) {
        137 => "it was killed, which is how Android ends a process when memory runs out".into(),
        status @ 129.. => format!("signal {}", status - 128),
        status => format!("exit status {status}"),
    }
}
