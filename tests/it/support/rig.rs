//! Runs a test inside the Android rig: two phone-shaped devices behind a real adb server, on a network of their own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use benchctl::assets::Store;
use benchctl::progress::Progress;

use super::{Ran, Scratch, skip, with_runtime};

pub(crate) const SERIALS: [&str; 2] = ["127.0.0.1:5555", "127.0.0.1:5557"];

const RIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rig/rig");

/// The exit status by which the rig tells its own failure from its command's.
const RIG_FAILED: i32 = 125;

/// Outside the rig, runs the calling test again inside it and gives `None`. Inside, gives a scratch
/// folder with the device files `one` and `two`. There is no network inside, so fetch files before this.
#[track_caller]
pub(crate) fn with_rig() -> Option<Scratch> {
    let mut scratch = with_runtime()?;
    if std::env::var_os("ANDROID_RIG_STATE").is_some() {
        scratch.env.push(("HF_HUB_OFFLINE".into(), "1".into()));
        scratch.device("one", 0, "");
        scratch.device("two", 1, "");
        return Some(scratch);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(RIG);
    command.arg("run").arg(std::env::current_exe().unwrap()).args(["--exact", &test]);
    match command.output().map(Ran::from) {
        Err(error) => skip(&format!("the Android rig cannot start: {error}")),
        Ok(ran) if ran.status == Some(RIG_FAILED) => {
            skip(&format!("the Android rig cannot start: {}", ran.stderr.trim()))
        }
        Ok(ran) => _ = ran.exits(0).says("test result: ok. 1 passed"),
    }
    None
}

/// What a command prints on a device.
pub(crate) fn shell(device: usize, command: &str) -> String {
    Ran::from(Command::new("adb").args(["-s", SERIALS[device], "shell", command]).output().unwrap())
        .stdout
        .trim()
        .to_owned()
}

/// This machine's ONNX Runtime, which the rig's phones can load too.
pub(crate) fn runtime() -> PathBuf {
    Store::new(Progress::silent()).unwrap().runtime().unwrap()
}

/// Puts a file into the first phone's `/data/local/tmp`.
pub(crate) fn push(file: &Path, name: &str) {
    let mut adb = Command::new("adb");
    adb.args(["-s", SERIALS[0], "push"]).arg(file).arg(format!("/data/local/tmp/{name}"));
    Ran::from(adb.output().unwrap()).exits(0);
}

/// Sets one of the files by which the rig's stand-ins are steered.
pub(crate) fn steer(device: usize, file: &str, value: &str) {
    shell(device, &format!("echo '{value}' >/data/local/tmp/rig/{file}"));
}

/// `freeze`, `thaw` or `kill`.
pub(crate) fn fault(what: &str, device: usize) {
    assert!(Command::new("rig").args([what, &(device + 1).to_string()]).status().unwrap().success());
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Scratch {
    /// Writes a device file whose agent and runtime are this machine's.
    pub(crate) fn device(&self, name: &str, device: usize, more: &str) {
        self.device_with(name, device, [env!("CARGO_BIN_EXE_benchctl").as_ref(), &runtime()], more);
    }

    pub(crate) fn device_with(&self, name: &str, device: usize, [agent, runtime]: [&Path; 2], more: &str) {
        let (serial, agent, runtime) = (SERIALS[device], agent.display(), runtime.display());
        let text = format!("kind = 'android'\nserial = '{serial}'\nagent = '{agent}'\nruntime = '{runtime}'\n{more}\n");
        self.write(&format!("devices/{name}.toml"), text);
    }

    /// Makes the first phone's agent run `script` before each job, whose folder is `$2`.
    pub(crate) fn before_each_job(&self, script: &str, more: &str) {
        push(env!("CARGO_BIN_EXE_benchctl").as_ref(), "real");
        let text =
            format!("#!/system/bin/sh\nif [ -d \"$2\" ]; then\n{script}\nfi\nexec /data/local/tmp/real \"$@\"\n");
        self.device_with("one", 0, [&self.write("wrapper", text), &runtime()], more);
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }
}
