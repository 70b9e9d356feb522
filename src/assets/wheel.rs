//! Native libraries that ship in Python wheels: pinned by hash, and unpacked into the cache once.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use super::installer::{self, Download, Platform};
use super::settings::Settings;
use super::{cache, hashes};
use crate::files;
use crate::progress::Progress;

#[derive(Clone, Copy)]
pub(crate) struct Wheel {
    pub package: &'static str,
    pub version: &'static str,
    pub platform: Platform,
    /// Of the wheel for [`installer::PYTHON`]. Empty for a version that the user chose, which has no pin.
    pub sha256: &'static str,
    /// The folder in the wheel that holds `files`.
    pub folder: &'static str,
    /// The library to load, then those that must lie beside it.
    pub files: &'static [&'static str],
}

impl Wheel {
    pub(crate) fn for_this_machine(table: &[Self]) -> Option<&Self> {
        // The Linux wheels need glibc.
        table.iter().find(|wheel| (wheel.platform.os, wheel.platform.arch) == (OS, ARCH) && !cfg!(target_env = "musl"))
    }

    fn home(&self, settings: &Settings) -> PathBuf {
        settings
            .cache
            .join(cache::Kind::Runtimes.folder())
            .join(format!("{}-{}-{}", self.package, self.version, self.platform.tag))
    }

    pub(crate) fn installed(&self, settings: &Settings) -> Option<PathBuf> {
        let home = self.home(settings);
        self.files.iter().all(|name| home.join(name).is_file()).then_some(home.join(self.files.first()?))
    }

    /// The library's path. Each file appears by a rename, and the wheel counts as installed only
    /// with all of them, so neither Ctrl-C nor a second run can leave half a library in use.
    pub(crate) fn provide(&self, settings: &Settings, progress: &Progress) -> Result<PathBuf> {
        if let Some(library) = self.installed(settings) {
            cache::touch(&library);
            return Ok(library);
        }
        progress.phase(format!("fetching {} {}", self.package, self.version));
        let scratch = super::shell::scratch(settings)?;
        let home = self.home(settings);
        let requirement = format!("{}=={}", self.package, self.version);
        match installer::download(&requirement, &self.platform, self.sha256, scratch.path(), settings, progress)? {
            Download::Archive(path) => self.unpack(&path, &home, progress)?,
            Download::Verified(root) => {
                for name in self.files {
                    let file = File::open(root.join(self.folder).join(name));
                    place(file.with_context(|| format!("the wheel lacks {name}"))?, &home.join(name))?;
                }
            }
        }
        self.installed(settings).with_context(|| format!("{} was emptied meanwhile; run again", home.display()))
    }

    fn unpack(&self, path: &Path, home: &Path, progress: &Progress) -> Result<()> {
        let hash = hashes::of_file(path, progress)?;
        ensure!(
            self.sha256.is_empty() || hash.as_str() == self.sha256,
            "the wheel that pip fetched has the SHA-256 {hash}, not the pinned {}, so it was not used. \
             Check pip's index with `pip config list`.",
            self.sha256
        );
        let mut archive = ZipArchive::new(File::open(path)?)?;
        for name in self.files {
            progress.check()?;
            let file = archive.by_name(&format!("{}/{name}", self.folder));
            place(file.with_context(|| format!("the wheel lacks {name}"))?, &home.join(name))?;
        }
        Ok(())
    }
}

/// Leaves a file that is already there, since another run may have loaded it.
fn place(mut content: impl Read, path: &Path) -> Result<()> {
    let mut write = || {
        let mut temporary = files::temporary_beside(path)?;
        io::copy(&mut content, &mut temporary)?;
        temporary.as_file().sync_all()?;
        match temporary.persist_noclobber(path) {
            Err(failure) if fs::metadata(path).is_err() => Err(failure.error),
            _ => Ok(()),
        }
    };
    write().map_err(|error| files::write_error(path, error))
}
