//! Device files, `devices/<name>.toml`: how to reach a device. The comments on [`Written`] are the schema's descriptions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::assets::{Source, Store};
use crate::document::{self, Place, TextOr};
use crate::text::unknown;
use crate::workspace::LOCAL;

/// How to reach a device, and what to run on it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "benchctl device")]
struct Written {
    /// What runs the models there.
    #[schemars(extend("enum" = KINDS.iter().map(|(kind, _)| kind).collect::<Vec<_>>()))]
    kind: String,
    /// Words by which `farm run --label` chooses it.
    #[serde(default)]
    labels: Vec<String>,
    /// As `benchctl devices` lists it. Default: ANDROID_SERIAL, else the only phone.
    serial: Option<String>,
    /// The adb server, as HOST:PORT. Default: where adb's own variables point, else 127.0.0.1:5037.
    server: Option<String>,
    /// The longest silence from the device. Default: "30s", and for a player "2m".
    #[schemars(with = "Option<String>")]
    timeout: Option<toml::Value>,
    /// The longest wait for a hot device, in each comparison. Default: "5m".
    #[schemars(with = "Option<String>")]
    cooldown: Option<toml::Value>,
    /// The agent to push. Default: the build for the device's ABI.
    agent: Option<String>,
    /// The ONNX Runtime library to push. Default: the one for the device's ABI.
    runtime: Option<String>,
    /// The WebGPU provider's library to push, for a runtime that does not have it built in.
    webgpu: Option<String>,
    /// Pins the agent to the "big" or the "little" cores, or to a list of them by number.
    cores: Option<TextOr<Vec<u32>>>,
    /// Environment variables for the agent or the player.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The most megabytes that benchctl keeps on the device between runs. Default: 4000.
    cache_mb: Option<u32>,
    /// For an app: the APK to install first. Default: it is installed already.
    apk: Option<String>,
    /// For an app: its package, such as "com.example.game".
    package: Option<String>,
    /// For an app: the activity to start. Default: Unity's, "com.unity3d.player.UnityPlayerActivity".
    activity: Option<String>,
    /// For an app: the logcat tag that it writes under. Default: "Unity".
    tag: Option<String>,
    /// For a player: the program and its arguments, which start in this file's folder.
    #[serde(default)]
    command: Vec<String>,
}

/// The keys that every kind takes.
const COMMON_KEYS: &[&str] = &["kind", "labels"];

/// The keys that say how to reach a phone.
const REACH_KEYS: &[&str] = &["serial", "server", "timeout", "cooldown"];

/// Each kind, with the other keys that it takes.
const KINDS: &[(&str, &[&[&str]])] = &[
    ("android", &[REACH_KEYS, &["agent", "runtime", "webgpu", "cores", "env", "cache_mb"]]),
    ("android-app", &[REACH_KEYS, &["apk", "package", "activity", "tag", "runtime", "cache_mb"]]),
    (PLAYER, &[&["command", "timeout", "env"]]),
    (LOCAL, &[]),
];

pub(crate) const PLAYER: &str = "player";

/// An editor says nothing for a long time while it opens a project.
const PLAYER_TIMEOUT: Duration = Duration::from_secs(120);

/// Heartbeats come twice a second, so a shorter silence means nothing.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);

/// Room for a few models of any size that a phone can run.
const CACHE_MB: u32 = 4000;

#[derive(Debug, Clone)]
pub struct DeviceFile {
    pub labels: Vec<String>,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    /// This machine, under a name of its own.
    Local,
    Android(AndroidFile),
    App(AppFile),
    Player(PlayerFile),
}

#[derive(Debug, Clone)]
pub struct PlayerFile {
    /// An absolute path, or a name to look for on the PATH.
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
}

#[derive(Debug, Clone)]
pub struct AppFile {
    pub reach: Reach,
    pub apk: Option<PathBuf>,
    pub package: String,
    pub activity: String,
    pub tag: String,
    /// For an app that follows jobs and has no runtime of its own.
    pub runtime: Option<PathBuf>,
    pub cache_bytes: u64,
}

#[derive(Debug, Clone)]
pub struct Reach {
    pub serial: Option<String>,
    pub server: Option<String>,
    pub timeout: Duration,
    pub cooldown: Duration,
}

impl Default for Reach {
    fn default() -> Self {
        Self { serial: None, server: None, timeout: Duration::from_secs(30), cooldown: Duration::from_secs(300) }
    }
}

#[derive(Debug, Clone)]
pub struct AndroidFile {
    pub reach: Reach,
    pub agent: Option<PathBuf>,
    pub runtime: Option<PathBuf>,
    pub webgpu: Option<PathBuf>,
    pub cores: Option<Cores>,
    pub env: BTreeMap<String, String>,
    pub cache_bytes: u64,
}

#[derive(Debug, Clone)]
pub enum Cores {
    Big,
    Little,
    Listed(Vec<u32>),
}

impl AndroidFile {
    /// For a phone that was named by its serial alone.
    pub(crate) fn for_serial(serial: &str) -> Self {
        let reach = Reach { serial: Some(serial.to_owned()), ..Reach::default() };
        let cache_bytes = u64::from(CACHE_MB) * 1_000_000;
        Self { reach, agent: None, runtime: None, webgpu: None, cores: None, env: BTreeMap::new(), cache_bytes }
    }
}

pub fn schema() -> serde_json::Value {
    document::schema_for::<Written>()
}

impl DeviceFile {
    /// `None` for a device that is the host itself.
    pub fn reach(&self) -> Option<&Reach> {
        match &self.kind {
            Kind::Local | Kind::Player(_) => None,
            Kind::Android(file) => Some(&file.reach),
            Kind::App(file) => Some(&file.reach),
        }
    }

    /// Paths in it are relative to its folder, and must exist.
    pub fn load(path: &Path, store: &Store) -> Result<Self> {
        let (written, top): (Written, _) = document::parse(&document::load(path)?, Some(&path.display().to_string()))?;
        let kinds: Vec<_> = KINDS.iter().map(|(kind, _)| *kind).collect();
        let found = KINDS.iter().find(|(kind, _)| *kind == written.kind);
        let (kind, keys) = found.ok_or_else(|| top.key("kind").error(unknown("kind", &written.kind, &kinds)))?;
        if let Some(key) = top.keys().find(|key| !COMMON_KEYS.contains(key) && !keys.concat().contains(key)) {
            return Err(top.key(key).name().error(format!("a device of the kind `{kind}` does not take `{key}`")));
        }
        Ok(Self { labels: written.labels.clone(), kind: Kind::read(written, &top, path, store)? })
    }
}

impl Kind {
    fn read(written: Written, top: &Place, path: &Path, store: &Store) -> Result<Self> {
        if written.kind == LOCAL {
            return Ok(Self::Local);
        }
        let reach = reach(&written, top)?;
        let file = |key: &str, text: &Option<String>| {
            let found =
                text.as_ref().map(|text| store.fetch(&Source::parse(text, path.parent().unwrap_or(Path::new("")))?));
            found.transpose().map_err(|error| top.key(key).blame(error))
        };
        let cache_bytes = u64::from(written.cache_mb.unwrap_or(CACHE_MB)) * 1_000_000;
        if written.kind == "android-app" {
            let package = written.package.unwrap_or_default();
            let is_word = |word: &str| {
                !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
            };
            top.key("package").ensure(
                package.split('.').all(is_word),
                "an app needs `package`, a name such as \"com.example.game\"",
            )?;
            let activity = written.activity.as_deref().unwrap_or("com.unity3d.player.UnityPlayerActivity");
            return Ok(Self::App(AppFile {
                reach,
                apk: file("apk", &written.apk)?,
                activity: activity.strip_prefix(&format!("{package}/")).unwrap_or(activity).to_owned(),
                package,
                tag: written.tag.unwrap_or_else(|| "Unity".into()),
                runtime: file("runtime", &written.runtime)?,
                cache_bytes,
            }));
        }
        for name in written.env.keys() {
            let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            top.key("env").key(name).name().ensure(is_name, "a variable's name is letters, digits and `_`")?;
        }
        if written.kind == PLAYER {
            let timeout = if written.timeout.is_some() { reach.timeout } else { PLAYER_TIMEOUT };
            return player(written, timeout, &top.key("command"), path).map(Self::Player);
        }
        Ok(Self::Android(AndroidFile {
            reach,
            agent: file("agent", &written.agent)?,
            runtime: file("runtime", &written.runtime)?,
            webgpu: file("webgpu", &written.webgpu)?,
            cores: written.cores.map(|written| cores(written, &top.key("cores"))).transpose()?,
            env: written.env,
            cache_bytes,
        }))
    }
}

fn player(written: Written, timeout: Duration, place: &Place, path: &Path) -> Result<PlayerFile> {
    let missing =
        || place.error("a player needs `command`, a list of words such as [\"../Build/Benchctl/probe.x86_64\"]");
    let (program, arguments) =
        written.command.split_first().filter(|(program, _)| !program.is_empty()).ok_or_else(missing)?;
    if let Some(at) = written.command.iter().position(|word| word.eq_ignore_ascii_case("-logFile")) {
        return Err(place.item(at).error("benchctl names the player's log itself; leave -logFile out"));
    }
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    let beside = folder.join(program);
    let program = if program.contains(['/', '\\']) || beside.is_file() { beside } else { program.into() };
    place.item(0).ensure(
        !program.is_dir(),
        "this is a folder; name the program in it, which on macOS is under Contents/MacOS",
    )?;
    Ok(PlayerFile { program, arguments: arguments.to_vec(), folder, env: written.env, timeout })
}

fn reach(written: &Written, top: &Place) -> Result<Reach> {
    let duration = |key, value: &Option<toml::Value>| {
        value.as_ref().map(|value| document::duration(value, key, &top.key(key))).transpose()
    };
    let usual = Reach::default();
    let timeout = duration("timeout", &written.timeout)?.unwrap_or(usual.timeout);
    top.key("timeout").ensure(timeout >= SHORTEST_TIMEOUT, "`timeout` must be at least 1s")?;
    let trimmed = |text: &Option<String>| text.as_deref().map(str::trim).map(String::from);
    let cooldown = duration("cooldown", &written.cooldown)?.unwrap_or(usual.cooldown);
    Ok(Reach { serial: trimmed(&written.serial), server: trimmed(&written.server), timeout, cooldown })
}

fn cores(written: TextOr<Vec<u32>>, place: &Place) -> Result<Cores> {
    match written {
        TextOr::Text(name) if name.eq_ignore_ascii_case("big") => Ok(Cores::Big),
        TextOr::Text(name) if name.eq_ignore_ascii_case("little") => Ok(Cores::Little),
        TextOr::Full(cores) if !cores.is_empty() => Ok(Cores::Listed(cores)),
        _ => Err(place.error("`cores` is \"big\", \"little\", or a list of cores such as [4, 5]")),
    }
}
