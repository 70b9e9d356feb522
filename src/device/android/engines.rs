//! Puts on a phone the library or plugin that an arm asks for.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::aar::Abi;
use super::binaries;
use super::cache::Cache;
use super::session::HOME;
use crate::assets::Store;
use crate::device::adb::{Adb, quote};
use crate::runtime::litert;
use crate::wire::backend::RuntimeId;
use crate::wire::{Engine, Wanted};

/// `None` for the job's own libraries, and for a plugin that has no program for this phone.
pub(super) fn push(
    runtime: RuntimeId,
    wanted: &Wanted,
    abi: &str,
    cache: &mut Cache,
    adb: &Adb,
    store: &Store,
) -> Result<Option<Engine>> {
    let library = match (runtime, wanted) {
        (_, Wanted::Plugin(plugin, options)) => {
            let Some(program) = plugin.android.get(abi) else { return Ok(None) };
            let program = cache.put(program, "plugin", &[])?;
            adb.run(&format!("chmod 755 {}", quote(&program)))?;
            return Ok(Some(Engine::Plugin { command: vec![program], folder: HOME.into(), options: options.clone() }));
        }
        (_, Wanted::Library(path)) => path.clone(),
        (RuntimeId::LiteRt, _) => binaries::litert(Abi::named(abi)?, store)?,
        (_, Wanted::Version(version)) => binaries::runtime_of_version(version, Abi::named(abi)?, store)?,
        (_, Wanted::Usual) => return Ok(None),
    };
    if runtime != RuntimeId::LiteRt {
        return Ok(Some(Engine::Library { path: cache.put(&library, binaries::RUNTIME, &[])?.into(), version: None }));
    }
    let version = litert::version_of(&library, store)?;
    ensure!(
        !matches!(wanted, Wanted::Version(asked) if *asked != version),
        "its LiteRT is {version}; set the variant's `runtime` to the path of another version's {}",
        binaries::LITERT
    );
    let neighbours = std::fs::read_dir(library.with_file_name("")).into_iter().flatten().flatten();
    let names = neighbours.filter_map(|entry| entry.file_name().into_string().ok());
    let mut accelerators =
        Vec::from_iter(names.filter(|name| name.starts_with("libLiteRt") && name.ends_with("Accelerator.so")));
    accelerators.sort();
    Ok(Some(Engine::Library {
        path: PathBuf::from(cache.put(&library, binaries::LITERT, &accelerators)?),
        version: Some(version),
    }))
}
