//! From a plan's model to a comparison: fetches and checks files, opens the task, and wires the arms.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::{Comparison, Entrant, config};
use crate::assets::{Source, Store};
use crate::onnx::{Graph, Signature};
use crate::plan::{Model, Named, Protocol};
use crate::progress::Progress;
use crate::task::Setup;
use crate::task::wiring::Wiring;
use crate::wire::{Hash, JobGraph};

pub struct Prepared {
    /// Where the baseline's file is unusable, each arm's error instead, if it has one.
    pub comparison: Result<Comparison, Vec<Option<String>>>,
    /// The defaults that the task chose, as `key = value`.
    pub defaults: Vec<String>,
    stamps: Vec<Stamp>,
}

impl Prepared {
    /// Arms are loaded by path again and again, so a file that was exported anew meanwhile would
    /// put two models' figures under one hash.
    pub fn ensure_unchanged(&self) -> Result<()> {
        for stamp in &self.stamps {
            ensure!(
                Stamp::of(&stamp.path).is_ok_and(|now| now == *stamp),
                "{} changed during the run, so its figures were thrown away; run again",
                stamp.path.display()
            );
        }
        Ok(())
    }
}

/// A file as it was before it was read.
#[derive(Clone, PartialEq)]
struct Stamp {
    path: PathBuf,
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(path: &Path) -> Result<Self> {
        let metadata = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.to_owned(), bytes: metadata.len(), modified: metadata.modified().ok() })
    }
}

/// A model file that was found to be whole.
struct Checked {
    path: PathBuf,
    external: Vec<String>,
    signature: Signature,
    /// Of the file and its external data.
    stamps: Vec<Stamp>,
    hash: Hash,
}

/// A mistake in the plan or the inputs is an `Err`. A damaged model file fails only its own arm.
pub fn prepare(model: &Model, protocol: &Protocol, seed: u64, store: &Store, progress: &Progress) -> Result<Prepared> {
    progress.phase(format!("{}: reading the models", model.name));
    let mut files = Vec::new();
    for arm in &model.arms {
        let path = store.fetch(&arm.file.source).map_err(|error| arm.file.place.blame(error))?;
        files.push(check(&arm.file, &path, store).map_err(|error| as_written(&format!("{error:#}"), &path, &arm.file)));
        config::doubts(&arm.options).for_each(|doubt| progress.warn(format!("{}: {doubt}", arm.name())));
        progress.check()?;
    }
    let Some(Ok(baseline)) = files.first() else {
        let errors = files.into_iter().map(Result::err).collect();
        return Ok(Prepared { comparison: Err(errors), defaults: Vec::new(), stamps: Vec::new() });
    };

    progress.phase(format!("{}: reading the inputs", model.name));
    let others = files[1..].iter().flatten().map(|file| &file.signature).collect();
    let mut setup =
        Setup { model, baseline: &baseline.signature, others, store, seed, defaults: Vec::new(), warnings: Vec::new() };
    let task = (model.task.open)(&mut setup).map_err(|error| model.place.blame(error))?;
    setup.warnings.iter().for_each(|warning| progress.warn(format!("{}: {warning}", model.name)));

    let first = task.input(0).with_context(|| task.name(0))?;
    let tensors: Vec<String> = first.0.into_iter().map(|(name, _)| name).collect();
    let mut entrants = Vec::new();
    for (arm, file) in model.arms.iter().zip(&files) {
        let wired = file.as_ref().map_err(String::clone).and_then(|file| {
            let wiring = Wiring::new(&file.signature, &baseline.signature, &tensors, &task.outputs())
                .map_err(|error| format!("{error:#}"))?;
            wiring.guesses.iter().for_each(|guess| progress.warn(format!("{}: {guess}", arm.name())));
            Ok(entrant(file, wiring))
        });
        entrants.push(wired.unwrap_or_else(|error| Entrant { error: Some(error), ..Entrant::default() }));
    }
    let comparison = Comparison::new(model.clone(), protocol.clone(), seed, task, entrants, progress)?;
    let stamps = files.iter().flatten().flat_map(|file| file.stamps.clone()).collect();
    Ok(Prepared { comparison: Ok(comparison), defaults: setup.defaults, stamps })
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
    Ok(Checked {
        path: std::path::absolute(path)?,
        external,
        signature: graph.signature,
        stamps,
        hash: Hash::combine(&hashes),
    })
}

fn entrant(file: &Checked, wiring: Wiring) -> Entrant {
    let outputs = wiring.outputs.iter().map(|(own, _)| own.clone()).collect();
    let graph = JobGraph { path: file.path.clone(), external: file.external.clone(), feeds: wiring.feeds, outputs };
    Entrant {
        graphs: vec![graph],
        outputs: wiring.outputs,
        bytes: file.stamps.iter().map(|stamp| stamp.bytes).sum(),
        hash: Some(file.hash.clone()),
        error: None,
    }
}

/// An arm's error goes into the ledger, so it names the file as the plan does, not by where it lies on this machine.
pub fn as_written(message: &str, path: &Path, named: &Named) -> String {
    let message = message.replace(&*path.to_string_lossy(), &named.written);
    match path.parent().filter(|folder| folder.is_absolute() && folder.parent().is_some()) {
        Some(folder) => message.replace(&format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR), ""),
        None => message,
    }
}
