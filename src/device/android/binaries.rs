//! The agent and the runtimes for a phone: where they are, and how the runtimes get there.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::aar::{Aar, Abi};
use crate::assets::{Package, Store, litert};
use crate::files;
use crate::progress::Interrupted;
use crate::runtime::litert::VERSION_FILE;
use crate::wire::Hash;

pub(crate) const AGENT: &str = "benchctl";
pub(crate) const RUNTIME: &str = "libonnxruntime.so";
const ENTRY: &str = "OrtGetApiBase";

const PACKAGE: Package = Package {
    group: "com.microsoft.onnxruntime",
    artifact: "onnxruntime-android",
    version: "1.32.0",
    sha256: "8e8dbb412ed4939675a157702f0c1e3621b436a645af7f7244536ac20bfad628",
};

pub(crate) const LITERT: &str = "libLiteRt.so";
const LITERT_PACKAGE: Package = Package {
    group: "com.google.ai.edge.litert",
    artifact: "litert",
    version: "2.3.2",
    sha256: "4d1f26b47f89e501940cbfb6e165faf3e600a7213af02e9816d39a49614bf702",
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
    installed_runtime(abi, store)
        .map_or_else(|| keep(onnx_files(&mut fetch("ONNX Runtime", &PACKAGE, store)?, abi)?, abi, store), Ok)
}

/// The same for a version that a plan names.
pub(crate) fn runtime_of_version(version: &str, abi: Abi, store: &Store) -> Result<PathBuf> {
    let name = format!("{version}/{RUNTIME}");
    if let Some(path) = first([cache(store)], &name, abi) {
        return Ok(path);
    }
    let sha256 = if version == PACKAGE.version { PACKAGE.sha256 } else { "" };
    let package = Package { version: version.to_owned().leak(), sha256, ..PACKAGE };
    let bytes = store.maven(&package, &beside()).with_context(|| {
        format!("{} is missing; set the variant's `runtime` to the path of its {RUNTIME}", package.coordinates())
    })?;
    keep(vec![(name, Aar::new(bytes)?.library(RUNTIME, ENTRY, abi)?)], abi, store)
}

pub(crate) fn installed_litert(abi: Abi, store: &Store) -> Option<PathBuf> {
    first([cache(store)], &format!("litert/{LITERT}"), abi)
}

/// Fetched and cached if need be. Its accelerators lie beside it.
pub(crate) fn litert(abi: Abi, store: &Store) -> Result<PathBuf> {
    let fetched = || litert_files(&mut fetch("LiteRT", &LITERT_PACKAGE, store)?, &LITERT_PACKAGE.file_name(), abi);
    installed_litert(abi, store).map_or_else(|| keep(fetched()?, abi, store), Ok)
}

fn beside() -> Vec<PathBuf> {
    bundled().into_iter().flat_map(|folder| [folder.with_file_name(""), folder]).collect()
}

fn fetch(runtime: &str, package: &Package, store: &Store) -> Result<Aar> {
    Aar::new(store.maven(package, &beside()).map_err(|error| match error.is::<Interrupted>() {
        true => error,
        false => anyhow!(
            "{runtime} for Android is missing. Download {0}, of the Maven package {1}, and run \
             `benchctl setup android --aar {0}`.\nWhy it was not found: {error:#}",
            package.file_name(),
            package.coordinates()
        ),
    })?)
}

/// Each by its path in an ABI's folder. The library to load comes last, so that it is never there without the others.
type Files = Vec<(String, Vec<u8>)>;

fn onnx_files(aar: &mut Aar, abi: Abi) -> Result<Files> {
    Ok(vec![(RUNTIME.into(), aar.library(RUNTIME, ENTRY, abi)?)])
}

/// The version is the library's, by its hash, or else the one that the package's `name` gives.
fn litert_files(aar: &mut Aar, name: &str, abi: Abi) -> Result<Files> {
    let library = aar.library(LITERT, "LiteRtCreateCompiledModel", abi)?;
    let known = [LITERT_PACKAGE.version].into_iter().chain(litert::VERSIONS);
    let version = litert::version_of(&Hash::of(&library))
        .or_else(|| known.into_iter().find(|version| name.ends_with(&format!("-{version}.aar"))));
    let version = version.with_context(|| {
        format!("it is a LiteRT of an unknown version, whose functions may differ; use {}", LITERT_PACKAGE.file_name())
    })?;
    let mut files = vec![(VERSION_FILE.to_owned(), version.into())];
    for name in aar.libraries("libLiteRt", abi).into_iter().filter(|name| name != LITERT) {
        files.push((name.clone(), aar.library(&name, "LiteRt", abi)?));
    }
    files.push((LITERT.into(), library));
    Ok(files.into_iter().map(|(name, bytes)| (format!("litert/{name}"), bytes)).collect())
}

/// Caches the runtimes in the user's own archives, for `abis` or else for all that they have. On an error, nothing changes.
pub(crate) fn install(archives: &[PathBuf], abis: &[Abi], store: &Store) -> Result<Vec<Abi>> {
    let mut all = Vec::new();
    for path in archives {
        let mut read = || {
            let mut bytes = Vec::new();
            files::open_data(path)?.read_to_end(&mut bytes)?;
            let mut aar = Aar::new(bytes)?;
            let is_litert = Abi::ALL.into_iter().any(|abi| aar.has(LITERT, abi));
            let held = Vec::from_iter(
                Abi::ALL.into_iter().filter(|&abi| aar.has(if is_litert { LITERT } else { RUNTIME }, abi)),
            );
            for &abi in [abis, &held, &Abi::ALL].into_iter().find(|abis| !abis.is_empty()).unwrap_or_default() {
                all.push((
                    abi,
                    if is_litert {
                        litert_files(&mut aar, &path.to_string_lossy(), abi)?
                    } else {
                        onnx_files(&mut aar, abi)?
                    },
                ));
            }
            anyhow::Ok(())
        };
        read().with_context(|| format!("cannot use {}", path.display()))?;
    }
    all.into_iter().map(|(abi, files)| keep(files, abi, store).map(|_| abi)).collect()
}

/// Gives the last file's path.
fn keep(files: Files, abi: Abi, store: &Store) -> Result<PathBuf> {
    files.into_iter().try_fold(PathBuf::new(), |_, (name, bytes)| {
        let path = cache(store).join(abi.name).join(name);
        files::replace(&path, &bytes).map(|()| path)
    })
}
