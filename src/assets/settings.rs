//! What the environment says of caches, the hub and the runtime, read as Python's `huggingface_hub` reads it.

use std::ffi::OsString;
use std::fs;
use std::path::{self, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::address;
use super::source::in_home;

pub(super) const MAVEN_MIRROR: &str = "BENCHCTL_MAVEN_MIRROR";

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// Long enough for a mirror to start fetching a file that it does not hold yet.
const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);
/// A cached file is there to fall back on, so a hub that is this slow is not waited for.
const DEFAULT_GLANCE: Duration = Duration::from_secs(5);
/// The hub counts requests in windows of five minutes, so this outlasts any one of them.
const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(330);
/// A day is as good as for ever, and cannot overflow a deadline.
const MAX_PATIENCE_SECONDS: f64 = 86_400.0;

pub(crate) enum Token {
    Missing,
    Usable(String),
    /// There is one, which may not be sent, for this reason.
    Withheld(&'static str),
}

pub(crate) struct Settings {
    pub cache: PathBuf,
    pub hub_cache: PathBuf,
    /// With no `/` at its end.
    pub endpoint: String,
    pub token: Token,
    pub offline: bool,
    /// The longest silence from a server.
    pub patience: Duration,
    /// The longest wait to learn whether a cached branch has moved.
    pub glance: Duration,
    /// The most that is waited in all between the tries of one request.
    pub max_wait: Duration,
    pub runtime: Option<PathBuf>,
    /// The folders in which Gradle and Maven keep what they have fetched.
    pub gradle: Option<PathBuf>,
    pub maven: Option<PathBuf>,
    /// The address of a Maven repository.
    pub maven_mirror: Option<String>,
    /// Where Python and uv are looked for.
    pub search_path: Option<OsString>,
}

impl Settings {
    pub(crate) fn read(variable: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty());
        let text = |name: &str| set(name).map(|value| value.to_string_lossy().trim().to_owned());
        let path = |name: &str| set(name).map(|value| expand(value.into()));
        let is_on = |name: &str| {
            text(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
        };
        let seconds = |name: &str, default: Duration, allowed: fn(&f64) -> bool| match text(name) {
            None => Ok(default),
            Some(value) => (value.parse::<f64>().ok().filter(allowed))
                .map(|seconds| Duration::from_secs_f64(seconds.min(MAX_PATIENCE_SECONDS)))
                .with_context(|| format!("{name} is `{value}`; set it to a number of seconds")),
        };

        let cache = path("BENCHCTL_CACHE")
            .or_else(|| Some(dirs::cache_dir()?.join("benchctl")))
            .context("this user has no cache folder; set BENCHCTL_CACHE to one")?;
        // Python uses `~/.cache` on macOS and Windows too.
        let hub_home = path("HF_HOME").unwrap_or_else(|| {
            let caches = path("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
            caches.unwrap_or_else(|| cache.clone()).join("huggingface")
        });
        let token = text("HF_TOKEN").or_else(|| text("HUGGING_FACE_HUB_TOKEN")).or_else(|| {
            let bytes = fs::read(path("HF_TOKEN_PATH").unwrap_or_else(|| hub_home.join("token"))).ok()?;
            Some(encoding_rs::UTF_8.decode(&bytes).0.trim().to_owned())
        });
        let endpoint = text("HF_ENDPOINT").as_deref().unwrap_or(DEFAULT_ENDPOINT).trim_end_matches('/').to_owned();
        let token = match token.filter(|token| !token.is_empty()) {
            None => Token::Missing,
            Some(_) if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") => {
                Token::Withheld("HF_HUB_DISABLE_IMPLICIT_TOKEN forbids that; unset it for one run")
            }
            Some(token) if address::web_address(&endpoint).is_some_and(|address| address::is_private(&address)) => {
                Token::Usable(token)
            }
            Some(_) => Token::Withheld("HF_ENDPOINT is not encrypted; give an address that starts with https://"),
        };
        let patience = seconds("HF_HUB_DOWNLOAD_TIMEOUT", DEFAULT_PATIENCE, |seconds| *seconds > 0.0)?;
        Ok(Self {
            cache,
            hub_cache: (path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE")))
                .unwrap_or_else(|| hub_home.join("hub")),
            endpoint,
            token,
            offline: is_on("HF_HUB_OFFLINE") || set("HF_HUB_OFFLINE").is_none() && is_on("TRANSFORMERS_OFFLINE"),
            patience,
            glance: seconds("HF_HUB_ETAG_TIMEOUT", DEFAULT_GLANCE, |seconds| *seconds > 0.0)?.min(patience),
            max_wait: seconds("BENCHCTL_HUB_MAX_WAIT", DEFAULT_MAX_WAIT, |seconds| *seconds >= 0.0)?,
            runtime: path("ORT_DYLIB_PATH"),
            gradle: path("GRADLE_USER_HOME").or_else(|| Some(dirs::home_dir()?.join(".gradle"))),
            maven: dirs::home_dir().map(|home| home.join(".m2")),
            maven_mirror: text(MAVEN_MIRROR),
            search_path: variable("PATH"),
        })
    }
}

/// Makes a path absolute, since child processes that are given it run in other folders.
fn expand(path: PathBuf) -> PathBuf {
    let path = in_home(&path).and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or(path);
    path::absolute(&path).unwrap_or(path)
}
