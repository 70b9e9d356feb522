//! One launch of an app, and the lines that it logs.
//!
//! The log holds only 256 KiB, so it is streamed from before the launch. A mark of benchctl's own
//! tells the stream's old lines from its new ones, whatever the phone's clock says.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::session::HOME;
use crate::device::adb::{Adb, Shell, quote};
use crate::device::file::AppFile;
use crate::scrape::logcat::{Line, Parser};

const MARK_TAG: &str = "benchctl-mark";

/// Under these, Android explains a crash or says that lines were lost.
const SYSTEM_TAGS: [&str; 5] = ["AndroidRuntime", "libc", "CRASH", "chatty", "liblog"];

/// After this long without a line, it is asked whether the app still runs.
const GLANCE: Duration = Duration::from_millis(500);

/// Long enough for the keyguard to go, or for an app to start.
const A_MOMENT: Duration = Duration::from_secs(5);

/// The app's last lines, which explain a crash.
const LAST_LINES: usize = 3;

pub enum Heard {
    Message(String),
    /// The log says that it left out this many of the app's lines.
    Lost(u64),
    /// The app runs, and has said nothing for a moment.
    Quiet,
    /// The app has ended, and all its lines have been given.
    Gone,
}

/// Dropping it stops the app.
pub struct Launch<'a> {
    adb: &'a Adb,
    app: &'a AppFile,
    logcat: Shell,
    parser: Parser,
    /// Unknown for an app that ended before it could be asked for.
    pid: Option<u32>,
    /// Other apps may log under the same tag.
    earlier: HashSet<u32>,
    pending: VecDeque<Line>,
    gone: bool,
    crashed: bool,
    last: VecDeque<String>,
}

impl<'a> Launch<'a> {
    /// `extras` are words for `am start`, already quoted.
    pub fn start(adb: &'a Adb, app: &'a AppFile, extras: &str) -> Result<Self> {
        ensure_unlocked(adb)?;
        let package = quote(&app.package);
        let processes =
            adb.run(&format!("echo {package} >{HOME}/app && am force-stop {package} && cd /proc && echo [0-9]*"))?;
        let earlier = processes.split_whitespace().filter_map(|name| name.parse().ok()).collect();
        // logcat's filters cannot name a tag that holds a space or a colon.
        let tags = SYSTEM_TAGS.into_iter().chain([MARK_TAG, &app.tag]).map(|tag| quote(&format!("{tag}:V")));
        let filter = if app.tag.contains([' ', ':', ',']) {
            String::new()
        } else {
            tags.collect::<Vec<_>>().join(" ") + " '*:S'"
        };
        // On an empty log, `-T` never shows what comes later.
        let logcat = adb.start(&format!(
            "log -t {MARK_TAG} start; exec logcat -v threadtime -b main -b crash -b events -T 1 {filter}"
        ))?;
        let (parser, pending, last) = Default::default();
        let mut launch =
            Self { adb, app, logcat, parser, pid: None, earlier, pending, gone: false, crashed: false, last };
        launch.catch_up()?;
        launch.pending.clear();

        start_activity(adb, app, extras)?;
        let start = Instant::now();
        while launch.pid.is_none() && !launch.pending.iter().any(|line| launch.is_own(line)) {
            ensure!(
                start.elapsed() < adb.timeout,
                "{} did not start, or ended at once without a line under the tag `{}`",
                app.package,
                app.tag
            );
            launch.pid = launch.running()?;
            while let Some(line) = launch.read(Duration::from_millis(20))? {
                launch.pending.push_back(line);
            }
        }
        launch.pid = launch.pid.or(launch.running()?);
        Ok(launch)
    }

    fn running(&self) -> Result<Option<u32>> {
        let said = self.adb.try_run(&format!("pidof {}", quote(&self.app.package)))?.stdout;
        Ok(said.split_whitespace().next().and_then(|pid| pid.parse().ok()))
    }

    /// The next line, unless none comes in time.
    fn read(&mut self, patience: Duration) -> Result<Option<Line>> {
        loop {
            let line =
                self.adb.wait(async { tokio::time::timeout(patience, self.logcat.line()).await.ok().transpose() })?;
            let Some(line) = line else { return Ok(None) };
            let line = line.with_context(|| {
                format!("its log stream ended, so lines may be lost: {}", self.logcat.stderr().trim())
            })?;
            if let Some(line) = self.parser.take(&line) {
                return Ok(Some(line));
            }
        }
    }

    /// Reads all that has been logged until now.
    fn catch_up(&mut self) -> Result<()> {
        let (mark, start) = (format!("{:016x}", rand::random::<u64>()), Instant::now());
        while start.elapsed() < self.adb.timeout {
            self.adb.run(&format!("log -t {MARK_TAG} {mark}"))?;
            while let Some(line) = self.read(GLANCE / 2)? {
                if line.message == mark {
                    return Ok(());
                }
                self.pending.push_back(line);
            }
        }
        bail!("nothing reaches its log; turn logging on in its developer options")
    }

    fn is_own(&self, line: &Line) -> bool {
        let is_new = |pid| self.pid.map_or(!self.earlier.contains(&pid), |own| own == pid);
        line.pid.is_some_and(is_new)
            && line.tag.as_deref().is_some_and(|tag| tag == self.app.tag || SYSTEM_TAGS.contains(&tag))
    }

    pub fn hear(&mut self) -> Result<Heard> {
        let start = Instant::now();
        loop {
            let line = match self.pending.pop_front() {
                None if self.gone => return Ok(Heard::Gone),
                None => self.read(GLANCE)?,
                line => line,
            };
            if let Some(line) = line.filter(|line| self.is_own(line)) {
                if let Some(count) = line.lost() {
                    return Ok(Heard::Lost(count));
                }
                self.remember(&line.message);
                if line.tag.as_deref() == Some(&self.app.tag) {
                    return Ok(Heard::Message(line.message));
                }
                // A crashed app can live on behind its dialog.
                self.crashed |= line.message.contains("FATAL EXCEPTION") || line.message.contains("Fatal signal");
            } else if start.elapsed() >= GLANCE && self.pending.is_empty() && !self.gone {
                if !self.crashed && self.running()?.is_some_and(|pid| self.pid.is_none_or(|own| own == pid)) {
                    return Ok(Heard::Quiet);
                }
                self.catch_up()?;
                self.gone = true;
            }
        }
    }

    fn remember(&mut self, message: &str) {
        // A stack's frames would push out its cause.
        if !message.trim_start().starts_with("at ") && !message.contains("BENCHCTL/") {
            self.last.push_back(message.to_owned());
            self.last.drain(..self.last.len().saturating_sub(LAST_LINES));
        }
    }

    pub(crate) fn last_lines(&self) -> String {
        Vec::from(self.last.clone()).join(" | ")
    }
}

impl Drop for Launch<'_> {
    fn drop(&mut self) {
        let (adb, command) = (self.adb, format!("am force-stop {}; rm -f {HOME}/app", quote(&self.app.package)));
        let _ = adb.wait_briefly(async {
            let mut shell = Shell::start(adb.server, &adb.serial, &command).await?;
            while shell.line().await?.is_some() {}
            Ok(())
        });
    }
}

fn start_activity(adb: &Adb, app: &AppFile, extras: &str) -> Result<()> {
    let started =
        adb.try_run(&format!("am start -n {} {extras}", quote(&format!("{}/{}", app.package, app.activity))))?;
    let said = format!("{}{}", started.stdout, started.stderr);
    match start_error(&said).or((started.status != 0).then_some(said.trim())) {
        Some(error) => bail!("cannot start {}: {error}; check `package`, `activity` and `apk`", app.package),
        None => Ok(()),
    }
}

/// Waking the screen leaves the keyguard up, and an app behind it is paused.
fn ensure_unlocked(adb: &Adb) -> Result<()> {
    let is_locked = || {
        let policy = adb.try_run("dumpsys window policy")?.stdout;
        let keyguard = policy.split_once("KeyguardServiceDelegate").unwrap_or_default().1;
        anyhow::Ok(keyguard.split_whitespace().find_map(|word| word.strip_prefix("showing=")) == Some("true"))
    };
    let start = Instant::now();
    while is_locked()? {
        ensure!(
            start.elapsed() < A_MOMENT,
            "its screen is locked, which pauses the app; unlock it, or set its screen lock to None or Swipe"
        );
        adb.try_run("input keyevent KEYCODE_WAKEUP; wm dismiss-keyguard; sleep 0.3")?;
    }
    Ok(())
}

/// An app may be unable to use a folder of its own that the shell made, so its first launch must make `folder`.
pub(super) fn make_own_folder(adb: &Adb, app: &AppFile, folder: &str) -> Result<()> {
    let exists = || anyhow::Ok(adb.try_run(&format!("test -d {}", quote(folder)))?.status == 0);
    if exists()? {
        return Ok(());
    }
    ensure_unlocked(adb)?;
    adb.run(&format!("echo {} >{HOME}/app", quote(&app.package)))?;
    start_activity(adb, app, "")?;
    let start = Instant::now();
    // Some apps ask for their folder only once they have a job.
    while !exists()? && start.elapsed() < A_MOMENT {
        std::thread::sleep(GLANCE / 5);
    }
    adb.run(&format!("am force-stop {}", quote(&app.package))).map(drop)
}

/// `am` may exit with 0 after an error, and says `Status: timeout` of an app that runs.
pub fn start_error(said: &str) -> Option<&str> {
    said.lines().map(str::trim).rfind(|line| line.starts_with("Error") || line.contains("Exception:"))
}

/// Why `pm install` failed, unless it says that it succeeded.
pub fn install_error(said: &str) -> Option<String> {
    if said.lines().any(|line| line.trim() == "Success") {
        return None;
    }
    let reason = said.split_once("Failure [").map_or(said, |(_, rest)| rest).trim().trim_end_matches(']');
    let signed_otherwise = reason.contains("UPDATE_INCOMPATIBLE") || reason.contains("VERSION_DOWNGRADE");
    Some(format!("{reason}{}", if signed_otherwise { "; uninstall the app first, which deletes its data" } else { "" }))
}
