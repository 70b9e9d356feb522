//! LiteRT, once TensorFlow Lite.

mod tflite;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::file::{self, ModelFile, Stamp};
use super::interface::{FileRequest, Runtime, takes_no_provider_options};
use crate::assets::{Store, litert};
use crate::document::Place;
use crate::text::{listed, unknown};
use crate::wire::backend::{LITERT_CPU, LITERT_GPU};
use crate::wire::{Backend, Engine, Layout, Options, Wanted};

pub(crate) struct LiteRt;

/// Beside a library that benchctl took out of a phone's package, this file holds the package's version.
pub(crate) const VERSION_FILE: &str = "version";

/// Calling a version whose functions differ would crash, or worse, not crash.
pub(crate) fn version_of(library: &Path, store: &Store) -> Result<String> {
    let known = litert::version_of(&store.hash(library)?).map(String::from);
    let is_ours = library.starts_with(store.cache_dir());
    known
        .or_else(|| std::fs::read_to_string(library.with_file_name(VERSION_FILE)).ok().filter(|_| is_ours))
        .with_context(|| {
            format!(
                "{} is a LiteRT of an unknown version, whose functions may differ; use {}",
                library.display(),
                listed(&litert::VERSIONS)
            )
        })
}

impl Runtime for LiteRt {
    fn read(&self, file: &FileRequest, store: &Store) -> Result<Result<ModelFile>> {
        let read = || {
            let (stamps, wanted) = (vec![Stamp::of(file.path)?], file.options.config.get("signature"));
            let read =
                file::read_whole(file.path).and_then(|bytes| tflite::signature(&bytes, wanted.map(String::as_str)));
            let (signature, scales) = read.with_context(|| format!("cannot read {}", file.path.display()))?;
            Ok(ModelFile { scales, ..ModelFile::new(stamps, signature, store)? })
        };
        Ok(read())
    }

    fn reference(&self, _: &'static Backend) -> &'static Backend {
        &LITERT_CPU
    }

    fn engine(&self, wanted: &Wanted, store: &Store) -> Result<Option<Engine>> {
        let path = match wanted {
            Wanted::Library(path) => path.clone(),
            Wanted::Version(version) => store.litert(version)?,
            _ => store.litert(litert::VERSIONS[0])?,
        };
        Ok(Some(Engine::Library { version: Some(version_of(&path, store)?), path }))
    }

    fn check_options(&self, options: &Options, variant: &Place, _: &Store) -> Result<()> {
        let stray = options.config.keys().find(|key| *key != "signature");
        stray.map_or(Ok(()), |key| {
            Err(variant.key("config").key(key).name().error(unknown("setting of LiteRT", key, &["signature"])))
        })
    }

    fn usual_layout(&self) -> Layout {
        Layout::Nhwc
    }

    fn check_version(&self, version: &str) -> Result<()> {
        anyhow::ensure!(
            litert::VERSIONS.contains(&version),
            "benchctl does not know the functions of LiteRT {version}; use {}",
            listed(&litert::VERSIONS)
        );
        Ok(())
    }

    fn check_provider(
        &self,
        backend: &Backend,
        options: &BTreeMap<String, String>,
        place: &Place,
        _: bool,
    ) -> Result<()> {
        if *backend != LITERT_GPU {
            return Err(takes_no_provider_options(backend, place));
        }
        options.iter().try_for_each(|(key, value)| {
            place.key(key).name().ensure(key == "precision", unknown("option", key, &["precision"]))?;
            place.key(key).ensure(value == "fp32" || value == "fp16", unknown("precision", value, &["fp32", "fp16"]))
        })
    }
}
