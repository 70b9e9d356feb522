//! A variant's files: fetched, checked, quantized where the plan says so, sized and hashed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::derived;
use crate::assets::{Source, Store};
use crate::data::Named;
use crate::files;
use crate::onnx::Graph;
use crate::plan::{Arm, Model};
use crate::progress::Progress;
use crate::signature::Signature;
use crate::task::kernel::Shader;
use crate::task::wiring::Signatures;
use crate::text::Redactable;
use crate::wire::{Hash, Kernel};

/// A file as it was before it was read.
#[derive(Clone, PartialEq)]
pub struct Stamp {
    path: PathBuf,
    pub was: files::Stamp,
}

impl Stamp {
    fn of(path: &Path) -> Result<Self> {
        let was = files::Stamp::of(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.to_owned(), was })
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
    /// Where it is a shader, how to run it.
    pub kernel: Option<Kernel>,
}

/// The files that an arm loads, in the order of [`Arm::files`]; and, if they are quantized copies, the hash of
/// their sources.
pub struct Files(pub Vec<Checked>, pub Option<Hash>);

impl Files {
    /// A file that cannot be had is a mistake in the plan, and the outer error. One that is damaged
    /// fails only its own arm, and is the inner one.
    pub fn read(arm: &Arm, store: &Store, progress: &Progress) -> Result<Result<Self, Redactable>> {
        let (mut files, mut sources) = (Vec::new(), Vec::new());
        for named in arm.files() {
            let path = store.fetch(&named.source).map_err(|error| named.place.blame(error))?;
            let mut file = Checked::read(&named.source, &path, store);
            if let (Ok(source), Some(to)) = (&file, arm.quantize) {
                sources.push(source.hash.clone());
                file = derived::quantized(source, to, store, progress)?.context(named.written.clone()).map(
                    |(copy, done)| {
                        let warnings: Vec<_> = if arm.is_sentis() {
                            done.warnings_for_sentis().collect()
                        } else {
                            done.warnings().collect()
                        };
                        warnings.iter().for_each(|warning| progress.warn(format!("{}: {warning}", arm.name())));
                        copy
                    },
                );
            }
            files.push(file.map_err(|error| as_written(&format!("{error:#}").into(), &path, named)));
        }
        let source_hash = arm.quantize.map(|_| Hash::combine(&sources));
        Ok(files.into_iter().collect::<Result<_, _>>().map(|files| Self(files, source_hash)))
    }

    /// A shader is written by hand as the plan is, so a mistake in it stops the run as one in the plan does.
    pub fn read_shader(model: &Model, arm: &Arm, store: &Store) -> Result<Self> {
        let read = || {
            let source = store.fetch(&arm.file.source)?;
            let stamps = vec![Stamp::of(&source)?];
            let Shader { text, signature, kernel } = Shader::read(&source, model, arm)?;
            // The agent gets the very text that was checked, in UTF-8.
            let copy = format!("kernel-{}.wgsl", Hash::of(text.as_bytes()));
            let path = std::path::absolute(store.cache_dir().join(copy))?;
            files::replace(&path, text.as_bytes())?;
            let hash = store.hash(&source)?;
            Ok(Checked { path, external: Vec::new(), signature, stamps, hash, kernel: Some(kernel) })
        };
        Ok(Self(vec![read().map_err(|error| arm.file.place.blame(error))?], None))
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

impl Checked {
    /// `path` is where `source` was fetched to.
    pub fn read(source: &Source, path: &Path, store: &Store) -> Result<Self> {
        let mut stamps = vec![Stamp::of(path)?];
        let graph = Graph::read(path)?;
        let external = fetch_external(&graph, source, store)?;
        graph.check_external(path)?;
        for location in &external {
            stamps.push(Stamp::of(&path.with_file_name(location))?);
        }
        let hashes = stamps.iter().map(|stamp| store.hash(&stamp.path)).collect::<Result<Vec<_>>>()?;
        let (path, hash) = (std::path::absolute(path)?, Hash::combine(&hashes));
        Ok(Self { path, external, signature: graph.signature, stamps, hash, kernel: None })
    }
}

/// A model's path on this machine, with its external data beside it.
pub fn fetch_model(source: &Source, store: &Store) -> Result<PathBuf> {
    let path = store.fetch(source)?;
    fetch_external(&Graph::read(&path)?, source, store)?;
    Ok(path)
}

fn fetch_external(graph: &Graph, source: &Source, store: &Store) -> Result<Vec<String>> {
    let external = graph.external_files()?;
    if matches!(source, Source::Hub(_)) {
        for location in &external {
            store.fetch(&source.sibling(location)).context("cannot fetch the model's external data")?;
        }
    }
    Ok(external)
}

/// Calls the file at `path` as the plan does, and in public by its own name alone.
pub fn as_written(message: &Redactable, path: &Path, named: &Named) -> Redactable {
    let folder = path.parent().filter(|folder| folder.is_absolute() && folder.parent().is_some());
    let rename = |message: &str, name: &str| {
        // The plan's name may itself be the path, so the folder is taken out of the rest alone.
        let parts = message
            .split(&*path.to_string_lossy())
            .map(|part| match folder {
                Some(folder) => part.replace(&format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR), ""),
                None => part.to_owned(),
            })
            .collect::<Vec<_>>();
        parts.join(name)
    };
    let file_name = named.written.rsplit(['/', '\\']).next().unwrap_or_default();
    let beside = named.written.strip_suffix(file_name).filter(|folder| folder.contains(".."));
    let public = |message: &str| {
        let message = rename(message, file_name);
        beside.map_or(message.clone(), |folder| message.replace(folder, ""))
    };
    message.map_each(|whole| rename(whole, &named.written), public)
}
