//! The inputs that calibrate a variant: prepared as its task prepares any, and left out of its score.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::comparison::{Comparison, PreparedArm};
use super::opening;
use crate::analysis::Finding;
use crate::assets::Store;
use crate::files;
use crate::ledger::CalibrationUsed;
use crate::plan::{Calibration, Model};
use crate::progress::Progress;
use crate::runtime::CalibrationFiles;
use crate::task::subset::{content, shuffled};
use crate::task::wiring::Signatures;
use crate::wire::{Decode, Hash, Program, Tensors};

/// Decides which inputs a `calibration_count` takes.
pub(crate) const SEED: u64 = 0;

pub(crate) struct Calibrated {
    pub record: CalibrationUsed,
    contents: HashSet<Hash>,
}

/// What one of a variant's graphs is fed.
pub(super) struct Feeds {
    pub graph: usize,
    pub files: CalibrationFiles,
    _folder: TempDir,
}

pub(super) fn prepare(
    model: &Model,
    wanted: &Calibration,
    signatures: &Signatures,
    store: &Store,
    progress: &Progress,
) -> Result<(Calibrated, Feeds)> {
    progress.phase(format!("{}: reading the inputs for calibration", model.label()));
    let (inputs, keys) = (wanted.inputs.clone(), model.keys.clone().without_labels());
    let feeding = Model { inputs, keys, only_inputs: None, require: Vec::new(), ..model.clone() };
    let task = opening::open(&feeding, signatures.main, Vec::new(), SEED, store)?.task;
    let count = wanted.count.unwrap_or(task.count());
    ensure!(count <= task.count(), "`calibration_count` is {count}, but `calibration` has {} inputs", task.count());

    let (folder, mut graph) = (store.scratch()?, 0);
    let (mut contents, mut files, mut hashes) = (HashSet::new(), Vec::new(), Vec::new());
    for index in shuffled(task.count(), SEED).into_iter().take(count) {
        progress.check()?;
        let input = task.input(index).with_context(|| task.name(index))?;
        contents.insert(content(&input));
        let passes;
        (graph, passes) = passes_of(&*task, signatures, &input)?;
        for bytes in passes.iter().map(Tensors::encode) {
            let (path, bytes) = (folder.path().join(files.len().to_string()), bytes?);
            std::fs::write(&path, &bytes).map_err(|error| files::write_error(&path, error))?;
            hashes.push(Hash::of(&bytes));
            files.push(path);
        }
    }
    let hash = Hash::combine(&hashes);
    let record = CalibrationUsed { count, hash: hash.clone() };
    Ok((Calibrated { record, contents }, Feeds { graph, files: CalibrationFiles { files, hash }, _folder: folder }))
}

/// The graph that takes an input by itself, and what it takes in each of its passes over it.
fn passes_of(task: &dyn crate::task::Task, signatures: &Signatures, input: &Tensors) -> Result<(usize, Vec<Tensors>)> {
    let names = Vec::from_iter(input.0.iter().map(|(name, _)| name.clone()));
    let wiring = task.wire(signatures, signatures.main, &names)?;
    let tensor = |name: &str| input.get(name).with_context(|| format!("no input gives `{name}`"));
    match (&wiring.program, signatures.encoder.and_then(|encoder| encoder.inputs.first())) {
        (Program::Single, _) => {
            let feeds =
                wiring.graphs[0].feeds.iter().map(|feed| Ok((feed.input.clone(), tensor(&feed.tensor)?.clone())));
            Ok((0, vec![Tensors(feeds.collect::<Result<_>>()?)]))
        }
        (Program::Decode(decode), Some(port)) => {
            let windows = tensor(Decode::FEATURES)?.rows()?.into_iter();
            Ok((
                decode.encoder.unwrap_or(0),
                windows.map(|window| Tensors(vec![(port.name.clone(), window)])).collect(),
            ))
        }
        _ => bail!("`int8-static` cannot calibrate a model that feeds its outputs back to itself; use `int8-dynamic`"),
    }
}

/// A model would score too well on the inputs that it was fitted to.
pub(super) fn leave_out(comparison: &Comparison, used: &Calibrated, arm: &mut PreparedArm) -> Result<()> {
    for index in 0..comparison.inputs.count {
        if used.contents.contains(&content(&comparison.task.input(index)?)) {
            arm.unscored.insert(index);
        }
    }
    let (inputs, of) = (arm.unscored.len(), comparison.inputs.count);
    comparison.model.place.key("variants").key(&arm.planned.variant).key("calibration").ensure(
        inputs < of,
        "every input also calibrates this variant, so none is left to score it on; \
         calibrate on other files, or on only some with `calibration_count`",
    )?;
    arm.caveats.extend((inputs > 0).then_some(Finding::CalibrationLeftOut { inputs, of }));
    Ok(())
}
