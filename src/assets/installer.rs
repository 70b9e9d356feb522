//! Downloading a wheel with the user's own pip or uv, which know their mirror, proxy and credentials.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::settings::Settings;
use super::shell::{Outcome, Shell};
use crate::files;
use crate::progress::Progress;

/// Wheels are always those built for this Python, whichever the user has, so that one hash serves
/// a platform. The libraries in them do not use Python.
pub(crate) const PYTHON: &str = "3.12";
const PYTHONS: [(&str, &[&str]); 3] = [("python3", &[]), ("python", &[]), ("py", &["-3"])];

#[derive(Clone, Copy)]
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

    if let Some(mut pip) = find_pip(&shell)? {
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
        let hash = if sha256.is_empty() { String::new() } else { format!(" --hash=sha256:{sha256}") };
        files::replace(&scratch.join("pin.txt"), format!("{requirement}{hash}\n").as_bytes())?;
        let mut uv = shell.command("uv");
        uv.args(["pip", "install"]).args(common).args(["--python-platform", platform.target]);
        uv.args(["--target", "unpacked", "--requirement", "pin.txt"])
            .args((!hash.is_empty()).then_some("--require-hashes"));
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

fn find_pip(shell: &Shell) -> Result<Option<Command>> {
    for (program, arguments) in PYTHONS {
        let pip = || {
            let mut command = shell.command(program);
            // Nothing is installed, so no environment is needed.
            command.args(arguments).args(["-m", "pip"]).env("PIP_REQUIRE_VIRTUALENV", "0");
            command
        };
        if let Outcome::Succeeded = shell.run(pip().arg("--version"))? {
            return Ok(Some(pip()));
        }
    }
    Ok(None)
}
