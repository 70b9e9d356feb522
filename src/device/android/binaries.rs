//! Finds the agent and the ONNX Runtime library that were built for a phone.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::assets::Store;

pub(crate) const ABIS: [&str; 2] = ["arm64-v8a", "x86_64"];
pub(crate) const AGENT: &str = "benchctl";
pub(crate) const RUNTIME: &str = "libonnxruntime.so";

/// `android/<abi>/<name>` beside this program, where a release puts it, or in the cache, where the build script does.
pub(crate) fn find(name: &str, abi: &str, store: &Store) -> Option<PathBuf> {
    let beside = std::env::current_exe().ok().and_then(|program| program.parent().map(Path::to_owned));
    let folders = beside.into_iter().chain([store.cache_dir().to_owned()]);
    folders.map(|folder| folder.join("android").join(abi).join(name)).find(|path| path.is_file())
}

pub(crate) fn build_command(abi: &str) -> String {
    format!("scripts/build-android.sh {abi}")
}

/// `key` is the device file's key that would name the piece.
pub(crate) fn require(name: &str, key: &str, abi: &str, store: &Store) -> Result<PathBuf> {
    match find(name, abi, store) {
        Some(path) => Ok(path),
        None if ABIS.contains(&abi) => bail!(
            "there is no {key} for {abi}; in benchctl's source, run `{}`, or name one as `{key}` in the device file",
            build_command(abi)
        ),
        None => bail!(
            "benchctl has builds for {}, not {abi}; name your own as `{key}` in the device file",
            ABIS.join(" and ")
        ),
    }
}
