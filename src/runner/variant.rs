//! A variant's files: fetched, checked, sized and hashed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use crate::assets::{Source, Store};
use crate::onnx::{Graph, Signature};
use crate::plan::{Arm, Named};
use crate::task::wiring::Signatures;
use crate::wire::Hash;

/// A file as it was before it was read.
#[derive(Clone, PartialEq)]
pub struct Stamp {
    path: PathBuf,
    pub bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(path: &Path) -> Result<Self> {
        let metadata = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.to_owned(), bytes: metadata.len(), modified: metadata.modified().ok() })
    }

    /// Arms are loaded by path again and again, so a file that was exported anew meanwhile would
    /// put two models' figures under one hash.
    pub fn ensure_unchanged(&self) -> Result<()> {
        let same = Self::of(&self.path).is_ok_and(|now| now == *self);
        ensure!(same, "{} changed during the run, so its figures were thrown away; run again", self.path.display());
        Ok(())
    }
}

/// A model file that was found to be whole.
pub struct Checked {
    pub path: PathBuf,
    pub external: Vec<String>,
    pub signature: Signature,
    /// Of the file and its external data.
    pub stamps: Vec<Stamp>,
    pub hash: Hash,
}

/// In the order of [`Arm::files`].
pub struct Files(pub Vec<Checked>);

impl Files {
    /// A file that cannot be had is a mistake in the plan, and the outer error. One that is damaged
    /// fails only its own arm, and is the inner one.
    pub fn read(arm: &Arm, store: &Store) -> Result<Result<Self, String>> {
        let mut files = Vec::new();
        for named in arm.files() {
            let path = store.fetch(&named.source).map_err(|error| named.place.blame(error))?;
            files.push(check(named, &path, store).map_err(|error| as_written(&format!("{error:#}"), &path, named)));
        }
        Ok(files.into_iter().collect::<Result<_, _>>().map(Self))
    }

    pub fn signatures(&self, arm: &Arm) -> Signatures<'_> {
        let mut rest = self.0[1..].iter().map(|file| &file.signature);
        let encoder = arm.encoder.as_ref().and_then(|_| rest.next());
        Signatures { main: &self.0[0].signature, encoder, with_past: rest.next() }
    }

    pub fn stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.0.iter().flat_map(|file| &file.stamps)
    }
}

fn check(named: &Named, path: &Path, store: &Store) -> Result<Checked> {
    let mut stamps = vec![Stamp::of(path)?];
    let graph = Graph::read(path)?;
    let external = graph.external_files()?;
    if matches!(named.source, Source::Hub(_)) {
        for location in &external {
            store.fetch(&named.source.sibling(location)).context("cannot fetch the model's external data")?;
        }
    }
    graph.check_external(path)?;
    for location in &external {
        stamps.push(Stamp::of(&path.with_file_name(location))?);
    }
    let hashes = stamps.iter().map(|stamp| store.hash(&stamp.path)).collect::<Result<Vec<_>>>()?;
    let (path, hash) = (std::path::absolute(path)?, Hash::combine(&hashes));
    Ok(Checked { path, external, signature: graph.signature, stamps, hash })
}

/// An arm's error goes into the ledger, so it names the file as the plan does, not by where it lies on this machine.
pub fn as_written(message: &str, path: &Path, named: &Named) -> String {
    let message = message.replace(&*path.to_string_lossy(), &named.written);
    match path.parent().filter(|folder| folder.is_absolute() && folder.parent().is_some()) {
        Some(folder) => message.replace(&format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR), ""),
        None => message,
    }
}
