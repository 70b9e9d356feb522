//! The agent and the ONNX Runtime library for a phone: where they are, and how the runtime gets there.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::aar::{Aar, Abi};
use crate::assets::{Package, Store};
use crate::files;
use crate::progress::Interrupted;

pub(crate) const AGENT: &str = "benchctl";
pub(crate) const RUNTIME: &str = "libonnxruntime.so";
const ENTRY: &str = "OrtGetApiBase";

const PACKAGE: Package = Package {
    group: "com.microsoft.onnxruntime",
    artifact: "onnxruntime-android",
    version: "1.32.0",
    sha256: "8e8dbb412ed4939675a157702f0c1e3621b436a645af7f7244536ac20bfad628",
};

/// The folders that come with the program: a release's archive has them beside it, and a wheel under `share/`.
fn bundled() -> Vec<PathBuf> {
    let program = std::env::current_exe().and_then(|program| program.canonicalize()).unwrap_or_default();
    let shared = program.ancestors().nth(2).map(|prefix| prefix.join("share").join("benchctl"));
    program.parent().map(Path::to_owned).into_iter().chain(shared).map(|folder| folder.join("android")).collect()
}

fn cache(store: &Store) -> PathBuf {
    store.cache_dir().join("android")
}

fn first(folders: impl IntoIterator<Item = PathBuf>, name: &str, abi: Abi) -> Option<PathBuf> {
    folders.into_iter().map(|folder| folder.join(abi.name).join(name)).find(|path| path.is_file())
}

pub(crate) fn build_command(abi: &str) -> String {
    format!("scripts/build-android.sh {abi}")
}

/// One that came with the program is of its version, so it comes before one that was built.
pub(crate) fn agent(abi: Abi, store: &Store) -> Result<PathBuf> {
    first(bundled().into_iter().chain([cache(store)]), AGENT, abi).with_context(|| {
        let (abi, build) = (abi.name, build_command(abi.name));
        format!("there is no agent for {abi}; run `{build}` in benchctl's source, which needs only Rust, or install benchctl's wheel")
    })
}

/// The cache comes first, since it holds the one that the user named.
pub(crate) fn installed_runtime(abi: Abi, store: &Store) -> Option<PathBuf> {
    first([cache(store)].into_iter().chain(bundled()), RUNTIME, abi)
}

/// Fetched and cached if need be.
pub(crate) fn runtime(abi: Abi, store: &Store) -> Result<PathBuf> {
    if let Some(path) = installed_runtime(abi, store) {
        return Ok(path);
    }
    let folders: Vec<_> = bundled().into_iter().flat_map(|folder| [folder.with_file_name(""), folder]).collect();
    let bytes = store.maven(&PACKAGE, &folders).map_err(|error| match error.is::<Interrupted>() {
        true => error,
        false => anyhow!(
            "ONNX Runtime for Android is missing. Download {0}, of the Maven package {1}, and run \
             `benchctl setup android --aar {0}`.\nWhy it was not found: {error:#}",
            PACKAGE.file_name(),
            PACKAGE.coordinates()
        ),
    })?;
    keep(abi, &Aar::new(bytes)?.library(RUNTIME, ENTRY, abi)?, store)
}

/// Caches the runtime in the user's own archives, for `abis` or else for all that they have. On an error, nothing changes.
pub(crate) fn install(archives: &[PathBuf], abis: &[Abi], store: &Store) -> Result<Vec<Abi>> {
    let mut libraries = Vec::new();
    for path in archives {
        let mut read = || {
            let mut bytes = Vec::new();
            files::open_data(path)?.read_to_end(&mut bytes)?;
            let mut aar = Aar::new(bytes)?;
            let held: Vec<Abi> = Abi::ALL.into_iter().filter(|&abi| aar.has(RUNTIME, abi)).collect();
            let wanted = [abis, &held, &Abi::ALL].into_iter().find(|abis| !abis.is_empty()).unwrap_or_default();
            wanted
                .iter()
                .try_for_each(|&abi| aar.library(RUNTIME, ENTRY, abi).map(|library| libraries.push((abi, library))))
        };
        read().with_context(|| format!("cannot use {}", path.display()))?;
    }
    libraries.iter().map(|(abi, library)| keep(*abi, library, store).map(|_| *abi)).collect()
}

fn keep(abi: Abi, library: &[u8], store: &Store) -> Result<PathBuf> {
    let path = cache(store).join(abi.name).join(RUNTIME);
    files::replace(&path, library).map(|()| path)
}
