//! A model file that has been checked, and how to tell that it is still the same.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::assets::Store;
use crate::files;
use crate::signature::Signature;
use crate::wire::{Hash, Program, Scale};

/// A file as it was before it was read.
#[derive(Clone, PartialEq)]
pub struct Stamp {
    path: PathBuf,
    pub was: files::Stamp,
}

impl Stamp {
    pub(super) fn of(path: &Path) -> Result<Self> {
        let was = files::Stamp::of(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.to_owned(), was })
    }

    /// Arms are loaded by path again and again, so a file that was exported anew meanwhile would
    /// put two models' figures under one hash.
    pub(crate) fn ensure_unchanged(&self) -> Result<()> {
        let same = Self::of(&self.path).is_ok_and(|now| now == *self);
        ensure!(same, "{} changed during the run, so its figures were thrown away; run again", self.path.display());
        Ok(())
    }
}

/// A model file that was found to be whole.
pub struct ModelFile {
    /// What the agent loads.
    pub path: PathBuf,
    /// Files of weights, relative to the folder of `path`.
    pub external: Vec<String>,
    pub signature: Signature,
    /// Of the file and its external data.
    pub stamps: Vec<Stamp>,
    pub hash: Hash,
    /// What a pass is, where the file decides that and not the task.
    pub program: Option<Program>,
    /// Of the ports that hold quantized values, which `signature` gives as floats.
    pub scales: BTreeMap<String, Scale>,
    /// Whether nothing on this machine can read it, so that it is taken to have the baseline's signature.
    pub is_like_baseline: bool,
    /// What its runtime wants the user to know about it.
    pub note: Option<String>,
}

impl ModelFile {
    /// `stamps` begin with the file's own, and were taken before `signature` was read.
    pub(super) fn new(stamps: Vec<Stamp>, signature: Signature, store: &Store) -> Result<Self> {
        let hashes = stamps.iter().map(|stamp| store.hash(&stamp.path)).collect::<Result<Vec<_>>>()?;
        let path = std::path::absolute(&stamps.first().context("a model has no file")?.path)?;
        Ok(Self {
            path,
            external: Vec::new(),
            signature,
            stamps,
            hash: Hash::combine(&hashes),
            program: None,
            scales: BTreeMap::new(),
            is_like_baseline: false,
            note: None,
        })
    }
}

/// The caller names the file in the error.
pub(super) fn read_whole(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    files::open_data(path)?.read_to_end(&mut bytes)?;
    ensure!(!files::is_lfs_pointer(&bytes), files::LFS_POINTER);
    Ok(bytes)
}
