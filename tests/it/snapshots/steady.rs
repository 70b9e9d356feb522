//! Runs whose every figure is the same each time, because `steady_agent.py` stands between the host and its agent.
//!
//! The host starts its own program as the agent, and Linux says that a program which was deleted while it runs is at
//! `<path> (deleted)`. So the host is started from a link that is gone by then, and a script waits under that name.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::transcript::{ROOT, Transcript, folded, opening, replace};
use crate::support::{Ran, skip, with_runtime};

const BENCHCTL: &str = env!("CARGO_BIN_EXE_benchctl");

/// The shell writes the script, since a file that any thread of this process has had open for writing may not start.
const START: &str = r#"
set -e
printf '#!/bin/sh\nexec %s "$@"\n' "$AGENT" > "$LINK (deleted)"
chmod +x "$LINK (deleted)"
ln "$0" "$LINK" 2> /dev/null || cp "$0" "$LINK"
exec 3< "$LINK"
rm "$LINK"
exec -a benchctl /proc/self/fd/3 "$@"
"#;

/// Enough of a job that times to show one replicate.
const STEPS_SHOWN: usize = 14;

pub(super) struct Steady {
    pub log: Transcript,
    /// Holds the link, the script and its notes.
    folder: TempDir,
    /// The words that start the script.
    agent: Vec<String>,
}

impl Steady {
    /// `None`, and the test is skipped, without ONNX Runtime or Python.
    pub(super) fn new() -> Option<Self> {
        // `python3` may be a slow script that only chooses an interpreter.
        static PYTHON: LazyLock<Option<String>> = LazyLock::new(|| {
            let output = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().ok()?;
            output.status.success().then(|| Ran::from(output).stdout.trim().to_owned())
        });
        let Some(python) = PYTHON.as_deref() else {
            skip("it needs python3");
            return None;
        };
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let script = format!("{ROOT}/tests/it/snapshots/steady_agent.py");
        let agent = [python, "-IS", &script, BENCHCTL, folder.path().to_str().unwrap()].map(String::from).to_vec();
        Some(Self { log: Transcript::live(with_runtime()?), folder, agent })
    }

    /// Writes `plan.toml`, with a fixed seed and so much time that no load on the machine shortens the protocol.
    pub(super) fn plan(&self, top: &str, rest: &str) {
        self.log.home.write("plan.toml", format!("{top}\n[protocol]\nseed = 7\ntime_limit = '1h'\n{rest}"));
    }

    pub(super) fn run(&mut self, line: &str) -> Ran {
        let home = &self.log.home;
        let mut command = Command::new("bash");
        command.args(["-c", START, BENCHCTL]).args(shlex::split(line).unwrap());
        command.current_dir(home.root()).env("NO_COLOR", "1").envs(home.env.iter().cloned());
        command.env("AGENT", shlex::try_join(self.agent.iter().map(String::as_str)).unwrap());
        command.env("LINK", self.folder.path().join("benchctl"));
        self.log.run_as(line, command)
    }

    /// Writes the file of a player that holds the models of a project. It borrows the runtime of an earlier local job.
    pub(super) fn player(&self, name: &str, project: &str) {
        let staged = self.log.home.path(&format!("{project}/Assets/Benchctl/staged.json"));
        let command = json!([&self.agent[..], &[staged.to_str().unwrap().to_owned()]].concat());
        self.log.home.write(&format!("devices/{name}.toml"), format!("kind = 'player'\ncommand = {command}"));
    }

    pub(super) fn forget_jobs(&self) {
        fs::remove_file(self.folder.path().join("jobs")).unwrap();
    }

    /// Adds the jobs that the host has written so far.
    pub(super) fn jobs(&mut self) {
        let written = fs::read_to_string(self.folder.path().join("jobs")).unwrap();
        let written = written.replace(self.log.home.root().canonicalize().unwrap().to_str().unwrap(), "[root]");
        let written = replace(&written, r#""(runtime|webgpu)":"[^"]*""#, |key| format!(r#""{}":"[library]""#, &key[1]));
        let written = replace(&written, r#""path":"/[^"]*/"#, |_| r#""path":"[cache]/"#.into());
        let written = replace(&written, "([0-9a-f]{8})[0-9a-f]{56}", |hash| format!("{}…", &hash[1]));
        let written = replace(&written, r#""id":"[0-9a-f]{8}""#, |_| r#""id":"[id]""#.into());
        let mut last = Value::Null;
        for (at, line) in written.lines().enumerate() {
            let mut job: Value = serde_json::from_str(line).unwrap();
            let steps = job["steps"].take();
            let steps: String = steps.as_array().unwrap().iter().map(|step| format!("{step}\n")).collect();
            let head = if job == last { "as the last, with the steps:".into() } else { folded(&job, 0) };
            self.log.add(&format!("job {}", at + 1), &format!("{head}\n{}", opening(&steps, STEPS_SHOWN)));
            last = job;
        }
    }
}
