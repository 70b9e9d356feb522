//! Python packages at pinned versions, in a folder of benchctl's cache. The user's own packages are neither used nor changed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::cache;
use super::settings::Settings;
use super::shell::{self, Outcome, Shell};
use crate::files;
use crate::progress::Progress;
use crate::wire::Hash;

/// Tried in turn. uv fetches a Python if there is none.
const PYTHONS: [&[&str]; 7] = [
    &["python3"],
    &["python"],
    &["py", "-3"],
    &["python3.13"],
    &["python3.12"],
    &["python3.11"],
    &["uv", "run", "--no-project", "--python", "3.12", "python"],
];

/// Writes which Python this is, unless it is too old for the packages.
const INTRODUCE: &str = "import sys, sysconfig; assert sys.version_info >= (3, 11); open('python', 'w', encoding='utf-8')\
                         .write(f'{sys.implementation.cache_tag}-{sysconfig.get_platform()} {sys.executable}')";

/// An interpreter with its packages.
#[derive(Clone)]
pub(crate) struct Python {
    program: PathBuf,
    packages: PathBuf,
}

impl Python {
    /// `pins` are every package that is needed, each as `name==version`. They are installed on first use.
    pub(super) fn provide(name: &str, pins: &[&str], settings: &Settings, progress: &Progress) -> Result<Self> {
        let scratch = shell::scratch(settings)?;
        let shell = Shell { scratch: scratch.path(), settings, progress };
        let said = find(&shell)?.with_context(|| format!("the {name} needs Python 3.11 or later, or uv, on PATH"))?;
        let (kind, program) = said.split_once(' ').unwrap_or_default();
        let folder = format!("{name}-{}-{kind}", Hash::of(pins.concat().as_bytes()).short());
        let home = settings.cache.join(cache::Kind::Quantizer.folder());
        let python = Self { program: program.into(), packages: home.join(folder) };
        files::create_folder(&home)?;
        let _lock = files::lock(&home.join("lock"), || progress.check())?;
        cache::touch(&cache::manifest(&python.packages));
        if !cache::manifest(&python.packages).is_file() {
            progress.phase(format!("installing the {name}, once"));
            python.install(pins, &shell)?.map_err(|log| anyhow!("cannot install the {name}:\n{log}"))?;
            cache::write_manifest(&scratch.path().join("packages"))?;
            let installed = fs::rename(scratch.path().join("packages"), &python.packages);
            installed.map_err(|error| files::write_error(&python.packages, error))?;
        }
        Ok(python)
    }

    fn install(&self, pins: &[&str], shell: &Shell) -> Result<Result<(), String>> {
        let (mut pip, mut uv) = (shell.command(&self.program), shell.command("uv"));
        pip.args(["-m", "pip", "install", "--disable-pip-version-check", "--no-input"]);
        pip.envs([("PIP_REQUIRE_VIRTUALENV", "0"), ("PIP_USER", "0")]);
        uv.args(["pip", "install", "--compile-bytecode", "--python"]).arg(&self.program);
        let mut logs = Vec::new();
        for (name, mut command) in [("pip", pip), ("uv", uv)] {
            match shell.run(command.args(["--no-deps", "--only-binary", ":all:", "--target", "packages"]).args(pins))? {
                Outcome::Succeeded => return Ok(Ok(())),
                Outcome::Failed(log) => logs.push(format!("{name} failed:\n{log}")),
            }
        }
        Ok(Err(logs.join("\n")))
    }

    /// Runs `script` in the folder `scratch`. The inner error is what it printed last.
    pub(super) fn run(&self, script: &str, shell: &Shell) -> Result<Result<()>> {
        files::replace(&shell.scratch.join("script.py"), script.as_bytes())?;
        let mut command = shell.command(&self.program);
        command.args(["-S", "-B", "script.py"]).env("PYTHONPATH", &self.packages);
        // The order of Python's sets follows the seed. ONNX Runtime can send telemetry as it loads.
        command.envs([("PYTHONHASHSEED", "0"), ("ORT_DISABLE_TELEMETRY", "1"), ("PYTHONUTF8", "1")]);
        Ok(match shell.run(&mut command)? {
            Outcome::Succeeded => Ok(()),
            Outcome::Failed(log) => Err(anyhow!("{}", log.split_whitespace().collect::<Vec<_>>().join(" "))),
        })
    }
}

fn find(shell: &Shell) -> Result<Option<String>> {
    for words in PYTHONS {
        if let Outcome::Succeeded = shell.run(shell.command(words[0]).args(&words[1..]).args(["-c", INTRODUCE]))? {
            return Ok(fs::read_to_string(shell.scratch.join("python")).ok());
        }
    }
    Ok(None)
}
