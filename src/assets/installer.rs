//! Downloading a wheel with the user's own pip or uv, which know their mirror, proxy and credentials.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::settings::Settings;
use crate::files;
use crate::progress::Progress;

/// Wheels are always those built for this Python, whichever the user has, so that one hash serves
/// a platform. The libraries in them do not use Python.
pub(crate) const PYTHON: &str = "3.12";
const PYTHONS: [(&str, &[&str]); 3] = [("python3", &[]), ("python", &[]), ("py", &["-3"])];
/// How soon a wait notices Ctrl-C.
const POLL: Duration = Duration::from_millis(25);
/// Enough of an installer's last lines to hold the cause after its summary.
const LOG_LINES: usize = 4;

pub(crate) struct Platform {
    pub os: &'static str,
    pub arch: &'static str,
    /// As pip's `--platform` takes it.
    pub tag: &'static str,
    /// As uv's `--python-platform` takes it.
    pub target: &'static str,
}

impl Platform {
    pub(crate) const LINUX_X64: Self = Self::new("linux", "x86_64", "manylinux_2_28_x86_64", "x86_64-manylinux_2_28");
    pub(crate) const LINUX_ARM64: Self =
        Self::new("linux", "aarch64", "manylinux_2_28_aarch64", "aarch64-manylinux_2_28");
    pub(crate) const MACOS_X64: Self = Self::new("macos", "x86_64", "macosx_13_0_x86_64", "x86_64-apple-darwin");
    pub(crate) const MACOS_ARM64: Self = Self::new("macos", "aarch64", "macosx_14_0_arm64", "aarch64-apple-darwin");
    pub(crate) const WINDOWS_X64: Self = Self::new("windows", "x86_64", "win_amd64", "x86_64-pc-windows-msvc");
    pub(crate) const WINDOWS_ARM64: Self = Self::new("windows", "aarch64", "win_arm64", "aarch64-pc-windows-msvc");

    const fn new(os: &'static str, arch: &'static str, tag: &'static str, target: &'static str) -> Self {
        Self { os, arch, tag, target }
    }
}

pub(crate) enum Download {
    /// The wheel itself, not yet checked.
    Archive(PathBuf),
    /// The folder into which uv, which cannot hand over a wheel, unpacked one that had the pinned hash.
    Verified(PathBuf),
}

enum Outcome {
    Succeeded,
    Failed(String),
}

struct Shell<'a> {
    scratch: &'a Path,
    settings: &'a Settings,
    progress: &'a Progress,
}

/// Fetches into `scratch`, an empty folder, with the first pip that is found, else with uv.
pub(crate) fn download(
    requirement: &str,
    platform: &Platform,
    sha256: &str,
    scratch: &Path,
    settings: &Settings,
    progress: &Progress,
) -> Result<Download> {
    let shell = Shell { scratch, settings, progress };
    let common = ["--no-deps", "--only-binary", ":all:", "--python-version", PYTHON];
    let mut failures = Vec::new();

    if let Some(mut pip) = shell.find_pip()? {
        pip.arg("download").args(common).args(["--implementation", "cp", "--platform", platform.tag]);
        pip.args(["--dest", "wheel", "--disable-pip-version-check", "--no-input", requirement]);
        match shell.run(&mut pip)? {
            Outcome::Succeeded => {
                let file = fs::read_dir(scratch.join("wheel")).into_iter().flatten().flatten().next();
                return Ok(Download::Archive(file.context("pip reported success but saved no wheel")?.path()));
            }
            Outcome::Failed(log) => failures.push(format!("pip failed:\n{log}")),
        }
    }
    if let Outcome::Succeeded = shell.run(shell.command("uv").arg("--version"))? {
        files::replace(&scratch.join("pin.txt"), format!("{requirement} --hash=sha256:{sha256}\n").as_bytes())?;
        let mut uv = shell.command("uv");
        uv.args(["pip", "install"]).args(common).args(["--python-platform", platform.target]);
        uv.args(["--target", "unpacked", "--require-hashes", "--requirement", "pin.txt"]);
        // uv assumes an older macOS than the newest wheels are tagged for.
        uv.env("MACOSX_DEPLOYMENT_TARGET", "14.0");
        match shell.run(&mut uv)? {
            Outcome::Succeeded => return Ok(Download::Verified(scratch.join("unpacked"))),
            Outcome::Failed(log) => failures.push(format!("uv failed:\n{log}")),
        }
    }
    if failures.is_empty() {
        bail!(
            "it comes in a Python wheel, and neither Python with pip nor uv is on PATH. Install either one \
             (`apt install python3-pip`, `brew install uv` or `winget install astral-sh.uv`) and run again."
        );
    }
    bail!(
        "{}\nCheck the network, the package index and the free space in {}, and run again.",
        failures.join("\n"),
        settings.cache.display()
    )
}

impl Shell<'_> {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        // Here no file of the user's can shadow a Python module, and what a killed installer leaves is removed.
        command.current_dir(self.scratch).envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, self.scratch)));
        command.envs(self.settings.search_path.iter().map(|path| ("PATH", path)));
        command
    }

    fn find_pip(&self) -> Result<Option<Command>> {
        for (program, arguments) in PYTHONS {
            let pip = || {
                let mut command = self.command(program);
                // Nothing is installed, so no environment is needed.
                command.args(arguments).args(["-m", "pip"]).env("PIP_REQUIRE_VIRTUALENV", "0");
                command
            };
            if let Outcome::Succeeded = self.run(pip().arg("--version"))? {
                return Ok(Some(pip()));
            }
        }
        Ok(None)
    }

    fn run(&self, command: &mut Command) -> Result<Outcome> {
        let path = self.scratch.join("log");
        let log = File::create(&path).map_err(|error| files::write_error(&path, error))?;
        let mut child = match command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn() {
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
