//! Kind `android-app`: an installed app follows benchctl's jobs, or logs timings of its own.

use crate::device::Batch;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use regex::Regex;

use super::binaries;
use super::cache::Cache;
use super::launch::{self, Heard};
use super::session::{HOME, Session, pull_checked};
use crate::analysis::Finding;
use crate::device::adb::quote;
use crate::device::file::AppFile;
use crate::device::follow::{COPY, Follow};
use crate::device::{Device, Ending, Host, Launch};
use crate::wire::{Hash, Job, Phone, Tensors, Wanted};

/// The intent extra that names the job's folder.
const JOB_EXTRA: &str = "benchctl_job";

pub struct App {
    /// In the app's own storage, the only place that it may both read and write. Opened by the first job.
    cache: Option<Cache>,
    pub session: Session,
    file: AppFile,
    host: Host,
}

impl App {
    /// The device as an app, if it is one: only an app times models by itself.
    pub fn of(device: &mut dyn Device) -> Option<&mut Self> {
        (device as &mut dyn std::any::Any).downcast_mut()
    }

    pub(crate) const KIND: &str = "android-app";

    pub fn open(file: &AppFile, host: &Host) -> Result<Self> {
        let session = Session::open(&file.reach, host)?;
        if let Some(apk) = &file.apk {
            let remote =
                Cache::open(session.adb.clone(), host.store.clone(), file.cache_bytes, format!("{HOME}/cache"))?.put(
                    apk,
                    "app.apk",
                    &[],
                )?;
            host.progress.phase(format!("installing {}", file.package));
            // Installing can be silent for longer than the device may be.
            let install =
                format!("while sleep 0.5; do echo; done & pm install -r -g -t {} 2>&1; kill $!", quote(&remote));
            if let Some(error) = launch::install_error(&session.adb.try_run(&install)?.stdout) {
                bail!("cannot install {}: {error}", apk.display());
            }
        }
        Ok(Self { cache: None, session, file: file.clone(), host: host.clone() })
    }

    fn folder(&self) -> String {
        format!("/sdcard/Android/data/{}/files/benchctl", self.file.package)
    }

    fn cache(&mut self) -> Result<&mut Cache> {
        let (adb, folder) = (&self.session.adb, format!("{}/{}", self.folder(), Job::INPUTS));
        if self.cache.is_none() {
            launch::make_own_folder(adb, &self.file, self.folder().trim_end_matches("/benchctl"))?;
        }
        let cache = self
            .cache
            .take()
            .map_or_else(|| Cache::open(adb.clone(), self.host.store.clone(), self.file.cache_bytes, folder), Ok)?;
        Ok(self.cache.insert(cache))
    }

    /// Launches an app that times itself, and gives its messages up to its `done` line.
    pub(crate) fn messages(&self, done: &Regex, longest: Duration) -> Result<Vec<String>> {
        let mut launch = launch::Launch::start(&self.session.adb, &self.file, "")?;
        let (start, mut heard, mut messages) = (Instant::now(), Instant::now(), Vec::new());
        let told = |launch: &launch::Launch| match launch.last_lines() {
            last if last.is_empty() => format!("it logged nothing under the tag `{}`", self.file.tag),
            last => format!("its last lines were: {last}"),
        };
        let words = humantime::format_duration;
        loop {
            ensure!(
                start.elapsed() < longest,
                "the app did not log its `done` line within step_timeout ({}); {}",
                words(longest),
                told(&launch)
            );
            match launch.hear()? {
                Heard::Message(message) => {
                    heard = Instant::now();
                    let is_last = done.is_match(&message);
                    messages.push(message);
                    if is_last {
                        return Ok(messages);
                    }
                }
                Heard::Lost(count) => bail!(
                    "the log left out {count} of the app's lines, which would thin the sample; log less often, and number the lines so that no two are equal"
                ),
                Heard::Gone => bail!("the app crashed or ended before its `done` line; {}", told(&launch)),
                Heard::Quiet => {
                    let timeout = self.file.reach.timeout;
                    ensure!(
                        heard.elapsed() < timeout,
                        "the app was silent for its `timeout` of {}; {}",
                        words(timeout),
                        told(&launch)
                    );
                }
            }
        }
    }

    /// Gathers a job's records until its end, a crash or a hang. Also gives the app's last lines.
    fn listen(&self, follow: &mut Follow) -> Result<(Ending, String)> {
        let (adb, folder) = (&self.session.adb, self.folder());
        let copy = || adb.try_run(&format!("cat {}", quote(&format!("{folder}/{COPY}")))).map(|said| said.stdout);
        let mut launch = launch::Launch::start(adb, &self.file, &format!("--es {JOB_EXTRA} {}", quote(&folder)))?;
        let ending = loop {
            let heard = launch.hear()?;
            match &heard {
                Heard::Message(message) => follow.add(message),
                Heard::Quiet if follow.doubts_the_log() => follow.add(&copy()?),
                Heard::Gone => follow.add(&copy()?),
                Heard::Lost(_) | Heard::Quiet => {}
            }
            if let Some(ending) = follow.ending(matches!(heard, Heard::Gone).then(|| "the app ended".into())) {
                break ending;
            }
            ensure!(
                follow.silence() < adb.timeout,
                "the app sent no record for its `timeout`; if it does not follow benchctl's jobs, give the model `log` in place of variants"
            );
        };
        follow.fill_gaps(copy)?;
        Ok((ending, launch.last_lines()))
    }
}

impl Device for App {
    fn kind(&self) -> &'static str {
        Self::KIND
    }

    fn stage(&mut self, input: &Tensors) -> Result<Hash> {
        self.cache()?.put_input(input.encode()?)
    }

    fn run(&mut self, mut job: Job, step_timeout: Duration) -> Result<Launch> {
        let other = job.used_arms().find(|arm| arm.wanted != Wanted::Usual).map(|arm| arm.name.clone());
        ensure!(
            other.is_none(),
            "an app brings its own runtime, so it cannot run {} on another",
            other.unwrap_or_default()
        );
        if let Some(runtime) = self.file.runtime.clone() {
            job.libraries.runtime = Some(self.cache()?.put(&runtime, binaries::RUNTIME, &[])?.into());
        }
        let folder = self.folder();
        let renamed = self.cache()?.put_job(&mut job, &folder)?;
        self.session.adb.run(&format!("rm -f {}", quote(&format!("{folder}/{COPY}"))))?;
        let mut follow = Follow::new(&job.id, step_timeout);
        let (ending, log) = self.listen(&mut follow)?;
        Ok(follow.finish(ending, log, |file| self.fetch(file))?.renamed(&renamed))
    }

    fn fetch(&mut self, file: &Hash) -> Result<Vec<u8>> {
        pull_checked(&self.session.adb, &self.folder(), file)
    }

    fn tidy(&mut self) -> Result<()> {
        self.cache()?.release_inputs();
        self.session.adb.run(&format!("rm -rf {}", quote(&format!("{}/{}", self.folder(), Job::OUTPUTS)))).map(drop)
    }

    fn phone(&self) -> Option<Phone> {
        Some(self.session.phone.clone())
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
        self.session.take_conditions()
    }

    fn serial(&mut self) -> Option<String> {
        Some(self.session.adb.serial.clone())
    }
}
