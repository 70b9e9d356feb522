//! The one door to files from elsewhere. Every call blocks, and ends soon after Ctrl-C.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use super::cache::{self, Kind};
use super::hashes::Hashes;
use super::hub::Hub;
use super::maven::Package;
use super::python::Python;
use super::revisions::Revisions;
use super::settings::Settings;
use super::shell::{self, Shell};
use super::{Browser, Source, local, runtime};
use crate::progress::Progress;
use crate::text::number;
use crate::wire::Hash;

/// It and its clones hold each repository of the hub at one commit, so a command makes one.
#[derive(Clone)]
pub struct Store {
    settings: Arc<Settings>,
    hashes: Arc<Hashes>,
    revisions: Arc<Revisions>,
    /// In place of the cache, for quantized copies that are not worth keeping.
    copies: Option<PathBuf>,
    progress: Progress,
    _sharing: Option<Arc<File>>,
}

impl Store {
    /// Reads the environment. Touches no network and makes no folder.
    pub fn new(progress: Progress) -> Result<Self> {
        Self::with_environment(progress, |name| std::env::var_os(name))
    }

    /// As [`Store::new`], with `variable` in place of the process's environment.
    pub fn with_environment(progress: Progress, variable: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
        let settings = Arc::new(Settings::read(variable)?);
        Ok(Self {
            _sharing: cache::share(&settings.cache).map(Arc::new),
            settings,
            hashes: Arc::default(),
            revisions: Arc::default(),
            copies: None,
            progress,
        })
    }

    /// A readable file on this machine. A hub file's path may be a link, and must be used as it
    /// is: its siblings lie beside the link, not beside its target.
    pub fn fetch(&self, source: &Source) -> Result<PathBuf> {
        match source {
            Source::Path(path) => local::require(path),
            Source::Hub(file) => Hub::new(&self.settings, &self.progress, &self.revisions, file)?.require(),
        }
    }

    /// `None` if there is no such file, or if it is not cached and `HF_HUB_OFFLINE` is set.
    pub fn fetch_optional(&self, source: &Source) -> Result<Option<PathBuf>> {
        match source {
            Source::Path(path) => local::find(path),
            Source::Hub(file) => Hub::new(&self.settings, &self.progress, &self.revisions, file)?.find(),
        }
    }

    /// The commit that a hub file came from, once it has been fetched. `None` for a path.
    pub fn commit(&self, source: &Source) -> Option<String> {
        match source {
            Source::Path(_) => None,
            Source::Hub(file) => self.revisions.commit(file),
        }
    }

    /// For looking at the hub without downloading from it.
    pub(crate) fn browser(&self) -> Result<Browser<'_>> {
        Browser::new(&self.settings, &self.progress)
    }

    /// The hash of what the file holds now, never of what a cache claims that it holds.
    pub fn hash(&self, path: &Path) -> Result<Hash> {
        self.hashes.of(path, &self.progress)
    }

    /// The ONNX Runtime library, fetched if need be.
    pub fn runtime(&self) -> Result<PathBuf> {
        runtime::provide(&self.settings, &self.progress)
    }

    /// What [`Store::runtime`] would give without fetching.
    pub fn installed_runtime(&self) -> Option<PathBuf> {
        runtime::installed(&self.settings)
    }

    pub fn runtime_of_version(&self, version: &str) -> Result<PathBuf> {
        runtime::of_version(version, &self.settings, &self.progress)
    }

    /// LiteRT's library, fetched on first use.
    pub fn litert(&self, version: &str) -> Result<PathBuf> {
        super::litert::provide(version, &self.settings, &self.progress)
    }

    pub(crate) fn installed_litert(&self) -> Option<PathBuf> {
        super::litert::installed(&self.settings)
    }

    /// ONNX Runtime's WebGPU provider, fetched on first use.
    pub fn webgpu(&self) -> Result<PathBuf> {
        super::webgpu::provide(&self.settings, &self.progress)
    }

    pub(crate) fn installed_webgpu(&self) -> Option<PathBuf> {
        super::webgpu::installed(&self.settings)
    }

    /// The bytes of a Maven package. `beside` are the folders to look in first.
    pub(crate) fn maven(&self, package: &Package, beside: &[PathBuf]) -> Result<Vec<u8>> {
        package.find(beside, &self.settings, &self.progress)
    }

    /// A file beside a model, or one folder up, where the hub's `onnx/` layout keeps tokenizers and configs.
    pub(crate) fn find_beside(&self, model: &Source, name: &str) -> Result<Option<Source>> {
        let at_the_top = matches!(model, Source::Hub(hub) if !hub.file.contains('/'));
        let above = (!at_the_top).then(|| model.sibling(&format!("../{name}")));
        for source in std::iter::once(model.sibling(name)).chain(above) {
            if self.fetch_optional(&source)?.is_some() {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    /// A Python that has these packages, which are installed on first use.
    pub(crate) fn python(&self, name: &str, pins: &[&str]) -> Result<Python> {
        Python::provide(name, pins, &self.settings, &self.progress)
    }

    /// Runs a script in the folder `scratch`, until `progress` is stopped. The inner error is the script's own.
    pub(crate) fn run_python(
        &self,
        python: &Python,
        script: &str,
        scratch: &Path,
        progress: &Progress,
    ) -> Result<Result<()>> {
        python.run(script, &Shell { scratch, settings: &self.settings, progress })
    }

    /// A new folder in the cache, which goes when it is dropped.
    pub(crate) fn scratch(&self) -> Result<TempDir> {
        shell::scratch(&self.settings)
    }

    /// Where quantized copies of models are kept.
    pub(crate) fn copies(&self) -> PathBuf {
        self.copies.clone().unwrap_or_else(|| self.cached(Kind::Quantized))
    }

    /// After a new copy: removes old ones if there are too many, and says so.
    pub(crate) fn trim_copies(&self) -> Result<()> {
        let (removed, left) = cache::trim_copies(&self.settings.cache, cache::MOST_COPY_BYTES)?;
        if removed > 0 {
            self.progress.warn(format!("removed {} of old quantized copies from the cache", number::bytes(removed)));
        }
        if left > cache::MOST_COPY_BYTES {
            let left = number::bytes(left);
            self.progress
                .warn(format!("quantized copies take {left} in the cache; `benchctl cache clear` removes them"));
        }
        Ok(())
    }

    /// The cache's folder for things of this kind.
    pub(crate) fn cached(&self, kind: Kind) -> PathBuf {
        self.settings.cache.join(kind.folder())
    }

    pub(crate) fn with_copies_in(&self, folder: &Path) -> Self {
        Self { copies: Some(folder.to_owned()), ..self.clone() }
    }

    pub(crate) fn cache_dir(&self) -> &Path {
        &self.settings.cache
    }

    pub(crate) fn hub_cache_dir(&self) -> &Path {
        &self.settings.hub_cache
    }
}
