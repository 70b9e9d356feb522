//! What the tests share: scratch workspaces and the real binary.

pub(crate) mod canned;
pub(crate) mod graphs;
pub(crate) mod mock;
pub(crate) mod mono;
pub(crate) mod rig;
pub(crate) mod wheels;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use benchctl::assets::{Source, Store};
use benchctl::progress::Progress;
use serde_json::Value;

/// Starts a plan that is done in about a second. More keys of `[protocol]` may follow it.
pub(crate) const QUICK: &str = "[protocol]\nmargin = 0.5\ntime_limit = \"1s\"\n";

/// The address of a stand-in for an adb server, which lists no phone.
static NO_PHONES: LazyLock<String> = LazyLock::new(|| {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("tcp:{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = stream.read_exact(&mut [0; "000ehost:devices-l".len()]).and_then(|()| stream.write_all(b"OKAY0000"));
        }
    });
    address
});

/// An empty folder in which the real binary runs.
pub(crate) struct Scratch {
    folder: tempfile::TempDir,
    /// Set for every command, the later over the earlier.
    pub env: Vec<(String, String)>,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    pub(crate) fn root(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Copies a folder of `tests/cases` here.
    pub(crate) fn with_case(self, name: &str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name);
        assert!(folder.is_dir(), "there is no case `{name}`");
        let pattern = format!("{}/**/*", glob::Pattern::escape(folder.to_str().unwrap()));
        for file in glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|path| path.is_file()) {
            self.write(file.strip_prefix(&folder).unwrap().to_str().unwrap(), fs::read(&file).unwrap());
        }
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_benchctl"));
        command.current_dir(self.root()).args(args).env("NO_COLOR", "1");
        // Outside the rig, the default adb server may have real phones on it.
        if std::env::var_os("ANDROID_RIG_STATE").is_none() {
            command.env("ADB_SERVER_SOCKET", &*NO_PHONES);
        }
        command.envs(self.env.iter().cloned());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        Ran::from(self.command(args).output().unwrap())
    }

    /// Writes `<name>.onnx` for each variant, and gives the plan's tables for a model that has them
    /// and `keys`. The first variant is the baseline.
    pub(crate) fn model(&self, model: &str, keys: &str, variants: &[(&str, Vec<u8>)]) -> String {
        let mut text =
            format!("[models.{model}]\nbaseline = \"{}\"\n{keys}\n[models.{model}.variants]\n", variants[0].0);
        for (name, bytes) in variants {
            self.write(&format!("{name}.onnx"), bytes);
            text += &format!("{name} = \"{name}.onnx\"\n");
        }
        text
    }

    /// Writes [`QUICK`] and `rest` as `plan.toml`, and runs it with `--json`.
    pub(crate) fn run_plan(&self, rest: &str) -> Ran {
        self.write("plan.toml", format!("{QUICK}{rest}"));
        self.run(&["run", "plan.toml", "--json"])
    }

    /// Every file under `ledger/entries/`, each of which must be whole JSON.
    #[track_caller]
    pub(crate) fn entries(&self) -> Vec<Value> {
        let pattern = format!("{}/ledger/entries/**/*", glob::Pattern::escape(self.root().to_str().unwrap()));
        let files = glob::glob(&pattern).unwrap().map(Result::unwrap).filter(|path| path.is_file());
        files.map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap()).collect()
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr holds these words, however they were folded into lines.
    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        let all = format!("{}\n{}", self.stdout, self.stderr);
        let unfolded = all.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(unfolded.contains(words), "`{words}` is not in:\n{all}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The first element of `results`, or null.
    #[track_caller]
    pub(crate) fn result(&self) -> Value {
        self.json()["results"][0].clone()
    }

    /// The first arm of this name, such as `int8@cpu`, or of this variant, in any result.
    #[track_caller]
    pub(crate) fn arm(&self, name: &str) -> Value {
        let json = self.json();
        let mut arms = json["results"].as_array().into_iter().flatten().flat_map(|one| one["arms"].as_array().unwrap());
        let named = |arm: &&Value| arm["name"] == name || arm["name"].as_str().unwrap().split('@').next() == Some(name);
        arms.find(named).unwrap_or_else(|| panic!("there is no arm `{name}` in:\n{}", self.stdout)).clone()
    }
}

/// An arm's finding with this code.
pub(crate) fn finding<'a>(arm: &'a Value, code: &str) -> Option<&'a Value> {
    arm["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code)
}

#[track_caller]
pub(crate) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// A scratch folder for a test that runs models; `None`, and the test is skipped, without ONNX Runtime.
#[track_caller]
pub(crate) fn with_runtime() -> Option<Scratch> {
    static MISSING: LazyLock<Option<String>> =
        LazyLock::new(|| Store::new(Progress::silent()).unwrap().runtime().err().map(|error| format!("{error:#}")));
    MISSING.as_deref().inspect(|why| skip(why)).is_none().then(Scratch::new)
}

/// The same, with the software Vulkan driver as the only GPU, and the WebGPU provider fetched.
#[track_caller]
pub(crate) fn with_gpu() -> Option<Scratch> {
    static ENV: LazyLock<Result<Vec<(String, String)>, String>> = LazyLock::new(|| {
        Store::new(Progress::silent()).unwrap().webgpu().map_err(|error| format!("{error:#}"))?;
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/software-gpu.sh");
        let ran = Ran::from(Command::new("bash").args([script, "env"]).output().map_err(|error| error.to_string())?);
        let set = ran.stdout.lines().filter(|line| line.starts_with("VK_")).filter_map(|line| line.split_once('='));
        if ran.status == Some(0) {
            Ok(set.map(|(name, value)| (name.into(), value.into())).collect())
        } else {
            Err(ran.stderr)
        }
    });
    let env = ENV.clone().inspect_err(|why| skip(why)).ok()?;
    Some(Scratch { env, ..with_runtime()? })
}

/// The same, with the quantizer installed. There is no network in the rig, so call this before entering it.
#[track_caller]
pub(crate) fn with_quantizer() -> Option<Scratch> {
    static MISSING: LazyLock<Option<String>> = LazyLock::new(|| {
        let scratch = Scratch::new();
        scratch.write("m.onnx", graphs::matmul_chain(1, 8));
        let ran = scratch.run(&["quantize", "m.onnx", "--to", "fp16", "-o", "out.onnx"]);
        (ran.status != Some(0)).then_some(ran.stderr)
    });
    MISSING.as_deref().inspect(|why| skip(why)).is_none().then(with_runtime)?
}

/// The same, for a test that also needs these `hf:` files.
#[track_caller]
pub(crate) fn with_hub(files: &[&str]) -> Option<Scratch> {
    let store = Store::new(Progress::silent()).unwrap();
    match files.iter().find_map(|file| store.fetch(&Source::parse(file, Path::new("")).unwrap()).err()) {
        Some(error) => {
            skip(&format!("{error:#}"));
            None
        }
        None => with_runtime(),
    }
}

/// Python with the packages of `scripts/requirements.txt`, in the repository's root, so that a script is
/// `tests/python/NAME.py`. `None`, and the test is skipped, where it cannot be set up.
#[track_caller]
pub(crate) fn python() -> Option<Command> {
    fn command() -> Command {
        let mut command = Command::new("bash");
        command.current_dir(env!("CARGO_MANIFEST_DIR")).arg("scripts/python.sh");
        command
    }
    static MISSING: LazyLock<Option<String>> = LazyLock::new(|| match command().args(["-c", ""]).output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(format!("scripts/python.sh failed: {}", String::from_utf8_lossy(&output.stderr).trim())),
        Err(error) => Some(format!("cannot run bash: {error}")),
    });
    MISSING.as_deref().inspect(|why| skip(why)).is_none().then(command)
}

/// The first file in `target/` that matches, which `scripts/test.sh` builds. `None`, and the test is skipped, without one.
#[track_caller]
pub(crate) fn built(pattern: &str) -> Option<PathBuf> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let found = glob::glob(&format!("{root}/target/{pattern}")).unwrap().flatten().next();
    if found.is_none() {
        skip(&format!("there is no target/{pattern}; scripts/test.sh builds it"));
    }
    found
}

/// Says that a test cannot run for want of an extra. CI provides every extra, and sets
/// `BENCHCTL_TEST_NO_SKIPS` so that a missing one fails.
#[track_caller]
pub(crate) fn skip(why: &str) {
    use std::io::Write;
    assert!(std::env::var_os("BENCHCTL_TEST_NO_SKIPS").is_none(), "nothing may be skipped here: {why}");
    // Written past the harness, which would swallow `eprintln!` from a passing test.
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {why}\n").as_bytes()).unwrap();
}
